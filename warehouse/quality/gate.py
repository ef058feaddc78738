"""The last questions before a publish: do the marts build, and do the audits pass?"""

from warehouse import progress, sql
from warehouse.declarations.marts import Audit, Mart
from warehouse.problems import QueryFailed
from warehouse.quality.batch import Batch
from warehouse.quality.findings import Failure, Place


@progress.as_step("Building {mart.table}")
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


@progress.as_step("Running the audit {audit.name}")
def run_audit(batch: Batch, audit: Audit) -> None:
    screen, columns = f"audit.{audit.name}", list(batch.star.results[audit])
    try:
        _require_marts(batch, audit)
        offenders = batch.scratch(
            "offenders",
            f"""
            SELECT -row_number() OVER (ORDER BY record_id, value) AS _record, record_id,
                   {sql.literal(screen)} AS screen,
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
