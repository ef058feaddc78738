"""What today's declarations and the pending files would do to a published star.

A plan is a batch that is never published. It runs in a temporary folder, takes no lock, and only
reads the warehouse.
"""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from warehouse import sql
from warehouse.declarations.star import Star
from warehouse.engines.base import Engine, Reader, Session
from warehouse.log.deliveries.ledger import Ledger
from warehouse.log.relation import Relation
from warehouse.pipeline import shapes
from warehouse.pipeline.changing import differences, rereading
from warehouse.pipeline.load import Load
from warehouse.problems import Problem, QueryFailed
from warehouse.project import Project
from warehouse.quality.batch import Batch, Options
from warehouse.quality.outcome import Difference

_ATTEMPTS = 3


@dataclass(frozen=True)
class Plan:
    tables: Mapping[str, Difference] = field(default_factory=dict)
    """Each table or mart whose rows would differ."""
    redeclared: Mapping[str, str] = field(default_factory=dict)
    """Each table whose declaration has changed, with the change in words."""
    files: int = 0
    """How many files are pending."""
    is_rebuild: bool = False
    """Whether it is `warehouse rebuild` that would do all this, or `warehouse load`."""
    blocked: list[str] = field(default_factory=list)
    """Why the gate would not let the batch through."""
    narrows_type: bool = False
    """A narrower type blocks a load even if no row would differ."""


def plan(star: Star, project: Project, engine: Engine, now: datetime | None = None) -> Plan:
    """The pending files are `project`'s, and the published star is `engine`'s."""
    for _ in range(_ATTEMPTS):
        version = engine.version()
        try:
            return _plan(star, _ReadOnlyProject(**vars(project)), _ReadOnlyEngine(engine), now)
        except Problem:
            if engine.version() == version:
                raise
    raise Problem("The warehouse kept changing while it was being read. Plan again.")


def _plan(star: Star, project: Project, engine: Engine, now: datetime | None) -> Plan:
    reader = engine.read()
    with reader or ExitStack():
        ledger = Ledger.read(project, reader)
        redeclared = shapes.described_changes(star, ledger.state)
        is_published = bool(reader and ledger.state.shapes)
        reread = [
            source
            for source in star.sources
            if reader and is_published
            if rereading.read_otherwise(reader, source, ledger, star.timezone)
        ]
        marts = {
            name: reader.value(f"SELECT count(*) FROM presentation.{name}")
            for name, _ in (*ledger.state.marts, *ledger.state.undeclared_marts)
            if reader
        }
    narrows = bool(shapes.narrowed_types(star, ledger.state))
    declared = {table.table for table in star.tables}
    tables = {t.table for t in star.tables if set(t.source.sources) & set(reread)}
    tables |= {name for name in redeclared if name in ledger.state.shapes}
    dropped_marts = marts.keys() - {mart.table for mart in star.marts}
    is_rebuild = bool(tables or dropped_marts)
    # Only a rebuild of the whole star drops tables. Otherwise the other tables stay as they are.
    named = tuple(sorted(tables)) if tables <= declared and not dropped_marts else ()
    options = Options(dry_run=True, compare=True, rebuild=is_rebuild, tables=named, now=now)
    with Load(star, project, engine, options) as load:
        if not (batch := load.begin()):
            return Plan(redeclared=redeclared)
        old = _published_marts(batch, marts)
        outcome = load.judge()
        found = {**outcome.differences, **differences.of_dates(batch, star.calendar)}
        found |= {name: Difference(removed=marts[name]) for name in sorted(dropped_marts)}
        found |= _mart_differences(batch, old, marts)
    changed = {name: difference for name, difference in found.items() if difference}
    return Plan(changed, redeclared, outcome.files, is_rebuild, outcome.reasons, narrows)


def _published_marts(batch: Batch, sizes: Mapping[str, int]) -> dict[str, Relation]:
    """A copy of each mart that has the columns which are declared for it now."""
    copies = {}
    for mart in batch.star.marts:
        columns = batch.star.results[mart]
        typed = sql.selecting({c: f"CAST({sql.quote(c)} AS {kind})" for c, kind in columns.items()})
        with suppress(QueryFailed):
            rows = Relation(f"presentation.{mart.table}", sizes.get(mart.table, 0))
            copies[mart.table] = batch.materialize("mart", rows.select(typed))
    return copies


def _mart_differences(
    batch: Batch, old: Mapping[str, Relation], sizes: Mapping[str, int]
) -> dict[str, Difference]:
    found = {}
    for mart in batch.star.marts:
        name, count = mart.table, batch.mart_rows[mart.table]
        if name in old:
            new = Relation(f"presentation.{name}", count)
            found[name] = differences.of_mart(batch, old[name], new, batch.star.results[mart])
        else:
            found[name] = Difference(added=count, removed=sizes[name])
    return found


class _ReadOnlyProject(Project):
    @contextmanager
    def writing(self, *_: object, **__: object) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="warehouse-plan-") as folder:
            yield Path(folder)

    def remember(self, name: str, content: dict[str, Any]) -> None:
        """It keeps nothing."""


@dataclass
class _ReadOnlyEngine(Engine):
    engine: Engine

    def read(self) -> Reader | None:
        return self.engine.read()

    def version(self) -> object:
        return self.engine.version()

    def begin(self, folder: Path) -> Session:
        return self.rehearse(folder)

    def rehearse(self, folder: Path) -> Session:
        return self.engine.rehearse(folder)
