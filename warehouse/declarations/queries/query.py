"""A Query: SQL over screened records, standing where a source does."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any

from warehouse import sql
from warehouse.declarations.base import Declaration
from warehouse.declarations.columns import family
from warehouse.declarations.queries.determinism import first_fault
from warehouse.declarations.queries.lineage import TRACED, Lineage
from warehouse.declarations.source import Source
from warehouse.declarations.validation.binding import (
    MissingTable,
    one_select,
    place_in,
    result_columns,
)
from warehouse.declarations.validation.schemas import unique_groups
from warehouse.problems import DeclarationError, suggest
from warehouse.records import Action

_STORED_AS = {
    "HUGEINT": "BIGINT",
    "UBIGINT": "DECIMAL(20,0)",
    "UINTEGER": "BIGINT",
    "TIMESTAMP WITH TIME ZONE": "TIMESTAMP",
    '"NULL"': "VARCHAR",
}
_STORED = {"VARCHAR", "BOOLEAN", "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "FLOAT", "DOUBLE"}
_STORED |= {"DECIMAL", "DATE", "TIMESTAMP", "TIME"}


class _Screens(Source):
    """A Query's schema, in the form that screening takes."""

    def __str__(self) -> str:
        return f"Query {self.name!r}"

    @cached_property
    def unique(self) -> list[tuple[str, ...]]:
        """A batch screens only some of the rows, so the table tests this over all of them."""
        return []


