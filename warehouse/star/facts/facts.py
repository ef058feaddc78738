"""Load a fact or a bridge: each key's latest record becomes its row, once its members are there.

A record that is accepted but is not a row (it was replaced, it deletes, or it waits in suspense)
is kept in the holder's `records`, so that the order of deliveries never matters.
"""

from warehouse import sql
from warehouse.log.work import Work, is_in, together
from warehouse.pipeline.batch import Batch
from warehouse.pipeline.intake import Intake
from warehouse.quality.volume import judge_volume
from warehouse.quality.waiting import SUSPENSE
from warehouse.star.holder import Holder
from warehouse.star.references.lookup import Lookup
from warehouse.star.references.placing import Placing
from warehouse.star.references.rekeying import move_rows
from warehouse.star.references.suspense import suspend


class FactLoad:
    def __init__(self, batch: Batch, holder: Holder, intake: Intake, lookups: list[Lookup]) -> None:
        self.batch, self.holder, self.intake, self.lookups = batch, holder, intake, lookups
        self.counts = intake.counts

    def prepare(self) -> None:
        """Decide which rows enter and leave, and hold a place for the members that they lack."""
        batch, holder, counts = self.batch, self.holder, self.counts
        columns, fresh = holder.record_columns, self.intake.records
        held = batch.keep("waiting", batch.table(SUSPENSE).where(holder.own), ["_record"])
        contest = self._contest(held)
        losers = contest.where("_record <> winner")
        winners = together([contest.where("_record = winner"), held.without(losers)], ["_record"])
        revived = batch.keep("revived", batch.table(holder.records).among(winners), columns)
        contenders = together([fresh.without(losers), revived], columns)

        deletions = Work()
        if holder.table and holder.table.deleted_when:
            deletions = batch.keep(
                "deletions", contenders.where(holder.is_deletion("r")), ["_record"]
            )
        suspended = suspend(
            batch, holder, self.lookups, contenders.without(deletions), held
        ).records
        entering = contenders.without(deletions, suspended)

        superseded = batch.keep("superseded", losers.where("__is_new"), ["_record"])
        batch.copy(holder.records, fresh.among(superseded, deletions, suspended), columns)
        released = batch.keep("released", revived.without(deletions, suspended), ["_record"])
        if released:
            batch.retire(holder.records, is_in(released), "became a row")
        self._retire(losers, deletions, suspended)
        counts.superseded += superseded.count
        counts.suspended += batch.count(suspended.without(revived))
        counts.loaded += batch.count(deletions.without(revived)) - released.count
        counts.released += batch.count(released.among(held))

        entering = judge_volume(batch, holder, entering, batch.retired_from(holder.presented))
        keys = sql.selecting(sql.nulls(dict.fromkeys(holder.roles, "BIGINT")))
        rows = f"(SELECT {', '.join(filter(None, ['r.*', keys]))} FROM {entering} AS r)"
        self.placing = Placing(batch, holder, self.lookups, Work(rows, entering.count))
        for lookup, misses in zip(self.lookups, self.placing.misses, strict=True):
            batch.findings.log(lookup.place, lookup.failures(misses, self.intake.faults))
        self.placing.hold_places()

    def place(self) -> None:
        self.counts.loaded += self.placing.insert()
        self.counts.flagged += self.placing.flagged
        self.counts.moved += move_rows(self.batch, self.holder, self.lookups)

    def _contest(self, held: Work) -> Work:
        """Each record of a key that has several, with the `winner` among them."""
        holder = self.holder
        if not holder.key:
            return Work()
        columns = ["_record", *holder.identity]
        stored = holder.stored(self.batch)
        waits = self.batch.table(holder.records).among(held)
        withdrawals = self.intake.withdrawals
        unsettled = together([*withdrawals.withdrawn, withdrawals.restored, waits], holder.key)
        others = stored.matching(unsettled, holder.key).without(self.intake.rivals)
        others = Work(
            f"(SELECT {sql.names(columns)}, FALSE AS __is_new FROM {others} AS r)", others.count
        )
        if not (rivals := together([self.intake.rivals, others], [*columns, "__is_new"])):
            return Work()
        latest = [*sql.qualified(holder.identity[len(holder.key) :]), "_record"]
        return self.batch.scratch(
            "contest",
            f"""
            SELECT _record, __is_new, first_value(_record) OVER (
                PARTITION BY {sql.names(holder.key)} ORDER BY {" DESC, ".join(latest)} DESC
            ) AS winner
            FROM {rivals} AS r
            """,
        )

    def _retire(self, losers: Work, deletions: Work, suspended: Work) -> None:
        """Take out the rows that have lost. A row stays for as long as its correction waits."""
        batch, holder = self.batch, self.holder
        replaced = losers.where("NOT __is_new")
        if suspended:
            replaced = replaced.where(f"winner NOT IN (SELECT _record FROM {suspended} AS s)")
        if not (replaced := batch.keep("replaced", replaced)):
            return
        batch.copy(
            holder.records, batch.table(holder.presented).among(replaced), holder.record_columns
        )
        if deletions:
            deleted = replaced.where(f"winner IN (SELECT _record FROM {deletions} AS d)")
            self.counts.deleted += batch.retire(holder.presented, is_in(deleted), "deleted")
        batch.retire(holder.presented, is_in(replaced), "corrected")
