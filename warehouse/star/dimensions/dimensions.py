"""Load a dimension: store its records, and derive again the versions of each member they touch."""

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.log.work import Work, together
from warehouse.pipeline.batch import Batch
from warehouse.pipeline.intake import Intake
from warehouse.quality import waiting
from warehouse.quality.volume import judge_volume
from warehouse.quality.waiting import SUSPENSE
from warehouse.star.dimensions import timeline
from warehouse.star.dimensions.snapshots import Snapshots
from warehouse.star.dimensions.surrogates import Surrogates
from warehouse.star.dimensions.versions import only_versions, versions
from warehouse.star.holder import Holder
from warehouse.star.references.lookup import Lookup
from warehouse.star.references.placing import Placing
from warehouse.star.references.rekeying import move_rows
from warehouse.star.references.resolution import drop_aliases, resolve
from warehouse.star.references.suspense import suspend


class DimensionLoad:
    def __init__(self, batch: Batch, holder: Holder, intake: Intake, lookups: list[Lookup]) -> None:
        assert isinstance(holder.table, Dimension)
        self.batch, self.holder, self.intake, self.lookups = batch, holder, intake, lookups
        self.dimension, self.counts = holder.table, intake.counts

    def prepare(self) -> None:
        """Decide which versions enter and leave, and hold a place for parents that they lack."""
        batch, holder = self.batch, self.holder
        self._store()
        admitted = self._admit()
        touched = together([admitted, *self.intake.withdrawals.withdrawn], holder.key)
        voided = resolve(batch, holder)
        drop_aliases(batch, holder, admitted.where(f"NOT {holder.is_absence}"))
        surrogates, entering = Surrogates(batch, holder), Work()
        if touched:
            entering = surrogates.assign(self._versions(touched), self._old_versions(touched))
        displaced = [voided, surrogates.displaced]
        batch.displaced[holder.name] = together(displaced, ["member_key", "is_void"])
        self.placing = Placing(batch, holder, self.lookups, entering)
        self.placing.hold_places()
        if self.dimension.partial:
            self._report_missing_parents(admitted)

    def place(self) -> None:
        self.placing.insert()
        self.counts.flagged += self.placing.flagged
        self.counts.moved += move_rows(self.batch, self.holder, self.lookups)

    def _store(self) -> None:
        batch, holder, intake = self.batch, self.holder, self.intake
        gone = batch.retired_from(holder.records)
        intake.records = judge_volume(batch, holder, intake.records, gone, self._news())
        if self.dimension.snapshot:
            Snapshots(batch, holder, intake).store()
        else:
            self.counts.loaded += timeline.store(batch, holder, intake.records)
        if departed := intake.withdrawals.departed:
            latest = timeline.last_known(
                holder, batch.table(holder.records).matching(departed, holder.key)
            )
            members = f"""(
                SELECT k.*, g.__delivery, d.instant AS __instant FROM {latest} AS k
                JOIN {departed} AS g ON {sql.equal("g", "k", holder.key)} AND NOT k._removed
                JOIN ledger.delivery AS d ON d.delivery_id = g.__delivery
            )"""
            at = timeline.not_before_last("k.__instant")
            self.counts.deleted += timeline.add_removals(
                batch, holder, Work(members, 1), "k.__delivery", at
            )

    def _news(self) -> Work:
        """The records that count on their day. A snapshot repeats those of earlier days."""
        holder, records = self.holder, self.intake.records
        if not (self.dimension.snapshot and holder.timed_by) or self.dimension.is_dated_snapshot:
            return records
        return records.unmatched(self.batch.table(holder.records), holder.identity).first_of_each(
            holder.identity, "_record"
        )

    def _admit(self) -> Work:
        """Screen new and waiting records' references, and return those that count from now on."""
        batch, holder = self.batch, self.holder
        new = batch.added_to(holder.records)
        self._correct_waits(new)
        held = batch.keep("waiting", batch.table(SUSPENSE).where(f"{holder.own} AND _listed"))
        candidates = together([new, batch.table(holder.records).among(held)])
        live = candidates.where(f"NOT {holder.is_absence}")
        suspended, entered, released = suspend(batch, holder, self.lookups, live, held)
        self.counts.released += released
        self.counts.loaded -= entered
        self.counts.suspended += entered
        if entered and len(self.intake.feed.deliveries) > 1:
            self._correct_waits(new)
        live = live.without(suspended)
        for lookup in self.lookups:
            misses = lookup.misses(lookup.stated(live), candidates=live)
            batch.findings.log(lookup.place, lookup.failures(misses, self.intake.faults))
        return candidates.without(suspended)

    def _report_missing_parents(self, admitted: Work) -> None:
        """NULL means unchanged, so only a version can tell that no parent was ever given."""
        for lookup, misses in zip(self.lookups, self.placing.misses, strict=True):
            missing = misses.where("is_null AND answer = 'unknown'").among(admitted)
            self.batch.findings.log(lookup.place, lookup.failures(missing, self.intake.faults))

    def _correct_waits(self, new: Work) -> None:
        """A record that a later file corrects waits no longer, unless that one is withdrawn.

        It stays in suspense unlisted, which keeps it out of its member's history.
        """
        batch, holder = self.batch, self.holder
        held = batch.table(SUSPENSE).where(holder.own)
        changing = waiting.overtaken(held.where("_listed"), self._corrections(new), holder)
        if self.intake.withdrawals.withdrawn:
            lapsed = held.where("NOT _listed")
            still = waiting.overtaken(
                lapsed, self._corrections(batch.table(holder.records)), holder
            )
            changing = together([changing, lapsed.without(still)])
        if changing := batch.keep("changing", changing):
            waiting.end(SUSPENSE, batch, holder, changing, "corrected")
            columns = [column for column in batch.state.layouts[SUSPENSE] if column != "_batch"]
            batch.copy(SUSPENSE, changing, columns, _listed="NOT r._listed")

    def _corrections(self, records: Work) -> Work:
        """Those that can end a wait: no absence, and no record that went back to an old place."""
        if not self.dimension.snapshot:
            return records
        records = records.where(f"NOT {self.holder.is_absence}")
        own = f"d.delivery_id = {sql.delivery_of('r')}"
        is_backdated = (
            f"EXISTS (SELECT 1 FROM ledger.delivery AS d WHERE {own} AND d.instant > r._at)"
        )
        return records if self.holder.timed_by else records.where(f"NOT {is_backdated}")

    def _versions(self, touched: Work) -> Work:
        batch, holder, key = self.batch, self.holder, self.holder.key
        records = batch.table(holder.records).without(batch.table(SUSPENSE).where(holder.own))
        records = records or Work(holder.records, 1)
        if batch.size_before(holder.records):
            records = records.matching(touched, key)
            records = batch.scratch("touched", f"SELECT * FROM {records} AS r")
        hashed = f"hash({sql.names(key)})"
        if not (several := batch.repeated(records, hashed)):
            return Work(f"({only_versions(holder, records)})", records.count)
        has_several = f"{hashed} IN (SELECT hashed FROM {several})"
        single = only_versions(holder, records.where(f"NOT {has_several}"))
        sorted_out = batch.scratch("versions", versions(holder, records.where(has_several)))
        return together([Work(f"({single})", records.count), sorted_out])

    def _old_versions(self, touched: Work) -> Work:
        batch, holder = self.batch, self.holder
        if not batch.size_before(holder.presented) and not self.counts.placeholders:
            return Work()
        return batch.keep("old", batch.table(holder.presented).matching(touched, holder.key))
