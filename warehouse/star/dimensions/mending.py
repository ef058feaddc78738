"""Apply an undated snapshot that has been rewritten, perhaps after newer ones have come."""

from warehouse import sql
from warehouse.log.work import Work, together
from warehouse.pipeline.batch import Batch
from warehouse.records import PER_DELIVERY
from warehouse.star.dimensions.latecomers import Latecomers
from warehouse.star.dimensions.timeline import columns_of, last_known
from warehouse.star.holder import Holder


class Mending:
    """What the file now says otherwise is news. What it could not say takes its old place."""

    def __init__(self, batch: Batch, holder: Holder, latecomers: Latecomers, delivery: int) -> None:
        self.batch, self.holder, self.latecomers = batch, holder, latecomers
        self.delivery = delivery
        listed = batch.session.rows(
            f"""
            SELECT d.delivery_id FROM ledger.delivery AS d
            JOIN ledger.delivery AS own ON own.source = d.source AND own.source_file = d.source_file
            WHERE own.delivery_id = {delivery} AND d.delivery_id < {delivery} ORDER BY 1
            """
        )
        self.versions = [number for (number,) in listed]

    @property
    def is_said(self) -> str:
        """Picks what the file said: the members as it first left them, and its changes.

        It is compared with that, so that it undoes no newer snapshot.
        """
        number = sql.delivery_of("r")
        return f"{number} < {self.versions[0]} OR {number} IN ({sql.literals(self.versions)})"

    def backdate(
        self, records: Work, changed: Work, absent: Work, known: Work
    ) -> tuple[Work, Work, Work]:
        """Return the changed records, the absent members, and those of both that are latecomers.

        An absent member has in `__own` the old instant from which it is deleted, if there is one.
        """
        batch, holder, key = self.batch, self.holder, sql.names(self.holder.key)
        absent = last_known(holder, batch.table(holder.records).matching(absent, holder.key))
        if not (place := self._old_place(known.where("NOT _removed"))):
            unmoved = absent.select("r.*, CAST(NULL AS TIMESTAMP) AS __own")
            return changed, batch.keep("absent", unmoved), Work()
        instant, is_late = place
        if holder.timed_by:  # Its records date themselves, and no return could follow a deletion.
            late, absent = changed.where(is_late), absent.where(f"NOT {is_late}")
        else:
            dated = f"r.*, {instant} AS _at, {holder.is_deletion('r')} AS _removed"
            late = batch.keep("late", records.where(is_late).select(dated))
            changed = together([changed.without(late), late], columns_of(holder))
        own = f"CASE WHEN {is_late} THEN {instant} END AS __own"
        absent = batch.keep("absent", absent.select(f"r.*, {own}"))
        removal = f"{key}, {self.delivery * PER_DELIVERY} AS _record, __own AS _at, __own"
        entries = [
            late.select(f"{key}, _record, _at, {instant} AS __own"),
            absent.where("__own IS NOT NULL").select(removal),
        ]
        return batch.keep("changed", changed), absent, batch.keep("mended", together(entries))

    def _old_place(self, live: Work) -> tuple[str, str] | None:
        """The file's instant before newer ones came, and whether it has said nothing of `r`."""
        listed = self.latecomers.snapshots(self.delivery)
        snapshots = sorted(self.batch.session.rows(f"SELECT * FROM {listed} AS s"))
        delivery, instant = max(one for one in snapshots if one[0] in self.versions)
        if delivery == snapshots[-1][0]:
            return None
        silent = (self.latecomers.is_unsaid(n, live) for n in sorted({delivery, self.versions[-1]}))
        return sql.literal(instant), f"({' AND '.join(silent)})"
