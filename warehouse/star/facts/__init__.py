"""Facts and bridges: one row for the latest record of each key."""
