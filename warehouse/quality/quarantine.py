"""Bring one holder's quarantine up to date: what a batch rejects, and whose wait it ends."""

from warehouse import sql
from warehouse.log.rewrites import Rewrite
from warehouse.log.work import Work, is_in, together
from warehouse.pipeline.batch import Batch
from warehouse.pipeline.feed import Feed
from warehouse.quality import waiting
from warehouse.quality.waiting import QUARANTINE
from warehouse.star.holder import Holder


class Quarantine:
    """`delivered` are all the records fed to the holder, and `passing` those not turned away."""

    def __init__(
        self,
        batch: Batch,
        holder: Holder,
        feed: Feed,
        delivered: Work,
        passing: Work,
        rejections: Work,
        rewrite: Rewrite | None,
    ) -> None:
        self.batch, self.holder, self.feed = batch, holder, feed
        self.delivered, self.rejections = delivered, rejections
        self.rejected = Work()
        if rejections:
            listed = f"SELECT DISTINCT _record FROM {rejections} AS f"
            self.rejected = batch.scratch("rejected", listed)
        self.unmended = self._unmended()
        """Records that come again, and wait on for the very reason for which they did."""
        before = rewrite.rejected_before() if rewrite else Work()
        entering = self.rejected
        if self.unmended:
            entering = batch.keep("entering", entering.without(self.unmended))
        suspects = together([entering, self._once_rejected(before, passing)], ["_record"])
        self.texts = self._text_of(suspects)
        seen = self._seen_before(before)
        self.requeued = seen.where("is_waiting")
        """Records that wait already, from the previous content of their file."""
        self.forgotten = batch.keep("forgotten", seen.where("NOT is_waiting"))
        """Records that waited there, until another file corrected them."""

    def update(self, old_news: list[Work]) -> int:
        """Return how many records are rejected. `old_news` are those that end no wait."""
        batch, holder, feed = self.batch, self.holder, self.feed
        known = [self.requeued, self.forgotten, feed.again]
        new = self.rejected.without(*known)
        batch.rejected.append(batch.keep("newly_rejected", new) if any(known) else new)
        self._end(feed.again.without(self.unmended), "replayed")
        self._end(self._rewritten().without(self.unmended), "rewritten")
        can_be_overtaken = batch.table(QUARANTINE) or len(feed.deliveries) > 1
        is_listed = "TRUE"
        if not feed.logs_faults:
            tests = [f"f.screen LIKE {sql.literal(holder.screen('%'))}"]
            tests += [f"f.{is_in(feed.unreported)}"] if feed.unreported else []
            is_listed = sql.either(tests)
        failures = self.rejections.without(self.forgotten, self.unmended) if self.texts else Work()
        count = waiting.hold(QUARANTINE, batch, holder, failures, self.texts, is_listed)
        if can_be_overtaken:
            news = self.delivered.without(*old_news, *known)
            self._end(waiting.overtaken(self._held(), news, holder), "corrected")
        return count + self.unmended.count

    def _held(self) -> Work:
        return self.batch.table(QUARANTINE).where(self.holder.own)

    def _end(self, records: Work, reason: str) -> None:
        waiting.end(QUARANTINE, self.batch, self.holder, records, reason)

    def _unmended(self) -> Work:
        if not (failures := self.rejections.among(self.feed.again)):
            return Work()
        same = self._held().matching(waiting.reasons(self.batch, failures), ["_record", "reason"])
        return self.batch.keep("unmended", same, ["_record"])

    def _rewritten(self) -> Work:
        """What rewritten files have mended, moved or, if their source says so, dropped."""
        holder, source = self.holder, self.holder.source.sources[0]
        if not self.feed.previous:
            return Work()
        ended = self._held().where(
            f"""source_file IN (
                SELECT source_file FROM ledger.delivery
                WHERE delivery_id IN ({sql.literals(self.feed.previous)})
            )"""
        )
        if source.rewritten == "replace":
            return ended
        tests = [] if holder.is_window else ["r.source_record_id IS NULL"]
        if self.requeued:
            tests.append(f"r._record IN (SELECT original FROM {self.requeued} AS q)")
        if self.delivered:
            tests.append(
                f"""EXISTS (
                    SELECT 1 FROM (SELECT {holder.naming("n")} FROM {self.delivered} AS n) AS n
                    JOIN ledger.delivery AS d ON d.delivery_id = {sql.delivery_of("n")}
                    WHERE n.record_id = r.source_record_id AND d.source_file = r.source_file
                      AND (r._time IS NULL OR r._time = n.record_time)
                )"""
            )
        return ended.where(sql.either(tests))

    def _once_rejected(self, before: Work, passing: Work) -> Work:
        """Acceptable records whose key was rejected from their file, and corrected since."""
        if not before or not passing:
            return Work()
        ids = f"SELECT source_record_id FROM {before} AS b WHERE NOT is_waiting"
        suspects = passing.where(f"{sql.as_text(self.holder.named_by, 'r')} IN ({ids})")
        return self.batch.keep("once_rejected", suspects, ["_record"])

    def _text_of(self, records: Work) -> Work:
        if records and self.feed.text_of:
            return self.feed.text_of(records)
        return waiting.as_text(self.delivered.among(records), self.holder)

    def _seen_before(self, before: Work) -> Work:
        """Records whose very text was rejected from the previous content of their file."""
        if not before or not self.texts:
            return Work()
        is_rejected = f"t.{is_in(self.rejected)}" if self.rejected else "FALSE"
        return self.batch.scratch(
            "seen_before",
            f"""
            SELECT t._record, min(b._record) AS original, bool_or(b.is_waiting) AS is_waiting
            FROM {self.texts} AS t
            JOIN {before} AS b ON b.record = t.record AND b.__delivery = {sql.delivery_of("t")}
            WHERE NOT b.is_waiting OR {is_rejected}
            GROUP BY t._record
            """,
        )