@dataclass(frozen=True, eq=False)
class Query(Declaration):
    """A SELECT over the current records of some sources, which can feed a table as a source does.

    The table holds what the SQL returns. The SQL is DuckDB's, and must be deterministic. Its days
    and clock times are those of the warehouse's time zone.

    Args:
        name: The name by which messages and other Queries refer to it.
        sql: The SELECT.
        sources: The sources and other Queries that the SQL reads, each by its name.
        schema: A Pandera schema for some or all of the columns that the SQL returns. They are typed
            and checked as a source's columns are.
        on_error: For a column or a check of `schema`: `"note"`, `"flag"`, `"reject"` (the default)
            or `"halt"`.
    """

    name: str
    sql: str
    sources: Sequence[Source] = ()
    _: KW_ONLY
    schema: Any = None
    on_error: Mapping[str, Action] = field(default_factory=dict)
    returned: dict[str, str] = field(init=False, repr=False)
    """The columns as the SQL returns them."""
    columns: dict[str, str] = field(init=False, repr=False)
    """The same, with the schema's types."""
    screens: Source | None = field(init=False, repr=False)
    whole_sql: str = field(init=False, repr=False)
    """Its SQL, after that of the Queries that it reads."""
    lineage: Lineage | None = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self._check_name(self.name)
        self._as_tuple("sources")
        self._check_kind("sources", self.sources, Source, Query)
        if not self.sources:
            self._refuse("it needs sources=, the sources that its SQL reads.")
        self._set("sql", one_select(self, self.sql))
        self._bind()
        self._check_schema()
        inner = [query for query in self.sources if isinstance(query, Query)]
        for query in (query for query in inner if query.screens):
            self._refuse(
                f"it reads {query}, which has a schema. Only the rows that go into a table are "
                "screened, so move that schema here."
            )
        named = {sql.quote(query.name): query.whole_sql for query in inner}
        outer = f"SELECT * FROM ({self.sql}) AS {sql.quote(self.name)}"
        self._set("whole_sql", sql.steps(named, outer) if inner else self.sql)
        self._set("sources", tuple(dict.fromkeys(s for one in self.sources for s in one.sources)))
        self._choose_supplier()

    def traced(self, text: str, as_of: Collection[int] = ()) -> Lineage | None:
        """Trace its SQL, or a rewriting of that, to the records of its first source."""
        from warehouse.declarations.queries import tracing  # SQLGlot is slow to import.

        sources = {source.name: source.columns for source in self.sources}
        if not (found := tracing.trace(text, sources, list(self.columns), as_of)):
            return None
        for name, passed in found.passed_on.items():
            found.passed_on[name] = {
                column: own
                for column, own in passed.items()
                if family(self.columns[column]) == family(sources[name][own])
            }
        # DuckDB knows more aggregates than SQLGlot does, so it has the last word.
        marks = TRACED | {"__from": "TIMESTAMP", "__to": "TIMESTAMP"}
        tables = {f"__records_{name}": name for name in found.suppliers}
        tables |= {f"__lookup_{n}": one.source for n, one in enumerate(found.lookups)}
        try:
            columns = {sql.quote(name): sources[own] | marks for name, own in tables.items()}
            result_columns(self, f"SELECT 1 AS one FROM ({found.sql}) AS q", columns)
        except DeclarationError:
            return None
        return found

    def _bind(self) -> None:
        tables = {sql.quote(source.name): source.columns for source in self.sources}
        try:
            returned = result_columns(self, self.sql, tables)
        except MissingTable as missing:
            hint = suggest(missing.table, [source.name for source in self.sources])
            self._refuse(
                f"its SQL reads {missing.table!r}, which is not one of its sources. Add it to "
                f"sources=, or mend the name. {hint if hint.endswith('?') else ''}"
            )
        if fault := first_fault(self.sql, [c for columns in tables.values() for c in columns]):
            offset, cause = fault
            self._refuse(f"its SQL is not deterministic{place_in(self.sql, offset)}: {cause}")
        self._set("returned", {name: _STORED_AS.get(kind, kind) for name, kind in returned.items()})
        for name, kind in self.returned.items():
            if kind.partition("(")[0] not in _STORED or kind.endswith("]"):
                self._refuse(f"column {name!r} is {kind}, which a star cannot store. CAST it.")

    def _check_schema(self) -> None:
        self._check_mappings("on_error")
        if self.schema is None and self.on_error:
            self._refuse("on_error needs schema=, whose failures it is about.")
        has_schema = self.schema is not None
        screens = _Screens(self.name, self.schema, on_error=self.on_error) if has_schema else None
        self._check_columns("schema", screens.columns if screens else (), self.returned)
        self._set("screens", screens)
        self._set("schema", screens.schema if screens else None)
        self._set("columns", self.returned | (screens.columns if screens else {}))

    def _choose_supplier(self) -> None:
        """Put first the source whose records become its rows, such as the lines of an invoice.

        The SQL and the sources' keys say which that is. If they do not, it is the first as given.
        """
        given, choices = self.sources, []
        keys = {s.name: s.key if s.key is not None else next(iter(s.unique), None) for s in given}
        for source in given:
            self._set("sources", (source, *(other for other in given if other is not source)))
            if not (lineage := self.traced(self.whole_sql)):
                continue
            keyed = [(one, keys[one.source]) for one in lineage.lookups if one.is_joined]
            lineage.multiplies = multiplies = any(
                key is not None and not (key and set(key) <= set(one.picked_by))
                for one, key in keyed
            )
            is_joined = bool(keys[source.name]) and not lineage.supplier_leads
            choices.append(((multiplies, is_joined), self.sources, lineage))
            if not (multiplies or is_joined):
                break
        _, sources, lineage = min(choices, key=lambda c: c[0], default=(None, given, None))
        self._set("sources", sources)
        self._set("lineage", lineage)

    @property
    def system(self) -> str | None:
        return self.sources[0].system

    @property
    def unique(self) -> list[tuple[str, ...]]:
        """Its schema's unique columns, and those that the first source's records pass on once."""
        own = unique_groups(self.screens.schema) if self.screens else []
        lineage = self.lineage
        if not lineage or lineage.branches > 1 or lineage.expands or lineage.multiplies:
            return own
        passed_on = {name for name, there in self._passed_on.items() if name == there}
        return own + [group for group in self.sources[0].unique if set(group) <= passed_on]

    def may_be_null(self, column: str) -> bool:
        source, there = self._screened_by(column)
        return not there or source.may_be_null(there)

    def is_nullable(self, column: str) -> bool:
        source, there = self._screened_by(column)
        return not there or source.is_nullable(there)

    def changed_at_of(self, key: Sequence[str]) -> list[str] | None:
        """The first source's `changed_at`, if the SQL passes that on and this is that one's key."""
        supplier, here = self.sources[0], {own: name for name, own in self._passed_on.items()}
        own, fixed = set(map(self._passed_on.get, key)), self.lineage and self.lineage.constants
        if not own <= set(supplier.key or ()) <= {*own, *(fixed or ())}:
            return None
        return [
            here[own] for own in takewhile(here.__contains__, supplier.changed_at or ())
        ] or None

    def _screened_by(self, column: str) -> tuple[Source, str | None]:
        if self.screens and column in self.screens.columns:
            return self.screens, column
        return self.sources[0], self._passed_on.get(column)

    @property
    def _passed_on(self) -> dict[str, str]:
        is_plain = self.lineage and len(self.lineage.suppliers) == 1
        return self.lineage.passed_on[self.sources[0].name] if self.lineage and is_plain else {}
