"""Hold a table's records in suspense while their member is missing, and release them after."""

from collections.abc import Mapping

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.log.current import Classified
from warehouse.log.feed import Feed
from warehouse.log.relation import Relation, together
from warehouse.pipeline.intake import Intake
from warehouse.quality import waiting
from warehouse.quality.batch import Batch, place_of
from warehouse.quality.findings import COLUMNS
from warehouse.quality.waiting import SUSPENSE
from warehouse.records import ABSENT, UNJOINED
from warehouse.star.references.lookup import Lookup, turned_away
from warehouse.star.references.rekeying import MemberChanges
from warehouse.star.target import Target


def awaiting_members(
    batch: Batch,
    target: Target,
    feed: Feed,
    lookups: list[Lookup],
    changed: Mapping[str, MemberChanges],
) -> list[Relation]:
    """The records that may enter or leave suspense, since a dimension has changed."""
    found = []
    suspending = [lookup for lookup in lookups if lookup.reference.not_found == "suspend"]
    members = [
        changed.get(lookup.member.name, MemberChanges(has_gained=True)) for lookup in suspending
    ]
    if any(one.has_gained for one in members):
        found.append(
            feed.records.among(batch.materialize("held", waiting.of(batch, SUSPENSE, target)))
        )
    for lookup, one in zip(suspending, members, strict=True):
        found.append(feed.records.among(lookup.lost_members()))
        if void := batch.materialize("void", one.displaced.where("is_void")):
            is_void = f"{lookup.reference.key} IN (SELECT member_key FROM {void})"
            found.append(feed.records.among(batch.table(target.presented).where(is_void)))
    return found


def update_suspense(
    batch: Batch, target: Target, feed: Feed, lookups: list[Lookup], intake: Intake
) -> tuple[Relation, Relation]:
    """Bring the suspense up to date. Returns the records that wait, and those that are released."""
    records, counts = intake.records, intake.counts
    candidates = together([records.single, records.changes], records.columns)
    found = [
        (place_of(target, lookup), lookup.failures(misses, Relation()))
        for lookup, misses in turned_away(lookups, candidates, ("suspend",))
    ]
    if feed.is_derived:
        found.append((place_of(target), _unjoined(batch, target, records)))
    failures = together([failures for _, failures in found], [*COLUMNS])
    stored = intake.waiting_in(batch, SUSPENSE, target)
    if not failures and not stored:
        return Relation(), Relation()
    held = batch.materialize("held", candidates.among(failures))
    superseded = _superseded(batch, target, records, held)
    is_listed = f"r._record NOT IN (SELECT _record FROM {superseded})" if superseded else "TRUE"
    told = f"""(
        SELECT r.*, f.reason AS __told FROM {held} AS r
        JOIN {waiting.reasons(batch, failures)} AS f ON f._record = r._record
    )"""
    wanted = waiting.as_waiting(target, Relation(told, held.count), "r.__told", is_listed)
    waiting.update(batch, SUSPENSE, target, wanted, stored, "released")
    unchanged = records.compared.where("__is_unchanged")
    for place, some in found:
        batch.findings.log(place, some.without(stored, unchanged))
    counts.suspended = batch.count(held.where(intake.is_arriving).without(unchanged))
    released = batch.materialize(
        "released", candidates.among(stored.where("_listed")).without(held, superseded)
    )
    counts.released = batch.count(released.where(f"NOT ({intake.is_arriving})"))
    return held, released


def _unjoined(batch: Batch, target: Target, records: Classified) -> Relation:
    message = f"A join of {target.source.name} finds no row for it: the record waits in suspense."
    listed = sql.nulls(COLUMNS) | {
        "_record": "r._record",
        "record_id": sql.as_text(target.key, "r"),
        "screen": sql.literal(f"{target.source.name}.joins"),
        "reason": "'KeyNotFound'",
        "action": "'suspend'",
        "message": sql.literal(message),
    }
    dropped = records.changes.where(f"__outcome = '{UNJOINED}'")
    return batch.materialize("unjoined", dropped.select(sql.selecting(listed)))


def _superseded(batch: Batch, target: Target, records: Classified, held: Relation) -> Relation:
    """The waiting records that readers are not shown: withdrawn, repeated or corrected since."""
    grain, changes = target.grain, records.changes.where(f"__outcome IS DISTINCT FROM '{ABSENT}'")
    gone = changes.where("__ended IS NOT NULL OR __is_unchanged")
    if grain.key:
        same = grain.identity if isinstance(target.table, Dimension) else grain.key
        named = [column for column in same if column in grain.required]
        standing = changes.where(
            f"__ended IS NULL AND NOT __is_unchanged AND NOT {sql.any_null(named)}"
        )
        latest = standing.first_of_each(same, grain.sequence(direction="DESC"))
        gone = together([gone, standing.without(latest)], ["_record"])
    return batch.materialize("superseded", gone.among(held), ["_record"])
