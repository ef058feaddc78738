"""Extract a PostgreSQL table or query to a Parquet file, through ADBC."""

from warehouse.sources.databases.postgres.extraction import Extract, extract

__all__ = ["Extract", "extract"]
