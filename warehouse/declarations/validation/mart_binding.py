"""Try marts and audits on the empty star, to learn their columns and the order of the marts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from difflib import get_close_matches
from typing import NamedTuple

from warehouse.declarations.calendar import Calendar, date_columns
from warehouse.declarations.marts import Audit, Mart
from warehouse.declarations.table import Table
from warehouse.declarations.validation.binding import MissingTable, described, result_columns
from warehouse.layout import BATCH, FIXED
from warehouse.problems import suggest
from warehouse.sql import Columns, names

_BUILT_IN = ("dim_date", "dim_audit")


class Bound(NamedTuple):
    query: Mart | Audit
    columns: dict[str, str]
    marts: list[str]
    """The tables of the marts that it reads."""


class MartBinder:
    def __init__(
        self, tables: Sequence[Table], marts: Sequence[Mart], calendar: Calendar | None
    ) -> None:
        self._tables = tables
        self._marts = {mart.table.lower(): mart for mart in marts}
        self._public: dict[str, Columns] = {table.table: table.layout for table in tables}
        for name in _BUILT_IN:
            stored = FIXED[f"presentation.{name}"]
            self._public[name] = {c: kind for c, kind in stored.items() if c not in BATCH}
        self._public["dim_date"] = date_columns(calendar)
        self._bound: dict[Mart | Audit, Bound] = {}

    @property
    def marts_in_order(self) -> list[Bound]:
        """Each after those that it reads, and otherwise as declared."""
        return [bound for query, bound in self._bound.items() if isinstance(query, Mart)]

    def bind(self, query: Mart | Audit, waiting: tuple[Mart | Audit, ...] = ()) -> Bound:
        """`waiting` are the queries that cannot be bound until this one is."""
        if query in waiting:
            circle = " reads ".join(map(str, (*waiting[waiting.index(query) :], query)))
            query._refuse(f"it can never be built, because {circle}.")
        marts: dict[str, Columns] = {}
        while query not in self._bound:
            try:
                self._bound[query] = self._try(query, marts)
            except MissingTable as missing:
                mart = self._marts.get(missing.table.lower())
                if mart is None or mart.table in marts:
                    query._refuse(
                        f"its SQL reads {missing.table!r}, which is not a table of "
                        f"`presentation`. {self._suggest(missing.table, query)}"
                    )
                marts[mart.table] = self.bind(mart, (*waiting, query)).columns
        return self._bound[query]

    def in_zone(
        self, results: Mapping[Mart | Audit, Columns], wanted: Mart | Audit, zone: str, today: date
    ) -> str:
        """`results` has the columns of every mart, each after those that it reads, and of this."""
        from warehouse.declarations.queries import local_time  # SQLGlot is slow to import.

        tables, clock_times = dict(self._public), set[tuple[str, str]]()
        for query, columns in results.items():
            text, instants = local_time.in_zone(
                query.sql, tables, columns, zone, today=today, clock_times=clock_times
            )
            if query is wanted or not isinstance(query, Mart):
                break
            tables[query.table] = columns
            clock_times |= {(query.table, column) for column in columns if column not in instants}
        return text if text == wanted.sql else f"SELECT * FROM ({text}) AS q ({names(columns)})"

    def _try(self, query: Mart | Audit, marts: dict[str, Columns]) -> Bound:
        """Stored tables have bookkeeping columns too, which a `*` must not bring into a mart."""
        stored = {name: {**columns, **BATCH} for name, columns in self._public.items()}
        names_batch = re.search(r"\b_batch\b", query.sql, re.IGNORECASE)  # As EXCLUDE does.
        named = {name: stored[name] for name in _BUILT_IN if names_batch}
        columns = result_columns(query, query.sql, self._public | named | marts)
        if isinstance(query, Mart) and len(described(query, query.sql, stored | marts)) > len(
            columns
        ):
            query = replace(query, sql=f"SELECT {names(columns)} FROM ({query.sql}) AS mart")
        return Bound(query, columns, list(marts))

    def _suggest(self, wrong: str, query: Mart | Audit) -> str:
        """A table may have been called by its source's name, or without its prefix."""
        tables = [*self._public, *(m.table for m in self._marts.values() if m is not query)]
        meant = {s.name.lower(): t.table for t in self._tables for s in t.source.sources}
        meant |= {table.source.name.lower(): table.table for table in self._tables}
        meant |= {table.lower().partition("_")[2]: table for table in tables}
        meant |= {table.lower(): table for table in tables}
        near = get_close_matches(wrong.lower().removeprefix("stg_"), meant, n=1)
        return suggest(meant[near[0]] if near else wrong, tables)
