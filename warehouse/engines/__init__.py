"""Where the star is stored. Nothing outside this package knows which engine it is on."""

from pathlib import Path

from warehouse.engines.base import Engine
from warehouse.problems import DeclarationError


def choose_engine(url: str | None, database: Path) -> Engine:
    """The engine that `url` names; with none, DuckDB on the file `database`."""
    if not url:
        from warehouse.engines.duckdb import DuckDB

        return DuckDB(database)
    if url.startswith("trino://"):
        from warehouse.engines.trino import Trino

        return Trino(url)
    raise DeclarationError(
        "The engine's URL must look like trino://user@host:port/catalog. Leave it out for DuckDB."
    )
