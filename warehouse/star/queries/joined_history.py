"""Give a dimension the history of what its Query joins.

Each record goes through the SQL once for each time `__as_of` at which a row that it joins changed.
"""

from warehouse import sql
from warehouse.declarations.grain import Grain
from warehouse.log.clock import BEGINNING
from warehouse.log.relation import Relation, together
from warehouse.records import LEFT_OUT, REJECT
from warehouse.star.dimensions.timeline import time_of
from warehouse.star.queries.run import NO_TIME, Relations, Run


def with_times(run: Run, supplier: str, records: Relation, joined: Relations) -> Relation:
    """Each record at its own time, and at each later one when its joined rows may have changed."""
    if not run.plan.as_of or not records:
        return records.select(f"r.*, {NO_TIME} AS __as_of")
    passed, grain, start = run.lineage.passed_on[supplier], run.target.grain, BEGINNING
    if grain.changed_at and grain.changed_at[0] in passed:
        own = Grain(grain.key, (passed[grain.changed_at[0]],))
        stated = time_of(run.inputs[supplier].feed, own, run.changes.timezone)
        start = f"coalesce({stated}, {start})"
    records = records.select(f"r.*, {start} AS __start")
    times = [f"(SELECT _record, __start AS __as_of FROM {records} AS r)"]
    joins: dict[int | None, str] = {}
    for number in run.plan.as_of:
        lookup, states = run.lineage.lookups[number], joined[f"__lookup_{number}"]
        before = joins.get(lookup.parent, "" if lookup.supplier == supplier else None)
        if before is None or not states:
            continue
        alias, other = f"j{number}", "r" if lookup.parent is None else f"j{lookup.parent}"
        tie = sql.equal(alias, other, lookup.columns, lookup.other_columns)
        joins[number] = f"{before} JOIN {states} AS {alias} ON {tie}"
        times += [
            f"""(
                SELECT r._record, {alias}.{end} FROM {records} AS r {joins[number]}
                WHERE {alias}.{end} > r.__start AND year({alias}.{end}) < 9999
            )"""
            for end in ("__from", "__to")
        ]
    return run.changes.scratch(
        "timed",
        f"""
        SELECT r.*, t.__as_of FROM {records} AS r
        JOIN (SELECT DISTINCT * FROM {sql.union(times)} AS t) AS t ON t._record = r._record
        """,
    )


def split(run: Run, made: Relation, timed: list[Relation]) -> tuple[Relation, Relation]:
    """Each record's first row, and all rows of the records that have several times.

    A row that the Query's schema rejects changes nothing, so the one before it holds.
    """
    changes, times = run.changes, together(timed, ["_record", "__as_of"])
    if not run.plan.as_of or not times or not (several := changes.repeated(times, "_record")):
        return made, Relation()
    has_several = f"{sql.origin_of('r')} IN (SELECT hashed FROM {several})"
    if not (rows := changes.materialize("rows", made.where(has_several))):
        return made, Relation()
    rejoined = changes.scratch(
        "rejoined",
        f"""
        SELECT {sql.names(run.query.columns, "m")}, r._record, t.__as_of,
               CASE WHEN m._record IS NULL THEN '{LEFT_OUT}' END AS __outcome
        FROM (SELECT DISTINCT _record FROM {rows}) AS r
        JOIN {times} AS t ON t._record = {sql.origin_of("r")}
        LEFT JOIN {rows} AS m ON m._record = r._record AND m.__as_of = t.__as_of
        WHERE coalesce(m._severity, 0) < {REJECT}
        """,
    )
    columns = [*run.query.columns, "_record", "_severity", "__text", "__reason"]
    worst = f"max(_severity) OVER (PARTITION BY _record, _severity >= {REJECT})"
    listed = {c: sql.quote(c) for c in [*columns, "__as_of"]} | {"_severity": worst}
    first = rows.select(sql.selecting(listed))
    first = first.first_of_each(("_record",), f"_severity >= {REJECT}, __as_of")
    return together([made.where(f"NOT {has_several}"), first], columns), rejoined


def told_apart(run: Run, supplier: str, records: Relation, rejoined: Relation) -> Relation:
    """The records' `__omitted`, with a digest of the record added if it has a joined history.

    Only a record's first row is compared with others. Without the digest, a record that joins other
    rows later on could pass for a repeat.
    """
    if not rejoined:
        return records
    digest = f"sha256({sql.as_json(run.inputs[supplier].source.columns, 'r')})"
    has_history = f"r._record IN (SELECT {sql.origin_of('j')} FROM {rejoined} AS j)"
    marked = f"CASE WHEN {has_history} THEN concat(r.__omitted, {digest}) ELSE r.__omitted END"
    return records.select(f"r._record, {marked} AS __omitted")
