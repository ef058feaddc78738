"""What becomes of stored records that their file, their Query or their group no longer holds."""

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.fact import Bridge
from warehouse.layout import trail_of
from warehouse.log.rewrites import REGROUPED, carry, held_by_a_file, regrouped
from warehouse.log.work import Work, is_in, together
from warehouse.pipeline.batch import Batch
from warehouse.pipeline.feed import Feed
from warehouse.quality import waiting
from warehouse.quality.findings import Failure
from warehouse.quality.waiting import QUARANTINE, SUSPENSE
from warehouse.records import PER_DELIVERY
from warehouse.star.facts import groups
from warehouse.star.holder import IS_IMPLIED, Holder


class Withdrawals:
    def __init__(self, batch: Batch, holder: Holder, feed: Feed) -> None:
        self.batch, self.holder, self.feed = batch, holder, feed
        self.rewritten = holder.source.sources[0].rewritten
        self.is_held = feed.is_held or held_by_a_file(holder)
        self.withdrawn: list[Work] = []
        """Records taken out of the store, with their keys."""
        self.departed = Work()
        """The keys of members that no file lists any longer, with the `__delivery` that did it."""
        self.regrouped = Work()
        """Arriving rows of a bridge that a newer file has already left out of their group."""
        self.restored = Work()
        """Those that are stored again, because the statement that left them out is withdrawn."""

    def revoke(self) -> None:
        """Take out what a Query no longer derives, before anything is compared with it."""
        self.withdraw(self.holder.stored(self.batch).among(self.feed.revoked), "derived again")
        waiting.end(QUARANTINE, self.batch, self.holder, self.feed.revoked, "derived again")

    def withdraw(self, records: Work, reason: str) -> None:
        batch, holder = self.batch, self.holder
        if records := batch.keep("withdrawn", records, ["_record", *holder.key]):
            self.withdrawn.append(records)
            for table in holder.record_tables:
                batch.retire(table, is_in(records), reason)
            waiting.end(SUSPENSE, batch, holder, records, reason)

    def settle(self, gone: Work, delivered: Work, whole: Work, fresh: Work) -> None:
        """Act on what rewritten files have lost.

        Of the `delivered` records, `whole` are acceptable, and of those `fresh` say something new.
        """
        holder, table = self.holder, self.holder.table
        if gone and not holder.is_window:
            if holder.replaces:
                self._keep_while_rejected(gone, delivered, whole)
                self._lose(gone.where(f"NOT {self.is_held}"), fresh)
            elif table and holder.key and not self.rewritten:
                self._report_vanished(gone.where(f"NOT {_is_in(delivered, holder.identity)}"))
        if isinstance(table, Dimension) and holder.timed_by and holder.replaces:
            # Its history goes by changed_at, so a member that is listed again was never deleted.
            removals = Work() if table.snapshot else holder.stored(self.batch).where(IS_IMPLIED)
            self.withdraw(removals.matching(fresh, holder.key), "listed again")
        if isinstance(table, Bridge) and table.weight:
            self._regroup(fresh, tuple(table.group))

    def refuse_unless_told(self) -> None:
        if self.rewritten or self.holder.is_window:
            return
        message = (
            f"It has been rewritten, and {self.holder.target_table} has no key to tell a corrected "
            "record from a new one. Set rewritten='replace' or rewritten='append' on the source, "
            "or declare a key."
        )
        self._report(dict.fromkeys(self.feed.previous, message), "FileRewritten", "halt")

    def _keep_while_rejected(self, gone: Work, delivered: Work, whole: Work) -> None:
        """A record whose correction is rejected stays, and is still its file's to withdraw."""
        holder = self.holder
        if self.feed.is_held or not holder.named_by:
            return
        is_rejected = sql.either(
            f"({_is_in(delivered, columns)} AND NOT {_is_in(whole, columns)})"
            for columns in dict.fromkeys([holder.named_by, holder.named_identity])
        )
        stays = f"""(
            SELECT __delivery * {PER_DELIVERY} AS _record, _record AS original
            FROM {gone} AS r WHERE {is_rejected}
        )"""
        carry(self.batch, holder, Work(stays, gone.count))

    def _lose(self, lost: Work, fresh: Work) -> None:
        """A member that no file lists has departed. Any other forgets what no file says of it."""
        batch, holder, key = self.batch, self.holder, self.holder.key
        if not isinstance(holder.table, Dimension):
            self.withdraw(lost, "rewritten")
            return
        if not (lost := batch.keep("lost", lost)):
            return
        own = holder.stored(batch).matching(lost, key)
        held = [own.where(f"{self.is_held} AND NOT {IS_IMPLIED}"), fresh.matching(lost, key)]
        listed = batch.keep("listed", together(held, ["_record", *key]))
        departed = f"""(
            SELECT {sql.names(key)}, min(__delivery) AS __delivery
            FROM {lost.unmatched(listed, key)} AS r GROUP BY {sql.names(key)}
        )"""
        self.departed = batch.keep("departed", Work(departed, 1))
        forgotten = own.without(listed).matching(listed, key)
        if not holder.timed_by:  # What came before the last word on a member is its history.
            is_later = f"{sql.equal('n', 'r', key)} AND n._record > r._record"
            forgotten = forgotten.where(
                f"NOT EXISTS (SELECT 1 FROM {listed} AS n WHERE {is_later})"
            )
        self.withdraw(forgotten, "rewritten")

    def _report_vanished(self, vanished: Work) -> None:
        counted = self.batch.session.rows(
            f"""
            SELECT __delivery, count(*), min({sql.as_text(self.holder.key, "r")})
            FROM {vanished} AS r GROUP BY 1 ORDER BY 1
            """
        )
        messages = {
            delivery: f"It no longer holds {count:,} of its records, such as {example!r}. They "
            f"stay in {self.holder.name}; rewritten='replace' on the source would remove them."
            for delivery, count, example in counted
        }
        self._report(messages, "RecordsVanished", "note")

    def _report(self, messages: dict[int, str], reason: str, action: str) -> None:
        if not messages:
            return
        files = self.batch.session.rows(
            f"""
            SELECT delivery_id, source, source_file FROM ledger.delivery
            WHERE delivery_id IN ({sql.literals(messages)}) ORDER BY 1
            """
        )
        failures = [
            Failure(
                f"{source}.structure",
                reason,
                action,
                f"{source}/{name}: {messages[n]}",
                n * PER_DELIVERY,
            )
            for n, source, name in files
        ]
        self.batch.findings.report(self.holder.place, failures)

    def _regroup(self, fresh: Work, group: tuple[str, ...]) -> None:
        batch, holder, columns = self.batch, self.holder, self.holder.record_columns
        former = regrouped(batch, holder).matching(together(self.withdrawn, group), group)
        former = former.where(self.is_held).without(holder.stored(batch), self.feed.revoked, fresh)
        former = batch.keep("former", former.first_of_each(("_record",), "_record"))
        if not (stated := together([fresh, former], columns)):
            return
        left_out = groups.left_out(batch, holder, stated)
        self.restored = batch.keep(
            "restored", former.without(left_out).unmatched(fresh, holder.key)
        )
        self.regrouped = batch.keep("regrouped", fresh.among(left_out))
        self.withdraw(left_out.without(former), REGROUPED)
        batch.copy(holder.records, self.restored, columns)
        retired = {"retired_batch_id": str(batch.id), "retired_reason": sql.literal(REGROUPED)}
        batch.copy(trail_of(holder.records), self.regrouped, columns, **retired)


def _is_in(records: Work, columns: tuple[str, ...]) -> str:
    """Whether the new version of the file of `r` has a record that agrees on these columns."""
    if not records:
        return "FALSE"
    same = f"{sql.equal('n', 'r', columns)} AND {sql.delivery_of('n')} = r.__delivery"
    return f"EXISTS (SELECT 1 FROM {records} AS n WHERE {same})"
