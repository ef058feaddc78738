"""Give published facts, and other rows with references, the foreign keys they would get today.

A late-arriving member takes over the rows that pointed at the unknown member. A late type 2 change
splits a version, and the rows dated after the change move to the new version.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.layout import UNKNOWN
from warehouse.log import clock
from warehouse.log.changes import Changes
from warehouse.log.erased import any_erased
from warehouse.log.relation import Relation, together
from warehouse.star.references.lookup import Lookup
from warehouse.star.references.members import add_placeholders
from warehouse.star.references.placing import Placing
from warehouse.star.target import Target


@dataclass(frozen=True)
class MemberChanges:
    """What a batch has done to a dimension, as far as the rows that point at it can tell."""

    displaced: Relation = field(default_factory=Relation)
    """Each `member_key` that `is_void`, or now covers another time."""
    has_gained: bool = False
    """Whether some key may mean a member that meant none."""


def move_rows(
    changes: Changes,
    target: Target,
    lookups: list[Lookup],
    changed: Mapping[str, MemberChanges],
    *,
    among_all: bool,
) -> int:
    """Point published rows at the members and versions that they would have found today."""
    table = target.table
    row = table.surrogate_key if isinstance(table, Dimension) else "_record"
    rows = changes.table(target.presented)
    if isinstance(table, Dimension):
        rows = rows.where(f"{row} > 0 AND NOT is_placeholder")
        if any_erased(changes.state):  # An erased member keeps its parents, while they last.
            are_gone = (
                f"{one.reference.key} NOT IN "
                f"(SELECT {one.dimension.surrogate_key} FROM {one.member.presented} AS p)"
                for one in lookups
            )
            rows = rows.where(sql.either(["_record IS NOT NULL", *are_gone]))
    if not changes.size_before(target.presented) or not rows:
        return 0
    stale: dict[str, Relation] = {}
    for lookup in lookups:
        if among_all and lookup.reference.not_found == "placeholder":
            misses = lookup.misses(rows).where("answer = 'placeholder'")
            add_placeholders(changes, lookup.member, misses)
        members = changed.get(lookup.member.name, MemberChanges())
        stale[lookup.reference.key] = _stale(lookup, rows, row, members, among_all)
    for key, column in getattr(table, "date_keys", {}).items() if among_all else ():
        day = clock.local_day(f"r.{sql.quote(column)}", target.columns[column], changes.timezone)
        is_stale = f"r.{key} IS DISTINCT FROM {clock.date_key(day)}"
        stale[key] = changes.materialize("stale", rows.where(is_stale), [row])
    if not (moving := together(list(stale.values()), [row])):
        return 0
    columns = {c: f"r.{sql.quote(c)}" for c in changes.state.layouts[target.presented]}
    del columns["_batch"]
    for key, some in stale.items():
        if some:
            is_stale = f"r.{row} IN (SELECT {row} FROM {some} AS s)"
            columns[key] = f"CASE WHEN {is_stale} THEN NULL ELSE {columns[key]} END"
    moving = changes.materialize("moving", moving)
    moved = changes.materialize(
        "moved", rows.matching(moving, [row]).select(sql.selecting(columns))
    )
    changes.retire(target.presented, f"{row} IN (SELECT {row} FROM {moved})", "moved")
    placing = Placing(changes, target, lookups, moved)
    placing.hold_places()
    return placing.insert(columns)


def _stale(
    lookup: Lookup, rows: Relation, row: str, members: MemberChanges, among_all: bool
) -> Relation:
    """The rows whose key for one reference is no longer the right one."""
    changes, key = lookup.changes, f"r.{sql.quote(lookup.reference.key)}"
    displaced, suspects = members.displaced, [rows] if among_all else []
    if not lookup.is_direct:
        suspects = [rows] if among_all or lookup.has_changed else []
    elif not among_all:
        if displaced:
            suspects.append(rows.where(f"{key} IN (SELECT member_key FROM {displaced} AS d)"))
        if members.has_gained:
            suspects.append(rows.where(f"{key} = {UNKNOWN}"))
        if reclaimed := changes.retired_from(lookup.member.aliases):
            is_reclaimed = f"EXISTS (SELECT 1 FROM {reclaimed} AS a WHERE {lookup.equals('a')})"
            suspects.append(rows.where(is_reclaimed))
    if not (found := together(suspects)):
        return found
    reference = lookup.reference
    needed = dict.fromkeys(filter(None, [row, reference.key, *reference.reads, reference.as_of]))
    stale = changes.scratch(
        "stale",
        f"""
        SELECT {sql.names(needed, "r")} FROM {found} AS r {lookup.join("__m", Relation())}
        WHERE {key} IS DISTINCT FROM {lookup.found("__m")}
        """,
    )
    if not stale or lookup.is_dated == "TRUE":
        return stale
    # A row without a date stays on the version that it first found, while that is its member's.
    is_kept = f"NOT ({lookup.is_dated}) AND NOT {lookup.does_not_apply}"
    if displaced:
        is_kept += f" AND {key} NOT IN (SELECT member_key FROM {displaced} AS d WHERE is_void)"
    kept = f"""(
        SELECT r.{row} FROM {stale} AS r
        JOIN {lookup.members(Relation())} AS m ON {lookup.equals("m")} AND m.member_key = {key}
        WHERE {is_kept}
    )"""
    return changes.materialize("stale", stale.unmatched(Relation(kept, stale.count), [row]), [row])
