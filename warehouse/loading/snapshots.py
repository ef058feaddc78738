"""Turn files that each hold a whole dimension into records of what changed between them."""

from datetime import datetime, timedelta

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.loading import clock
from warehouse.loading.batch import Batch
from warehouse.loading.findings import Failure
from warehouse.loading.holder import RESTORED, Holder
from warehouse.loading.intake import Intake
from warehouse.loading.rewrites import carry
from warehouse.loading.timeline import add_removals, last_known, not_before_last, time_of
from warehouse.loading.waiting import QUARANTINE
from warehouse.loading.work import Work
from warehouse.records import PER_DELIVERY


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

    def store(self) -> None:
        """Store what each file changes, and count the rest as unchanged."""
        batch, feed = self.batch, self.intake.feed
        if self.is_dated:
            listed = batch.session.rows(
                f"SELECT instant FROM ledger.snapshot WHERE {self.holder.own}"
            )
            self.times = [instant for (instant,) in listed]
        files = batch.session.rows(
            f"""
            SELECT delivery_id, source || '/' || source_file, instant FROM ledger.delivery
            WHERE delivery_id IN ({sql.literals(feed.deliveries)}) ORDER BY delivery_id
            """
        )
        for delivery, name, instant in files:
            self._store_file(delivery, name, instant)
            if delivery in feed.previous and not self.is_dated:
                self.delete_latecomers(delivery + 1)

    def delete_latecomers(self, delivery: int) -> None:
        """A record that leaves quarantine after a newer snapshot came holds only until that one.

        Had the newer one listed its key, that would have ended its wait. `delivery` is a number
        that no file has, and is the deletions' place in the order: a file after it overrules them.
        """
        batch, holder = self.batch, self.holder
        freed = batch.retired_from(QUARANTINE).where(holder.own)
        if not freed or not batch.added_to(holder.records):
            return
        snapshots = "ledger.delivery"
        if self.is_dated:
            snapshots = f"(SELECT * FROM ledger.snapshot WHERE {holder.own})"
        following = f"""(
            SELECT q.source_record_id, q.source_file, min(later.instant) AS instant
            FROM {freed} AS q
            JOIN {snapshots} AS own ON own.delivery_id = {sql.delivery_of("q")}
            JOIN {snapshots} AS later ON later.instant > own.instant
            JOIN ledger.delivery AS d ON d.delivery_id = later.delivery_id
            WHERE d.source = q.source AND d.source_file <> q.source_file
              AND d.delivery_id < {delivery}
            GROUP BY q.source_record_id, q.source_file
        )"""
        entered = batch.table(holder.records).matching(batch.added_to(holder.records), holder.key)
        members = batch.scratch(
            "latecomers",
            f"""
            SELECT k.*, f.instant AS __instant FROM {last_known(holder, entered)} AS k
            JOIN ledger.delivery AS d ON d.delivery_id = {sql.delivery_of("k")}
            JOIN {following} AS f
              ON f.source_record_id = {sql.as_text(holder.key, "k")}
             AND f.source_file = d.source_file
            WHERE NOT k._removed
            """,
        )
        at = not_before_last("k.__instant")
        self.intake.counts.deleted += add_removals(batch, holder, members, str(delivery), at)

    def _store_file(self, delivery: int, name: str, instant: datetime) -> None:
        batch, holder, intake = self.batch, self.holder, self.intake
        is_own = (
            f"_record BETWEEN {delivery * PER_DELIVERY} AND {(delivery + 1) * PER_DELIVERY - 1}"
        )
        records, delivered = intake.records.where(is_own), intake.delivered.where(is_own)
        stored = batch.table(holder.records)
        if self.is_dated:
            instant = self._date_of(delivered, instant)
            earlier = stored.where(f"_at <= {sql.literal(instant)}")
        elif delivery in intake.feed.previous:
            earlier = stored.where(self._is_said_by(delivery))
        else:
            earlier = stored
        known = batch.keep("known", last_known(holder, earlier))
        changed = self._changed(records, known, instant)
        absent = self._absent(delivery, name, delivered, known)
        if self.is_dated:
            self._restore_after(delivery, instant, [changed, absent], stored)
        elif absent and earlier is not stored:
            absent = batch.keep("absent", last_known(holder, stored.matching(absent, holder.key)))
        self._carry_contested(records.without(changed), delivered, known)
        batch.copy(holder.records, changed, [*holder.record_columns, "_at", "_removed"])
        at = sql.literal(instant) if self.is_dated else not_before_last(sql.literal(instant))
        add_removals(batch, holder, absent, str(delivery), at)
        intake.counts.deleted += batch.count(absent.where("NOT _removed"))
        intake.counts.loaded += changed.count
        intake.counts.unchanged += batch.count(records) - changed.count

    def _is_said_by(self, delivery: int) -> str:
        """Picks what a rewritten file said: the members as it first left them, and its changes.

        It is compared with that, so that it undoes no newer snapshot.
        """
        versions = f"""
            FROM ledger.delivery AS d
            JOIN ledger.delivery AS own ON own.source = d.source AND own.source_file = d.source_file
            WHERE own.delivery_id = {delivery}
        """
        listed = [
            number for (number,) in self.batch.session.rows(f"SELECT d.delivery_id {versions}")
        ]
        number = sql.delivery_of("r")
        return f"{number} < {min(listed)} OR {number} IN ({sql.literals(listed)})"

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

    def _date_of(self, delivered: Work, instant: datetime) -> datetime:
        """The time in the file's name. A file with no record comes just after the last."""
        query = f"SELECT max({time_of(self.batch, self.holder, 'r')}) FROM {delivered} AS r"
        stated = self.batch.session.value(query) if delivered else None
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

    def _absent(self, delivery: int, name: str, delivered: Work, known: Work) -> Work:
        """The members that a file leaves out, unless one of its keys cannot be read."""
        batch, holder = self.batch, self.holder
        live = known.where("NOT _removed")
        if not live or batch.count(delivered.where(sql.any_null(holder.key, "r"))):
            return Work()
        if delivery in self.intake.feed.incomplete:
            return Work()
        absent = batch.keep("absent", live.unmatched(delivered, holder.key))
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

    def _restore_after(
        self, delivery: int, instant: datetime, touched: list[Work], stored: Work
    ) -> None:
        """A late snapshot holds until the next one, whose unchanged records were never stored."""
        batch, holder = self.batch, self.holder
        following = min((time for time in self.times if time > instant), default=None)
        self.times.append(instant)
        batch.write(
            "ledger.snapshot",
            [{"_holder": holder.name, "delivery_id": delivery, "instant": instant}],
        )
        if not following or not any(touched):
            return
        keys = Work(sql.union(touched, holder.key), 1)
        then = last_known(
            holder, stored.where(f"_at <= {sql.literal(following)}").matching(keys, holder.key)
        )
        assert holder.timed_by
        day = clock.local_day(sql.literal(following), "TIMESTAMP", batch.star.timezone)
        number = f"row_number() OVER (ORDER BY {sql.names(holder.key, 't')})"
        own = {
            column: f"k.{sql.quote(column)}" if then else "NULL"
            for column in (*holder.columns, "_flags")
        }
        own |= dict(zip(holder.key, sql.qualified(holder.key, "t"), strict=True)) | {
            holder.timed_by: day
            if holder.columns[holder.timed_by] == "DATE"
            else sql.literal(following),
            "_record": f"{delivery * PER_DELIVERY + RESTORED} + {number}",
            "_severity": "coalesce(k._severity, 0)" if then else "0",
            "_at": sql.literal(following),
            "_removed": "coalesce(k._removed, TRUE)" if then else "TRUE",
        }
        origin = f"{keys} AS t"
        if then:
            origin += f""" LEFT JOIN {then} AS k ON {sql.equal("k", "t", holder.key)}
                WHERE k._at IS DISTINCT FROM {sql.literal(following)}"""
        batch.add(holder.records, own, origin)
