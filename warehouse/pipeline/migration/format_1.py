"""Migrate from format 1, which had no record log. It changes no row, and reads no landed file."""

from pathlib import Path

from warehouse import sql
from warehouse.engines.base import Session
from warehouse.layout import CHANGED, FIXED, FORMAT_VERSION, KEPT, KEY_MAP, trail_of
from warehouse.log import store
from warehouse.log.changes import Changes
from warehouse.log.deliveries.ledger import DELIVERIES
from warehouse.log.relation import Relation, together
from warehouse.log.state import State
from warehouse.log.verdicts import VERDICTS
from warehouse.pipeline.migration import records
from warehouse.pipeline.migration.shapes import converted
from warehouse.quality import views
from warehouse.quality.waiting import QUARANTINE, SUSPENSE
from warehouse.star.dimensions import surrogates

_REPLACED = ("ledger.carried", "ledger.coverage", "ledger.snapshot", "ledger.unsaid")


def migrate(session: Session, state: State, folder: Path) -> None:
    changes, has_star = Changes(session, state, 0, folder), DELIVERIES in state.layouts
    for table, columns in (FIXED if has_star else KEPT | CHANGED).items():
        changes.ensure(table, columns)
    if has_star:
        _migrate_star(changes)
    state.format = FORMAT_VERSION
    session.remove("ledger.format", "TRUE")
    session.append("ledger.format", ["version"], f"SELECT {FORMAT_VERSION}")
    state.write(session)


def _migrate_star(changes: Changes) -> None:
    session, state = changes.session, changes.state
    stores = [records.Store(name, shape) for name, shape in state.shapes.items()]
    held, accepted = records.quarantined(changes), []
    for (source,) in session.rows(f"SELECT DISTINCT source FROM {DELIVERIES} ORDER BY 1"):
        accepted.append(records.write_log(changes, source, stores, held))
        _count_records(changes, source)
    _keep_verdicts(changes, stores, held, together(accepted, ["_record", "_batch"]))
    for table in (QUARANTINE, trail_of(QUARANTINE)):  # Each table had a copy; one reports now.
        session.remove(table, "NOT _listed")
    for table in (SUSPENSE, trail_of(SUSPENSE)):  # What a join dropped waited at its Query.
        changes.overwrite(table, "_holder <> target_table", {"_holder": "target_table"})
    state.shapes = converted(state)
    _note_undeclared(changes)
    for name, shape in state.shapes.items():
        if name.startswith("dim_"):
            key, former = f"{name.removeprefix('dim_')}_key", changes.table(f"history.{name}")
            former = former.unmatched(changes.table(f"presentation.{name}"), [key])
            changes.ensure(f"ledger.keys_{name}", KEY_MAP)
            surrogates.remember(changes, f"ledger.keys_{name}", shape["key"], key, former)
    views.define_views(changes, {"quality.late_members": views.late_members(state)})
    for one in stores:
        changes.drop(f"ledger.records_{one.name}")
        changes.drop(f"history.records_{one.name}")
    for table in _REPLACED:
        changes.drop(table)


def _count_records(changes: Changes, source: str) -> None:
    """A snapshot that has been put together again may list more members than its file did."""
    logs = [changes.session.read_log(*table) for table in store.tables_of(changes.state, source)]
    larger = f"""
        SELECT d.delivery_id, c.records FROM {DELIVERIES} AS d JOIN (
            SELECT {sql.delivery_of("r")} AS delivery_id, count(*) AS records
            FROM {sql.union(logs, ["_record"])} AS r GROUP BY 1
        ) AS c ON c.delivery_id = d.delivery_id AND c.records > d.records
    """
    if counted := dict(changes.session.rows(larger) if logs else []):
        is_larger = f"delivery_id IN ({sql.literals(counted)})"
        changes.overwrite(
            DELIVERIES, is_larger, {"records": sql.mapped("delivery_id", counted.items())}
        )


def _keep_verdicts(
    changes: Changes, stores: list[records.Store], held: Relation, accepted: Relation
) -> None:
    """The flags of daily rules, and the rejections of records that passed their schema."""
    for one in stores:
        flagged = one.records(changes).where("_flags IS NOT NULL")
        first = flagged.first_of_each(("_record", "_flags"), "_batch")
        own = {"_holder": sql.literal(one.name), "flags": "r._flags"}
        changes.copy(VERDICTS, first, ["_record", "_batch"], **own)
    if not held or not accepted:
        return
    rejected = held.where(
        f"""_listed AND NOT contains(reason, ' is also on line ') AND EXISTS (
            SELECT 1 FROM {accepted} AS a
            WHERE a._record = {sql.origin_of("r")} AND a._batch <= r._batch
        )"""
    )
    is_lifted = "coalesce(retired_reason IN ('replayed', 'derived again'), FALSE)"
    columns = ["_holder", "_record", "reason", "_batch"]
    rejected = changes.materialize("rejected", rejected)
    changes.copy(VERDICTS, rejected.where(f"NOT {is_lifted}"), columns)
    ended = [*columns, "retired_batch_id", "retired_reason"]
    changes.copy(trail_of(VERDICTS), rejected.where(is_lifted), ended)


def _note_undeclared(changes: Changes) -> None:
    """Tables and keys that the last batch no longer kept up."""
    last = dict(changes.session.rows("SELECT name, max(_batch) FROM ledger.coverage GROUP BY name"))
    newest = max(last.values(), default=0)
    for name, shape in changes.state.shapes.items():
        if last.get(name, 0) < newest:
            shape["paused_at"] = last.get(name, 0) + 1
        stale = [key for key in shape["references"] if last.get(f"{name}.{key}") != last.get(name)]
        if stale:
            shape["stale references"] = {key: shape["references"].pop(key) for key in stale}
