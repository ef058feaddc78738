"""Run a Query again for just the records that a batch bears on, and compare.

This is for SQL whose every row comes from one record.
"""

from warehouse import sql
from warehouse.declarations.grain import IS_BARE
from warehouse.log.changes import Changes
from warehouse.log.feed import FED
from warehouse.log.relation import Relation, together
from warehouse.log.scope import EVERYTHING
from warehouse.records import DELETED, REJECT
from warehouse.star.queries import joined_history, multiplied
from warehouse.star.queries.affected import affected_records, made_from
from warehouse.star.queries.dropped import dropped_records, standing_in
from warehouse.star.queries.failures import naming_the_record
from warehouse.star.queries.run import Relations, Run
from warehouse.star.queries.screening import screened


def refresh(run: Run, *, is_all: bool) -> tuple[Relation, Relation]:
    """Returns the records whose joined history has changed, and the failures of the new rows."""
    changes, target, suppliers = run.changes, run.target, run.plan.supplies
    affected = {name: None if is_all else affected_records(run, name) for name in suppliers}
    if all(rows is not None and not rows for rows in affected.values()):
        return Relation(), Relation()
    supplied, others = {}, []
    for name, some in affected.items():
        supplied[name], withheld = _supplied(run, name, some)
        others += withheld
    relations = _joined_sources(run, supplied, is_narrow=None not in affected.values())
    timed = {n: joined_history.with_times(run, n, rows, relations) for n, rows in supplied.items()}
    relations |= {f"__records_{name}": rows for name, rows in timed.items()}

    returned = naming_the_record(changes, run.rows, relations)
    made = multiplied.numbered(run, returned)
    screening = screened(changes, run.query, made, ["_record", "__as_of"])
    rows, rejoined = joined_history.split(run, screening.rows, list(timed.values()))
    is_one_each = made is returned and made.count == sum(rows.count for rows in timed.values())
    for name, records in () if is_one_each else supplied.items():
        others += dropped_records(run, name, records, made, relations)

    columns = [*target.columns, *(column for column in FED if column != "_batch")]
    rows = together([_as_fed(run, rows, supplied, rejoined), *others], columns)
    stored = made_from(run, target.result, affected)
    differing, revisited = _replace(changes, target.result, stored, rows, columns), Relation()
    if run.plan.as_of:
        stored = made_from(run, target.rejoined, affected)
        columns = [*target.columns, "_record", "__outcome", "__as_of"]
        revisited = _replace(changes, target.rejoined, stored, rejoined, columns)
    return revisited, screening.failures(target, screening.rows.among(differing, revisited))


def _supplied(run: Run, name: str, some: Relation | None) -> tuple[Relation, list[Relation]]:
    """The affected records that go through the SQL, and rows that stand in for the others."""
    own, supply = run.inputs[name], run.plan.supplies[name]
    if supply.is_current:
        if some is None:
            current = own.current()
        elif some is own.changed:
            current = own.current(own.touched)
        else:
            current = own.current(own.around(some)).among(some)
        return current.select("r.*, CAST(NULL AS VARCHAR) AS __omitted"), []
    records = own.feed.records.where(supply.of_kind)
    if some is not None:
        records = run.changes.materialize("supplied", records.among(some))
    withheld = [standing_in(run, name, records.where(f"_severity >= {REJECT}"), None)]
    records = records.where(f"_severity < {REJECT}")
    if supply.left_out == "deletes" and own.grain.deleted_when:
        is_deletion = own.grain.is_marked_deleted()
        withheld.append(standing_in(run, name, records.where(is_deletion), DELETED))
        records = records.where(f"NOT {is_deletion}")
    # A deletion that lacks its values cannot go through the SQL.
    if marked := run.is_marked_deleted(name):
        withheld.append(standing_in(run, name, records.where(f"{IS_BARE} AND {marked}"), None))
    return records.where(f"NOT {IS_BARE}"), withheld


def _joined_sources(run: Run, supplied: Relations, *, is_narrow: bool) -> dict[str, Relation]:
    """The rows of each joined source that the supplied records may need."""
    found: dict[str, Relation] = {}
    for number, lookup in enumerate(run.lineage.lookups):
        joined, within = run.inputs[lookup.source], EVERYTHING
        pairs = dict(zip(lookup.columns, lookup.other_columns, strict=True))
        joining = supplied.get(lookup.supplier or "", found.get(f"__lookup_{lookup.parent}"))
        key = joined.grain.key
        if is_narrow and joining is not None and key and set(key) <= set(pairs):
            within = joined.around(joining, tuple(pairs[column] for column in key))
        rows = joined.history(within) if number in run.plan.as_of else joined.current(within)
        if joined.is_open:
            multiplied.refuse_second_record(
                run.changes, lookup, rows, joining, in_one_file_too=True
            )
        found[f"__lookup_{number}"] = rows
    return found


def _as_fed(run: Run, made: Relation, supplied: Relations, rejoined: Relation) -> Relation:
    own = (*run.query.columns, "_record", "_severity", "__text", "__reason")
    listed = sql.nulls(FED) | {column: f"r.{sql.quote(column)}" for column in own}
    omitting = [
        joined_history.told_apart(run, name, rows, rejoined)
        for name, rows in supplied.items()
        if rejoined or run.inputs[name].feed.omittable
    ]
    omitted = together(omitting, ["_record", "__omitted"]).where("__omitted IS NOT NULL")
    if not made or not omitted:
        return made.select(sql.selecting(listed))
    origin = f"{made} AS r LEFT JOIN {omitted} AS o ON o._record = {sql.origin_of('r')}"
    listed["__omitted"] = "o.__omitted"
    return Relation(f"(SELECT {sql.selecting(listed)} FROM {origin})", made.count)


def _replace(
    changes: Changes, table: str, old: Relation, new: Relation, columns: list[str]
) -> Relation:
    """Store the new rows in place of the old, for each `_record` whose rows differ."""
    if not old:
        changes.copy(table, new, columns)
        return new
    if "__as_of" in columns:
        each = f"_record, {sql.hashed(columns, 'r')} AS content"
        old_rows, new_rows = old.select(each), new.select(each)
        pairs = [(old_rows, new_rows), (new_rows, old_rows)]
        lone = [one.unmatched(other, ["_record", "content"]) for one, other in pairs]
        differing = changes.materialize("differing", together(lone), ["_record"])
    else:
        differing = changes.differing(old, new, columns)
    if differing:
        changes.retire(table, changes.picking(changes.table(table), differing), "derived again")
        changes.copy(table, new.where(changes.picking(new, differing)), columns)
    return differing
