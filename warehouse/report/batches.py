"""The batches with their files, the decisions taken about them, and why one is blocked.

Nothing here holds a delivered value. A batch's own `reason` may quote one, so it is never read.
"""

from collections.abc import Collection

from warehouse import sql
from warehouse.declarations.errors import KEY_ERRORS
from warehouse.report import words
from warehouse.report.reading import Reading, Row

FILE = "source || '/' || source_file"
_CAUSES_SHOWN = 20
_SHAREABLE_SUBJECTS = ("fix", "dismiss", "skip", "undo skip", "rollback", "rebuild")
_SHAREABLE_REASONS = ("accept", "skip", "undo skip", "rollback", "rebuild")
"""The subject of any other decision may be a key, and its reason may tell of one record."""


def batches(reading: Reading, most: int, skipped: int = 0, condition: str = "TRUE") -> list[Row]:
    """The newest first, each with its `files`."""
    found = reading.select(
        "batch_id status command finished_at",
        "quality.batch",
        f"WHERE {condition} ORDER BY batch_id DESC LIMIT {most} OFFSET {skipped}",
    )
    files = reading.select(
        "batch_id source read loaded rejected",
        "quality.batch_file",
        f"WHERE batch_id IN ({sql.literals(batch.batch_id for batch in found)}) "
        "ORDER BY rejected DESC, source, source_file",
        name=FILE,
    )
    for batch in found:
        batch.files = [file for file in files if file.batch_id == batch.batch_id]
    return found


def decisions(reading: Reading, rest: str, *, is_shared: bool = True) -> list[Row]:
    columns = "decided_at decided_by action subject reason batch_id"
    found = reading.select(columns, "quality.decision", rest)
    for decision in found if is_shared else ():
        decision.subject = decision.subject if decision.action in _SHAREABLE_SUBJECTS else None
        decision.reason = decision.reason if decision.action in _SHAREABLE_REASONS else None
    return found


def accepted(reading: Reading, published: int | None) -> list[Row]:
    """The acceptances that matter: the `published` batch's, and any with records `missing`."""
    is_published = "batch_id IN (SELECT batch_id FROM quality.batch WHERE status = 'published')"
    found = decisions(reading, f"WHERE action = 'accept' AND {is_published} ORDER BY 1 DESC")
    if not found:
        return []
    missing = reading.select(
        "d._batch",
        "ledger.quarantine",
        f"AS q JOIN ledger.delivery AS d ON d.delivery_id = {sql.delivery_of('q')} GROUP BY 1",
        records="count(DISTINCT q._record)",
    )
    for one in found:
        one.missing = sum(row.records for row in missing if row._batch == one.batch_id)
    return [one for one in found if one.missing or one.batch_id == published]


def rolled_back(reading: Reading, published: Row | None) -> list[Row]:
    """The rollbacks since the batch that readers see was published, the newest first."""
    since = f"AND batch_id > {published.batch_id}" if published else ""
    return decisions(reading, f"WHERE action = 'rollback' {since} ORDER BY 1 DESC")


def blockage(reading: Reading, pending: Collection[str], listed: Collection[str]) -> Row | None:
    """Why the last load is blocked, unless what blocked it has since been taken away.

    `listed` are the sources of which all pending files are known, as those of a database are not.
    A batch that takes no files, such as a fix, neither ends a blockage nor begins one.
    """
    last = next(iter(batches(reading, 1, condition="command IN ('load', 'rebuild')")), None)
    if not last or last.status != "blocked":
        return None
    causes = _causes(reading, f"batch_id = {last.batch_id} AND action = 'halt'")
    at_key_errors = not causes
    is_key_error = f"error_reason IN ({sql.literals(KEY_ERRORS)})"
    causes = causes or _causes(reading, f"batch_id = {last.batch_id} AND {is_key_error}")
    gone = {f.name for f in last.files if f.source in listed} - set(pending)
    own = [file.name for file in last.files]
    causes_left = [c for c in causes if not gone.issuperset([c.file] if c.file else own or [""])]
    later = f"WHERE action = 'rollback' AND decided_at > {sql.literal(last.finished_at)}"
    if (causes and not causes_left) or (not own and decisions(reading, later)):
        return None
    for cause in causes_left:
        in_file = f"batch_id = {last.batch_id} AND {FILE} = {sql.literal(cause.file)}"
        is_limit = cause.error_reason == "ErrorLimit"
        cause.parts = _causes(reading, f"{in_file} AND action = 'reject'") if is_limit else []
        cause.counts = next((f for f in last.files if is_limit and f.name == cause.file), None)
    return Row(batch=last, causes=causes_left, at_key_errors=at_key_errors)


def _causes(reading: Reading, condition: str) -> list[Row]:
    found = reading.select(
        "screen error_reason column_name",
        "quality.error",
        f"WHERE {condition} GROUP BY 1, 2, 3, 4 ORDER BY 6 DESC, 4, 1, 2, 3 LIMIT {_CAUSES_SHOWN}",
        file=FILE,
        line="min(source_line)",
        failures="count(*)",
    )
    for cause in found:
        cause.column_name = reading.declared.only(cause.column_name)
        cause.what = words.reason(cause.error_reason, cause.column_name, cause.screen)
    return found
