"""Keep what enters an old snapshot late from overruling the snapshots after it.

A snapshot stores only what it changes, so what it said of a member is what was known of that
member then. The exceptions are in `ledger.unsaid`: the members of which it said nothing, and a NULL
if it was incomplete, and so said nothing of any that it did not list.
"""

from warehouse import sql
from warehouse.log.work import Work, together
from warehouse.pipeline.batch import Batch
from warehouse.records import PER_DELIVERY
from warehouse.star.dimensions.timeline import dating, not_before_last
from warehouse.star.holder import RESTORED, Holder
from warehouse.star.references.members import END

_UNSAID = "ledger.unsaid"


def passed_over(holder: Holder, records: Work) -> Work:
    """Those of these records of whose member their snapshot has said nothing."""
    return records.where(
        f"""EXISTS (
            SELECT 1 FROM {_UNSAID} AS u
            WHERE u.{holder.own} AND u.delivery_id = {sql.delivery_of("r")}
              AND u.member = {sql.as_text(holder.key, "r")}
        )"""
    )


class Latecomers:
    def __init__(self, batch: Batch, holder: Holder, *, is_dated: bool) -> None:
        self.batch, self.holder, self.is_dated = batch, holder, is_dated
        self.is_timed_by_file = is_dated or not holder.timed_by
        self.member = sql.as_text(holder.key, "r")

    def pass_over(self, members: Work, delivery: str) -> None:
        """Note that a snapshot says nothing of these members."""
        if members:
            own = {"_holder": sql.literal(self.holder.name), "delivery_id": delivery}
            self.batch.add(_UNSAID, own | {"member": self.member}, f"{members} AS r")

    def pass_over_unlisted(self, delivery: int) -> None:
        row = {"_holder": self.holder.name, "delivery_id": delivery, "member": None}
        self.batch.write(_UNSAID, [row])

    def incomplete(self) -> str:
        """A query for the snapshots that delete nobody."""
        return f"SELECT delivery_id FROM {_UNSAID} WHERE {self.holder.own} AND member IS NULL"

    def is_unsaid(self, delivery: int, live: Work) -> str:
        """Whether a snapshot said nothing of the member `r`. `live` are the members after it."""
        marks = f"FROM {_UNSAID} WHERE {self.holder.own} AND delivery_id = {delivery}"
        is_marked = f"{self.member} IN (SELECT member {marks} AND member IS NOT NULL)"
        if not self.batch.session.value(f"SELECT count(*) {marks} AND member IS NULL"):
            return is_marked
        is_live = f"EXISTS (SELECT 1 FROM {live} AS l WHERE {sql.equal('l', 'r', self.holder.key)})"
        return f"({is_marked} OR NOT {is_live})" if live else "TRUE"

    def snapshots(self, before: int) -> str:
        """The `delivery_id` and `instant` of those before a delivery.

        An undated file that is rewritten after a newer one has come gives only its own changes.
        """
        if self.is_dated:
            return f"""(
                SELECT delivery_id, instant FROM ledger.snapshot
                WHERE {self.holder.own} AND delivery_id < {before}
            )"""
        return f"""(
            SELECT delivery_id, instant FROM (
                SELECT d.*, min(delivery_id) OVER (PARTITION BY source, source_file) AS place
                FROM ledger.delivery AS d
                WHERE source IN ({sql.literals(self.holder.suppliers)}) AND delivery_id < {before}
            ) AS d
            QUALIFY place = max(place) OVER (ORDER BY delivery_id)
        )"""

    def limit(self, entries: Work, snapshots: str, known: Work) -> int:
        """Store what the next snapshot said of each member, and count those that it left out.

        `entries` are about to be stored. Each has the key, `_record`, `_at`, and the instant
        `__own` of its snapshot. `known` is what was stored.
        """
        batch, key = self.batch, self.holder.key
        if not entries or not (later := self._later(entries, snapshots)):
            return 0
        known = batch.keep("known", Work(known.sql, 1).matching(later, key))  # It may be empty.
        entry = f"{sql.names(key, 'r')}, r._at"
        told = batch.scratch(
            "told",
            f"""
            SELECT r.*, k._record AS __said, coalesce(k._removed, TRUE) AS __is_gone
            FROM {later} AS r
            LEFT JOIN {known} AS k ON {sql.equal("k", "r", key)}
                 {"AND k._at <= r._at" if self.is_timed_by_file else ""}
            QUALIFY row_number() OVER (
                PARTITION BY {entry}, r.__delivery ORDER BY k._at DESC, k._record DESC
            ) = 1
            """,
        )
        is_unlisted = f"(__is_gone AND __delivery IN ({self.incomplete()}))"
        following = told.where(f"NOT {is_unlisted}")
        following = following.first_of_each((*key, "_at"), "__instant, __delivery DESC")
        is_overruled = "__is_gone OR _at < __instant" if self.is_timed_by_file else "__is_gone"
        following = batch.keep("following", following.where(is_overruled))
        self.pass_over(batch.keep("unlisted", told.where(is_unlisted)), "r.__delivery")
        self.restore(following, known, not_before_last("k.__instant"))
        return batch.count(following.where("__is_gone"))

    def restore(self, members: Work, known: Work, at: str) -> None:
        """Give each member `k` a record in its `__delivery`: a copy of `__said`, or a deletion."""
        batch, holder = self.batch, self.holder
        if not members:
            return
        place = f"_record % {PER_DELIVERY}"
        last = batch.session.value(f"SELECT max({place}) FROM {holder.records}") or 0
        number = f"row_number() OVER (ORDER BY {sql.names(holder.key, 'k')}, k._at)"
        own = {column: f"said.{sql.quote(column)}" for column in (*holder.columns, "_flags")}
        own |= dict(zip(holder.key, sql.qualified(holder.key, "k"), strict=True))
        own |= dating(batch, holder, at) | {
            "_record": f"k.__delivery * {PER_DELIVERY} + {max(last, RESTORED)} + {number}",
            "_severity": "coalesce(said._severity, 0)",
            "_at": at,
            "_removed": "coalesce(said._removed, TRUE)",
        }
        origin = f"{members} AS k LEFT JOIN {known} AS said ON said._record = k.__said"
        batch.add(holder.records, own, origin)

    def _later(self, entries: Work, snapshots: str) -> Work:
        """Each entry with each snapshot that speaks of its member before the next stored record."""
        batch, holder, key = self.batch, self.holder, sql.names(self.holder.key)
        stored = batch.table(holder.records).matching(entries, holder.key)
        others = f"(SELECT r.*, CAST(NULL AS TIMESTAMP) AS __own FROM {stored} AS r)"
        columns = [*holder.key, "_record", "_at", "__own"]
        return batch.scratch(
            "later",
            f"""
            WITH spans AS (
                SELECT r.*, lead(_at) OVER (
                    PARTITION BY {key} ORDER BY _at, __own IS NOT NULL, _record
                ) AS __until
                FROM {together([entries, Work(others, stored.count)], columns)} AS r
            ), later AS (
                SELECT r.*, s.delivery_id AS __delivery, s.instant AS __instant
                FROM spans AS r
                JOIN {snapshots} AS s
                  ON s.instant > r.__own AND s.instant < coalesce(r.__until, {END})
            )
            SELECT {key}, _at, __delivery, __instant FROM later AS r
            ANTI JOIN {_UNSAID} AS u
              ON u.{holder.own} AND u.delivery_id = r.__delivery AND u.member = {self.member}
            -- A rewritten file that kept the very line of a Query's record says the same again.
            ANTI JOIN ledger.carried AS c
              ON c.delivery_id = r.__delivery AND c._record = {sql.origin_of("r")}
             AND NOT c.{holder.own}
            """,
        )
