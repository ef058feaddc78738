"""Quarantine and suspense: the records that wait, to be mended or for a member."""

from warehouse import sql
from warehouse.log.work import Work, is_in
from warehouse.pipeline.batch import Batch
from warehouse.star.holder import Holder

QUARANTINE, SUSPENSE = "ledger.quarantine", "ledger.suspense"


def as_text(records: Work, holder: Holder) -> Work:
    """`_record` and `record`, for records that no file holds as they are."""
    rendered = sql.as_json(holder.source.columns, "r")
    return Work(f"(SELECT r._record, {rendered} AS record FROM {records} AS r)", records.count)


def reasons(batch: Batch, failures: Work) -> Work:
    """Each record that has these failures, with the one `reason` that readers see."""
    told = f"""(
        SELECT _record, record_id, record_time, screen, reason || ': ' || message AS reason
        FROM {failures} AS f
    )"""
    columns = ["record_id", "record_time", "screen", "reason"]
    return batch.one_each(Work(told, failures.count), "_record", columns)


def hold(
    table: str, batch: Batch, holder: Holder, failures: Work, texts: Work, listed: str = "TRUE"
) -> int:
    """Let each record that has these failures wait. `listed` says whether readers see it here."""
    if not failures:
        return 0
    return batch.add(
        table,
        {
            "source": "d.source",
            "target_table": sql.literal(holder.target_table),
            "source_file": "d.source_file",
            "source_line": sql.line_of("f"),
            "source_record_id": "f.record_id",
            "reason": "f.reason",
            "record": "t.record",
            "since": sql.literal(batch.now),
            "_holder": sql.literal(holder.name),
            "_record": "f._record",
            "_time": "f.record_time",
            "_listed": listed,
        },
        f"""
        {reasons(batch, failures)} AS f
        JOIN ledger.delivery AS d ON d.delivery_id = {sql.delivery_of("f")}
        LEFT JOIN {texts} AS t ON t._record = f._record
        """,
    )


def end(table: str, batch: Batch, holder: Holder, records: Work, reason: str) -> int:
    """End the wait of these records, and count those that were waiting."""
    return batch.retire(table, f"{holder.own} AND {is_in(records)}", reason) if records else 0


def overtaken(waiting: Work, records: Work, holder: Holder) -> Work:
    """The waiting records whose key (and time) a later file brings again."""
    if not records or not holder.named_by:
        return Work()
    return waiting.where(
        f"""EXISTS (
            SELECT 1 FROM (SELECT {holder.naming("n")} FROM {records} AS n) AS later
            WHERE later.record_id = r.source_record_id
              AND {sql.delivery_of("later")} > {sql.delivery_of("r")}
              AND (r._time IS NULL OR r._time = later.record_time)
        )"""
    )
