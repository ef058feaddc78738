"""Where the star is stored. Nothing outside this package knows which engine it is on."""

from pathlib import Path
from typing import TYPE_CHECKING

from warehouse.engines.base import Engine
from warehouse.problems import DeclarationError

if TYPE_CHECKING:
    from warehouse.engines.duckdb.session import Connect


def choose_engine(url: str | None, database: Path, connect: "Connect | None" = None) -> Engine:
    """The engine that `url` names; with none, DuckDB on the file `database`, through `connect`."""
    if not url:
        from warehouse.engines.duckdb.session import DuckDB

        return DuckDB(database, connect)
    if url.startswith("trino://"):
        from warehouse.engines.trino import Trino

        return Trino(url)
    raise DeclarationError(
        "The engine's URL must look like trino://user@host:port/catalog. Leave it out for DuckDB."
    )
