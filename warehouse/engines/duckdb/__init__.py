"""The embedded engine: the star in one DuckDB file, and the record log in Parquet beside it."""
