"""Derive the rows of a fact or a bridge: each key's latest record whose members are there."""

from dataclasses import dataclass

from warehouse import sql
from warehouse.declarations.fact import Fact
from warehouse.log.changes import Changes
from warehouse.log.current import Classified
from warehouse.log.feed import Feed
from warehouse.log.latest import last_changes
from warehouse.log.relation import Relation, together
from warehouse.log.scope import Scope
from warehouse.log.verdicts import with_flags
from warehouse.records import UNJOINED
from warehouse.star.target import Target


@dataclass(frozen=True)
class Derived:
    rows: Relation
    """The declared columns, `_record`, `_severity` and `_flags`."""
    latest: Relation
    """The last change of each key that has several, which may be a deletion."""
    deletions: Relation
    regrouped: Relation
    """The records that a newer statement of their group leaves out."""


@dataclass(frozen=True)
class Revision:
    """How a fact changes. The rows that leave have been retired."""

    entering: Relation
    deleted: int = 0


def derive(
    changes: Changes, target: Target, feed: Feed, records: Classified, waiting: Relation
) -> Derived:
    fact, grain = target.table, target.grain
    assert isinstance(fact, Fact)
    standing = records.changes.where("__ended IS NULL")
    regrouped = records.changes.where("__is_left_out") if grain.has_groups else Relation()
    if feed.is_derived:
        standing = standing.where(f"__outcome IS DISTINCT FROM '{UNJOINED}'")
    latest = last_changes(changes, feed, grain, standing.without(waiting))
    columns = [*target.columns, "_record", "_severity"]
    rows = together([records.single.without(waiting), latest], [*columns, "__outcome"])
    deletions = Relation()
    if grain.deleted_when or feed.is_derived:
        deletions, rows = rows.where(grain.is_deletion()), rows.where(f"NOT {grain.is_deletion()}")
    return Derived(with_flags(changes, target.name, rows, columns), latest, deletions, regrouped)


def revise(changes: Changes, target: Target, derived: Derived, scope: Scope) -> Revision:
    stored = scope.of(changes.table(target.presented))
    if not stored:
        return Revision(_with_keys(target, derived.rows, Relation()))
    key, compared = target.key, [*target.columns, "_record", "_severity", "_flags"]
    if not scope.is_all and not (stored := changes.materialize("stored", stored)):
        return Revision(_with_keys(target, derived.rows, Relation()))
    differing = changes.differing(stored, derived.rows, compared)
    leaving, entering = (
        changes.materialize(
            label, rows.where(changes.picking(rows, differing)) if differing else differing
        )
        for label, rows in (("leaving", stored), ("entering", derived.rows))
    )
    gone = changes.materialize(
        "gone", leaving.unmatched(entering, key or ["_record"]), ["_record", *key]
    )
    reasons = {
        "deleted": gone.matching(derived.deletions, key) if key else Relation(),
        "regrouped": gone.matching(derived.regrouped, key),
        "withdrawn": gone,
        "corrected": leaving,
    }
    for reason, rows in reasons.items():
        if rows:
            is_picked = changes.picking(changes.table(target.presented), rows)
            changes.retire(target.presented, is_picked, reason)
    return Revision(_with_keys(target, entering, leaving), gone.count)


def _with_keys(target: Target, entering: Relation, leaving: Relation) -> Relation:
    """Rows with a NULL for each key to look up.

    A record without a date keeps the version that was current when it first loaded.
    """
    assert target.table
    keys = sql.nulls({reference.key: "BIGINT" for reference in target.table.references})
    origin, undated = f"{entering} AS r", [r for r in target.table.references if not r.as_of]
    if undated and leaving:
        origin += f" LEFT JOIN {leaving} AS o ON o._record = r._record"
        for reference in undated:
            key, is_same = reference.key, sql.equal("o", "r", reference.reads)
            keys[key] = f"CASE WHEN {is_same} AND o.{key} > 0 THEN o.{key} END"
    listed = ", ".join(filter(None, ["r.*", sql.selecting(keys)]))
    return Relation(f"(SELECT {listed} FROM {origin})", entering.count)
