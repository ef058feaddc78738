"""Change what the snapshots of earlier batches said, as a replay or a Query's late join does."""

from warehouse import sql
from warehouse.log.work import Work, together
from warehouse.pipeline.batch import Batch
from warehouse.pipeline.intake import Intake
from warehouse.quality.waiting import QUARANTINE, SUSPENSE
from warehouse.star.dimensions import timeline
from warehouse.star.dimensions.latecomers import Latecomers
from warehouse.star.holder import IS_IMPLIED, Holder


def amend(batch: Batch, holder: Holder, intake: Intake, latecomers: Latecomers) -> None:
    feed, stored = intake.feed, batch.table(holder.records)
    entering = batch.keep("entering", intake.records.among(feed.again))
    revoked = feed.revoked.where(f"NOT {sql.any_null(holder.identity, 'r')}")
    if not (amended := together([entering, revoked], ["_record", *holder.identity])):
        return
    at = timeline.time_of(batch, holder, "r") if holder.timed_by else "d.instant"
    entries = batch.scratch(
        "entries",
        f"""
        SELECT DISTINCT {sql.names(holder.key, "r")}, r._record, {at} AS _at,
               {at if latecomers.is_dated else "d.instant"} AS __own, d.delivery_id AS __delivery
        FROM {amended} AS r JOIN ledger.delivery AS d ON d.delivery_id = {sql.delivery_of("r")}
        """,
    )
    before = [holder.records, batch.retired_from(holder.records)]
    known = Work(sql.union(before, timeline.columns_of(holder)), 1)
    known = batch.keep("known", known.matching(entries, holder.key))
    is_restated = f"""EXISTS (
        SELECT 1 FROM {entries} AS e
        WHERE {sql.equal("e", "r", holder.key)} AND e.__delivery = {sql.delivery_of("r")}
    )"""
    intake.withdrawals.withdraw(stored.where(f"{IS_IMPLIED} AND {is_restated}"), "listed again")
    first = feed.deliveries[0] if feed.deliveries else batch.state.last("delivery") + 1
    intake.counts.deleted += latecomers.limit(entries, latecomers.snapshots(first), known)
    intake.counts.loaded += timeline.store(batch, holder, entering)
    if revoked and latecomers.is_timed_by_file:
        listed = f"""(
            SELECT r.*, {sql.delivery_of("r")} AS __delivery FROM {holder.records} AS r
            WHERE NOT {IS_IMPLIED}
        )"""
        lost = entries.unmatched(Work(listed, 1), [*holder.key, "__delivery"])
        _leave_out(batch, latecomers, lost, known)


def _leave_out(batch: Batch, latecomers: Latecomers, lost: Work, known: Work) -> None:
    """A member that a Query no longer derives from a file is absent from it, unless it waits."""
    waits = f"SELECT _record FROM {sql.union([QUARANTINE, SUSPENSE], ['_record'])} AS w"
    is_unsaid = f"""
        _record IN ({waits}) OR {sql.origin_of("r")} IN ({waits})
        OR __delivery IN ({latecomers.incomplete()})
    """
    unsaid = batch.keep("unsaid", lost.where(is_unsaid))
    absent = f"(SELECT r.*, CAST(NULL AS BIGINT) AS __said FROM {lost.without(unsaid)} AS r)"
    latecomers.restore(batch.keep("absent", Work(absent, 1)), known, "k._at")
    latecomers.pass_over(unsaid, "r.__delivery")
