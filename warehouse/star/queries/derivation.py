"""Feed a Query's tables: with new records, and again with those whose joined rows changed."""

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.query import Query
from warehouse.log.rewrites import repeated_by
from warehouse.log.work import Work, together
from warehouse.pipeline.batch import Batch
from warehouse.pipeline.feed import Feed
from warehouse.pipeline.intake import Intake
from warehouse.quality import waiting
from warehouse.quality.findings import Place
from warehouse.quality.waiting import QUARANTINE, SUSPENSE
from warehouse.records import PER_DELIVERY
from warehouse.star.holder import Holder
from warehouse.star.queries.derived_snapshots import DerivedSnapshots
from warehouse.star.queries.querying import Runner


class Derivation:
    """`intakes` are those of the Query's sources, by source, already run and stored."""

    def __init__(
        self, batch: Batch, query: Query, intakes: dict[str, Intake], holders: list[Holder]
    ) -> None:
        self.batch, self.query, self.lineage = batch, query, query.lineage
        self.kept = {name: intake.holder for name, intake in intakes.items()}
        self.suppliers = {name: intakes[name] for name in self.lineage.suppliers}
        place = Place(holders[0].name, query.sources[0].name, query.system)
        self.runner = runner = Runner(batch, query, self.kept, place)
        self.waiter = Holder(f"stg_{query.name}", query.sources[0], None, holders[0].name, (), None)
        self.gone = together([i.gone for i in self.suppliers.values()], ["_record", "__delivery"])

        fresh = {name: batch.added_to(self.kept[name].records) for name in self.suppliers}
        self.derived = runner.derive(fresh)
        self.dropped = runner.dropped(fresh, self.derived)
        affected = {name: self._affected(name) for name in self.suppliers}
        now, before = runner.derive(affected), runner.derive(affected, as_before=True)
        self.revised, self.revoked = self._difference(now, before), self._difference(before, now)
        self.excluded: list[Work] = []
        """Earlier records that have their joined rows now, but that WHERE leaves out."""
        for name, still_dropped in runner.dropped(affected, now).items():
            self.excluded.append(affected[name].without(still_dropped, now.origins()))
            self._end_waits(affected[name].without(still_dropped), "released")
            self._suspend(name, still_dropped)
        for name, records in self.dropped.items():
            self._suspend(name, records)
        for name, records in fresh.items():
            kept = self.kept[name]
            held = self._held().where(f"source = {sql.literal(name)}")
            self._end_waits(waiting.overtaken(held, records, kept), "corrected")
            self._end_waits(batch.retired_from(kept.records), "rewritten")

    def feed(self, holder: Holder) -> Feed:
        suppliers = self.suppliers.values()
        feed = Feed(deliveries=sorted(d for intake in suppliers for d in intake.feed.deliveries))
        feed.settled = {
            "suspended": sum(records.count for records in self.dropped.values()),
            "unchanged": sum(intake.counts.unchanged for intake in suppliers),
        }
        feed.is_held = sql.either(
            f"{sql.origin_of('r')} IN (SELECT _record FROM {intake.holder.records})"
            for intake in suppliers
        )
        derived, revised = self.derived, self.revised
        if any(holder.covered < intake.holder.covered for intake in suppliers):
            derived = self._catch_up(holder, feed)
            revised = self.batch.keep("revised", revised.without(derived))
        feed.revoked = self.revoked
        feed.records = together([derived, revised], self.runner.columns)
        if isinstance(holder.table, Dimension) and holder.table.snapshot:
            DerivedSnapshots(self.runner, self.suppliers, holder).fill(feed, self.excluded)
        else:
            feed.gone = self._gone_from(holder)
            self._bring_again(holder, feed)
        return feed

    def _deliveries_of(self, records: Work) -> list[int]:
        listed = f"SELECT DISTINCT {sql.delivery_of('r')} FROM {records} AS r ORDER BY 1"
        return [delivery for (delivery,) in self.batch.session.rows(listed)] if records else []

    def _catch_up(self, holder: Holder, feed: Feed) -> Work:
        """Derive all that was stored while a table was not declared."""
        missed = self.runner.stored(
            lambda r: r.where(f"_record >= {(holder.covered + 1) * PER_DELIVERY}")
        )
        derived = self.runner.derive(missed)
        for name, records in self.runner.dropped(missed, derived).items():
            self._suspend(name, records)
        feed.deliveries = self._deliveries_of(derived)
        return derived

    def _gone_from(self, holder: Holder) -> Work:
        """A table's records that were derived from, or repeated by, one that its file has lost."""
        stored = holder.stored(self.batch)
        if not self.gone or not stored:
            return Work()
        origins = f"""(
            SELECT _record AS original, _record FROM {stored} AS r
            UNION ALL SELECT _record, place FROM ledger.carried WHERE {holder.own}
        )"""
        return self.batch.scratch(
            "gone",
            f"""
            SELECT DISTINCT {sql.names(["_record", *holder.identity], "r")}, g.__delivery
            FROM {self.gone} AS g
            JOIN {origins} AS o ON {sql.origin_of("o")} = g._record
            JOIN {stored} AS r ON r._record = o.original
            """,
        )

    def _bring_again(self, holder: Holder, feed: Feed) -> None:
        """Add the earlier records that get another hearing, since what they lost to has changed.

        They are those in quarantine, and those that were not stored because they only repeated
        another, in their own file (DISTINCT) or in an earlier one.
        """
        batch, stored = self.batch, holder.stored(self.batch)
        if self.gone:
            is_gone = f"{sql.origin_of('r')} IN (SELECT _record FROM {self.gone} AS g)"
            mended = batch.table(QUARANTINE).where(f"{holder.own} AND {is_gone}")
            waiting.end(QUARANTINE, batch, holder, mended, "rewritten")
        lost = feed.gone.where(f"NOT {feed.is_held}")
        held = batch.table(QUARANTINE).where(holder.own)
        if batch.options.replay is None:
            named = f"SELECT {sql.as_text(holder.key, 'l')} FROM {lost} AS l"
            held = held.where(f"source_record_id IN ({named})") if lost else Work()
        upset = together([lost, self.revised, self.revoked], holder.key) if holder.key else Work()
        wanted = together(
            [held, repeated_by(batch, holder, stored.matching(upset, holder.key))], ["_record"]
        )
        again = self.runner.derive_again(batch.keep("wanted", wanted))
        if lost and self.lineage.is_distinct:
            siblings = self.runner.derive(self.runner.stored(lambda r: r.in_files_of(lost)))
            again = together([again.without(siblings), siblings], self.runner.columns)
        again = batch.keep("again", again.without(stored, feed.records), self.runner.columns)
        feed.again = batch.keep("replayed", again.among(held))
        feed.records = together([feed.records, again], self.runner.columns)

    def _affected(self, name: str) -> Work:
        """The earlier records that may join a row that this batch has added or withdrawn."""
        batch, kept, tests = self.batch, self.kept[name], []
        for lookup in self.lineage.lookups:
            table, columns = self.kept[lookup.source].records, lookup.columns or ("_record",)
            changed = together([batch.added_to(table), batch.retired_from(table)], columns)
            if changed and lookup.supplier in (None, name):
                on = sql.equal("c", "r", columns, lookup.supplier_columns)
                tests.append(
                    f"EXISTS (SELECT 1 FROM {changed} AS c WHERE {on})"
                    if lookup.supplier
                    else "TRUE"
                )
        withdrawn = batch.retired_from(kept.records)
        if withdrawn and kept.named_by and self.lineage.unfiltered:  # Their forerunners wait again.
            on = sql.equal("c", "r", kept.named_by)
            tests.append(f"EXISTS (SELECT 1 FROM {withdrawn} AS c WHERE {on})")
        if not tests or not batch.size_before(kept.records):
            return Work()
        earlier = batch.table(kept.records).where(f"_batch <> {batch.id}")
        affected = earlier.where(sql.either(tests))
        is_distinct = self.lineage.is_distinct
        return batch.keep("affected", earlier.in_files_of(affected) if is_distinct else affected)

    def _difference(self, one: Work, other: Work) -> Work:
        if not one or not other:
            return one
        same = sql.alike("o", "r", self.query.columns)
        is_new = f"NOT EXISTS (SELECT 1 FROM {other} AS o WHERE o._record = r._record AND {same})"
        return self.batch.keep("revised", one.where(is_new))

    def _held(self) -> Work:
        return self.batch.table(SUSPENSE).where(self.waiter.own)

    def _end_waits(self, records: Work, reason: str) -> None:
        waiting.end(SUSPENSE, self.batch, self.waiter, records, reason)

    def _suspend(self, name: str, dropped: Work) -> None:
        """Let the records that a join drops wait, unless a later file has corrected them."""
        kept, records = self.kept[name], dropped.without(self._held())
        if not records:
            return
        if kept.named_by:
            same = sql.equal("n", "r", kept.named_identity)
            is_later = f"{sql.delivery_of('n')} > {sql.delivery_of('r')}"
            records = records.where(
                f"NOT EXISTS (SELECT 1 FROM {kept.records} AS n WHERE {same} AND {is_later})"
            )
        message = f"A join of {self.query.name} finds no row for it: the record waits in suspense."
        failures = self.runner.report(kept.naming("r"), records, "KeyNotFound", "suspend", message)
        waiting.hold(SUSPENSE, self.batch, self.waiter, failures, waiting.as_text(dropped, kept))
