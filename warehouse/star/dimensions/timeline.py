"""Where a dimension's records stand in time, and the records that say that a member has gone."""

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.log.work import Work
from warehouse.pipeline.batch import Batch
from warehouse.records import PER_DELIVERY
from warehouse.star import clock
from warehouse.star.holder import ABSENT, Holder
from warehouse.star.references.members import LATEST

_JUST_AFTER = "k._at + INTERVAL '1' MILLISECOND"


def time_of(batch: Batch, holder: Holder, alias: str) -> str:
    """When a record says that it took effect."""
    assert holder.timed_by
    kind = holder.columns[holder.timed_by]
    stated = clock.instant(f"{alias}.{sql.quote(holder.timed_by)}", kind, batch.star.timezone)
    return f"least({stated}, {LATEST})"


def last_known(holder: Holder, records: Work) -> Work:
    """Each key's latest record."""
    return records.first_of_each(holder.key, "_at DESC, _record DESC")


def add_removals(batch: Batch, holder: Holder, members: Work, delivery: str, at: str) -> int:
    """Record that these members, as `last_known`, are deleted: never before their last change."""
    if not members:
        return 0
    number = f"row_number() OVER (ORDER BY {sql.names(holder.key, 'k')})"
    own = dict(zip(holder.key, sql.qualified(holder.key, "k"), strict=True)) | {
        "_record": f"{delivery} * {PER_DELIVERY} + {ABSENT} + {number}",
        "_severity": "0",
        "_at": at,
        "_removed": "TRUE",
    }
    return batch.add(holder.records, own | dating(batch, holder, at), f"{members} AS k")


def dating(batch: Batch, holder: Holder, at: str) -> dict[str, str]:
    """The `changed_at` of a record that a dated snapshot only implies."""
    table, column = holder.table, holder.timed_by
    if not (isinstance(table, Dimension) and table.is_dated_snapshot and column):
        return {}
    is_day = holder.columns[column] == "DATE"
    return {column: clock.local_day(at, "TIMESTAMP", batch.star.timezone) if is_day else at}


def columns_of(holder: Holder) -> list[str]:
    return [*holder.record_columns, "_at", "_removed"]


def store(batch: Batch, holder: Holder, records: Work) -> int:
    """Add accepted records to a dimension's, at the time that they state or that of their load."""
    at, origin = time_of(batch, holder, "r") if holder.timed_by else "d.instant", f"{records} AS r"
    if not holder.timed_by:
        origin += f" JOIN ledger.delivery AS d ON d.delivery_id = {sql.delivery_of('r')}"
    timed = f"(SELECT r.*, {at} AS _at, {holder.is_deletion('r')} AS _removed FROM {origin})"
    return batch.copy(holder.records, Work(timed, records.count), columns_of(holder))


def not_before_last(instant: str) -> str:
    return f"greatest({instant}, {_JUST_AFTER})"
