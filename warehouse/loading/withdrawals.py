"""What becomes of stored records that their file, their Query or their group no longer holds."""

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.fact import Bridge
from warehouse.declarations.query import Query
from warehouse.loading.batch import Batch
from warehouse.loading.feed import Feed
from warehouse.loading.findings import Failure
from warehouse.loading.holder import Holder
from warehouse.loading.rewrites import carry, held_elsewhere
from warehouse.loading.waiting import QUARANTINE, SUSPENSE
from warehouse.loading.work import Work, is_in
from warehouse.records import PER_DELIVERY

WEIGHT_TOLERANCE = 0.001


class Withdrawals:
    def __init__(self, batch: Batch, holder: Holder, feed: Feed) -> None:
        self.batch, self.holder, self.feed = batch, holder, feed
        self.source = holder.source.sources[0]
        self.replaces = self.source.rewritten == "replace"
        self.is_window = bool(self.source.database and self.source.database.cursor)
        self.withdrawn: list[Work] = []
        """Records taken out of the store, with their keys."""
        self.departed = Work()
        """Members of a dimension that a rewritten file has dropped, with its `__delivery`."""
        self.regrouped = Work()
        """Rows of a bridge that a later file has left out of their group."""

    def revoke(self) -> None:
        self.withdraw(self.holder.stored(self.batch).among(self.feed.revoked), "derived again")
        if self.feed.revoked:
            condition = f"{self.holder.own} AND {is_in(self.feed.revoked)}"
            self.batch.retire(QUARANTINE, condition, "derived again")

    def withdraw(self, records: Work, reason: str) -> None:
        batch, holder = self.batch, self.holder
        if records := batch.keep("withdrawn", records, ["_record", *holder.key]):
            self.withdrawn.append(records)
            for table in holder.record_tables:
                batch.retire(table, is_in(records), reason)
            batch.retire(SUSPENSE, f"{holder.own} AND {is_in(records)}", reason)

    def settle(self, gone: Work, delivered: Work, whole: Work, fresh: Work) -> None:
        """Act on what rewritten files have lost. `whole` are their acceptable records."""
        holder = self.holder
        if self.feed.gone:
            stored = holder.stored(self.batch)
            gone = Work(
                f"""(
                    SELECT r.*, g.__delivery FROM {stored} AS r
                    JOIN {self.feed.gone} AS g ON g._record = {sql.origin_of("r")}
                )""",
                stored.count,
            )
        if gone and not self.is_window:
            self._settle_gone(gone, delivered, fresh)
        if isinstance(holder.table, Bridge) and holder.table.weight and fresh:
            self.regrouped = self.batch.keep("left_out", self._left_out(holder.table, whole, fresh))
            self.withdraw(self.regrouped, "regrouped")

    def refuse_unless_told(self) -> None:
        """Without a key, nothing tells a corrected record from a new one."""
        if self.source.rewritten or self.is_window:
            return
        message = (
            "It has been rewritten, and {target} has no key to tell a corrected record from a new "
            "one. Set rewritten='replace' or rewritten='append' on the source, or declare a key."
        ).replace("{target}", self.holder.target_table)
        self._report(dict.fromkeys(self.feed.previous, message), "FileRewritten", "halt")

    def end_waits(self, delivered: Work, requeued: Work) -> None:
        """Take from quarantine what rewritten files have mended, moved or, if so set, dropped."""
        batch, holder = self.batch, self.holder
        if not self.feed.previous or not batch.table(QUARANTINE):
            return
        files = f"SELECT source_file FROM ledger.delivery WHERE delivery_id IN ({sql.literals(self.feed.previous)})"
        ended = batch.table(QUARANTINE).where(f"{holder.own} AND source_file IN ({files})")
        if not self.replaces:
            tests = [] if self.is_window else ["r.source_record_id IS NULL"]
            tests += [f"r._record IN (SELECT original FROM {requeued} AS q)"] if requeued else []
            if delivered:
                tests.append(
                    f"""EXISTS (
                        SELECT 1 FROM (SELECT {holder.naming("n")} FROM {delivered} AS n) AS n
                        JOIN ledger.delivery AS d ON d.delivery_id = {sql.delivery_of("n")}
                        WHERE n.record_id = r.source_record_id AND d.source_file = r.source_file
                          AND (r._time IS NULL OR r._time = n.record_time)
                    )"""
                )
            ended = ended.where(sql.either(tests))
        batch.retire(QUARANTINE, f"{holder.own} AND {is_in(ended)}", "rewritten")

    def _settle_gone(self, gone: Work, delivered: Work, fresh: Work) -> None:
        holder = self.holder
        vanished = (
            gone.where(f"NOT {self._is_in(delivered, holder.identity)}") if holder.key else gone
        )
        if not self.replaces:
            if holder.table and (holder.key or self.source.rewritten):
                self._report_vanished(vanished)
            return
        only_here = f"NOT {held_elsewhere(self.batch, holder)}"
        if isinstance(holder.table, Dimension):
            is_still_listed = self._is_in(delivered, holder.key)
            if holder.timed_by:
                self.withdraw(vanished.where(f"{only_here} AND {is_still_listed}"), "rewritten")
            self.departed = self.batch.keep(
                "departed", vanished.where(f"{only_here} AND NOT {is_still_listed}")
            )
            return
        if holder.key and not isinstance(holder.source, Query):
            # A record whose correction is rejected stays, and is still its file's to withdraw.
            is_rejected = f"{self._is_in(delivered, holder.identity)} AND NOT {self._is_in(fresh, holder.identity)}"
            stays = f"SELECT __delivery * {PER_DELIVERY} AS _record, _record AS original FROM {gone.where(is_rejected)} AS g"
            carry(self.batch, holder, Work(f"({stays})", gone.count))
        self.withdraw(gone.where(only_here), "rewritten")

    def _is_in(self, records: Work, columns: tuple[str, ...]) -> str:
        """Whether the new version of the file of `r` has a record that agrees on these columns."""
        if not records:
            return "FALSE"
        same = f"{sql.equal('n', 'r', columns)} AND {sql.delivery_of('n')} = r.__delivery"
        return f"EXISTS (SELECT 1 FROM {records} AS n WHERE {same})"

    def _report_vanished(self, vanished: Work) -> None:
        if self.source.rewritten == "append":
            return
        counted = self.batch.session.rows(
            f"""
            SELECT __delivery, count(*), min({sql.as_text(self.holder.key, "r")})
            FROM {vanished} AS r GROUP BY 1 ORDER BY 1
            """
        )
        messages = {
            delivery: f"It no longer holds {count:,} of its records, such as {example!r}. They stay "
            f"in {self.holder.name}; rewritten='replace' on the source would remove them."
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

    def _left_out(self, bridge: Bridge, whole: Work, fresh: Work) -> Work:
        """A file that gives a group all its weight replaces the group: the members that it omits."""
        assert bridge.weight
        group = sql.names(bridge.group)
        restated = f"""(
            SELECT {group}, {sql.delivery_of("r")} AS __delivery
            FROM {whole.matching(fresh, list(bridge.group))} AS r GROUP BY {group}, {sql.delivery_of("r")}
            HAVING abs(sum({sql.quote(bridge.weight)}) - 1) <= {WEIGHT_TOLERANCE}
        )"""
        columns = ["_record", *dict.fromkeys([*self.holder.key, *bridge.group])]
        earlier = [
            self.holder.stored(self.batch),
            *([fresh] if len(self.feed.deliveries) > 1 else []),
        ]
        if not any(earlier):
            return Work()
        older = f"""(
            SELECT r.*, g.__delivery FROM {sql.union(earlier, columns)} AS r
            JOIN {restated} AS g ON {sql.equal("g", "r", bridge.group)} AND g.__delivery > {sql.delivery_of("r")}
        )"""
        left_out = Work(older, 1).where(f"NOT {self._is_in(whole, self.holder.key)}")
        return Work(f"(SELECT DISTINCT {sql.names(columns)} FROM {left_out} AS r)", 1)
