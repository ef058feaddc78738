"""The records that make no row. One with an `__outcome` stands in, where the table must know."""

from warehouse import sql
from warehouse.log.feed import FED
from warehouse.log.relation import Relation
from warehouse.records import LEFT_OUT, UNJOINED
from warehouse.star.queries.failures import naming_the_record
from warehouse.star.queries.run import Relations, Run


def dropped_records(
    run: Run, supplier: str, records: Relation, made: Relation, relations: Relations
) -> list[Relation]:
    """Rows for the records that a join drops, and for those that WHERE does if that matters."""
    lineage, changes = run.lineage, run.changes
    matters = run.plan.supplies[supplier].left_out != "is ignored"
    if not (lineage.joined or (matters and (lineage.filters or lineage.has_joins))):
        return []
    origins = made.select(f"{sql.origin_of('r')} AS _record")
    if lineage.is_distinct:
        origins = Relation(run.select(lineage.sql, relations), records.count)
    if not (lost := changes.materialize("lost", records.without(origins))):
        return []

    def lacking_a_match(some: Relations) -> Relation:
        eligible, joined = (
            Relation(run.select(str(text), some), lost.count)
            for text in (lineage.eligible, lineage.joined)
        )
        return changes.materialize("unjoined", lost.among(eligible).without(joined))

    unjoined = Relation()
    if lineage.joined:
        some = {
            name: rows.among(lost) if name.startswith("__records") else rows
            for name, rows in relations.items()
        }
        unjoined = naming_the_record(changes, lacking_a_match, some)
    rows = [standing_in(run, supplier, lost.without(unjoined), LEFT_OUT)] if matters else []
    if marked := run.is_marked_deleted(supplier):  # A deletion waits for no joined row.
        rows.append(standing_in(run, supplier, unjoined.where(marked), None))
        unjoined = unjoined.where(f"NOT {marked}")
    if run.plan.supplies[supplier].left_out == "deletes":
        # It has replaced the record before it, so that one's row goes while this one waits.
        rows.append(standing_in(run, supplier, unjoined, LEFT_OUT))
        own = sql.names([*run.inputs[supplier].source.columns, "_severity"])
        unjoined = unjoined.select(f"{own}, _record + 1 AS _record")
    return [standing_in(run, supplier, unjoined, UNJOINED), *rows]


def standing_in(run: Run, supplier: str, records: Relation, outcome: str | None) -> Relation:
    """Records that make no row, with the columns that the SQL would have passed on."""
    listed = sql.nulls(run.query.columns | FED)
    listed |= {c: f"r.{sql.quote(own)}" for c, own in run.lineage.passed_on[supplier].items()}
    listed |= {"_record": "r._record", "_severity": "r._severity"}
    listed["__outcome"] = f"CAST({sql.literal(outcome)} AS VARCHAR)"
    if outcome == UNJOINED:
        listed["__text"] = sql.as_json(run.inputs[supplier].source.columns, "r")
    elif not outcome:
        listed["__text"] = "r.__text"
    return records.select(sql.selecting(listed))
