"""Judge the records that arrive for one target, and classify those of the keys that they touch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from warehouse import sql
from warehouse.log import corrections, verdicts
from warehouse.log.current import Classified, classify
from warehouse.log.feed import FED, IS_QUERY_ROW, Feed
from warehouse.log.relation import Relation, together
from warehouse.log.scope import Scope
from warehouse.quality import waiting
from warehouse.quality.batch import Batch, place_of
from warehouse.quality.findings import COLUMNS, Place
from warehouse.quality.outcome import Counts
from warehouse.quality.screens import deliveries, record_rules, ties, uniqueness
from warehouse.quality.waiting import QUARANTINE
from warehouse.records import LEFT_OUT, REJECT
from warehouse.star.references.lookup import Lookup, turned_away
from warehouse.star.target import Target

Found = list[tuple[Place, Relation]]
"""Failures, each relation with the place to which it is booked."""


@dataclass(frozen=True)
class Intake:
    scope: Scope
    records: Classified
    is_arriving: str
    """Whether the record `r` is new to this target."""
    news: Relation
    """The arriving records that are accepted, and say something new."""
    known: Relation
    """Every record that the scope has, or had before this batch. Empty if it has all."""
    faults: Relation
    counts: Counts

    def waiting_in(self, batch: Batch, table: str, target: Target) -> Relation:
        """The rows of quarantine or suspense that are of the scope's keys."""
        stored = waiting.of(batch, table, target)
        return batch.materialize(
            "waiting", stored if self.scope.is_all else stored.among(self.known)
        )


def take_in(
    batch: Batch,
    target: Target,
    feed: Feed,
    lookups: Sequence[Lookup],
    find_scope: Callable[[Feed, Relation], Scope],
    *,
    since: int,
    faults: Relation | None,
) -> Intake:
    """Records count as arriving from the batch `since` on.

    `find_scope` is given the feed with its verdicts, and the records that are to be judged again.
    `faults` are what the schema found, if this is the target that reports them.
    """
    grain, columns = target.grain, [*feed.columns, *FED]
    again = _to_judge_again(batch, target, feed, since)
    is_arriving = f"r._batch >= {since}"
    is_arriving = (
        f"({is_arriving} OR r._record IN (SELECT _record FROM {again}))" if again else is_arriving
    )

    def judged(rows: Relation) -> Relation:
        return verdicts.with_rejections(batch, target.name, rows, columns)

    scope = find_scope(replace(feed, records=judged(feed.records)), again)
    rows = feed.records if scope.is_all else batch.materialize("records", scope.of(feed.records))
    can_arrive = bool(feed.arriving or again or since < batch.id)
    arriving = rows.where(is_arriving) if can_arrive else Relation()

    found = _unplaceable(batch, target, lookups, arriving)
    _reject(batch, target, found)
    records = classify(batch, feed, grain, judged(rows))
    lost = uniqueness.conflicts(
        batch,
        target,
        replace(feed, records=judged(feed.records)),
        _news(records, is_arriving) if arriving else Relation(),
        is_arriving,
        lambda claims: together(
            [m for _, m in turned_away(lookups, claims, ("suspend",))], ["_record"]
        ),
    )
    if strict := batch.materialize(
        "strict", lost.where(f"action IN ({sql.literals(uniqueness.STRICT)})")
    ):
        _reject(batch, target, [(place_of(target), strict)])
        records = classify(batch, feed, grain, judged(rows))
    news = _news(records, is_arriving) if arriving else Relation()
    tolerated = record_rules.broken_rules(batch, target, news)
    tolerated = together([lost.without(strict), tolerated], [*COLUMNS])
    record_rules.flag(batch, target, tolerated)

    known = Relation() if scope.is_all else together([rows, feed.departed], ["_record"])
    named = _named(batch, target, faults, arriving) if faults else Relation()
    counts = _counts(batch, target, feed, records, is_arriving, faults is not None)
    intake = Intake(scope, records, is_arriving, news, known, named, counts)
    found += [(place_of(target), failures) for failures in (strict, tolerated)]
    _turn_away(batch, target, feed, intake, found, reports=faults is not None)
    corrected = ties.correcting(batch, target, feed, records)
    batch.findings.log(place_of(target), corrected)
    counts.corrected = corrected.count
    whole_files = ties.ambiguous_order(batch, target, feed, records) if grain.key else []
    batch.findings.report(
        place_of(target), whole_files + deliveries.vanished(batch, target, feed, records)
    )
    if since < batch.id or again:
        counts.read = batch.count(
            _counted(feed.records.where(is_arriving), faults is not None, feed)
        )
    return intake


def _to_judge_again(batch: Batch, target: Target, feed: Feed, since: int) -> Relation:
    """Take back the rejections that are to be judged again, and return those of a replay."""
    if since == 0:
        verdicts.lift(batch, target.name, None)
    verdicts.lift(batch, target.name, feed.departed)
    if batch.options.replay is None:
        return Relation()
    sources = [s.name for s in target.source.sources if batch.options.replays(s.name)]
    sources += [target.source.name] if not batch.options.replay else []
    held = waiting.of(batch, QUARANTINE, target).where(f"source IN ({sql.literals(sources)})")
    again = batch.materialize("again", feed.records.among(held))
    verdicts.lift(batch, target.name, again)
    return again


