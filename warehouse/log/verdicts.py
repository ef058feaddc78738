"""What a table's own screens said of a record when it arrived. They are not asked again.

These screens look beyond the record, at the day's figures or at the other rows, so their answer
could not be worked out later. A verdict either rejects, with a `reason`, or adds `flags`.
"""

from warehouse import sql
from warehouse.log import corrections
from warehouse.log.changes import Changes
from warehouse.log.relation import Relation, is_in
from warehouse.records import REJECT

VERDICTS = "ledger.verdict"


def with_rejections(changes: Changes, target: str, rows: Relation, columns: list[str]) -> Relation:
    """Records of a feed, with `__is_rejected` and the `__reason` for that."""
    listed = {column: f"r.{sql.quote(column)}" for column in columns}
    listed["__is_rejected"] = f"r._severity >= {REJECT}"
    if not rows or not (verdicts := _verdicts(changes, target, "reason")):
        return rows.select(sql.selecting(listed))
    listed["__reason"] = "coalesce(r.__reason, v.reason)"
    listed["__is_rejected"] += " OR v.reason IS NOT NULL"
    return _joined(rows, verdicts, listed)


def with_flags(changes: Changes, target: str, rows: Relation, columns: list[str]) -> Relation:
    """These columns of some rows, and the `_flags` of their records."""
    listed = {column: f"r.{sql.quote(column)}" for column in columns}
    if not rows or not (verdicts := _verdicts(changes, target, "flags")):
        return rows.select(sql.selecting(listed | {"_flags": "CAST(NULL AS VARCHAR)"}))
    return _joined(rows, verdicts, listed | {"_flags": "v.flags"})


def reject(changes: Changes, target: str, reasons: Relation) -> None:
    """`reasons` has `_record` and `reason`."""
    changes.copy(VERDICTS, reasons, ["_record", "reason"], _holder=sql.literal(target))


def flag(changes: Changes, target: str, rows: Relation) -> None:
    """Keep the `_flags` of these rows. A record's flags only grow, so the longest is the last."""
    flagged = rows.where("_flags IS NOT NULL")
    changes.copy(VERDICTS, flagged, ["_record"], _holder=sql.literal(target), flags="r._flags")


def lift(changes: Changes, target: str, records: Relation | None) -> None:
    """Take back the rejections of these records, or of all, so that they can be judged again.

    That of a dismissed record stands.
    """
    if records is None or records:
        among = "TRUE" if records is None else is_in(records)
        if dismissed := corrections.decided(changes, corrections.DISMISS):
            among += f" AND NOT {is_in(dismissed)}"
        condition = f"_holder = {sql.literal(target)} AND reason IS NOT NULL AND {among}"
        changes.retire(VERDICTS, condition, "judged again")


def _verdicts(changes: Changes, target: str, kind: str) -> Relation:
    own = changes.table(VERDICTS).where(f"_holder = {sql.literal(target)} AND {kind} IS NOT NULL")
    each = f"(SELECT _record, max({kind}) AS {kind} FROM {own} AS v GROUP BY _record)"
    return Relation(each, changes.count(own))


def _joined(rows: Relation, verdicts: Relation, listed: dict[str, str]) -> Relation:
    origin = f"{rows} AS r LEFT JOIN {verdicts} AS v ON v._record = r._record"
    return Relation(f"(SELECT {sql.selecting(listed)} FROM {origin})", rows.count)
