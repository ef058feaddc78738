"""The translation of DuckDB SQL to Trino SQL. `translation.py` is the entrance."""
