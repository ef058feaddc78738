"""Bring one table up to date: derive the rows of some keys, and store how they differ."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

from warehouse import progress, sql
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.fact import Fact
from warehouse.log import scope, verdicts
from warehouse.log.feed import IS_QUERY_ROW, Feed
from warehouse.log.relation import Relation, together
from warehouse.log.scope import EVERYTHING, Scope
from warehouse.pipeline.intake import Intake, take_in
from warehouse.pipeline.suspense import awaiting_members, update_suspense
from warehouse.quality import waiting
from warehouse.quality.batch import Batch, place_of
from warehouse.quality.outcome import Counts
from warehouse.quality.screens import deliveries
from warehouse.quality.screens.mass_deletion import mass_deletion, shrunken_snapshots
from warehouse.quality.screens.volume import judge_volume
from warehouse.quality.waiting import SUSPENSE
from warehouse.records import LEFT_OUT, REJECT
from warehouse.star.dimensions import dimensions
from warehouse.star.facts import facts
from warehouse.star.facts.groups import restated, whole_groups
from warehouse.star.references.indirect import lookup_of
from warehouse.star.references.lookup import Lookup
from warehouse.star.references.placing import Placing
from warehouse.star.references.rekeying import MemberChanges, move_rows
from warehouse.star.references.resolution import drop_aliases, resolve
from warehouse.star.target import Target


@dataclass(frozen=True)
class Extent:
    """How much of a table a batch looks at."""

    is_all: bool
    """Whether it derives every key, or only those that it touches."""
    since: int
    """The first batch whose records the table has yet to judge."""
    last_day: date | None
    """The day of the last load."""


@dataclass(frozen=True)
class Loaded:
    counts: Counts
    members: MemberChanges
    waiting: Relation
    """The records in suspense that are a key's latest, with their values."""


@progress.as_step("Loading {target.name}")
def load_table(
    batch: Batch,
    target: Target,
    feed: Feed,
    extent: Extent,
    changed: Mapping[str, MemberChanges],
    faults: Relation | None,
) -> Loaded:
    """`changed` says what the batch has done to the dimensions that are loaded already."""
    table = target.table
    assert table
    tables = batch.star.tables
    progress.report(progress.Counted(tables.index(table), len(tables), "tables"))
    lookups = [lookup_of(batch, target, reference, feed) for reference in table.references]

    def find_scope(judged: Feed, again: Relation) -> Scope:
        batch.findings.report(place_of(target), deliveries.overlap(batch, target, judged))
        if extent.is_all or not feed.earlier_order.placed:
            return EVERYTHING
        others = [again, *awaiting_members(batch, target, feed, lookups, changed)]
        others += [dimensions.due(batch, target, feed, extent.last_day)]
        found = scope.touched(batch, judged, target.grain, others)
        if isinstance(table, Fact) and target.grain.has_groups:
            return whole_groups(batch, table, feed, found)
        return found

    intake = take_in(batch, target, feed, lookups, find_scope, since=extent.since, faults=faults)
    counts = intake.counts
    if feed.is_derived:
        plan = batch.star.plans[target.name]
        open_sources = [name for name, one in plan.supplies.items() if one.left_out == "blocks"]
        failures = deliveries.left_out_corrections(batch, target, intake.records, open_sources)
        batch.findings.report(place_of(target), failures)
    if isinstance(table, Fact) and target.grain.has_groups:
        intake = replace(intake, records=restated(batch, table, intake.records))
    held, released = update_suspense(batch, target, feed, lookups, intake)
    load = _load_dimension if isinstance(table, Dimension) else _load_fact
    members, deleted, size = load(batch, target, feed, lookups, intake, held, released)
    changed = {**changed, target.name: members}
    _report_lost_members(batch, target, lookups)
    counts.moved = move_rows(batch, target, lookups, changed, among_all=extent.is_all)
    counts.deleted = deleted
    if not intake.scope.is_all and counts.read:  # What lies outside the scope only repeats.
        counts.unchanged += counts.read - _arrived_in_scope(batch, intake, feed)
    counts.loaded = counts.read - counts.accounted_for
    failures = shrunken_snapshots(batch, target, feed, intake.records)
    if not failures and not batch.options.rebuild:
        failures = mass_deletion(target, feed, deleted, size)
    batch.findings.report(place_of(target), failures)
    latest = held.among(waiting.of(batch, SUSPENSE, target).where("_listed"))
    return Loaded(counts, members, latest)


def _arrived_in_scope(batch: Batch, intake: Intake, feed: Feed) -> int:
    if not (feed.order.has_rewrites or any(p.snapshot for p in feed.order.placed.values())):
        return intake.counts.read
    records = intake.records
    rows = together([records.single, records.sorted], records.columns).where(intake.is_arriving)
    if feed.is_derived:
        rows = rows.where(f"{IS_QUERY_ROW} AND __outcome IS DISTINCT FROM '{LEFT_OUT}'")
    return batch.count(rows)


