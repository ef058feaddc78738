"""Derive a dimension's versions from its members' timelines.

A version has the feed's columns, `_record`, `_severity`, `_removed`, the time `_since` of its
first change, and the span from `__from` to `__to` in which it is valid.
"""

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.log.clock import BEGINNING, END
from warehouse.log.feed import Feed
from warehouse.log.latest import merged
from warehouse.log.relation import Relation


def only_versions(dimension: Dimension, records: Relation, at: str) -> Relation:
    """The one version of each member that has one record, which needs no sorting."""
    return records.select(
        f"""
        {sql.names([*dimension.columns, "_record", "_severity"], "r")}, {at} AS _since,
        {dimension.grain.is_marked_deleted()} AS _removed, {BEGINNING} AS __from, {END} AS __to
        """
    )


def versions(dimension: Dimension, feed: Feed, timeline: str, horizon: str) -> str:
    """Changes from the instant `horizon` on are still to come, so they set no type 1 value."""
    grain, key = dimension.grain, sql.names(dimension.key)
    attributes = [column for column in dimension.columns if column not in dimension.key]
    member = f"PARTITION BY {key} ORDER BY __n"
    known = {column: f"__known_{n}" for n, column in enumerate(feed.omittable)}
    passed = [*dimension.key, "_record", "_at", "_removed", "__n"]
    carried = [*passed, "_severity", "__is_implied", *attributes]
    kept = {column: sql.quote(column) for column in passed}

    spell = f"PARTITION BY {key}, __spell ORDER BY __n"
    said = {c: f"CASE WHEN NOT __is_implied THEN {sql.quote(c)} END" for c in attributes}
    said |= {c: sql.quote(c) for c in attributes if c in dimension.order_columns}
    stated = {c: f"last_value({said[c]} IGNORE NULLS) OVER ({spell})" for c in attributes}
    shown = {c: _shown(dimension, c, known.get(c), key) for c in attributes}
    shown["_severity"] = f"greatest(_severity, {_of_today('_severity', key)})"
    changes = [f"_removed <> lag(_removed) OVER ({member})"]
    changes += [_changes(column, known.get(column), member) for column in dimension.type2]
    final = {column: sql.quote(column) for column in (*dimension.columns, "_record", "_severity")}
    began = sql.quote(dimension.timed_by or "_at")
    if grain.is_dated and dimension.timed_by:
        final[dimension.timed_by] = "__began"
    steps = {
        "timeline": timeline,
        "merged": merged(feed, grain, "timeline", carried, member),
        # Of the changes that tie in time, the last has all their values, unless it is a deletion.
        "effective": f"""
            SELECT r.*, sum(CASE WHEN _removed OR __next = _at THEN 0 ELSE 1 END)
                        OVER ({member}) AS __spell,
                   sum(CASE WHEN __is_implied THEN 0 ELSE 1 END) OVER ({member}) AS __stated
            FROM (
                SELECT r.*, lead(_at) OVER ({member}) AS __next,
                       lead(_removed AND NOT __is_implied) OVER ({member}) AS __is_deleted_next
                FROM merged AS r
            ) AS r
            WHERE __next IS DISTINCT FROM _at OR (__is_deleted_next AND NOT _removed)
        """,
        # A deletion keeps the values that the member had.
        "filled": f"""
            SELECT {sql.selecting(kept | stated | {name: name for name in known.values()})},
                   _severity, __next,
                   CASE WHEN _at < {horizon} THEN __n ELSE -__n END AS __recency
            FROM effective AS r WHERE __spell > 0 OR __stated > 0
        """,
        "marked": f"""
            SELECT {sql.selecting(kept | shown)}, __next,
                   lag(_at) OVER ({member}) IS NULL OR {sql.either(changes)} AS __begins
            FROM filled AS r WHERE __next IS DISTINCT FROM _at
        """,
        "bounded": f"""
            SELECT m.*, max(CASE WHEN __begins THEN _at END) OVER ({member}) AS _since,
                   max(CASE WHEN __begins THEN {began} END) OVER ({member}) AS __began,
                   min(_at) OVER ({member}) AS __first,
                   coalesce(lead(__begins) OVER ({member}), TRUE) AS __ends
            FROM marked AS m
        """,
    }
    return sql.steps(
        steps,
        f"""
        SELECT {sql.selecting(final)}, _since, _removed,
               CASE WHEN _since = __first THEN {BEGINNING} ELSE _since END AS __from,
               coalesce(__next, {END}) AS __to
        FROM bounded WHERE __ends
        """,
    )


def _shown(dimension: Dimension, column: str, is_known: str | None, key: str) -> str:
    name = sql.quote(column)
    own = (*dimension.type2, *dimension.order_columns, *dimension.deleted_when, dimension.ends_at)
    if column in own:
        return name
    if column not in dimension.type0:
        return _of_today(name, key)
    says_nothing = "TRUE" if dimension.partial else f"_removed OR NOT {is_known or 'TRUE'}"
    said_first = f"({name} IS NULL AND ({says_nothing})), __n"
    return f"first_value({name}) OVER (PARTITION BY {key} ORDER BY {said_first})"


def _of_today(value: str, key: str) -> str:
    """The value at the member's last change that is due, or else at its first."""
    return f"first_value({value}) OVER (PARTITION BY {key} ORDER BY __recency DESC)"


def _changes(column: str, is_known: str | None, member: str) -> str:
    """A column that no earlier record had did not change when it first came: it was not known."""
    name = f"r.{sql.quote(column)}"
    differs = f"{name} IS DISTINCT FROM lag({name}) OVER ({member})"
    return f"({differs} AND lag({is_known}) OVER ({member}))" if is_known else f"({differs})"
