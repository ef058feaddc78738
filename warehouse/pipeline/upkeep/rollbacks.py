"""Undo the last published batch: its rows, its deliveries and its declarations."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

from warehouse import sql
from warehouse.engines.base import Engine
from warehouse.layout import KEPT, trail_of
from warehouse.log import store
from warehouse.log.changes import Changes
from warehouse.log.deliveries.ledger import DELIVERIES, Entry, read_entries
from warehouse.pipeline.erasure import stand_ins
from warehouse.pipeline.shapes import backup_of
from warehouse.pipeline.upkeep.skipping import set_aside
from warehouse.pipeline.upkeep.transactions import transaction
from warehouse.problems import Problem, QueryFailed
from warehouse.project import Project
from warehouse.quality import decisions, views
from warehouse.star.dimensions import surrogates


def rollback(project: Project, engine: Engine, reason: str | None = None) -> tuple[int, list[str]]:
    """Undo the last published batch. Return its id, and the files that are now set aside."""
    with transaction(project, engine) as changes:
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
        set_aside(changes, files, f"batch {changes.id} was rolled back")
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