def _report_lost_members(batch: Batch, target: Target, lookups: list[Lookup]) -> None:
    """A published row whose name no longer picks one member is about to move to the unknown one."""
    for lookup in lookups:
        listed = sql.names(["_record", "record_id", *lookup.keys, "is_null", "is_ambiguous"])
        answer = "halt" if lookup.reference.not_found == "halt" else "unknown"
        misses = lookup.lost_members().select(f"{listed}, '{answer}' AS answer")
        batch.findings.log(place_of(target, lookup), lookup.failures(misses, Relation()))


def _load_fact(
    batch: Batch,
    target: Target,
    feed: Feed,
    lookups: list[Lookup],
    intake: Intake,
    held: Relation,
    released: Relation,
) -> tuple[MemberChanges, int, int]:
    counts, size = intake.counts, batch.table(target.presented).count
    derived = facts.derive(batch, target, feed, intake.records, held)
    revision = facts.revise(batch, target, derived, intake.scope)
    news = intake.records.changes.where(
        f"{intake.is_arriving} AND NOT __is_unchanged AND __outcome IS NULL"
    )
    counts.superseded += batch.count(news.without(derived.latest, held))

    columns = [*target.columns, "_record", "_severity", "_flags"]
    columns += [lookup.reference.key for lookup in lookups]
    left = batch.retired_from(target.presented)
    entering = judge_volume(
        batch, target, revision.entering, left, batch.table(target.presented), columns
    )
    placing = Placing(batch, target, lookups, entering)
    # A row that is only derived again has had its events.
    is_again = intake.scope.is_all and size
    for lookup, misses in zip(lookups, placing.misses, strict=True):
        misses = misses.among(intake.news, released) if is_again else misses
        failures = lookup.failures(lookup.of_placed(misses), intake.faults)
        batch.findings.log(place_of(target, lookup), failures)
    placing.hold_places()
    added = placing.insert(columns)
    if entering is not revision.entering:
        verdicts.flag(batch, target.name, batch.added_to(target.presented))
    counts.flagged = placing.flagged
    if size:
        counts.revised = batch.count(revision.entering.without(intake.news, released))
    # Without a key, a corrected row is one that goes and one that comes.
    deleted = revision.deleted if target.key else max(revision.deleted - added, 0)
    return MemberChanges(), deleted, size


def _load_dimension(
    batch: Batch,
    target: Target,
    feed: Feed,
    lookups: list[Lookup],
    intake: Intake,
    held: Relation,
    released: Relation,
) -> tuple[MemberChanges, int, int]:
    dimension, grain, counts = target.table, target.grain, intake.counts
    assert isinstance(dimension, Dimension)
    _judge_days(batch, target, feed, intake)
    admitted = together([intake.news.without(held), released], intake.records.columns)
    for lookup in lookups:
        misses = lookup.misses(lookup.stated(admitted), candidates=admitted)
        batch.findings.log(place_of(target, lookup), lookup.failures(misses, intake.faults))
    voided = resolve(batch, target, batch.options.resolve)
    derived = dimensions.derive(batch, target, feed, intake.records, held)
    revision = dimensions.revise(batch, target, derived, intake.scope)
    drop_aliases(batch, target, revision.entering)

    placing = Placing(batch, target, lookups, revision.entering)
    placing.hold_places()
    layout = batch.state.layouts[target.presented]
    added = placing.insert(column for column in layout if column not in ("audit_key", "_batch"))
    counts.flagged = placing.flagged
    for lookup, misses in zip(lookups, placing.misses, strict=True) if grain.is_partial else ():
        # NULL means unchanged, so only a version can tell that no parent was ever given.
        missing = misses.where("is_null AND answer = 'unknown'").among(admitted)
        batch.findings.log(place_of(target, lookup), lookup.failures(missing, intake.faults))
    if feed.earlier_order.placed:
        untouched = revision.entering.unmatched(admitted, target.key)
        counts.revised = batch.count(untouched.where("NOT (is_deleted AND is_current)"))
    live = batch.table(target.presented).where(
        "is_current AND NOT is_deleted AND _record IS NOT NULL"
    )
    size = revision.deleted and revision.deleted + batch.count(live)
    displaced = together([voided, revision.displaced], ["member_key", "is_void"])
    return MemberChanges(displaced, bool(added or voided)), revision.deleted, size


def _judge_days(batch: Batch, target: Target, feed: Feed, intake: Intake) -> None:
    """A dimension's daily figures count the records that arrive."""
    grain, columns = target.grain, [*target.columns, "_record"]
    accepted = feed.records.where(f"_severity < {REJECT} AND __outcome IS NULL")
    news = verdicts.with_flags(batch, target.name, intake.news, columns)
    counted = None
    if grain.is_snapshot and (grain.is_dated or not grain.changed_at) and intake.counts.read:
        counted = accepted.where(intake.is_arriving)
    earlier = (
        accepted.where(f"NOT ({intake.is_arriving})") if feed.earlier_order.placed else Relation()
    )
    flagged = judge_volume(batch, target, news, Relation(), earlier, [*columns, "_flags"], counted)
    if flagged is not news:
        verdicts.flag(batch, target.name, flagged)
