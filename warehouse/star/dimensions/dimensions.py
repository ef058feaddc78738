"""Derive the versions of some members, and say how they differ from the stored ones."""

from dataclasses import dataclass
from datetime import timedelta

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.log import clock
from warehouse.log.changes import Changes
from warehouse.log.clock import END
from warehouse.log.current import Classified
from warehouse.log.feed import Feed
from warehouse.log.relation import Relation, together
from warehouse.log.scope import Scope
from warehouse.log.verdicts import with_flags
from warehouse.star.dimensions import surrogates
from warehouse.star.dimensions.timeline import time_of, timeline
from warehouse.star.dimensions.versions import only_versions, versions
from warehouse.star.target import Target

FUTURE = "ledger.future"
_VERSION = ["_record", "_severity", "_since", "_removed", "__from", "__to"]


@dataclass(frozen=True)
class Revision:
    """How a dimension changes. The rows that leave have been retired."""

    entering: Relation
    """Rows to place, with a NULL for each key that has to be looked up."""
    displaced: Relation
    """Each `member_key` that `is_void`, or now covers another time."""
    deleted: int = 0
    """How many members were live, and are not now."""


def horizon(changes: Changes, dimension: Dimension) -> str:
    """The end of the day of the load. Only a time that a record states can lie beyond it."""
    if not (dimension.changed_at or dimension.source is not dimension.source.sources[0]):
        return END
    return clock.instant(sql.literal(changes.today + timedelta(1)), "DATE", changes.timezone)


def derive(
    changes: Changes, target: Target, feed: Feed, records: Classified, waiting: Relation
) -> Relation:
    """The versions of these records' members, less what is `waiting` in suspense."""
    dimension, grain = target.table, target.grain
    assert isinstance(dimension, Dimension)
    columns, limit = [*dimension.columns, *_VERSION], horizon(changes, dimension)
    at = time_of(feed, grain, changes.timezone)
    singles = records.single if grain.changed_at else records.placed_singles
    parts = [only_versions(dimension, singles.without(waiting), at)]
    if records.sorted:
        changed = timeline(feed, grain, records, waiting, changes.timezone)
        if limit != END:
            changed = f"SELECT * FROM {(dated := changes.scratch('timeline', changed))}"
            _note_future(changes, target, dated, limit)
        parts.append(changes.scratch("versions", versions(dimension, feed, changed, limit)))
    return with_flags(changes, target.name, together(parts, columns), columns)


def revise(changes: Changes, target: Target, derived: Relation, scope: Scope) -> Revision:
    dimension = target.table
    assert isinstance(dimension, Dimension)
    key = dimension.surrogate_key
    # The special members and those that are erased come from no record, and stay as they are.
    members = changes.table(target.presented).where("_record IS NOT NULL OR is_placeholder")
    old = (
        changes.materialize("stored", scope.of(members))
        if changes.state.last(target.name)
        else Relation()
    )
    new = _rows(changes, target, surrogates.with_keys(changes, target, derived, old), old)
    if not old:
        return Revision(new, Relation())
    compared = [*dimension.shown_columns, "valid_from", "valid_to", "is_current", "is_deleted"]
    compared += ["_severity", "_flags"]
    span = ["valid_from", "valid_to", "is_current"]
    new_or_none = new or old.where("FALSE")
    outcome = changes.scratch(
        "outcome",
        f"""
        SELECT o.{key} AS member_key,
               CASE WHEN n.{key} IS NULL AND o.is_placeholder THEN NULL
                    WHEN n.{key} IS NULL THEN 'merged'
                    WHEN o.is_placeholder THEN 'filled'
                    WHEN NOT ({sql.alike("o", "n", compared)}) THEN 'changed' END AS reason,
               n.{key} IS NULL OR o.is_placeholder AS is_void,
               NOT ({sql.alike("o", "n", span)}) AS is_displaced
        FROM {old} AS o LEFT JOIN {new_or_none} AS n ON n.{key} = o.{key}
        """,
    )
    for (reason,) in changes.session.rows(
        f"SELECT DISTINCT reason FROM {outcome} WHERE reason IS NOT NULL ORDER BY 1"
    ):
        is_picked = f"{key} IN (SELECT member_key FROM {outcome} WHERE reason = '{reason}')"
        if reason == "merged":
            surrogates.remember(changes, target.key_map, [*target.key], key, old.where(is_picked))
        changes.retire(target.presented, is_picked, reason)
    is_live = "is_current AND NOT is_deleted AND NOT is_placeholder"
    is_new = f"{key} NOT IN (SELECT member_key FROM {outcome} WHERE reason IS NULL)"
    return Revision(
        changes.materialize("entering", new.where(is_new)),
        changes.materialize("displaced", outcome.where("is_displaced AND reason IS NOT NULL")),
        changes.count(old.where(is_live).unmatched(new.where(is_live), target.key)),
    )


def due(changes: Changes, target: Target, feed: Feed, since: object) -> Relation:
    """The records of the members with a change that has come due after the day `since`."""
    days = f"day > {sql.literal(since)} AND day <= {sql.literal(changes.today)}"
    if not since or not changes.count(changes.table(FUTURE).where(f"{target.own} AND {days}")):
        return Relation()
    members = f"SELECT member FROM {FUTURE} WHERE {target.own} AND {days}"
    return feed.records.where(f"{sql.as_text(target.key, 'r')} IN ({members})")


def _note_future(changes: Changes, target: Target, timeline: Relation, limit: str) -> None:
    """Note on which days which members will have to be derived again."""
    day = clock.local_day("r._at", "TIMESTAMP", changes.timezone)
    listed = f"DISTINCT {day} AS day, {sql.as_text(target.key, 'r')} AS member"
    coming = timeline.where(f"r._at >= {limit} AND r.__n > 1").select(listed)
    coming = coming.unmatched(changes.table(FUTURE).where(target.own), ["day", "member"])
    changes.copy(FUTURE, coming, ["day", "member"], _holder=sql.literal(target.name))


def _rows(changes: Changes, target: Target, keyed: Relation, old: Relation) -> Relation:
    """Versions as the table's rows. A column that is no longer declared stays as it is."""
    dimension = target.table
    assert isinstance(dimension, Dimension)
    layout, limit = changes.state.layouts[target.presented], horizon(changes, dimension)
    columns = sql.nulls({c: kind for c, kind in layout.items() if c not in ("audit_key", "_batch")})
    own = (*dimension.shown_columns, "_record", "_severity", "_flags", "_since")
    columns |= {column: f"r.{sql.quote(column)}" for column in own} | {
        dimension.surrogate_key: "r.__key",
        "valid_from": "r.__from",
        "valid_to": "r.__to",
        "is_current": f"r.__from < {limit} AND r.__to >= {limit}",
        "is_placeholder": "FALSE",
        "is_deleted": "r._removed",
    }
    undeclared = columns.keys() - {*dimension.layout, *own}
    if not keyed or not old or not undeclared:
        return keyed.select(sql.selecting(columns))
    columns |= {column: f"o.{sql.quote(column)}" for column in undeclared}
    joined = f"{keyed} AS r LEFT JOIN {old} AS o ON o.{dimension.surrogate_key} = r.__key"
    return Relation(f"(SELECT {sql.selecting(columns)} FROM {joined})", keyed.count)
