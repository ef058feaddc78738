"""Decide, for each record that a holder is fed, whether it is rejected, old news, or accepted."""

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.loading import duplicates, record_rules, uniqueness, waiting
from warehouse.loading.batch import Batch, Counts
from warehouse.loading.feed import Feed
from warehouse.loading.findings import COLUMNS, Place
from warehouse.loading.holder import Holder
from warehouse.loading.references import Lookup, turned_away
from warehouse.loading.rewrites import Rewrite, carry
from warehouse.loading.waiting import QUARANTINE
from warehouse.loading.withdrawals import Withdrawals
from warehouse.loading.work import Work, is_in, together
from warehouse.records import REJECT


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
        self._dropped: list[Work] = []
        self._unchanged: list[Work] = []

    def run(self) -> None:
        batch, holder, feed = self.batch, self.holder, self.feed
        self.withdrawals.revoke()
        revoked = len(self.withdrawals.withdrawn)  # These may come again, under the same number.
        self._screen_schema()
        self._reject(holder.place, record_rules.null_keys(batch, holder, self._passing))
        for lookup, misses in turned_away(self.lookups, self._passing, ("reject", "halt")):
            self._reject(lookup.place, lookup.failures(misses, Work()))
        rivals = duplicates.find_rivals(batch, holder, self._passing, holder.stored(batch))
        self._drop_repeats(rivals)
        whole = self._passing
        rewrite = Rewrite(batch, holder, feed.previous) if feed.previous else None
        if rewrite and not self.is_snapshot:
            self._drop_unchanged(unchanged := rewrite.unchanged(self._passing))
            self.gone = rewrite.gone(unchanged)
        self.withdrawals.settle(self.gone, self.delivered, whole, self._passing)
        if regrouped := batch.keep(
            "regrouped", self._passing.among(self.withdrawals.regrouped), ["_record"]
        ):
            self._dropped.append(regrouped)
            self.counts.superseded += regrouped.count
        flags = self._screen_across_records()
        self._quarantine(rewrite)
        self.rivals = rivals.without(*self._set_aside, *self.withdrawals.withdrawn[revoked:])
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
            batch.findings.log(place, failures.without(*self._unchanged))

    @property
    def _set_aside(self) -> list[Work]:
        return [*self._rejected, *self._dropped]

    @property
    def _passing(self) -> Work:
        records = self.delivered.where(f"_severity < {REJECT}") if self.faults else self.delivered
        return records.without(*self._set_aside)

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
            SELECT {self.holder.naming("r")}, {sql.literal(self.holder.source.name + ".")} || f.screen AS screen,
                   f.column_name, f.reason, f.value, f.action, f.message
            FROM {self.feed.faults} AS f JOIN {self.delivered} AS r ON r._record = f._record
            WHERE r._severity > 0
            """,
        )
        if self.feed.logs_faults:
            self._failures.append((self.holder.place, self.faults))

    def _reject(self, place: Place, failures: Work) -> None:
        if failures:
            self._failures.append((place, failures))
            self._rejected.append(failures)

    def _drop_repeats(self, rivals: Work) -> None:
        repeats = duplicates.repeats(self.batch, self.holder, rivals)
        if self.holder.table and self.holder.table.duplicates in ("first", "last"):
            self._dropped.append(repeats)
            self.counts.superseded += repeats.count
        else:
            self._reject(self.holder.place, repeats)

    def _drop_unchanged(self, repeated: Work) -> None:
        carry(self.batch, self.holder, repeated)
        self._dropped.append(repeated)
        self._unchanged.append(repeated)
        self.counts.unchanged += repeated.count

    def _screen_across_records(self) -> list[tuple[str, Work]]:
        """Apply the screens that compare records, and return those that only flag."""
        batch, holder = self.batch, self.holder
        dependencies = uniqueness.dependencies(holder)
        strict = [d for d in dependencies if d.action in ("reject", "halt")]
        # A rejected record leaves its key's old value standing, which may conflict in turn.
        while failures := next(
            filter(None, (uniqueness.conflicts(batch, holder, d, self._passing) for d in strict)),
            None,
        ):
            self._reject(holder.place, failures)
        found = record_rules.broken_rules(batch, holder, self._passing) + [
            (
                holder.screen("duplicate_keys"),
                d.action,
                uniqueness.conflicts(batch, holder, d, self._passing),
            )
            for d in dependencies
            if d not in strict
        ]
        self._failures += [(holder.place, failures) for *_, failures in found]
        return [
            (screen, failures)
            for screen, action, failures in found
            if action == "flag" and failures
        ]

    def _quarantine(self, rewrite: Rewrite | None) -> None:
        batch, holder, feed = self.batch, self.holder, self.feed
        fatal = self.faults.where("action IN ('reject', 'halt')")
        self.rejections = together([fatal, *self._rejected], list(COLUMNS))
        rejected = Work()
        if self.rejections:
            rejected = batch.scratch(
                "rejected", f"SELECT DISTINCT _record FROM {self.rejections} AS f"
            )
        before = rewrite.rejected_before() if rewrite else Work()
        texts = self._text_of(together([rejected, self._once_rejected(before)], ["_record"]))
        seen = self._seen_before(before, texts, rejected)
        requeued, forgotten = (
            seen.where("is_waiting"),
            batch.keep("forgotten", seen.where("NOT is_waiting")),
        )
        self._drop_unchanged(forgotten)
        self._unchanged += [requeued, feed.again.among(rejected)]
        new = (
            batch.keep("newly_rejected", rejected.without(seen, feed.again))
            if seen or feed.again
            else rejected
        )
        self.counts.rejected += (
            batch.count(rejected.without(forgotten)) if forgotten else rejected.count
        )
        batch.rejected.append(new)

        if feed.again:
            batch.retire(QUARANTINE, f"{holder.own} AND {is_in(feed.again)}", "replayed")
        self.withdrawals.end_waits(self.delivered, requeued)
        is_listed = (
            "TRUE" if feed.logs_faults else f"f.screen LIKE {sql.literal(holder.screen('%'))}"
        )
        can_be_overtaken = batch.table(QUARANTINE) or len(feed.deliveries) > 1
        waiting.hold(
            QUARANTINE, batch, holder, self.rejections.without(forgotten), texts, is_listed
        )
        if can_be_overtaken:
            held = batch.table(QUARANTINE).where(holder.own)
            if later := waiting.overtaken(held, self.delivered.without(*self._unchanged), holder):
                batch.retire(QUARANTINE, f"{holder.own} AND {is_in(later)}", "corrected")

    def _once_rejected(self, before: Work) -> Work:
        """Acceptable records whose key was rejected from their file, and has been corrected since."""
        if not before or not self._passing:
            return Work()
        ids = f"SELECT source_record_id FROM {before} AS b WHERE NOT is_waiting"
        suspects = self._passing.where(f"{sql.as_text(self.holder.named_by, 'r')} IN ({ids})")
        return self.batch.keep("once_rejected", suspects, ["_record"])

    def _text_of(self, records: Work) -> Work:
        if records and self.feed.text_of:
            return self.feed.text_of(records)
        return waiting.as_text(self.delivered.among(records), self.holder)

    def _seen_before(self, before: Work, texts: Work, rejected: Work) -> Work:
        """Records whose very text was rejected from the previous content of their file."""
        if not before or not texts:
            return Work()
        is_rejected = f"t._record IN (SELECT _record FROM {rejected} AS r)" if rejected else "FALSE"
        return self.batch.scratch(
            "seen_before",
            f"""
            SELECT t._record, min(b._record) AS original, bool_or(b.is_waiting) AS is_waiting
            FROM {texts} AS t
            JOIN {before} AS b ON b.record = t.record AND b.__delivery = {sql.delivery_of("t")}
            WHERE NOT b.is_waiting OR {is_rejected}
            GROUP BY t._record
            """,
        )
