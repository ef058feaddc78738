"""Derive tables whole from the record log: to verify them, or under new declarations."""

from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from warehouse import sql
from warehouse.declarations.marts import Mart
from warehouse.declarations.star import Star
from warehouse.engines.base import Engine, Reader, Session
from warehouse.layout import FORMAT_VERSION
from warehouse.log.deliveries.ledger import Ledger, read_entries
from warehouse.log.erased import any_erased
from warehouse.log.relation import Relation
from warehouse.log.state import State
from warehouse.pipeline import shapes
from warehouse.pipeline.changing import differences, losses
from warehouse.pipeline.erasure import stand_ins
from warehouse.pipeline.migration import migrated
from warehouse.pipeline.shapes import Redeclared
from warehouse.pipeline.steps import Steps
from warehouse.problems import Problem
from warehouse.project import Project
from warehouse.quality.batch import Batch, Options, place_of
from warehouse.quality.findings import Failure
from warehouse.quality.outcome import Difference
from warehouse.star.references import members
from warehouse.star.target import Target


@dataclass(frozen=True)
class Trial:
    """What deriving some tables from the log gives, against what is published."""

    differences: Mapping[str, Difference]
    """For each table that differs."""
    obstacles: list[str]
    """Why some table could not be derived."""


def verify(star: Star, project: Project, engine: Engine) -> Trial:
    """Derive the whole star, and compare. Nothing is published."""
    with project.writing() as folder:
        reader = engine.read()
        if reader is None:
            raise Problem("There is no warehouse yet. Run `warehouse load` first.")
        with reader:
            State.read(reader)
            reader.check_log(thoroughly=True)
        with engine.begin(folder) as session:
            return trial(star, project, session, folder, None)


def trial(
    star: Star, project: Project, session: Session, folder: Path, tables: Collection[str] | None
) -> Trial:
    """Derive these tables as of the last load, or with None all. The session is left changed."""
    state = migrated(session, folder)
    published, marts = deepcopy(state.shapes), dict(state.marts)
    # A time that was delivered without a zone is another instant in another zone.
    reads_again = bool(tables) and state.timezone != star.timezone
    options = Options(now=last_load(session, state), rebuild=reads_again)
    batch = Batch(star, options, session, state, folder)
    ledger = Ledger(project, state, read_entries(session, state))
    redeclared = prepare(batch, ledger, None)
    whole = {table.table for table in star.tables} if tables is None else {*tables}
    redeclared = replace(redeclared, whole=redeclared.whole | whole)
    Steps(batch, ledger, {}, redeclared, None).complete()
    found = {
        table.table: differences.of_table(batch, table, published.get(table.table, {}))
        for table in star.tables
    }
    if tables is None:
        found |= differences.of_waiting(batch) | differences.of_dates(batch, star.calendar)
        stand_ins.hide(batch)
        found |= {
            mart.table: _stale_rows(batch, mart)
            for mart in star.marts
            if marts.get(mart.table) == mart.sql
        }
    obstacles = [
        block.reason for block in batch.findings.blocks if block.cause.screen.endswith(".joins")
    ]
    return Trial({name: difference for name, difference in found.items() if difference}, obstacles)


def _stale_rows(batch: Batch, mart: Mart) -> Difference:
    columns = batch.star.results[mart]
    old, new = (
        batch.scratch("mart", f"SELECT {sql.names(columns)} FROM {rows} AS r")
        for rows in (f"presentation.{mart.table}", f"({batch.star.sql_of(mart, batch.today)})")
    )
    return differences.of_mart(batch, old, new, columns)


def refusals(
    star: Star, project: Project, session: Session, folder: Path, options: Options
) -> list[Failure]:
    """Why a batch may not go on: today's declarations would alter rows that are published."""
    if options.rebuild and not options.tables:
        return []
    state = migrated(session, folder)
    rebuilt = rebuilt_tables(star, options) if options.rebuild else set()
    changed = {
        name: settings
        for name, settings in shapes.changed_tables(star, state).items()
        if name not in rebuilt and "paused_at" not in state.shapes[name]
    }
    if not changed:
        return []
    causes = [
        cause for cause in shapes.narrowed_types(star, state) if cause.partition(":")[0] in changed
    ]
    found = trial(star, project, session, folder, changed).differences
    session.start_over()
    if causes or found.keys() & changed.keys():
        causes += [
            f"{name} ({', '.join(changed.get(name, ['as a result']))}): {rows}"
            for name, rows in found.items()
        ]
    remedy = "Run `warehouse rebuild` to apply the new declarations to all rows, or undo them."
    return [
        Failure(
            "warehouse.declarations",
            "Redeclared",
            "halt",
            f"The declarations of a published table have changed. {cause}. {remedy}",
        )
        for cause in causes
    ]


