"""Whose claims to unique values and levels count in a batch, and against whom."""

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.log.work import Work, together
from warehouse.pipeline.batch import Batch
from warehouse.pipeline.feed import Feed
from warehouse.quality import uniqueness
from warehouse.quality.disputes import IS_STRICT, Disputes
from warehouse.quality.waiting import SUSPENSE
from warehouse.records import PER_DELIVERY
from warehouse.star.dimensions.latecomers import Latecomers
from warehouse.star.dimensions.timeline import last_known, time_of
from warehouse.star.holder import Holder
from warehouse.star.references.lookup import Lookup, turned_away
from warehouse.star.references.members import END


class Claims:
    def __init__(
        self, batch: Batch, holder: Holder, feed: Feed, delivered: Work, lookups: list[Lookup]
    ) -> None:
        self.batch, self.holder, self.feed = batch, holder, feed
        self.delivered, self.lookups = delivered, lookups
        self.dimension = holder.table if isinstance(holder.table, Dimension) else None

    def failures(
        self, dependencies: list[uniqueness.Dependency], records: Work, departed: Work
    ) -> Work:
        """A failure for each record that loses. The members that have `departed` claim nothing."""
        batch, holder = self.batch, self.holder
        if not records:
            return Work()
        rows = uniqueness.standing(batch, holder)
        held = self._held()
        rows = together([rows, held], holder.record_columns).unmatched(departed, holder.key)
        disputes = Disputes(batch, holder, dependencies, self._unsettled(records, held))
        if not (self.dimension and self.dimension.snapshot):
            return disputes.failures(records.unmatched(departed, holder.key), rows)
        current, rows, is_only_newest = self._of_newest_snapshot(records, rows)
        new = Work() if is_only_newest else records.without(self.feed.again)
        replayed = Work() if batch.options.replay is None else records.among(self.feed.again)
        alone = disputes.within_files(together([new, replayed]), self._beside(replayed))
        lost = disputes.failures(current.without(alone.where(IS_STRICT)), rows)
        return together([alone, lost.unmatched(alone, ["_record", "column_name"])])

    def _held(self) -> Work:
        """The records in suspense that will stand once their member has come."""
        batch, holder = self.batch, self.holder
        waits = batch.table(SUSPENSE).where(f"{holder.own} AND _listed")
        held = batch.keep("held", batch.table(holder.records).among(waits))
        if self.dimension:
            own = batch.table(holder.records).matching(held, holder.key)
            return held.among(last_known(holder, own)).where("NOT _removed")
        return held

    def _unsettled(self, records: Work, held: Work) -> Work:
        """The keys whose latest record is going to wait."""
        misses = [misses for _, misses in turned_away(self.lookups, records, ("suspend",))]
        waiting = [
            records.among(*misses),
            held if self.dimension and self.holder.timed_by else Work(),
        ]
        return self.batch.keep("unsettled", together(waiting, self.holder.key or ["_record"]))

    def _beside(self, replayed: Work) -> Work:
        """The other members as each of these records' snapshots had them, numbered as its lines."""
        batch, holder = self.batch, self.holder
        assert self.dimension
        is_dated, stored = self.dimension.is_dated_snapshot, batch.table(holder.records)
        if not replayed or not stored or (holder.timed_by and not is_dated):
            return Work()
        at = time_of(batch, holder, "r") if is_dated else "d.instant"
        until = f"lead(_at) OVER (PARTITION BY {sql.names(holder.key)} ORDER BY _at, _record)"
        return batch.scratch(
            "beside",
            f"""
            WITH files AS (
                SELECT DISTINCT d.delivery_id, {at} AS instant FROM {replayed} AS r
                JOIN ledger.delivery AS d ON d.delivery_id = {sql.delivery_of("r")}
            )
            SELECT f.delivery_id * {PER_DELIVERY} AS _record, {sql.names(holder.columns, "r")}
            FROM {stored.select(f"r.*, coalesce({until}, {END}) AS __until")} AS r
            JOIN files AS f ON r._at <= f.instant AND f.instant < r.__until AND NOT r._removed
            ANTI JOIN {replayed} AS o
              ON {sql.equal("o", "r", holder.key)} AND {sql.delivery_of("o")} = f.delivery_id
            """,
        )

    def _of_newest_snapshot(self, records: Work, rows: Work) -> tuple[Work, Work, bool]:
        """The records and rows that may stand after it, and whether it is the batch's only file."""
        batch, holder, feed, key = self.batch, self.holder, self.feed, self.holder.key
        assert self.dimension
        is_newest = f"{sql.delivery_of('r')} = {max(feed.deliveries, default=0)}"
        if self.dimension.is_dated_snapshot:
            at = time_of(batch, holder, "r")
            listed = f"SELECT instant, delivery_id FROM ledger.snapshot WHERE {holder.own}"
            before = max(batch.session.rows(listed), default=None)
            new = self.delivered.without(feed.again)
            latest = batch.session.value(f"SELECT max({at}) FROM {new} AS r") if new else None
            if before and not (latest and latest >= before[0]):
                is_unsaid = Latecomers(batch, holder, is_dated=True).is_unsaid(before[1], rows)
                return records.where(f"{at} = {sql.literal(before[0])} OR {is_unsaid}"), rows, False
            is_newest = f"{at} = {sql.literal(latest)}" if latest else is_newest
        newest = batch.keep("newest", self.delivered.where(is_newest), ["_record", *key])
        listed_keys = together([newest, feed.underived.in_files_of(newest)], key)
        if newest and not batch.count(listed_keys.where(sql.any_null(key))):
            records, rows = records.matching(listed_keys, key), rows.matching(listed_keys, key)
        return records, rows, len(feed.deliveries) < 2
