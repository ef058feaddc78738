"""The whole star: its tables, in the order in which they can be loaded."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import date
from functools import cached_property

from warehouse.declarations.base import Declaration
from warehouse.declarations.calendar import Calendar
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.errors import ErrorConfiguration
from warehouse.declarations.fact import Bridge, Fact
from warehouse.declarations.grain import Grain
from warehouse.declarations.marts import Audit, Mart
from warehouse.declarations.mirror import Mirror
from warehouse.declarations.queries.plans import Plan, grain_of, plan_of
from warehouse.declarations.queries.query import Query
from warehouse.declarations.source import Source
from warehouse.declarations.table import Table
from warehouse.declarations.validation.mart_binding import MartBinder


@dataclass(frozen=True, eq=False)
class Star(Declaration):
    dimensions: Sequence[Dimension] = ()
    facts: Sequence[Fact] = ()
    _: KW_ONLY
    bridges: Sequence[Bridge] = ()
    marts: Sequence[Mart] = ()
    audits: Sequence[Audit] = ()
    timezone: str = "UTC"
    errors: ErrorConfiguration | None = None
    calendar: Calendar | None = None
    mirrors: Sequence[Mirror] = ()
    grains: dict[str, Grain | None] = field(init=False, repr=False)
    """What says which records of each source are current, if anything does."""
    plans: dict[str, Plan] = field(init=False, repr=False)
    """How each table that a Query feeds is kept up to date."""
    results: dict[Mart | Audit, dict[str, str]] = field(init=False, repr=False)
    """The columns that each mart and audit returns."""
    marts_read: dict[Mart | Audit, list[str]] = field(init=False, repr=False)
    """The tables of the marts that each mart and audit reads."""

    def __post_init__(self) -> None:
        kinds = {"dimensions": Dimension, "facts": Fact, "bridges": Bridge}
        for setting, kind in (kinds | {"marts": Mart, "audits": Audit}).items():
            self._as_tuple(setting)
            self._check_kind(setting, getattr(self, setting), kind)
        self._check_kind("errors", filter(None, [self.errors]), ErrorConfiguration)
        self._check_kind("calendar", filter(None, [self.calendar]), Calendar)
        self._as_tuple("mirrors")
        if not all(isinstance(mirror, Mirror) for mirror in self.mirrors):  # It may be a URL.
            self._refuse('mirrors takes a list such as [Mirror("BI_URL")].')
        self._check_timezone(self.timezone)
        self._set("dimensions", tuple(self._parents_first()))
        self._check_names()
        self._set("grains", {s.name: grain_of(s, self.tables) for s in self.sources})
        derived = [table for table in self.tables if isinstance(table.source, Query)]
        self._set("plans", {t.table: plan_of(t, self.grains, self.timezone) for t in derived})
        self._bind_queries()

    @property
    def tables(self) -> list[Table]:
        days = [self.calendar.days] if self.calendar and self.calendar.days else []
        return [*self.dimensions, *self.facts, *self.bridges, *days]

    @cached_property
    def queries(self) -> list[Query]:
        return list(dict.fromkeys(t.source for t in self.tables if isinstance(t.source, Query)))

    @cached_property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(source for t in self.tables for source in t.source.sources))

    def referring_to(self, dimension: Dimension) -> list[Table]:
        return [t for t in self.tables if any(r.dimension is dimension for r in t.references)]

    def sql_of(self, query: Mart | Audit, today: date) -> str:
        """A mart's or an audit's SQL, with the days and clock times of the warehouse's zone."""
        if self.timezone == "UTC":
            return query.sql
        marts = {mart: self.results[mart] for mart in self.marts}
        return MartBinder(self.tables, self.marts, self.calendar).in_zone(
            marts | {query: self.results[query]}, query, self.timezone, today
        )

    def _parents_first(self) -> list[Dimension]:
        for table in self.tables:
            for reference in table.references:
                if reference.dimension not in self.dimensions:
                    self._refuse(f"{table} refers to {reference.dimension}. Add it to dimensions=.")
        return sorted(self.dimensions, key=_depth)

    def _check_names(self) -> None:
        groups: dict[str, list[str]] = {
            "tables": [table.table for table in self.tables] + [mart.table for mart in self.marts],
            "sources": [s.name for s in self.sources] + [query.name for query in self.queries],
            "audits": [audit.name for audit in self.audits],
        }
        for kind, names in groups.items():
            for name, count in Counter(map(str.lower, names)).items():
                if count > 1:
                    self._refuse(f"two {kind} are named {name!r}. Declare each once.")

    def _bind_queries(self) -> None:
        binder = MartBinder(self.tables, self.marts, self.calendar)
        bound = [*map(binder.bind, self.marts), *map(binder.bind, self.audits)]
        self._set("marts", tuple(one.query for one in binder.marts_in_order))
        self._set("results", {one.query: one.columns for one in bound})
        self._set("marts_read", {one.query: one.marts for one in bound})


def _depth(dimension: Dimension) -> int:
    parents = [r.dimension for r in dimension.references if r.dimension is not dimension]
    return 1 + max(map(_depth, parents), default=0)
