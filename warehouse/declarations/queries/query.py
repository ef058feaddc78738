"""A Query: SQL over screened records, standing where a source does."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from warehouse.declarations.base import Declaration, suggest
from warehouse.declarations.binding import MissingTable, one_select, result_columns
from warehouse.declarations.source import Source
from warehouse.problems import DeclarationError
from warehouse.sql import quote, steps

if TYPE_CHECKING:
    from warehouse.declarations.queries.lineage import Lineage

_STORED_AS = {
    "HUGEINT": "BIGINT",
    "UBIGINT": "DECIMAL(20,0)",
    "UINTEGER": "BIGINT",
    "TIMESTAMP WITH TIME ZONE": "TIMESTAMP",
    '"NULL"': "VARCHAR",
}
_STORED = {"VARCHAR", "BOOLEAN", "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "FLOAT", "DOUBLE"}
_STORED |= {"DECIMAL", "DATE", "TIMESTAMP", "TIME"}


@dataclass(frozen=True, eq=False)
class Query(Declaration):
    """SQL over the current records of some sources, or over other Queries."""

    name: str
    sql: str
    sources: Sequence[Source] = ()
    """Other Queries may be given too. They are replaced by the sources behind them."""
    columns: dict[str, str] = field(init=False, repr=False)
    whole_sql: str = field(init=False, repr=False)
    """Its SQL, after that of the Queries that it reads."""
    lineage: "Lineage | None" = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self._check_name(self.name)
        self._as_tuple("sources")
        self._check_kind("sources", self.sources, Source, Query)
        if not self.sources:
            self._refuse("it needs sources=, the sources that its SQL reads.")
        self._set("sql", one_select(self, self.sql))
        tables = {quote(source.name): source.columns for source in self.sources}
        try:
            returned = result_columns(self, self.sql, tables)
        except MissingTable as missing:
            hint = suggest(missing.table, [source.name for source in self.sources])
            self._refuse(
                f"its SQL reads {missing.table!r}, which is not one of its sources. Add it to "
                f"sources=, or mend the name. {hint if hint.endswith('?') else ''}"
            )
        self._set("columns", {name: _STORED_AS.get(kind, kind) for name, kind in returned.items()})
        for name, kind in self.columns.items():
            if kind.partition("(")[0] not in _STORED or kind.endswith("]"):
                self._refuse(f"column {name!r} is {kind}, which a star cannot store. CAST it.")
        inner = {quote(q.name): q.whole_sql for q in self.sources if isinstance(q, Query)}
        outer = f"SELECT * FROM ({self.sql}) AS {quote(self.name)}"
        self._set("whole_sql", steps(inner, outer) if inner else self.sql)
        self._set("sources", tuple(dict.fromkeys(s for one in self.sources for s in one.sources)))
        self._set("lineage", self.traced())

    def traced(self, as_of: Collection[int] = ()) -> "Lineage | None":
        from warehouse.declarations.queries import lineage  # SQLGlot is slow to import.

        sources = {source.name: source.columns for source in self.sources}
        found = lineage.trace(self.whole_sql, sources, list(self.columns), as_of)
        if not found or as_of:
            return found
        # DuckDB knows more aggregates than SQLGlot does, so it has the last word.
        marks = dict(zip(lineage.TRACED, ["BIGINT", "TINYINT", "TIMESTAMP"], strict=True))
        tables = {f"__records_{name}": sources[name] | marks for name in found.suppliers}
        tables |= {f"__lookup_{n}": sources[one.source] for n, one in enumerate(found.lookups)}
        try:
            probe = f"SELECT 1 AS one FROM ({found.sql}) AS q"
            result_columns(self, probe, {quote(name): table for name, table in tables.items()})
        except (DeclarationError, MissingTable):
            return None
        return found

    @property
    def system(self) -> str | None:
        return self.sources[0].system

    @property
    def unique(self) -> list[tuple[str, ...]]:
        """The first source's unique columns, as far as each record passes them on once."""
        if not self.lineage or self.lineage.branches > 1 or self.lineage.expands:
            return []
        passed_on = {name for name, there in self._passed_on.items() if name == there}
        return [group for group in self.sources[0].unique if set(group) <= passed_on]

    def may_be_null(self, column: str) -> bool:
        there = self._passed_on.get(column)
        return not there or self.sources[0].may_be_null(there)

    def is_nullable(self, column: str) -> bool:
        there = self._passed_on.get(column)
        return not there or self.sources[0].is_nullable(there)

    @property
    def _passed_on(self) -> dict[str, str]:
        is_plain = self.lineage and len(self.lineage.suppliers) == 1
        return self.lineage.passed_on[self.sources[0].name] if self.lineage and is_plain else {}
