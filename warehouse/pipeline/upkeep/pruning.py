"""Delete the trail, the events and the quarantined text of old batches."""

from dataclasses import dataclass
from datetime import datetime

from warehouse import sql
from warehouse.engines.base import Engine
from warehouse.layout import trail_of
from warehouse.log import store
from warehouse.log.changes import Changes
from warehouse.log.deliveries.copies import keep_signatures
from warehouse.log.verdicts import VERDICTS
from warehouse.pipeline.shapes import backup_of
from warehouse.pipeline.upkeep.transactions import transaction
from warehouse.project import Project
from warehouse.records import REJECT


@dataclass(frozen=True)
class Pruned:
    trail: int = 0
    events: int = 0
    texts: int = 0


def prune(project: Project, engine: Engine, before: datetime) -> Pruned:
    """Erase the trail, events and quarantined text of batches that ended before this instant."""
    with transaction(project, engine, compact=True) as changes:
        session, state = changes.session, changes.state
        ended = f"SELECT max(batch_id) FROM quality.batch WHERE finished_at < {sql.literal(before)}"
        last = max(state.pruned_through, session.value(ended) or 0)
        keep_signatures(changes, f"_batch > {state.pruned_through} AND _batch <= {last}")
        state.pruned_through = last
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
