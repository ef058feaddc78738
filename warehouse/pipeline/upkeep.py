"""Changes that need no declarations and no gate: rollback, skip and prune."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from warehouse import sql
from warehouse.engines.base import Engine
from warehouse.layout import CHANGED, KEPT, trail_of
from warehouse.log import store
from warehouse.log.changes import Changes
from warehouse.log.deliveries.ledger import DELIVERIES, Entry, Ledger, read_entries
from warehouse.log.verdicts import VERDICTS
from warehouse.pipeline.erasure import stand_ins
from warehouse.pipeline.migration import migrated
from warehouse.pipeline.shapes import backup_of
from warehouse.problems import Problem, QueryFailed, WrongCall
from warehouse.project import Project
from warehouse.quality import decisions, views
from warehouse.records import REJECT
from warehouse.star.dimensions import surrogates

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
        views.define_views(changes, views.EVENT_VIEWS | views.WAITING_VIEWS)


@contextmanager
def _changing(project: Project, engine: Engine, *, compact: bool = False) -> Iterator[Changes]:
    with project.writing() as folder, engine.begin(folder) as session:
        session.check_log()
        changes = Changes(session, migrated(session, folder), 0, folder)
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
        stand_ins.show(changes)
        # Files that were moved since stand for the same deliveries.
        own = [n for (n,) in session.rows(f"SELECT delivery_id FROM {DELIVERIES} WHERE {is_own}")]
        is_delivered = f"{is_own} OR same_as IN ({sql.literals(own)})"
        files = session.rows(
            f"""
            SELECT source, source_file, content FROM {DELIVERIES}
            WHERE ({is_delivered}) AND source_file IS NOT NULL ORDER BY 1, 2
            """
        )
        _set_aside(changes, files, f"batch {changes.id} was rolled back")
        moves = _earlier_versions_moved(changes, set(own))
        session.remove(DELIVERIES, is_delivered)
        changes.write(DELIVERIES, [asdict(entry) for entry in moves])
        for source in state.logs:
            for table, columns in store.tables_of(state, source):
                session.rewrite_log(table, columns, is_own)
        for name, shape in state.shapes.items():
            if name.startswith("dim_"):
                key, rows = (
                    f"{name.removeprefix('dim_')}_key",
                    changes.table(f"presentation.{name}"),
                )
                surrogates.remember(
                    changes, f"ledger.keys_{name}", shape["key"], key, rows.where(is_own)
                )
        for table, columns in state.layouts.items():
            if "_batch" not in columns or table.startswith("history."):
                continue
            if trail_of(table) not in state.layouts:
                session.remove(table, is_own)
                continue
            changes.retire(table, is_own, "rolled back")
            retired = f"{trail_of(table)} WHERE retired_batch_id = {changes.id} AND NOT {is_own}"
            changes.add(table, {column: sql.quote(column) for column in columns}, retired)
        _restore_declarations(changes)
        stand_ins.hide(changes)
        for mart, query in state.marts:
            session.replace(f"presentation.{mart}", query)
        for mart, query in state.undeclared_marts:
            if f"presentation.{mart}".lower() not in session.tables():
                with suppress(QueryFailed):  # What it read may have gone before it did.
                    session.replace(f"presentation.{mart}", query)
        reasons = filter(None, [reason and f"Rolled back: {reason}", batch["reason"]])
        batch |= {"status": "rolled_back", "reason": "\n".join(reasons) or None}
        session.remove("quality.batch", f"batch_id = {changes.id}")
        changes.write("quality.batch", [batch])
        decisions.record(changes, "rollback", f"batch {changes.id}", reason)
    return changes.id, [f"{source}/{name}" for source, name, _ in files]


def _earlier_versions_moved(changes: Changes, undone: set[int]) -> list[Entry]:
    """A file that was rewritten and then moved keeps its new name when the rewrite is undone."""
    moves = []
    for entries in read_entries(changes.session, changes.state).values():
        latest: dict[str | None, Entry] = {}
        for entry in entries:
            if not undone & {entry.delivery_id, entry.same_as}:
                latest[entry.source_file] = entry
            elif entry.moved_from and (earlier := latest.get(entry.moved_from)):
                moves.append(earlier.moved(entry.delivery_id, entry.source_file))
                latest[entry.source_file] = moves[-1]
    return moves


def _restore_declarations(changes: Changes) -> None:
    """Bring back the tables, views and shapes that were there before the batch changed them."""
    session, state = changes.session, changes.state
    undo = state.undo.pop(str(changes.id), None)
    if not undo or not undo["shapes"]:  # The first batch leaves its tables, and they are empty.
        return
    widened = undo.pop("widened", {})
    # Format 1 did not keep its views, so today's stay, with the tables and columns that they read.
    if "quality.flagged_share" in undo["views"]:
        for table, layout in widened.items():
            changes.reshape(table, layout)
        for view in state.views.keys() - undo["views"].keys():
            session.drop(view)
        for name in state.shapes.keys() - undo["shapes"].keys():
            changes.drop(f"presentation.{name}")
    replaced = undo.pop("replaced")
    for table, layout in replaced.items():
        backup = backup_of(table, changes.id)
        changes.drop(table)
        session.create(table, layout)
        session.append(table, list(layout), f"SELECT {sql.names(layout)} FROM {backup}")
        session.drop(backup)
        state.layouts[table] = layout
    for mart in dict(state.marts).keys() - dict(undo["marts"]).keys():
        session.drop(f"presentation.{mart}")
    for name, rows in undo.pop("special members", {}).items():
        if (table := f"presentation.{name}") not in replaced:
            session.remove(table, f"{name.removeprefix('dim_')}_key < 0")
            kept = state.layouts[table]  # The batch may have added columns, which have gone again.
            changes.write(table, [{c: row[c] for c in row if c in kept} for row in rows])
    for setting, value in undo.items():
        setattr(state, setting, value)
    views.define_views(changes, state.views)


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
    if changes.state.undo.get(str(batch["batch_id"]), {}).get("is_final"):
        raise Problem(f"{refusal}: the tables that it replaced held a person who is now erased.")
    if batch["command"] == "rebuild" and str(batch["batch_id"]) not in changes.state.undo:
        raise Problem(
            f"{refusal}: it is a rebuild of release 0.1. On DuckDB, the star before it is in "
            "data/warehouse.before-rebuild.duckdb; rename that to warehouse.duckdb."
        )
    return batch


def skip(project: Project, engine: Engine, source: str, name: str, reason: str | None) -> None:
    """Set a pending file aside until it changes."""
    with _changing(project, engine) as changes:
        changes.state.write(changes.session)  # Before the first batch there is none to read.
        ledger = Ledger.read(project, changes.session, changes.folder)
        folder = ledger.folder(source)
        if (file := folder.files.get(name)) is None:
            raise WrongCall(
                f"{source}/{name} is not a landed file. `warehouse status` lists those pending."
            )
        if not folder.is_pending(file):
            raise WrongCall(
                f"{source}/{name} is not pending: it is published or set aside already."
            )
        _set_aside(changes, [(source, name, folder.content(file))], reason or "skipped")
        decisions.record(changes, "skip", f"{source}/{name}", reason)


def bring_back(
    project: Project, engine: Engine, source: str, name: str, reason: str | None = None
) -> None:
    """Make a file that was skipped or rolled back pending again."""
    with _changing(project, engine) as changes:
        changes.state.write(changes.session)
        folder, names = Ledger.read(project, changes.session).folder(source), [name]
        if file := folder.files.get(name):  # It may have been set aside under an earlier name.
            names += [old.name for old in folder.origins(file) if not old.entry]
        published = [folder.latest[one] for one in names if one in folder.latest]
        if published and name not in folder.latest and folder.has_left(published[0].source_file):
            moved = published[0].moved(changes.state.take("delivery"), name)
            changes.write(DELIVERIES, [asdict(moved)])  # It is still a rewrite of that file.
        if not sum(end_set_aside(changes, source, one) for one in names):
            raise WrongCall(
                f"{source}/{name} is not set aside. `warehouse status` lists those that are."
            )
        decisions.record(changes, "undo skip", f"{source}/{name}", reason)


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
        _forget_rejected(changes, last)
        for number in [number for number in state.undo if int(number) <= last]:
            for table in state.undo.pop(number)["replaced"]:
                session.drop(backup_of(table, number))
    return Pruned(trail, events, texts)


def _forget_rejected(changes: Changes, last: int) -> None:
    """Of a rejected record, the log then keeps only what places it: its keys and its time."""
    state, is_old = changes.state, f"_batch <= {last}"
    kept = {
        column
        for shape in state.shapes.values()
        for column in (*shape["key"], *shape["changed_at"])
    }
    is_rejected = f"{is_old} AND _severity >= {REJECT} AND __text IS NOT NULL"

    def blanks(columns: sql.Columns) -> dict[str, str]:
        marks = {"_record", "_severity", "_batch", "__outcome", "__left_at", *kept}
        return sql.nulls({column: kind for column, kind in columns.items() if column not in marks})

    for source in state.logs:
        for table, columns in store.tables_of(state, source):
            changes.session.rewrite_log(table, columns, is_rejected, blanks(columns))
    for table, columns in state.layouts.items():
        if table.startswith("ledger.result_"):
            changes.overwrite(table, is_rejected, blanks(columns))
    changes.overwrite(VERDICTS, f"{is_old} AND reason IS NOT NULL", {"reason": "'Pruned.'"})


def _forget_causes(changes: Changes, last: int) -> None:
    """Why a batch was, or would have been, blocked may quote a record. Operators' reasons stay."""
    is_old = f"batch_id <= {last} AND reason IS NOT NULL"
    first_line = f"split_part(reason, {sql.literal(chr(10))}, 1)"
    reason = f"CASE WHEN status = 'blocked' THEN 'Pruned.' ELSE {first_line} END"
    changes.overwrite("quality.batch", is_old, {"reason": reason})


def _set_aside(changes: Changes, files: list[tuple[str, str, str]], reason: str) -> None:
    since = datetime.now(UTC).replace(tzinfo=None)
    rows = [(*file, reason, since) for file in files]
    changes.write(_ASIDE, [dict(zip(KEPT[_ASIDE], row, strict=True)) for row in rows])
