"""The star as a graph of assets: their keys, parents, columns, checks and steps."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from warehouse.declarations.calendar import date_columns
from warehouse.declarations.column_notes import column_notes
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.marts import Audit, Mart
from warehouse.declarations.queries.query import Query
from warehouse.declarations.source import Source
from warehouse.declarations.star import Star
from warehouse.declarations.table import Table
from warehouse.orchestration import steps
from warehouse.orchestration.display import columns
from warehouse.orchestration.display.descriptions import code, describe_check, verbatim
from warehouse.orchestration.steps import Step
from warehouse.quality.screens import Screen, screens_of
from warehouse.sql import Columns

EVENTS = "error_events"

Checks = dict[Screen, dg.AssetCheckSpec]


@dataclass(frozen=True, eq=False)
class Node:
    spec: dg.AssetSpec
    step: Step
    checks: Checks
    """Those that its step evaluates. The constraints of every table are with `error_events`."""

    @property
    def key(self) -> dg.AssetKey:
        return self.spec.key


class Graph:
    """Only the gate, halting audits and marts are blocking checks.

    A screen that blocked would keep `error_events` from recording what it found.
    """

    def __init__(self, star: Star, prefix: Sequence[str] = ()) -> None:
        self.star, self.prefix = star, prefix
        self.sources = [self._source(source) for source in star.sources]
        self.staged = [*self.sources, *self._derived()]
        """Every asset before `error_events`, in the order of the load."""
        self.events = self._events()
        self.presented = list(self._presented())
        self.nodes = [*self.staged, self.events, *self.presented]
        self.gate = dg.AssetCheckSpec(
            "gate",
            asset=self.events.key,
            blocking=True,
            description="No screen blocks the batch. If one does, nothing of it is published.",
        )

    def key(self, *path: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, *path])

    def name(self, name: str) -> str:
        """The name of an op, group, resource, job, sensor or schedule."""
        return "_".join([*self.prefix, name])

    def _derived(self) -> Iterator[Node]:
        star, queries = self.star, set()
        for table in star.tables:
            if isinstance(table.source, Query) and table.source not in queries:
                queries.add(table.source)
                yield self._query(table.source)
            yield self._table(table)
        yield from map(self._placeholders, filter(star.referring_to, star.dimensions))

    def _source(self, source: Source) -> Node:
        description = source.schema.description and verbatim(source.schema.description)
        spec = self._spec(
            [f"stg_{source.name}"],
            "staging",
            description or f"Every record that {code(source.name)} has delivered, as screened.",
            map(dg.AssetKey, source.upstream),
            columns.column_schema(source.columns, column_notes(source)),
        )
        return Node(spec, steps.StageSource(source), self._checks(spec.key, source))

    def _query(self, query: Query) -> Node:
        keys = {source.name: self.key(f"stg_{source.name}") for source in query.sources}
        _, origins = columns.trace(query.whole_sql, {s.name: s.columns for s in query.sources})
        metadata = columns.column_schema(query.columns, column_notes(query))
        metadata |= columns.column_lineage(origins, keys)
        name, description = f"stg_{query.name}", verbatim(query.sql)
        spec = self._spec([name], "staging", description, keys.values(), metadata)
        return Node(spec, steps.RunQuery(query), self._checks(spec.key, query))

    def _table(self, table: Table) -> Node:
        parents = [r.dimension.table for r in table.references if r.dimension is not table]
        keys = {name: self.key(name) for name in (f"stg_{table.source.name}", *parents)}
        spec = self._spec(
            [table.table],
            "dimensions" if isinstance(table, Dimension) else "facts",
            f"{code(table.table)} as staged. Readers see it once the gate has passed.",
            keys.values(),
            _schema(table) | columns.column_lineage(columns.origins_in_table(table), keys),
        )
        step = steps.PlaceTable(table)
        return Node(spec, step, self._checks(spec.key, table, step.screens))

    def _placeholders(self, dimension: Dimension) -> Node:
        tables = dict.fromkeys([dimension, *self.star.referring_to(dimension)])
        spec = self._spec(
            [f"placeholder_{dimension.name}"],
            "placeholders",
            f"Members of {code(dimension.table)} that are referred to, but have not arrived.",
            [self.key(table.table) for table in tables],
            columns.column_schema({name: dimension.columns[name] for name in dimension.key}, {}),
        )
        return Node(spec, steps.CountPlaceholders(dimension), {})

    def _events(self) -> Node:
        spec = self._spec(
            [EVENTS],
            "quality",
            "One row for each screen that a record failed, kept whether or not the batch is.",
            [node.key for node in self.staged],
            columns.column_schema(columns.public_columns("quality.error_event"), {}),
        )
        checks: Checks = {}
        for table in self.star.tables:
            constraints = [screen for screen in screens_of(table) if screen.kind == "constraint"]
            checks |= self._checks(self.key(table.table), table, constraints)
        queries: list[Mart | Audit] = [*self.star.marts, *self.star.audits]
        for query in queries:
            [screen] = screens_of(query)
            checks[screen] = dg.AssetCheckSpec(
                screen.name.replace(".", "_"),
                asset=spec.key,
                description=describe_check(screen, query),
                blocking=isinstance(query, Mart) or query.action == "halt",
            )
        return Node(spec, steps.CheckStar(list(checks)), checks)

    def _presented(self) -> Iterator[Node]:
        star, events = self.star, self.key(EVENTS)
        whole = "Published with the whole star, or not at all."
        layouts: dict[str, Columns] = {}

        def node(name: str, description: str, deps: list[dg.AssetKey], metadata: Any) -> Node:
            spec = self._spec(["presentation", name], "presentation", description, deps, metadata)
            return Node(spec, Step(f"presentation.{name}"), {})

        for table in star.tables:
            name, key = table.table, self.key(table.table)
            layouts[name] = table.layout
            lineage = columns.column_lineage(columns.copied(name, table.layout), {name: key})
            yield node(name, whole, [events, key], _schema(table) | lineage)
        layouts["dim_date"] = date_columns(star.calendar)
        layouts["dim_audit"] = columns.public_columns("presentation.dim_audit")
        for name in ("dim_date", "dim_audit"):
            yield node(name, whole, [events], columns.column_schema(layouts[name], {}))
        for mart in star.marts:
            read, origins = columns.trace(mart.sql, layouts)
            keys = {name: self.key("presentation", name) for name in read}
            layouts[mart.table] = star.results[mart]
            metadata = columns.column_schema(layouts[mart.table], {})
            metadata |= columns.column_lineage(origins, keys)
            yield node(mart.table, verbatim(mart.sql), [*keys.values()] or [events], metadata)

    def _spec(
        self,
        path: list[str],
        group: str,
        description: str,
        deps: Iterable[dg.AssetKey],
        metadata: dict[str, Any],
    ) -> dg.AssetSpec:
        return dg.AssetSpec(
            self.key(*path),
            group_name=self.name(group),
            description=description,
            deps=list(deps),
            metadata=metadata,
        )

    def _checks(
        self, key: dg.AssetKey, owner: Source | Query | Table, screens: Sequence[Screen] = ()
    ) -> Checks:
        return {
            screen: dg.AssetCheckSpec(
                screen.check, asset=key, description=describe_check(screen, owner)
            )
            for screen in screens or screens_of(owner)
        }


def _schema(table: Table) -> dict[str, Any]:
    exception = "except in placeholders and special members" * isinstance(table, Dimension)
    return columns.column_schema(table.layout, column_notes(table.source), exception)
