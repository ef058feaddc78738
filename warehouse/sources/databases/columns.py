"""Which of a table's or query's columns to fetch."""

from collections.abc import Sequence

from warehouse.declarations.source import Source
from warehouse.declarations.sources.databases import Database
from warehouse.sources.formats import headers

ROW_GROUP = 100_000


def relation(database: Database) -> str:
    """The table or query, as it is written after FROM."""
    return database.table or f"({(database.query or '').strip().rstrip(';')}\n)"


def declared_columns(names: Sequence[str], source: Source) -> dict[str, str]:
    """The declared column that each of the server's stands for. They match as headers do."""
    is_related = any(headers.meanings(names, source))
    needed = headers.required(source) if is_related else headers.expected(source)
    header = headers.match(names, source, needed)
    return {names[at]: name for name, at in header.positions.items()}
