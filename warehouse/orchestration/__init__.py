"""The Dagster layer: assets, checks, sensors and a schedule that only call the load's steps."""
