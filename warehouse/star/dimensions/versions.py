"""Derive a dimension's versions from its records. Their order of arrival plays no part."""

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.log.work import Work
from warehouse.records import PER_DELIVERY
from warehouse.star.holder import Holder
from warehouse.star.references.members import BEGINNING, END


def only_versions(holder: Holder, records: Work) -> str:
    """The one version of each member that has one record, which needs no sorting."""
    return f"""
        SELECT {sql.names(holder.record_columns)}, _at AS _since, _removed,
               {BEGINNING} AS __from, {END} AS __to
        FROM {records} AS r WHERE NOT {holder.is_absence}
    """


def versions(holder: Holder, records: Work) -> str:
    """Each version's columns, the time `_since` of its first record, `__from` and `__to`."""
    dimension = holder.table
    assert isinstance(dimension, Dimension)
    key = sql.names(holder.key)
    attributes = [column for column in holder.columns if column not in holder.key]
    member = f"PARTITION BY {key} ORDER BY _at"
    life = f"{member} ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"
    stated = {column: _stated(holder, dimension, column, member) for column in attributes}
    shown = {column: _shown(holder, dimension, column, life) for column in attributes}
    changes = [f"_removed <> lag(_removed) OVER ({member})"]
    changes += [_changes(holder, column, member) for column in holder.type2]
    passed = {c: sql.quote(c) for c in (*holder.key, "_record", "_flags", "_at", "_removed")}
    shown["_severity"] = f"greatest(_severity, last_value(_severity) OVER ({life}))"
    began = sql.quote(dimension.changed_at or "_at")
    final = {column: sql.quote(column) for column in holder.record_columns}
    if dimension.is_dated_snapshot and dimension.changed_at:
        kind = holder.columns[dimension.changed_at]
        final[dimension.changed_at] = f"CAST(__began AS {kind})"
    return f"""
        WITH effective AS (
            -- Of records that tie in key and time, the later is a correction.
            SELECT r.*, sum(CASE WHEN _removed THEN 0 ELSE 1 END) OVER ({member}) AS __spell
            FROM (SELECT r.*, lead(_at) OVER ({member}, _record) AS __next FROM {records} AS r) AS r
            WHERE __next IS DISTINCT FROM _at
        ), filled AS (
            SELECT {sql.selecting(passed | stated)}, _severity, __next FROM effective AS r
            WHERE __spell > 0 OR NOT {holder.is_absence}
        ), marked AS (
            SELECT {sql.selecting(passed | shown)}, __next,
                   lag(_at) OVER ({member}) IS NULL OR {sql.either(changes)} AS __begins
            FROM filled
        ), bounded AS (
            SELECT m.*, max(CASE WHEN __begins THEN _at END) OVER ({member}) AS _since,
                   max(CASE WHEN __begins THEN {began} END) OVER ({member}) AS __began,
                   min(_at) OVER ({member}) AS __first,
                   coalesce(lead(__begins) OVER ({member}), TRUE) AS __ends
            FROM marked AS m
        )
        SELECT {sql.selecting(final)}, _since, _removed,
               CASE WHEN _since = __first THEN {BEGINNING} ELSE _since END AS __from,
               coalesce(__next, {END}) AS __to
        FROM bounded WHERE __ends
    """


def _stated(holder: Holder, dimension: Dimension, column: str, member: str) -> str:
    """A record's value, where NULL may mean "as before": always, or in a deletion."""
    name = sql.quote(column)
    if dimension.partial or column not in dimension.columns:
        return f"last_value({name} IGNORE NULLS) OVER ({member})"
    if holder.can_delete:
        spell = member.replace(" ORDER BY _at", ", __spell ORDER BY _at")
        return f"last_value({name} IGNORE NULLS) OVER ({spell})"
    return name


def _shown(holder: Holder, dimension: Dimension, column: str, life: str) -> str:
    name = sql.quote(column)
    if column in (*holder.type2, dimension.changed_at, *dimension.deleted_when):
        return name
    if column not in dimension.type0:
        return f"last_value({name}) OVER ({life})"
    may_be_unsaid = dimension.partial or column in holder.since
    return f"first_value({name}{' IGNORE NULLS' * may_be_unsaid}) OVER ({life})"


def _changes(holder: Holder, column: str, member: str) -> str:
    """A column that was declared later did not change when it first came: it was not known."""
    name = sql.quote(column)
    differs = f"{name} IS DISTINCT FROM lag({name}) OVER ({member})"
    if column not in holder.since:
        return f"({differs})"
    was_declared = f"lag(_record) OVER ({member}) >= {holder.since[column] * PER_DELIVERY}"
    return f"({differs} AND ({was_declared} OR lag({name}) OVER ({member}) IS NOT NULL))"