def _unplaceable(
    batch: Batch, target: Target, lookups: Sequence[Lookup], arriving: Relation
) -> Found:
    """The records that have no key, or whose member is missing and not waited for."""
    passing = arriving.where(f"_severity < {REJECT} AND __outcome IS NULL")
    keyless = record_rules.null_keys(batch, target, passing)
    found = [(place_of(target), keyless)]
    for lookup, misses in turned_away(lookups, passing.without(keyless), ("reject", "halt")):
        found.append((place_of(target, lookup), lookup.failures(misses, Relation())))
    return found


def _reject(batch: Batch, target: Target, found: Found) -> None:
    failures = together([failures for _, failures in found], [*COLUMNS])
    verdicts.reject(batch, target.name, waiting.reasons(batch, failures))


def _news(records: Classified, is_arriving: str) -> Relation:
    changes = records.changes.where("__ended IS NULL AND NOT __is_unchanged AND __outcome IS NULL")
    return together([records.single, changes], records.columns).where(is_arriving)


def _named(batch: Batch, target: Target, faults: Relation, arriving: Relation) -> Relation:
    """The schema's failures, each with its record's key."""
    if not arriving:
        return arriving
    return batch.scratch(
        "faults",
        f"""
        SELECT {target.naming("r")}, {sql.literal(target.source.name + ".")} || f.screen AS screen,
               f.column_name, f.reason, f.value, f.action, f.message
        FROM {faults} AS f JOIN {arriving} AS r ON r._record = f._record WHERE r._severity > 0
        """,
    )


def _counted(rows: Relation, reports: bool, feed: Feed) -> Relation:
    """A Query's table does not count the records that never reached its SQL, or left no row."""
    if not feed.is_derived:
        return rows
    return rows.where(f"{IS_QUERY_ROW} AND __outcome IS DISTINCT FROM '{LEFT_OUT}'")


def _counts(
    batch: Batch, target: Target, feed: Feed, records: Classified, is_arriving: str, reports: bool
) -> Counts:
    """What became of the arriving records, as far as their classification says."""
    read = (
        batch.count(_counted(feed.arriving, reports, feed))
        if feed.is_derived
        else feed.arriving.count
    )
    counts = Counts(read=read)
    arrived = _counted(records.compared.where(is_arriving), reports, feed)
    tally = f"SELECT __state, __is_unchanged, count(*) FROM {arrived} AS r GROUP BY 1, 2"
    is_tolerated = target.grain.duplicates in ("first", "last")
    for state, is_unchanged, count in batch.session.rows(tally) if arrived else ():
        if state == "unchanged" or is_unchanged:
            counts.unchanged += count
        elif state == "void" or (state == "duplicate" and is_tolerated):
            counts.superseded += count
        elif state != "accepted":
            counts.rejected += count
    return counts


def _turn_away(
    batch: Batch, target: Target, feed: Feed, intake: Intake, found: Found, *, reports: bool
) -> None:
    """Bring the quarantine up to date, and log each failure that has not been logged before."""
    grain, records, place = target.grain, intake.records.compared, place_of(target)
    is_own = IS_QUERY_ROW if feed.is_derived else "TRUE" if reports else f"_severity < {REJECT}"
    is_turned_away = f"__state = 'rejected' AND {is_own}"
    if grain.duplicates in ("reject", "halt"):
        is_turned_away = f"({is_turned_away} OR __state = 'duplicate')"
    duplicate = f"'KeyDuplicate: ' || {record_rules.duplicate_message(target)}"
    reason = f"CASE WHEN r.__state = 'duplicate' THEN {duplicate} ELSE r.__reason END"
    turned_away = records.where(is_turned_away)
    is_kept = f"r.__is_open AND r._batch NOT BETWEEN 1 AND {batch.state.pruned_through}"
    stored = intake.waiting_in(batch, QUARANTINE, target)
    dismissed = corrections.decided(batch, corrections.DISMISS) if turned_away else Relation()
    wanted = waiting.as_waiting(target, turned_away.where(is_kept).without(dismissed), reason)
    why = {"replay": "replayed", "fix": "fixed"}.get(batch.options.command, "corrected")
    waiting.update(batch, QUARANTINE, target, wanted, stored, why)

    as_before = turned_away.select(f"r._record, {reason} AS reason").matching(
        stored, ["_record", "reason"]
    )
    repeats = (
        records.where("__is_repeat OR __is_unchanged") if len(feed.order.placed) > 1 else Relation()
    )
    old_news = batch.materialize("old_news", together([as_before, repeats, dismissed], ["_record"]))
    duplicates = records.where(f"__state = 'duplicate' AND ({intake.is_arriving} OR __is_open)")
    if grain.key and grain.duplicates in ("reject", "halt"):
        failures = batch.materialize("duplicates", record_rules.duplicates(target, duplicates))
        if grain.duplicates == "halt":  # It is the pair that halts, even if each line is old news.
            batch.findings.log(place, failures)
        else:
            found = [*found, (place, failures)]
    is_new = sql.in_deliveries(feed.new_deliveries)
    faults = intake.faults
    if feed.departed:  # A record that is screened again has had its events, and blocks nothing.
        faults = faults.where(f"{is_new} OR action = 'reject'")
    for where, failures in [(place, faults), *found]:
        if batch.options.replay is not None:
            failures = failures.where("action <> 'halt'")
        for table, some in target.by_booking(failures.without(old_news), feed.records):
            batch.findings.log(replace(where, target_table=table), some)
    batch.rejected.append(turned_away.where(f"{is_new} AND __outcome IS NULL").without(old_news))
