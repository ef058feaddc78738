"""A Query: SQL over screened records, standing where a source does."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from warehouse.declarations.base import Declaration, suggest
from warehouse.declarations.binding import MissingTable, one_select, result_columns
from warehouse.declarations.source import Source
from warehouse.sql import quote

if TYPE_CHECKING:
    from warehouse.declarations.lineage import Lineage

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
    """The first source supplies the records; in a union, each branch's own source does."""

    name: str
    sql: str
    sources: Sequence[Source] = ()
    columns: dict[str, str] = field(init=False, repr=False)
    lineage: "Lineage" = field(init=False, repr=False)

    def __post_init__(self) -> None:
        from warehouse.declarations.lineage import Untraceable, trace  # SQLGlot is slow to import.

        self._check_name(self.name)
        self._as_tuple("sources")
        self._check_kind("sources", self.sources, Source)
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
        try:
            self._set("lineage", trace(self.sql, {s.name: s.columns for s in self.sources}))
        except Untraceable as error:
            self._refuse(str(error))

    @property
    def system(self) -> str | None:
        return self.sources[0].system

    @property
    def unique(self) -> list[tuple[str, ...]]:
        """The first source's unique columns, as far as each record passes them on once."""
        if self.lineage.branches > 1 or self.lineage.expands:
            return []
        passed_on = self.lineage.passed_on
        return [group for group in self.sources[0].unique if set(group) <= passed_on]

    def may_be_null(self, column: str) -> bool:
        return column not in self.lineage.passed_on or self.sources[0].may_be_null(column)

    def is_nullable(self, column: str) -> bool:
        return column not in self.lineage.passed_on or self.sources[0].is_nullable(column)
