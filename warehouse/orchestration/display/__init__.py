"""What Dagster shows: descriptions, columns, lineage, counts and the results of checks."""
