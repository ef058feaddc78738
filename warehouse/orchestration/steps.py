"""What each asset does in a batch, and where its published figures are found."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from warehouse.declarations.dimension import Dimension
from warehouse.declarations.queries.query import Query
from warehouse.declarations.source import Source
from warehouse.declarations.table import Table
from warehouse.orchestration.display import drafted
from warehouse.orchestration.display.published import Published
from warehouse.orchestration.display.results import Found
from warehouse.pipeline.load import Load
from warehouse.pipeline.steps import new_placeholders
from warehouse.quality.screens import Screen, screens_of

ROWS = "dagster/row_count"

Figures = dict[str, Any]


@dataclass(frozen=True)
class Done:
    """What a step has made of a batch."""

    figures: Figures = field(default_factory=dict)
    """What the asset will hold once the batch is published."""
    changes: Figures = field(default_factory=dict)
    """What this batch alone does to it."""
    found: dict[str, Found] = field(default_factory=dict)
    """By screen. One that is left out had nothing to judge, and keeps its last result."""


class Step:
    """The base is an asset that has no work of its own before the gate."""

    def __init__(self, table: str | None = None) -> None:
        self._table = table

    def run(self, load: Load) -> Done:
        return Done()

    def figures(self, star: Published) -> Figures:
        return {ROWS: star.rows_in(self._table)} if self._table else {}


class StageSource(Step):
    def __init__(self, source: Source) -> None:
        self.source = source

    def run(self, load: Load) -> Done:
        staged = load.steps.stage(self.source)
        figures = {ROWS: sum(entry.records for entry in staged.entries if not entry.same_as)}
        if not (staged.arrivals or staged.arriving):
            return Done(figures)
        found = drafted.found_while_staging(load.batch, staged, screens_of(self.source))
        changes = {"files": len(staged.arrivals), "read": sum(staged.read.values())}
        return Done(figures, changes, found)

    def figures(self, star: Published) -> Figures:
        return {ROWS: star.records_of(self.source.name)}


class RunQuery(Step):
    def __init__(self, query: Query) -> None:
        super().__init__()
        self.query = query

    def run(self, load: Load) -> Done:
        for table in load.star.tables:
            if table.source is self.query:
                load.steps.derive(table)
        is_judged = any(load.steps.stage(source).arriving for source in self.query.sources)
        return Done(found=_found(load, screens_of(self.query), lambda _: is_judged))


class PlaceTable(Step):
    def __init__(self, table: Table) -> None:
        super().__init__(f"presentation.{table.table}")
        self.table = table
        self.screens = [screen for screen in screens_of(table) if screen.kind != "constraint"]

    def run(self, load: Load) -> Done:
        counts = load.steps.place(self.table).counts
        has_records = bool(counts.read or counts.released or counts.moved or counts.deleted)
        return Done(
            {ROWS: load.batch.table(f"presentation.{self.table.table}").count},
            {name: count for name, count in asdict(counts).items() if count},
            _found(load, self.screens, lambda screen: has_records and screen.kind != "volume rule"),
        )


class CountPlaceholders(Step):
    """A table makes the placeholders that it needs. This step counts them, and what waits."""

    def __init__(self, dimension: Dimension) -> None:
        self.dimension = dimension

    def run(self, load: Load) -> Done:
        batch = load.batch
        load.steps.complete()
        waiting = drafted.waiting_on(batch.session, batch.state, self.dimension)
        return Done(waiting, {"new placeholders": new_placeholders(batch, self.dimension)})

    def figures(self, star: Published) -> Figures:
        if star.reader and self.dimension.table in star.state.shapes:
            return drafted.waiting_on(star.reader, star.state, self.dimension)
        return {"members awaited": 0, "rows waiting": 0}


class CheckStar(Step):
    """Constraints, marts and audits need every table in place."""

    def __init__(self, screens: Sequence[Screen]) -> None:
        super().__init__("quality.error_event")
        self.screens = screens

    def run(self, load: Load) -> Done:
        load.steps.check()
        return Done(found=_found(load, self.screens, lambda _: True))


def _found(
    load: Load, screens: Sequence[Screen], is_judged: Callable[[Screen], bool]
) -> dict[str, Found]:
    found = {screen: drafted.found_in(load.batch, screen) for screen in screens}
    return {s.name: one for s, one in found.items() if one.failed or one.days or is_judged(s)}
