"""Find the records whose rows a batch may change: its own, and those that join a changed row."""

from collections.abc import Mapping

from warehouse import sql
from warehouse.declarations.queries.lineage import JoinedSource
from warehouse.log.relation import Relation, together
from warehouse.star.queries.run import Run

Affected = Mapping[str, Relation | None]
"""Each supplier's affected records, with their keys, or None for all of them."""


def affected_records(run: Run, supplier: str) -> Relation | None:
    own, is_current = run.inputs[supplier], run.plan.supplies[supplier].is_current
    if not own.feed.earlier_order.placed or (is_current and own.touched.is_all):
        return None
    found = [own.changed] if is_current else [own.feed.arriving, own.feed.departed]
    for lookup in run.lineage.lookups:
        rows, passed = run.inputs[lookup.source].changed, set()
        while rows and lookup.parent is not None and lookup.parent not in passed:
            passed.add(lookup.parent)
            parent = run.lineage.lookups[lookup.parent]
            rows, lookup = _joining(run.inputs[parent.source].feed.records, lookup, rows), parent
        if rows and not lookup.supplier:
            return None
        if lookup.supplier == supplier:
            found.append(_joining(own.feed.records, lookup, rows))
    if is_current and not any(found[1:]) and not run.lineage.is_distinct:
        return own.changed
    columns = ["_record", *own.grain.key]
    some = together(found, columns)
    if some and run.lineage.is_distinct:  # It works file by file.
        files = f"SELECT {sql.delivery_of('s')} FROM {some} AS s"
        in_files = own.feed.records.where(f"{sql.delivery_of('r')} IN ({files})")
        some = together([some, in_files], columns)
    return run.changes.materialize("affected", some)


def made_from(run: Run, table: str, affected: Affected) -> Relation:
    """The stored rows that were made from the affected records."""
    stored = run.changes.table(table)
    if all(rows is None for rows in affected.values()):
        return stored
    tests = [
        sql.in_deliveries(run.inputs[name].feed.order.placed)
        if rows is None
        else f"{sql.origin_of('r')} IN (SELECT _record FROM {rows} AS a)"
        for name, rows in affected.items()
        if rows is None or rows
    ]
    # The test is slow on whole rows, so it is made on their numbers alone.
    numbers = run.changes.materialize("numbers", stored.where(sql.either(tests)), ["_record"])
    return run.changes.materialize("stored", stored.among(numbers))


def _joining(records: Relation, lookup: JoinedSource, rows: Relation) -> Relation:
    """The records that join some of these rows of a joined source."""
    listed = dict(zip(lookup.other_columns, sql.qualified(lookup.columns, "r"), strict=True))
    return records.matching(rows.select(sql.selecting(listed)), list(listed))
