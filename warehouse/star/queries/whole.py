"""Run a Query whole, and compare. This is right for any SQL, and costs as much each time.

Its rows come from no one record, so those that are new in a batch count as a delivery of the
Query's own.
"""

from collections.abc import Mapping
from dataclasses import replace

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.queries.query import Query
from warehouse.log.changes import Changes
from warehouse.log.deliveries.ledger import DELIVERIES
from warehouse.log.feed import FED
from warehouse.log.relation import Relation, is_in
from warehouse.problems import QueryFailed
from warehouse.records import PER_LINE, record_of
from warehouse.star.queries.failures import QueryHalts, blamed
from warehouse.star.queries.inputs import Input
from warehouse.star.target import Target

_CLOSE = 1e-12
"""A sum of floats depends a little on the order in which the engine adds them."""


def refresh(changes: Changes, target: Target, inputs: Mapping[str, Input]) -> None:
    query = target.source
    assert isinstance(query, Query)
    rows = _one_for_each_key(changes, target, _run(changes, query, inputs))
    stored = changes.table(target.result).where("__left_at IS NULL")
    new, old = (changes.keep("numbered", _numbered(query, some)) for some in (rows, stored))
    entering, leaving = (
        changes.keep("differing", _less(query, *two)) for two in ((new, old), (old, new))
    )
    if not entering and not leaving:
        return
    number, instant = changes.state.take("delivery"), changes.next_instant()
    entry = {"delivery_id": number, "source": query.name, "records": entering.count}
    changes.write(DELIVERIES, [entry | {"instant": instant}])
    if leaving:
        changes.retire(target.result, is_in(leaving), "derived again")
    if isinstance(target.table, Dimension):  # A member's earlier rows are its history.
        kept = [*query.columns, *(column for column in FED if column != "__left_at")]
        changes.copy(
            target.result,
            leaving,
            [c for c in kept if c != "_batch"],
            __left_at=sql.literal(instant),
        )
    line = f"row_number() OVER (ORDER BY {sql.names(query.columns, 'r')})"
    record = f"{record_of(number)} + {line} * {PER_LINE}"
    changes.copy(target.result, entering, query.columns, _record=record, _severity="0")


def _run(changes: Changes, query: Query, inputs: Mapping[str, Input]) -> Relation:
    typed = {c: f"CAST({sql.quote(c)} AS {kind})" for c, kind in query.columns.items()}

    def run(rows: Mapping[str, Relation]) -> Relation:
        named = {
            sql.quote(
                name
            ): f"SELECT {sql.names(columns)} FROM {some or sql.values(columns, [])} AS r"
            for name, some in rows.items()
            for columns in [inputs[name].source.columns]
        }
        result = f"SELECT {sql.selecting(typed)} FROM ({query.whole_sql}) AS q"
        return changes.scratch("result", sql.steps(named, result))

    current = {source.name: inputs[source.name].current() for source in query.sources}
    try:
        return run(current)
    except QueryFailed as error:
        raise blamed(changes, current, run, error) from None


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
    hashed = sql.hashed(exact, "r") if exact else "0"
    order = f" ORDER BY {sql.names(floats, 'r')}" if floats else ""
    copy = f"row_number() OVER (PARTITION BY {hashed if exact else 'TRUE'}{order})"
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
