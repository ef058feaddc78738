"""Compare a rewritten file with its previous content.

No copy of a file is kept. Its content is the stored records that it delivered, and those that
`ledger.carried` lists for it because it only repeated them.
"""

from warehouse import sql
from warehouse.declarations.fact import Bridge
from warehouse.layout import trail_of
from warehouse.log.work import Work, together
from warehouse.pipeline.batch import Batch
from warehouse.pipeline.feed import Feed
from warehouse.quality.waiting import QUARANTINE
from warehouse.star.holder import IS_IMPLIED, Holder

REGROUPED = "regrouped"


def carry(batch: Batch, holder: Holder, repeated: Work) -> None:
    """Note that each of these records' files holds the stored record `original` in its place."""
    if repeated:
        expressions = {
            "_holder": sql.literal(holder.name),
            "delivery_id": sql.delivery_of("r"),
            "place": "r._record",
            "_record": "r.original",
        }
        batch.add("ledger.carried", expressions, f"{repeated} AS r")


def repeated_by(batch: Batch, holder: Holder, originals: Work) -> Work:
    """The `_record` of each record that was not stored because it repeated one of these."""
    carried = batch.table("ledger.carried").where(holder.own).among(originals)
    return Work(f"(SELECT place AS _record FROM {carried} AS c)", carried.count)


def held_by_a_file(holder: Holder) -> str:
    """Whether some file, in its latest version or as a skipped copy, holds the record `r`."""
    latest = """
        SELECT max_by(coalesce(same_as, delivery_id), delivery_id) FROM ledger.delivery
        GROUP BY source, source_file
    """
    return f"""(
        {sql.delivery_of("r")} IN ({latest}) OR r._record IN (
            SELECT _record FROM ledger.carried WHERE {holder.own} AND delivery_id IN ({latest})
        )
    )"""


def regrouped(batch: Batch, holder: Holder) -> Work:
    """The records of a bridge that a newer statement of their group has left out."""
    retired = [_retired(batch, table, REGROUPED) for table in holder.record_tables]
    return together(retired, holder.record_columns)


def _retired(batch: Batch, table: str, reason: str) -> Work:
    return batch.table(trail_of(table)).where(
        f"""retired_reason = {sql.literal(reason)} AND retired_batch_id NOT IN (
            SELECT batch_id FROM quality.batch WHERE status = 'rolled_back'
        )"""
    )


class Rewrite:
    def __init__(self, batch: Batch, holder: Holder, feed: Feed, is_keyless: bool) -> None:
        self.batch, self.holder, previous = batch, holder, feed.previous
        self.starts_over = feed.starts_over
        self.pairs = sql.values({"delivery_id": "BIGINT", "previous": "BIGINT"}, previous.items())
        self.is_rewritten = f"{sql.delivery_of('r')} IN ({sql.literals(previous)})"
        self.stored = holder.stored(batch).where(f"NOT {IS_IMPLIED}")
        table = holder.table
        self.group = tuple(table.group) if isinstance(table, Bridge) and table.weight else ()
        left_out = regrouped(batch, holder) if self.group else Work()
        records = together([self.stored, left_out], holder.record_columns)
        # With no key to tell an old row by, only a comparison with every extract finds it.
        self.before = self._content(records, is_all=self.starts_over and is_keyless)

    def unchanged(self, records: Work) -> Work:
        """The records that their file already held, each with that `original`."""
        holder = self.holder
        if not records or not self.before:
            return Work()
        columns = [column for column in holder.source.columns if column not in holder.identity]
        old = [column for column in columns if column not in holder.since]
        copy = f"row_number() OVER (PARTITION BY __delivery, {sql.names(old)} ORDER BY _record)"
        copy = "0" if holder.key else copy
        tests = [sql.equal("n", "b", holder.identity), sql.alike("n", "b", old)]
        if holder.key:
            # A new column or a new verdict makes a record differ, but never lets it beat a newer.
            newer = f"{sql.equal('s', 'b', holder.identity)} AND s._record > b._record"
            tests.append(
                f"""(
                    {sql.alike("n", "b", ["_severity", *(c for c in columns if c not in old)])}
                    OR EXISTS (SELECT 1 FROM {self.stored} AS s WHERE {newer})
                )"""
            )
        unchanged = self.batch.scratch(
            "unchanged",
            f"""
            WITH delivered AS (
                SELECT r.*, {sql.delivery_of("r")} AS __delivery FROM {records} AS r
                WHERE {self.is_rewritten}
            )
            SELECT n._record, max(b._record) AS original
            FROM (SELECT r.*, {copy} AS __copy FROM delivered AS r) AS n
            JOIN (SELECT r.*, {copy} AS __copy FROM {self.before} AS r) AS b
              ON n.__delivery = b.__delivery AND n.__copy = b.__copy
            WHERE {" AND ".join(tests)}
            GROUP BY n._record
            """,
        )
        if not self.group or not unchanged:
            return unchanged
        # Weights make sense only together, so a group that has changed at all applies whole.
        is_restated = f"""EXISTS (
            SELECT 1 FROM {records.without(unchanged)} AS n
            WHERE {sql.equal("n", "r", self.group)}
              AND {sql.delivery_of("n")} = {sql.delivery_of("r")}
        )"""
        return self.batch.keep("unchanged", unchanged.without(records.where(is_restated)))

    def gone(self, unchanged: Work) -> Work:
        """The previous records that are not there as they were, with their file's `__delivery`."""
        kept = f"""(
            SELECT original AS _record, {sql.delivery_of("u")} AS __delivery FROM {unchanged} AS u
        )"""
        gone = self.before.unmatched(Work(kept, unchanged.count), ["_record", "__delivery"])
        return self.batch.keep("gone", gone, ["_record", "__delivery", *self.holder.named_identity])

    def rejected_before(self) -> Work:
        """The quarantined records of the previous content, and whether each still `is_waiting`."""
        batch, own = self.batch, self.holder.own
        waiting = batch.table(QUARANTINE).where(own)
        ended = _retired(batch, QUARANTINE, "corrected").where(own)

        def listed(rows: Work, flag: str) -> Work:
            columns = f"_record, source_record_id, record, {flag} AS is_waiting"
            return Work(f"(SELECT DISTINCT {columns} FROM {rows} AS r)", rows.count)

        still = self._content(listed(waiting, "TRUE"), is_all=self.starts_over)
        corrected = self._content(listed(ended.without(waiting), "FALSE"))
        return batch.keep("rejected_before", together([still, corrected]))

    def _content(self, rows: Work, *, is_all: bool = False) -> Work:
        """Those of these rows that the previous content had, each with the new `__delivery`."""
        if not rows:
            return rows
        if is_all:
            every = f"SELECT r.*, (SELECT delivery_id FROM {self.pairs} AS p) AS __delivery"
            return Work(f"({every} FROM {rows} AS r)", rows.count)
        return Work(
            f"""(
                SELECT r.*, p.delivery_id AS __delivery FROM {rows} AS r
                JOIN {self.pairs} AS p ON p.previous = {sql.delivery_of("r")}
                UNION ALL
                SELECT r.*, p.delivery_id AS __delivery FROM {rows} AS r
                JOIN ledger.carried AS c ON c._record = r._record AND c.{self.holder.own}
                JOIN {self.pairs} AS p ON p.previous = c.delivery_id
            )""",
            rows.count,
        )
