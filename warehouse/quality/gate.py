"""The last questions before a publish: do the marts build, and do the audits pass?"""

from warehouse import progress, sql
from warehouse.declarations.marts import Audit, Mart
from warehouse.log.relation import Relation
from warehouse.problems import QueryFailed
from warehouse.quality.batch import Batch
from warehouse.quality.findings import Failure, Place

OFFENDERS = "ledger.offender"
"""A digest of each row that an audit returns for the published star."""


@progress.as_step("Building {mart.table}")
def build_mart(batch: Batch, mart: Mart) -> int:
    try:
        _require_marts(batch, mart)
        query = batch.star.sql_of(mart, batch.today)
        return batch.session.replace(f"presentation.{mart.table}", query)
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
        rows = batch.scratch(
            "offenders",
            f"""
            WITH returned AS (
                SELECT {sql.as_text(columns[:1], "a")} AS record_id,
                       {sql.as_json(columns, "a")} AS value
                FROM ({batch.star.sql_of(audit, batch.today)}) AS a
            )
            SELECT record_id, value, sha256('{audit.action}' || value) AS digest,
                   row_number() OVER (PARTITION BY value ORDER BY value) AS copy
            FROM returned
            """,
        )
    except QueryFailed as problem:
        batch.findings.report(
            Place(screen), [Failure(screen, "QueryFailed", "halt", f"{audit}: {problem}")]
        )
    else:
        _book(batch, audit, screen, columns[0], rows)


def _book(batch: Batch, audit: Audit, screen: str, column: str, rows: Relation) -> None:
    """Only a row that the audit did not return for the published star makes an event, or halts."""
    own, same = f"audit = {sql.literal(audit.name)}", ["digest", "copy"]
    known = batch.table(OFFENDERS).where(own)
    new = batch.materialize("new_offenders", rows.unmatched(known, same))
    if gone := batch.materialize("mended", known.unmatched(rows, same)):
        named = sql.as_text(same)
        batch.retire(OFFENDERS, f"{own} AND {named} IN (SELECT {named} FROM {gone})", "mended")
    batch.copy(OFFENDERS, new, same, audit=sql.literal(audit.name))
    failures = new.select(
        f"""
        -row_number() OVER (ORDER BY record_id, value) AS _record, record_id,
        {sql.literal(screen)} AS screen, {sql.literal(column)} AS column_name,
        'AuditFailed' AS reason, value, '{audit.action}' AS action,
        {sql.literal(f"{audit} returns ")} || value || '.' AS message
        """
    )
    batch.findings.log(Place(screen), batch.materialize("failures", failures), can_accept=True)
    if remaining := rows.count - new.count:  # Its check still fails, but no longer halts.
        action = "note" if audit.action == "note" else "flag"
        batch.findings.failed[screen, "AuditFailed", action] += remaining
