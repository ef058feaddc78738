"""Turn files that each hold a whole dimension into records of what changed between them."""

from datetime import datetime, timedelta

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.log.rewrites import carry
from warehouse.log.work import Work, together
from warehouse.pipeline.batch import Batch
from warehouse.pipeline.intake import Intake
from warehouse.quality.findings import Failure
from warehouse.records import PER_DELIVERY
from warehouse.screening.paths import value_in_name
from warehouse.star.dimensions import timeline
from warehouse.star.dimensions.amendments import amend
from warehouse.star.dimensions.latecomers import Latecomers
from warehouse.star.dimensions.mending import Mending
from warehouse.star.dimensions.timeline import add_removals, last_known, not_before_last, time_of
from warehouse.star.holder import Holder


class Snapshots:
    def __init__(self, batch: Batch, holder: Holder, intake: Intake) -> None:
        assert isinstance(holder.table, Dimension)
        self.batch, self.holder, self.intake = batch, holder, intake
        self.is_dated = holder.table.is_dated_snapshot
        self.compared = [
            column
            for column in holder.source.columns
            if column not in holder.key and not (self.is_dated and column == holder.timed_by)
        ]
        self.times: list[datetime] = []
        self.latecomers = Latecomers(batch, holder, is_dated=self.is_dated)

    def store(self) -> None:
        """Store what each file changes, and count the rest as unchanged."""
        batch, feed = self.batch, self.intake.feed
        if self.is_dated:
            listed = batch.session.rows(
                f"SELECT instant FROM ledger.snapshot WHERE {self.holder.own}"
            )
            self.times = [instant for (instant,) in listed]
        amend(batch, self.holder, self.intake, self.latecomers)
        files = batch.session.rows(
            f"""
            SELECT delivery_id, source, source_file, instant FROM ledger.delivery
            WHERE delivery_id IN ({sql.literals(feed.deliveries)}) ORDER BY delivery_id
            """
        )
        for delivery, source, name, instant in files:
            if self.is_dated:
                instant = self._date_of(delivery, name, instant)
            self._store_file(delivery, f"{source}/{name}", instant)

    def _store_file(self, delivery: int, name: str, instant: datetime) -> None:
        batch, holder, intake = self.batch, self.holder, self.intake
        records, delivered, underived = (
            _of_file(some, delivery)
            for some in (intake.records, intake.delivered, intake.feed.underived)
        )
        stored = batch.table(holder.records)
        earlier, mending = stored, None
        if self.is_dated:
            earlier = stored.where(f"_at <= {sql.literal(instant)}")
        elif delivery in intake.feed.previous:
            mending = Mending(batch, holder, self.latecomers, delivery)
            earlier = stored.where(mending.is_said)
        known = batch.keep("known", last_known(holder, earlier))
        changed = self._changed(records, known, instant)
        absent = self._absent(delivery, name, together([delivered, underived], holder.key), known)
        unheard = together([delivered.among(intake.rejections), underived], holder.key)
        self._pass_over(delivery, unheard, records)
        late, at = Work(), not_before_last(sql.literal(instant))
        if self.is_dated:
            late, at = self._enter_dated(delivery, instant, [changed, absent]), sql.literal(instant)
        elif mending:
            changed, absent, late = mending.backdate(records, changed, absent, known)
            at = f"coalesce(k.__own, {at})"
        intake.counts.deleted += self.latecomers.limit(
            late, self.latecomers.snapshots(delivery), stored
        )
        self._carry_contested(records.without(changed), delivered, known)
        batch.copy(holder.records, changed, timeline.columns_of(holder))
        add_removals(batch, holder, absent, str(delivery), at)
        intake.counts.deleted += batch.count(absent.where("NOT _removed"))
        intake.counts.loaded += changed.count
        intake.counts.unchanged += batch.count(records) - changed.count

    def _carry_contested(self, unchanged: Work, delivered: Work, known: Work) -> None:
        """Remember unchanged records whose key is also rejected here: on replay it is a repeat."""
        key = self.holder.key
        contested = unchanged.matching(delivered.among(self.intake.rejections), key)
        if contested and known:
            repeated = f"""(
                SELECT r._record, k._record AS original
                FROM {contested} AS r JOIN {known} AS k ON {sql.equal("k", "r", key)}
            )"""
            carry(self.batch, self.holder, Work(repeated, contested.count))

    def _date_of(self, delivery: int, name: str, instant: datetime) -> datetime:
        """The time in the file's name. If that cannot be read, it comes just after the last."""
        batch, holder = self.batch, self.holder
        delivered = _of_file(self.intake.delivered, delivery)
        source, column = holder.source.sources[0], str(holder.timed_by)
        latest = f"SELECT max({time_of(batch, holder, 'r')})"
        stated = batch.session.value(f"{latest} FROM {delivered} AS r") if delivered else None
        if not stated and (day := value_in_name(source, name, column, batch.star.timezone)):
            named = sql.values({column: holder.columns[column]}, [[day]])
            stated = batch.session.value(f"{latest} FROM {named} AS r")
        return stated or (max(self.times) + timedelta(seconds=1) if self.times else instant)

    def _changed(self, records: Work, known: Work, instant: datetime) -> Work:
        holder, at = self.holder, sql.literal(instant)
        if not records:
            return records
        if holder.timed_by and not self.is_dated:
            stated = time_of(self.batch, holder, "r")
            # Once a member has been deleted at load time, an older changed_at cannot follow that.
            is_return = f"""{stated} <= k._at AND EXISTS (
                SELECT 1 FROM {holder.records} AS s
                WHERE s._removed AND {sql.equal("s", "r", holder.key)}
            )"""
            returned = f"CASE WHEN {is_return} THEN {not_before_last(at)} ELSE {stated} END"
            at = returned if known else stated
        listed = f"r.*, {at} AS _at, {holder.is_deletion('r')} AS _removed"
        if not known:
            return self.batch.scratch("changed", f"SELECT {listed} FROM {records} AS r")
        return self.batch.scratch(
            "changed",
            f"""
            SELECT {listed} FROM {records} AS r
            LEFT JOIN {known} AS k ON {sql.equal("k", "r", holder.key)}
            WHERE k._record IS NULL OR k._removed <> {holder.is_deletion("r")}
               OR NOT ({sql.alike("k", "r", [*self.compared, "_severity"])})
            """,
        )

    def _absent(self, delivery: int, name: str, listed: Work, known: Work) -> Work:
        """The members that a file leaves out, unless one of its keys cannot be read."""
        batch, holder = self.batch, self.holder
        live = known.where("NOT _removed")
        if batch.count(listed.where(sql.any_null(holder.key, "r"))):
            self.latecomers.pass_over_unlisted(delivery)
            self.latecomers.pass_over(live.unmatched(listed, holder.key), str(delivery))
            return Work()
        absent = batch.keep("absent", live.unmatched(listed, holder.key))
        if absent and absent.count * 2 > (members := batch.count(live)):
            message = (
                f"{name} would delete {absent.count:,} of the {members:,} members of "
                f"{holder.name}. If that is right, load with --accept REASON; if not, deliver "
                "the whole file."
            )
            screen, record = holder.screen("deletions"), delivery * PER_DELIVERY
            failure = Failure(screen, "MassDeletion", "halt", message, record, can_accept=True)
            batch.findings.report(holder.place, [failure])
        return absent

    def _pass_over(self, delivery: int, unheard: Work, records: Work) -> None:
        """Note the members that a file lists, but with no record that could be accepted."""
        key = self.holder.key
        if unheard := self.batch.keep("unheard", unheard.where(f"NOT {sql.any_null(key, 'r')}")):
            unsaid = unheard.unmatched(records.matching(unheard, key), key)
            self.latecomers.pass_over(unsaid, str(delivery))

    def _enter_dated(self, delivery: int, instant: datetime, touched: list[Work]) -> Work:
        """Note a snapshot's date. If it is late, return what it changes as entries."""
        holder, at = self.holder, sql.literal(instant)
        is_late = any(time > instant for time in self.times)
        self.times.append(instant)
        row = {"_holder": holder.name, "delivery_id": delivery, "instant": instant}
        self.batch.write("ledger.snapshot", [row])
        if not is_late or not (members := together(touched, holder.key)):
            return Work()
        listed = f"{delivery * PER_DELIVERY} AS _record, {at} AS _at, {at} AS __own"
        return Work(f"(SELECT r.*, {listed} FROM {members} AS r)", members.count)


def _of_file(records: Work, delivery: int) -> Work:
    first = delivery * PER_DELIVERY
    return records.where(f"_record BETWEEN {first} AND {first + PER_DELIVERY - 1}")
