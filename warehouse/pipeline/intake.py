"""Decide, for each record that a holder is fed, whether it is rejected, old news, or accepted."""

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.log.rewrites import Rewrite, carry
from warehouse.log.withdrawals import Withdrawals
from warehouse.log.work import Work, together
from warehouse.pipeline.batch import Batch
from warehouse.pipeline.feed import Feed
from warehouse.pipeline.outcome import Counts
from warehouse.quality import duplicates, record_rules, uniqueness
from warehouse.quality.claims import Claims
from warehouse.quality.disputes import STRICT
from warehouse.quality.findings import COLUMNS, Place
from warehouse.quality.quarantine import Quarantine
from warehouse.records import REJECT
from warehouse.star.holder import IS_IMPLIED, Holder
from warehouse.star.references.lookup import Lookup, turned_away


class Intake:
    """After `run`, `records` are the accepted ones, and the others are counted and kept."""

    def __init__(self, batch: Batch, holder: Holder, feed: Feed, lookups: list[Lookup]) -> None:
        self.batch, self.holder, self.feed, self.lookups = batch, holder, feed, lookups
        self.counts = batch.counts[holder.name] = Counts(**feed.settled)
        self.counts.read = self.counts.accounted_for + feed.records.count
        self.is_snapshot = isinstance(holder.table, Dimension) and holder.table.snapshot
        self.withdrawals = Withdrawals(batch, holder, feed)
        self.delivered = self._as_stored(feed.records)
        self.records = self.rivals = self.faults = self.rejections = self.gone = Work()
        self._failures: list[tuple[Place, Work]] = []
        self._rejected: list[Work] = []
        self._set_aside: list[Work] = []
        self._old_news: list[Work] = []
        """Records that say nothing new, and whose failures have had their events."""
        self._candidates, self._known_absent = self.delivered, 0
        """They hold all that pass, and none of the first so many that were set aside."""

    def run(self, *, is_keyless: bool) -> None:
        """`is_keyless` says that nothing tells a corrected record from a new one."""
        batch, holder, feed = self.batch, self.holder, self.feed
        if is_keyless:
            self.withdrawals.refuse_unless_told()
        self.withdrawals.revoke()
        revoked = len(self.withdrawals.withdrawn)  # These may come again, under the same number.
        self._screen_schema()
        self._reject(holder.place, record_rules.null_keys(batch, holder, self._passing))
        for lookup, misses in turned_away(self.lookups, self._passing, ("reject", "halt")):
            self._reject(lookup.place, lookup.failures(misses, Work()))
        stored = holder.stored(batch)
        if self.is_snapshot:  # A new file is compared with what is stored later, and whole.
            stored = stored.where(f"NOT {IS_IMPLIED}") if feed.again else Work()
        rivals = duplicates.find_rivals(batch, holder, self._passing, stored)
        self._drop_repeats(rivals)
        whole = self._passing
        rewrite = Rewrite(batch, holder, feed, is_keyless) if feed.previous else None
        if rewrite and not self.is_snapshot:
            self._drop_unchanged(unchanged := rewrite.unchanged(self._passing))
            self.gone = rewrite.gone(unchanged)
            if unchanged.count * 2 > self.delivered.count:
                self._candidates = batch.keep("changed", self._passing)
                self._known_absent = len(self._set_aside)
        self.withdrawals.settle(self.gone or feed.gone, self.delivered, whole, self._passing)
        self._set_aside.append(self.withdrawals.regrouped)
        self.counts.superseded += self.withdrawals.regrouped.count
        flags = self._screen_across_records()
        self._quarantine(rewrite)
        self.rivals = rivals.without(*self._set_aside, *self.withdrawals.withdrawn[revoked:])
        if rewrite:  # Most of its rivals were only its own records, as they were before.
            arriving = self.rivals.where("__is_new")
            self.rivals = batch.keep("rivals", self.rivals.matching(arriving, holder.key))
        if not self.is_snapshot:
            stored = holder.stored(batch)
            echoes = duplicates.echoes(batch, holder, self.rivals, self._passing, stored)
            self._drop_unchanged(echoes)
            self.rivals = self.rivals.without(echoes)
        self.records = self._passing
        for screen, failures in flags:
            is_flagged = f"r._record IN (SELECT _record FROM {failures} AS f)"
            self.records = record_rules.flagged(
                self.records, holder.record_columns, screen, is_flagged
            )
        for place, failures in self._failures:
            batch.findings.log(place, failures.without(*self._old_news))

    @property
    def _passing(self) -> Work:
        return self._candidates.without(*self._set_aside[self._known_absent :])

    def _as_stored(self, records: Work) -> Work:
        """With a NULL for each column that is stored but no longer declared."""
        listed = sql.nulls(self.holder.columns | {"_flags": "VARCHAR"})
        listed |= {c: sql.quote(c) for c in (*self.holder.source.columns, "_record", "_severity")}
        return Work(f"(SELECT {sql.selecting(listed)} FROM {records} AS r)", records.count)

    def _screen_schema(self) -> None:
        if not self.feed.faults or not self.delivered:
            return
        self.faults = self.batch.scratch(
            "faults",
            f"""
            SELECT {self.holder.naming("r")},
                   {sql.literal(self.holder.source.name + ".")} || f.screen AS screen,
                   f.column_name, f.reason, f.value, f.action, f.message
            FROM {self.feed.faults} AS f JOIN {self.delivered} AS r ON r._record = f._record
            WHERE r._severity > 0
            """,
        )
        if self.faults:
            self._candidates = self.delivered.where(f"_severity < {REJECT}")
        reported = self.faults if self.feed.logs_faults else self.faults.among(self.feed.unreported)
        self._failures.append((self.holder.place, reported))

    def _reject(self, place: Place, failures: Work) -> None:
        if failures:
            self._failures.append((place, failures))
            self._rejected.append(failures)
            self._set_aside.append(failures)

    def _drop_repeats(self, rivals: Work) -> None:
        if self.feed.is_held and self.holder.replaces:
            rivals = rivals.where(f"__is_new OR {self.feed.is_held}")
        if self.feed.again:
            rivals = duplicates.with_repeated(self.batch, self.holder, rivals)
        repeats = duplicates.repeats(self.batch, self.holder, rivals)
        answer = self.holder.table.duplicates if self.holder.table else None
        if answer in ("first", "last"):
            self._set_aside.append(repeats)
            self.counts.superseded += repeats.count
        elif answer == "halt":  # It is the pair that halts, even if each line is old news.
            self.batch.findings.log(self.holder.place, repeats.without(self.feed.again))
            self._rejected.append(repeats)
            self._set_aside.append(repeats)
        else:
            self._reject(self.holder.place, repeats)

    def _drop_unchanged(self, repeated: Work) -> None:
        carry(self.batch, self.holder, repeated)
        self._set_aside.append(repeated)
        self._old_news.append(repeated)
        self.counts.unchanged += repeated.count

    def _screen_across_records(self) -> list[tuple[str, Work]]:
        """Apply the screens that compare records, and return those that only flag."""
        batch, holder = self.batch, self.holder
        tolerated = self._screen_unique_values()
        found = record_rules.broken_rules(batch, holder, self._passing) + tolerated
        self._failures += [(holder.place, failures) for *_, failures in found]
        return [
            (screen, failures)
            for screen, action, failures in found
            if action == "flag" and failures
        ]

    def _screen_unique_values(self) -> list[tuple[str, str, Work]]:
        """Reject the records that lose a dispute, and return those whose action lets them load."""
        batch, holder, tolerated = self.batch, self.holder, []
        if not (dependencies := uniqueness.dependencies(holder)):
            return []
        claims = Claims(batch, holder, self.feed, self.delivered, self.lookups)
        lost = claims.failures(dependencies, self._passing, self.withdrawals.departed)
        for action in dict.fromkeys(dependency.action for dependency in dependencies):
            failures = batch.keep("lost", lost.where(f"action = '{action}'"))
            if action in STRICT:
                self._reject(holder.place, failures)
            else:
                tolerated.append((holder.screen("duplicate_keys"), action, failures))
        return tolerated

    def _quarantine(self, rewrite: Rewrite | None) -> None:
        fatal = self.faults.where("action IN ('reject', 'halt')")
        self.rejections = together([fatal, *self._rejected], list(COLUMNS))
        records = self.delivered, self._passing, self.rejections
        quarantine = Quarantine(self.batch, self.holder, self.feed, *records, rewrite)
        self.counts.rejected += quarantine.update(self._old_news)
        self._drop_unchanged(quarantine.forgotten)
        self._old_news += [quarantine.requeued, quarantine.unmended]
        # A halting record that comes again stays in quarantine, and blocks nothing.
        self._old_news.append(self.feed.again.among(self.rejections.where("action = 'halt'")))
