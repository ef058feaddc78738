"""What stewards have decided about quarantined records: each is fixed or dismissed.

A fix is a new entry of the record log under the record's own number, so it keeps the record's
place in the order. `ledger.correction` names the record and the columns that were set, and holds no
value. A dismissal leaves the log alone: the record stays turned away, and is never judged again.
"""

from warehouse import sql
from warehouse.log.changes import Changes
from warehouse.log.relation import Relation

CORRECTIONS = "ledger.correction"
FIX, DISMISS = "fix", "dismiss"


def decided(changes: Changes, action: str, source: str | None = None) -> Relation:
    """The records, of one source or of all, that were fixed, or those that were dismissed.

    Each has the `columns` that were set, as `marker` writes them. `delivered_as` is the record
    whose first entry in the log has the line as it was delivered.
    """
    rows = changes.table(CORRECTIONS).where(f"action = {sql.literal(action)}")
    rows = rows.where(f"source = {sql.literal(source)}") if source else rows
    each = f"""(
        SELECT _record, max(columns) AS columns, min(delivered_as) AS delivered_as
        FROM {rows} AS c GROUP BY _record
    )"""
    return Relation(each, changes.count(rows))


def note(changes: Changes, action: str, source: str, records: Relation) -> None:
    """`records` have the columns that `decided` gives."""
    own = {"action": sql.literal(action), "source": sql.literal(source)}
    changes.copy(CORRECTIONS, records, ["_record", "columns", "delivered_as"], **own)