def prepare(batch: Batch, ledger: Ledger, rebuilt: set[str] | None) -> Redeclared:
    """Fit what is stored to the declarations."""
    star, state = batch.star, batch.state
    before = state.declarations
    unfilled = [name for name in star.plans if "sql" not in state.shapes.get(name, {"sql": None})]
    stand_ins.show(batch)
    redeclared = shapes.prepare(batch, star, rebuilt)
    if any_erased(state) and state.declarations != before:
        from warehouse.pipeline.erasure.arrivals import all_traces, note_keys

        for _, traces in all_traces(batch):
            note_keys(batch, traces)
    if rebuilt and not batch.options.tables:
        shapes.drop_undeclared(batch, star)
    members.add_fixed_rows(batch)
    for dimension in star.dimensions if state.declarations != before or rebuilt else ():
        if dimension.table in (undo := state.undo[str(batch.id)])["shapes"]:
            rows = members.special_members(batch, Target.of(dimension))
            undo.setdefault("special members", {})[dimension.table] = rows
        members.renew_special_members(batch, Target.of(dimension), star)
    if unfilled:
        _fill_results(batch, ledger, unfilled)
    return redeclared


def rebuilt_tables(star: Star, options: Options) -> set[str]:
    """The tables that were asked for, or all, and those that refer to them."""
    names = set(options.tables or (table.table for table in star.tables))
    for table in star.tables:
        names |= {table.table for r in table.references if r.dimension.table in names}
    return names


def rebuilt_differences(
    batch: Batch, published: Mapping[str, shapes.Shape]
) -> dict[str, Difference]:
    """How each table differs from what is published, for a rebuild or a plan."""
    options = batch.options
    if not (options.rebuild or options.compare):
        return {}
    stand_ins.show(batch)
    lists_losses = options.compare or not options.may_lose_rows
    found = {
        table.table: differences.of_table(
            batch, table, published.get(table.table, {}), lists_losses=lists_losses
        )
        for table in batch.star.tables
    }
    for name in sorted(published.keys() - batch.state.shapes.keys()):
        backup = shapes.backup_of(f"presentation.{name}", batch.id)
        rows = Relation(backup, 1).where("_batch IS NOT NULL")
        cause, key = sql.literal(losses.UNDECLARED), published[name]["key"]
        lost = losses.listed(batch, rows, key, cause) if lists_losses else {}
        found[name] = Difference(removed=batch.count(rows), lost=lost)
    stand_ins.hide(batch)
    return {name: difference for name, difference in found.items() if difference}


def is_redeclared(star: Star, state: State) -> bool:
    if state.declarations or not state.shapes:
        return state.declarations != shapes.fingerprint(star)
    # A warehouse that has had no batch since format 1 says only this much of its declarations.
    if state.format < FORMAT_VERSION:
        from warehouse.pipeline.migration.shapes import converted

        state = replace(state, shapes=converted(state))
    is_new = any(table.table not in state.shapes for table in star.tables)
    marts = [[mart.table, mart.sql] for mart in star.marts]
    return (
        is_new
        or bool(shapes.changed_tables(star, state))
        or sorted(marts) != sorted(map(list, state.marts))
    )


def last_load(reader: Reader | None, state: State) -> datetime | None:
    """When the last batch that is still published began."""
    if not reader or not state.layouts:
        return None
    query = "SELECT max(started_at) FROM quality.batch WHERE status = 'published'"
    return reader.value(query)


def _fill_results(batch: Batch, ledger: Ledger, tables: list[str]) -> None:
    """Format 1 did not keep a Query's result. It is no change to the table that the Query feeds."""
    star, state = batch.star, batch.state
    aside = Batch(
        star,
        Options(now=batch.now),
        batch.session,
        replace(state, counters=dict(state.counters)),
        batch.folder,
    )
    aside.id, aside.state = 0, state
    steps = Steps(aside, ledger, {}, Redeclared(frozenset(tables)), None)
    for table in star.tables:
        if table.table in tables:
            target = Target.of(table)
            for name in filter(state.layouts.__contains__, (target.result, target.rejoined)):
                batch.session.remove(name, "TRUE")
                batch.forget(name)
            batch.findings.report(place_of(target), steps.run_query(table)[1])
