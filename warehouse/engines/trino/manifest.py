"""One version of the star: its tables and views, and which stored rows belong to it.

A stored row is marked with the version in which it was `__born`, and the one in which it `__died`.
Each session writes under a number that no other has had. The number of one that never published
is `void`: its marks mean nothing, so abandoning a batch takes no work, and cannot be left undone.
"""

import json
import re
from dataclasses import asdict, dataclass, field, replace
from typing import Self

from warehouse.sql import Columns, literals, names, nulls, selecting

MARKS = {"__born": "bigint", "__died": "bigint"}

_SPELLINGS = {
    r"\bfloat\b": "real",
    r"\b(var)?char\(\d+\)": "varchar",
    r"\b(timestamp|time)\b(\(\d+\))?": r"\1(6)",
    r"\bunknown\b": "integer",
    ", ": ",",
}


def shown_types(columns: Columns) -> dict[str, str]:
    """Columns in Trino's spelling, from DuckDB's types or those of a query's result."""
    shown = {name.lower(): kind.lower() for name, kind in columns.items()}
    for pattern, spelling in _SPELLINGS.items():
        shown = {name: re.sub(pattern, spelling, kind) for name, kind in shown.items()}
    return shown


def stored_types(columns: Columns) -> dict[str, str]:
    """Those of tables and of views. Iceberg has no integers narrower than 32 bits."""
    return {c: re.sub("tinyint|smallint", "integer", k) for c, k in shown_types(columns).items()}


def nothing(columns: Columns) -> str:
    return f"SELECT {selecting(nulls(columns))} WHERE FALSE"


def numbered(name: str, version: int) -> str:
    """A name in the store. It ends in the version that made it, so no two sessions' collide."""
    return f"{name.lower().replace('.', '_')}_v{version}"


def number_of(name: str) -> int | None:
    found = re.search(r"_v(\d+)$", name)
    return int(found[1]) if found else None


@dataclass(frozen=True)
class StoredTable:
    columns: dict[str, str]
    stored_as: str | None = None
    """Its Iceberg table, which is made when it gets its first rows."""


@dataclass(frozen=True)
class Manifest:
    version: int = 0
    void: list[int] = field(default_factory=list)
    tables: dict[str, StoredTable] = field(default_factory=dict)
    views: dict[str, str] = field(default_factory=dict)
    """Each view over the tables, in DuckDB's dialect."""

    @classmethod
    def parse(cls, version: int, void: list[int], contents: str) -> Self:
        found = json.loads(contents)
        tables = {name: StoredTable(**table) for name, table in found.get("tables", {}).items()}
        return cls(version, void, tables, found.get("views", {}))

    @property
    def contents(self) -> str:
        tables = {name: asdict(table) for name, table in self.tables.items()}
        return json.dumps({"tables": tables, "views": self.views})

    @property
    def names(self) -> set[str]:
        return {*self.tables, *self.views}

    @property
    def stored(self) -> set[str]:
        return {table.stored_as for table in self.tables.values() if table.stored_as}

    def draft(self, version: int) -> Self:
        """What a session that follows this version starts from."""
        void = [*self.void, *range(self.version + 1, version)]
        tables, views = dict(self.tables), dict(self.views)
        return replace(self, version=version, void=void, tables=tables, views=views)

    @property
    def is_alive(self) -> str:
        """Picks this version's rows, for as long as no later version exists."""
        if not self.void:
            return "__died IS NULL"
        void = literals(self.void)
        return f"__born NOT IN ({void}) AND (__died IS NULL OR __died IN ({void}))"

    def rows(self, table: StoredTable, stored: str) -> str:
        return f"SELECT {names(table.columns)} FROM {stored} WHERE {self.is_alive}"
