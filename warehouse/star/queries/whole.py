"""Run a Query whole, and compare. This is right for any SQL, and costs as much each time.

Its rows come from no one record, so those that are new in a batch count as a delivery of the
Query's own.
"""

from collections.abc import Mapping
from dataclasses import replace

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.queries.plans import Plan
from warehouse.declarations.queries.query import Query
from warehouse.log.changes import Changes
from warehouse.log.deliveries.ledger import DELIVERIES
from warehouse.log.feed import FED
from warehouse.log.relation import Relation, is_in
from warehouse.records import PER_LINE, REJECT, record_of
from warehouse.star.queries.failures import QueryHalts, naming_the_record
from warehouse.star.queries.inputs import Input
from warehouse.star.queries.multiplied import refuse_second_record
from warehouse.star.queries.screening import screened
from warehouse.star.target import Target

_CLOSE = 1e-12
"""A sum of floats depends a little on the order in which the engine adds them."""


def refresh(changes: Changes, target: Target, plan: Plan, inputs: Mapping[str, Input]) -> Relation:
    """Returns what the Query's schema finds in the rows that are new."""
    query = target.source
    assert isinstance(query, Query)
    rows = _one_for_each_key(changes, target, _run(changes, query, plan, inputs))
    screening = screened(changes, query, rows.select("r.*, CAST(0 AS TINYINT) AS _severity"), [])
    stored = changes.table(target.result).where("__left_at IS NULL")
    new, old = (
        changes.materialize("numbered", _numbered(query, r)) for r in (screening.rows, stored)
    )
    line = f"row_number() OVER (ORDER BY {sql.names([*query.columns, '__text'], 'r')})"
    entering = changes.materialize(
        "entering", _less(query, new, old).select(f"r.*, {line} AS __line")
    )
    leaving = changes.materialize("leaving", _less(query, old, new))
    if not entering and not leaving:
        return Relation()
    number, instant = changes.state.take("delivery"), changes.next_instant()
    entry = {"delivery_id": number, "source": query.name, "records": entering.count}
    changes.write(DELIVERIES, [entry | {"instant": instant}])
    if leaving:
        changes.retire(target.result, is_in(leaving), "derived again")
    if isinstance(target.table, Dimension):  # A member's earlier rows are its history.
        kept = [*query.columns, *(c for c in FED if c not in ("__left_at", "_batch"))]
        accepted = leaving.where(f"_severity < {REJECT}")
        changes.copy(target.result, accepted, kept, __left_at=sql.literal(instant))
    entering = entering.select(f"r.*, {record_of(number)} + __line * {PER_LINE} AS _record")
    columns = [*query.columns, "_record", "_severity", "__text", "__reason"]
    changes.copy(target.result, entering, columns)
    return screening.failures(target, entering)


def _run(changes: Changes, query: Query, plan: Plan, inputs: Mapping[str, Input]) -> Relation:
    typed = {c: f"CAST({sql.quote(c)} AS {kind})" for c, kind in query.returned.items()}
    result = f"SELECT {sql.selecting(typed)} FROM ({plan.sql}) AS q ({sql.names(typed)})"

    def run(relations: Mapping[str, Relation]) -> Relation:
        named = {}
        for source in query.sources:
            rows = relations[source.name] or sql.values(source.columns, [])
            named[sql.quote(source.name)] = f"SELECT {sql.names(source.columns)} FROM {rows} AS r"
        return changes.scratch("result", sql.steps(named, result))

    current = {source.name: inputs[source.name].current() for source in query.sources}
    for use in (use for use in plan.uses if inputs[use.source].is_open):
        rows, joining = current[use.source], current.get(use.supplier or "")
        refuse_second_record(changes, use, rows, joining, in_one_file_too=False)
    return naming_the_record(changes, run, current)


def _one_for_each_key(changes: Changes, target: Target, rows: Relation) -> Relation:
    grain = target.grain
    if not grain.key or not rows:
        return rows
    if grain.duplicates in ("first", "last"):
        direction = " DESC" * (grain.duplicates == "last")
        order = ", ".join(column + direction for column in sql.qualified(target.columns))
        return rows.first_of_each(grain.identity, order).select(sql.names(target.columns))
    repeated = f"""
        SELECT min(value) FROM (
            SELECT {sql.as_text(grain.identity)} AS value FROM {rows} AS r
            GROUP BY {sql.names(grain.identity)} HAVING count(*) > 1
        ) AS repeated
    """
    if (value := changes.session.value(repeated)) is not None:
        raise QueryHalts(
            "KeyDuplicate",
            f"It returns several rows for {', '.join(grain.identity)} {value!r}, and "
            f"{target.name} takes one. Make its SQL return one, or give the table a longer key.",
        )
    return rows


def _floats(query: Query) -> list[str]:
    return [column for column, kind in query.columns.items() if kind in ("DOUBLE", "FLOAT")]


def _numbered(query: Query, rows: Relation) -> Relation:
    """Rows with a hash of their exact values, and a number among those that share it."""
    floats = _floats(query)
    exact = [column for column in query.columns if column not in floats]
    hashed = sql.hashed([*exact, "_severity", "__text"], "r")
    order = f" ORDER BY {sql.names(floats, 'r')}" if floats else ""
    copy = f"row_number() OVER (PARTITION BY {hashed}{order})"
    return rows.select(f"r.*, {hashed} AS __hash, {copy} AS __copy")


def _less(query: Query, rows: Relation, others: Relation) -> Relation:
    if not rows or not others:
        return rows
    same = [sql.equal("o", "r", ["__hash", "__copy"])] + [
        f"(o.{c} IS NOT DISTINCT FROM r.{c} OR abs(o.{c} - r.{c}) <= {_CLOSE} * abs(r.{c}))"
        for c in sql.qualified(_floats(query))
    ]
    joined = f"(SELECT r.* FROM {rows} AS r ANTI JOIN {others} AS o ON {' AND '.join(same)})"
    return replace(rows, sql=joined)
