"""The last questions before a publish: error limits, marts, audits, and files that moved."""

from collections.abc import Iterable

from warehouse import sql
from warehouse.declarations.marts import Audit, Mart
from warehouse.declarations.source import Source
from warehouse.log.work import together
from warehouse.pipeline.batch import Batch
from warehouse.pipeline.staging import Staging
from warehouse.problems import QueryFailed
from warehouse.quality.findings import Failure, Place
from warehouse.screening.screen import FileFault


def check_files(batch: Batch, stagings: Iterable[Staging]) -> None:
    """Halt at a file that has too many rejected records, or changed while it was read."""
    counted = {}
    if rejected := together(batch.rejected, ["_record"]):
        query = f"""
            SELECT {sql.delivery_of("r")}, count(DISTINCT {sql.origin_of("r")})
            FROM {rejected} AS r GROUP BY 1
        """
        counted = dict(batch.session.rows(query))
    for staging in stagings:
        failures = []
        for arrival in staging.taken.arrivals:
            delivery = arrival.delivery
            if arrival.file and arrival.file.has_changed():
                message = "It changed while it was being read. Load again once it is complete."
                failures.append(
                    staging.failure(FileFault(delivery, "halt", "FileChanged", message))
                )
            count, read = counted.get(delivery.id, 0), staging.read.get(delivery.id, 0)
            if limit := _exceeded(staging.source, count, read):
                remedy = "the file, `warehouse skip` it," if arrival.file else "them,"
                message = (
                    f"{count:,} of its {read:,} records are rejected, past {limit}. Mend {remedy} "
                    "or load the rest with --accept REASON."
                )
                fault = FileFault(delivery, "halt", "ErrorLimit", message)
                failures.append(staging.failure(fault, can_accept=True))
        batch.findings.report(staging.reporter.place, failures)


def _exceeded(source: Source, rejected: int, read: int) -> str | None:
    limit = source.error_limit
    if limit == "default":
        if rejected * 2 > read:
            return "the default error_limit of a half"
        is_past = rejected > 10 and rejected * 20 > read
        return "the default error_limit of 5% and ten records" if is_past else None
    if limit is None or not rejected:
        return None
    is_past = rejected > limit if isinstance(limit, int) else rejected / read > limit
    return f"error_limit={limit}" if is_past else None


def build_mart(batch: Batch, mart: Mart) -> int:
    try:
        _require_marts(batch, mart)
        return batch.session.replace(f"presentation.{mart.table}", mart.sql)
    except QueryFailed as problem:
        failure = Failure(f"{mart.table}.builds", "QueryFailed", "halt", f"{mart}: {problem}")
        batch.findings.report(Place(mart.table), [failure])
        return 0


def _require_marts(batch: Batch, query: Mart | Audit) -> None:
    for table in batch.star.marts_read[query]:
        if batch.findings.failed[f"{table}.builds", "QueryFailed", "halt"]:
            raise QueryFailed(f"It was not run, because it reads {table}, which failed.")


def run_audit(batch: Batch, audit: Audit) -> None:
    screen, columns = f"audit.{audit.name}", list(batch.star.results[audit])
    try:
        _require_marts(batch, audit)
        offenders = batch.scratch(
            "offenders",
            f"""
            SELECT -row_number() OVER (ORDER BY record_id, value) AS _record, record_id,
                   CAST(NULL AS VARCHAR) AS record_time, {sql.literal(screen)} AS screen,
                   {sql.literal(columns[0])} AS column_name, 'AuditFailed' AS reason, value,
                   '{audit.action}' AS action,
                   {sql.literal(f"{audit} returns ")} || value || '.' AS message
            FROM (
                SELECT {sql.as_text(columns[:1], "a")} AS record_id,
                       {sql.as_json(columns, "a")} AS value
                FROM ({audit.sql}) AS a
            ) AS a
            """,
        )
    except QueryFailed as problem:
        batch.findings.report(
            Place(screen), [Failure(screen, "QueryFailed", "halt", f"{audit}: {problem}")]
        )
    else:
        batch.findings.log(Place(screen), offenders, can_accept=True)
