"""What each asset before the gate does, in the order of the load."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from warehouse.declarations.dimension import Dimension
from warehouse.declarations.queries.query import Query
from warehouse.declarations.source import Source
from warehouse.declarations.star import Star
from warehouse.declarations.table import Table
from warehouse.orchestration import results
from warehouse.orchestration.results import Report
from warehouse.pipeline.load import Load
from warehouse.quality.screens import Screen, screens_of
from warehouse.records import REJECT
from warehouse.sql import Columns

EVENTS = "error_events"


@dataclass(frozen=True)
class Step:
    name: str
    group: str
    description: str
    deps: list[str]
    columns: Columns
    work: Callable[[Load], tuple[dict[str, Any], results.Found]]
    """Returns the asset's metadata, and what its screens found."""
    screens: list[Screen] = field(default_factory=list)

    def run(self, load: Load) -> Report:
        if not (batch := load.begin()):
            return Report({"nothing new": True})
        metadata, found = self.work(load)
        return Report(metadata, results.judged(batch, found, self.screens))


def build_steps(star: Star) -> list[Step]:
    steps: dict[object, Step] = {}
    for table in star.tables:
        steps |= {source: _source(source) for source in table.source.sources}
        if isinstance(table.source, Query):
            steps[table.source] = _query(table.source)
        steps[table] = _table(table)
    referred = [(dimension, star.referring_to(dimension)) for dimension in star.dimensions]
    placeholders = [_placeholders(dimension, tables) for dimension, tables in referred if tables]
    return [*steps.values(), *placeholders, _whole_star(star)]


def _source(source: Source) -> Step:
    def work(load: Load) -> tuple[dict[str, Any], results.Found]:
        staged = load.steps.stage(source)
        counts = {"dagster/row_count": sum(staged.read.values())}
        return counts | {"files": len(staged.arrivals)}, results.found_by(load.batch, staged)

    description = f"What `{source.name}` delivered, typed and screened."
    name = f"stg_{source.name}"
    return Step(name, "staging", description, [], source.columns, work, screens_of(source))


def _query(query: Query) -> Step:
    def work(load: Load) -> tuple[dict[str, Any], results.Found]:
        feeds = [load.steps.derive(table) for table in load.star.tables if table.source is query]
        made = feeds[0].arriving.where(f"_severity < {REJECT} AND __outcome IS NULL")
        return {"dagster/row_count": load.batch.count(made)}, results.found_in(load.batch)

    deps = [f"stg_{source.name}" for source in query.sources]
    name, description = f"stg_{query.name}", results.verbatim(query.sql)
    return Step(name, "staging", description, deps, query.columns, work, screens_of(query))


def _table(table: Table) -> Step:
    def work(load: Load) -> tuple[dict[str, Any], results.Found]:
        load.steps.place(table)
        return results.counts_of(load.batch, table.table), results.found_in(load.batch)

    parents = {r.dimension.name for r in table.references if r.dimension is not table}
    deps = [f"stg_{table.source.name}", *(f"placeholder_{name}" for name in sorted(parents))]
    group = "dimensions" if isinstance(table, Dimension) else "facts"
    description = f"`{table.table}` as staged. Readers see it once the gate has passed."
    screens = [screen for screen in screens_of(table) if screen.kind != "constraint"]
    return Step(table.table, group, description, deps, table.layout, work, screens)


def _placeholders(dimension: Dimension, referring: list[Table]) -> Step:
    def work(load: Load) -> tuple[dict[str, Any], results.Found]:
        for table in referring:
            load.steps.place(table)
        return results.waiting_on(load.batch, dimension), results.found_in(load.batch)

    deps = [dimension.table, *dict.fromkeys(f"stg_{table.source.name}" for table in referring)]
    description = f"Members of `{dimension.table}` that are referred to, but have not arrived."
    key = {column: dimension.columns[column] for column in dimension.key}
    return Step(f"placeholder_{dimension.name}", "placeholders", description, deps, key, work)


def _whole_star(star: Star) -> Step:
    """Constraints, marts and audits need every table in place."""

    def work(load: Load) -> tuple[dict[str, Any], results.Found]:
        load.steps.check()
        return {}, results.found_in(load.batch)

    screens = [s for table in star.tables for s in screens_of(table) if s.kind == "constraint"]
    screens += [screen for mart in star.marts for screen in screens_of(mart)]
    screens += [screen for audit in star.audits for screen in screens_of(audit)]
    description = "One row for each screen that a record failed, kept whether or not the batch is."
    columns = results.public_columns("quality.error_event")
    return Step(EVENTS, "quality", description, [], columns, work, screens)
