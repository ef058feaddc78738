"""Changes that need no declarations and no gate: rollback, skip and prune."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from warehouse import sql
from warehouse.engines.base import Engine
from warehouse.layout import CHANGED, KEPT, trail_of
from warehouse.log.changes import Changes
from warehouse.log.ledger import Ledger
from warehouse.log.state import State
from warehouse.problems import Problem, WrongCall
from warehouse.project import BEFORE_REBUILD, Project
from warehouse.quality import views
from warehouse.sources.landing import landed_files

_ASIDE = "ledger.set_aside"


@dataclass(frozen=True)
class Pruned:
    trail: int = 0
    events: int = 0
    texts: int = 0


def prepare_quality(changes: Changes) -> None:
    """What a warehouse needs before its first batch is published."""
    if not changes.state.layouts:
        for table, columns in (KEPT | CHANGED).items():
            changes.ensure(table, columns)
        views.define_views(changes.session, views.EVENT_VIEWS | views.WAITING_VIEWS)


@contextmanager
def _changing(project: Project, engine: Engine, *, compact: bool = False) -> Iterator[Changes]:
    with project.writing() as folder, engine.begin(folder) as session:
        changes = Changes(session, State.read(session), 0)
        prepare_quality(changes)
        yield changes
        changes.state.write(session)
        session.publish(compact=compact)


def rollback(project: Project, engine: Engine, reason: str | None = None) -> tuple[int, list[str]]:
    """Undo the last published batch. Return its id, and the files that are now set aside."""
    with _changing(project, engine) as changes:
        session, state = changes.session, changes.state
        batch = _last_to_undo(changes)
        changes.id = batch["batch_id"]
        is_own = f"_batch = {changes.id}"
        files = session.rows(
            f"SELECT source, source_file, content FROM ledger.delivery WHERE {is_own} ORDER BY 1, 2"
        )
        _set_aside(changes, files, f"batch {changes.id} was rolled back")
        for table, columns in state.layouts.items():
            if "_batch" not in columns or table.startswith("history."):
                continue
            if trail_of(table) not in state.layouts:
                session.remove(table, is_own)
                continue
            changes.retire(table, is_own, "rolled back")
            retired = f"{trail_of(table)} WHERE retired_batch_id = {changes.id} AND NOT {is_own}"
            changes.add(table, {column: sql.quote(column) for column in columns}, retired)
        for mart, query in state.marts:
            session.replace(f"presentation.{mart}", query)
        reasons = filter(None, [reason and f"Rolled back: {reason}", batch["reason"]])
        batch |= {"status": "rolled_back", "reason": "\n".join(reasons) or None}
        session.remove("quality.batch", f"batch_id = {changes.id}")
        changes.write("quality.batch", [batch])
    return changes.id, [f"{source}/{name}" for source, name, _ in files]


def _last_to_undo(changes: Changes) -> dict[str, Any]:
    columns = KEPT["quality.batch"]
    found = changes.session.rows(
        f"""
        SELECT {sql.names(columns)} FROM quality.batch
        WHERE status = 'published' ORDER BY batch_id DESC LIMIT 1
        """
    )
    if not found:
        raise Problem("No published batch is left to roll back.")
    batch = dict(zip(columns, found[0], strict=True))
    refusal = f"Batch {batch['batch_id']} cannot be rolled back"
    if batch["batch_id"] <= changes.state.pruned_through:
        raise Problem(f"{refusal}: its trail has been pruned.")
    if batch["command"] == "rebuild":
        raise Problem(
            f"{refusal}: it is a rebuild. On DuckDB, the old star is in "
            f"data/{BEFORE_REBUILD}; rename that to warehouse.duckdb."
        )
    return batch


def skip(project: Project, engine: Engine, source: str, name: str, reason: str) -> None:
    """Set a pending file aside until it changes."""
    with _changing(project, engine) as changes:
        changes.state.write(changes.session)  # Before the first batch there is none to read.
        ledger = Ledger.read(project, changes.session)
        file = next((f for f in landed_files(project.landing / source) if f.name == name), None)
        if file is None:
            raise WrongCall(
                f"{source}/{name} is not a landed file. `warehouse status` lists those pending."
            )
        content = ledger.contents.of(file)
        if not ledger.is_pending(source, name, content):
            raise WrongCall(
                f"{source}/{name} is not pending: it is published or set aside already."
            )
        _set_aside(changes, [(source, name, content)], reason)


def bring_back(project: Project, engine: Engine, source: str, name: str) -> None:
    """Make a file that was skipped or rolled back pending again."""
    with _changing(project, engine) as changes:
        if not end_set_aside(changes, source, name):
            raise WrongCall(
                f"{source}/{name} is not set aside. `warehouse status` lists those that are."
            )


def end_set_aside(changes: Changes, source: str, name: str) -> bool:
    """Return whether the file was set aside."""
    is_file = f"source = {sql.literal(source)} AND source_file = {sql.literal(name)}"
    return bool(changes.session.remove(_ASIDE, is_file))


def prune(project: Project, engine: Engine, before: datetime) -> Pruned:
    """Erase the trail, events and quarantined text of batches that ended before this instant."""
    with _changing(project, engine, compact=True) as changes:
        session, state = changes.session, changes.state
        ended = f"SELECT max(batch_id) FROM quality.batch WHERE finished_at < {sql.literal(before)}"
        last = state.pruned_through = max(state.pruned_through, session.value(ended) or 0)
        trails = [table for table in state.layouts if table.startswith("history.")]
        trail = sum(session.remove(table, f"retired_batch_id <= {last}") for table in trails)
        old_events = f"SELECT error_event_key FROM quality.error_event WHERE batch_id <= {last}"
        session.remove("quality.error_event_detail", f"error_event_key IN ({old_events})")
        events = session.remove("quality.error_event", f"batch_id <= {last}")
        texts = session.remove("ledger.quarantine", f"_batch <= {last}")
        session.remove(trail_of("ledger.quarantine"), f"_batch <= {last}")
        _forget_causes(changes, last)
    return Pruned(trail, events, texts)


def _forget_causes(changes: Changes, last: int) -> None:
    """Why a batch was, or would have been, blocked may quote a record. Operators' reasons stay."""
    columns = {column: sql.quote(column) for column in KEPT["quality.batch"]}
    is_old = f"batch_id <= {last} AND reason IS NOT NULL"
    first_line = f"split_part(reason, {sql.literal(chr(10))}, 1)"
    reason = f"CASE WHEN status = 'blocked' THEN 'Pruned.' ELSE {first_line} END"
    listed = sql.selecting(columns | {"reason": reason})
    if old := changes.scratch("batches", f"SELECT {listed} FROM quality.batch WHERE {is_old}"):
        changes.session.remove("quality.batch", is_old)
        changes.copy("quality.batch", old, columns)


def _set_aside(changes: Changes, files: list[tuple[str, str, str]], reason: str) -> None:
    since = datetime.now(UTC).replace(tzinfo=None)
    rows = [(*file, reason, since) for file in files]
    changes.write(_ASIDE, [dict(zip(KEPT[_ASIDE], row, strict=True)) for row in rows])
