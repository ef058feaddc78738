"""Queries: SQL over the current records of sources, which feeds a table."""
