"""Quarantine and suspense: the records that wait, to be mended or for a member.

Both are derived, as the star's tables are: a batch works out which records of its keys wait now,
and stores the difference.
"""

from warehouse import sql
from warehouse.log.changes import Changes
from warehouse.log.relation import Relation, is_in
from warehouse.star.target import Target

QUARANTINE, SUSPENSE = "ledger.quarantine", "ledger.suspense"


def reasons(changes: Changes, failures: Relation) -> Relation:
    """Each record that has these failures, with the one `reason` that readers see."""
    told = failures.select("_record, reason || ': ' || message AS reason")
    return changes.one_each(told, "_record", ["reason"]) if told else told


def of(changes: Changes, table: str, target: Target) -> Relation:
    return changes.table(table).where(target.own)


def as_waiting(target: Target, records: Relation, reason: str, is_listed: str = "TRUE") -> Relation:
    """A feed's records in the form that `update` takes. Readers see those that are listed."""
    text = f"coalesce(r.__text, {sql.as_json(target.columns, 'r')})"
    return records.select(
        f"""{target.naming("r")}, {reason} AS reason, {text} AS record, {is_listed} AS _listed,
        CAST({target.booking} AS VARCHAR) AS target_table"""
    )


def update(
    changes: Changes, table: str, target: Target, wanted: Relation, stored: Relation, why: str
) -> None:
    """Let the `wanted` records wait in place of the `stored` ones. The trail says `why` not."""
    same = ["_record", "reason", "_listed"]
    wanted = changes.materialize("wanted", wanted) if stored else wanted
    if leaving := changes.materialize(
        "leaving", stored.unmatched(wanted, same), ["_record", "since"]
    ):
        changes.retire(table, f"{target.own} AND {is_in(leaving)}", why)
    if not (entering := wanted.unmatched(stored, same)):
        return
    since, earlier = sql.literal(changes.now), ""
    if leaving:
        since, earlier = (
            f"coalesce(o.since, {since})",
            f"LEFT JOIN {leaving} AS o ON o._record = r._record",
        )
    listed = {
        "source": "d.source",
        "target_table": "r.target_table",
        "source_file": "d.source_file",
        "source_line": f"CASE WHEN d.source_file IS NOT NULL THEN {sql.line_of('r')} END",
        "source_record_id": "r.record_id",
        "since": since,
        "_holder": sql.literal(target.name),
    }
    listed |= {column: f"r.{column}" for column in ("record", *same)}
    origin = f"{entering} AS r JOIN ledger.delivery AS d ON d.delivery_id = {sql.delivery_of('r')}"
    changes.add(table, listed, f"{origin} {earlier}")
