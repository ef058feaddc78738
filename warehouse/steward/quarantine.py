"""Read the quarantine for the page: by cause and file, and record by record."""

import json
from typing import Any

from warehouse import sql
from warehouse.declarations.star import Star
from warehouse.log import store
from warehouse.quality.quarantine import CAUSE, FILE, Selection
from warehouse.quality.waiting import QUARANTINE
from warehouse.records import PER_LINE
from warehouse.report import words
from warehouse.report.reading import Reading, Row
from warehouse.screening.text import MALFORMED
from warehouse.sources.chunks import SEMICOLONS

_EXAMPLES = 3


def groups(reading: Reading, selection: Selection) -> list[Row]:
    """Each source and cause with its `files`, the largest first."""
    if QUARANTINE not in reading.present:
        return []
    found: dict[tuple[str, str], Row] = {}
    for file in reading.select(
        "source source_file",
        selection.rows,
        "AS q GROUP BY 1, 2, 3 ORDER BY 4 DESC, 1, 2, 3",
        cause=CAUSE,
        records="count(*)",
        since="min(since)",
    ):
        file.name = "/".join(filter(None, [file.source, file.source_file]))
        group = Row(source=file.source, cause=file.cause, title=title(file.cause), files=[])
        found.setdefault((file.source, file.cause), group).files.append(file)
    return sorted(found.values(), key=lambda group: -sum(file.records for file in group.files))


def title(cause: str) -> str:
    """A cause that was cut short at a quoted key has only the key's column left."""
    code, _, rest = cause.partition(": ")
    if rest.endswith("."):
        return words.plain(rest).partition(". ")[0].removesuffix(".")
    return words.reason(code, rest.strip() if rest.endswith(" ") else None)


def listing(reading: Reading, selection: Selection, skipped: int, most: int) -> Row:
    """One page of `records`, with the `total` and the `stamp` of all that are selected."""
    found = Row(
        total=0, stamp="", records=[], columns=[], title=selection.cause and title(selection.cause)
    )
    if not reading.reader or QUARANTINE not in reading.present:
        return found
    found.total, found.stamp = selection.measure(reading.reader)
    page = f"AS q ORDER BY _record, _holder LIMIT {most} OFFSET {skipped}"
    shown = reading.select("_record _holder", selection.rows, page)
    rows = reading.select(
        "_record _holder source source_line source_record_id target_table reason record since",
        QUARANTINE,
        f"WHERE _record IN ({sql.literals(row._record for row in shown)}) ORDER BY 1, 2",
        file=FILE,
    )
    found.records = [row for row in rows if Row(_record=row._record, _holder=row._holder) in shown]
    for row in found.records:
        row.values, row.message = delivered(row.record), row.reason.partition(": ")[2]
        row.failing = [c for c in row.values if f"' in {c} " in row.message] or [
            c for c in row.values if row.message.startswith(f"{c} ")
        ]
    found.columns = [*{c: c for row in found.records for c in row.values if c != MALFORMED}]
    return found


def delivered(text: str | None) -> dict[str, Any]:
    return {name: value for name, value in json.loads(text or "{}").items() if name != SEMICOLONS}


def values_to_fix(reading: Reading, star: Star, listed: Row) -> dict[str, str]:
    """The columns that a fix can set, and for a single record the text of each.

    That is the source's own record, where the quarantine may show what a Query made of it.
    """
    names = {row.source for row in listed.records}
    source = next((source for source in star.sources if {source.name} == names), None)
    if not source or not reading.reader:
        return {}
    values = {column: "" for column in source.columns if column not in source.from_path}
    if listed.total > 1:
        return values
    record = listed.records[0]._record // PER_LINE * PER_LINE
    entries = store.entries(reading.reader, reading.state, source, 1)
    as_text = {column: f"CAST({sql.quote(column)} AS VARCHAR)" for column in values}
    as_text |= {c: f"{as_text[c]} || '+00:00'" for c in values if source.columns[c] == "TIMESTAMP"}
    [(text, *typed)] = reading.reader.rows(
        f"""
        SELECT __text, {", ".join(as_text.values())} FROM {entries} AS r
        WHERE _record = {record} ORDER BY _batch DESC LIMIT 1
        """
    )
    known = delivered(text) if text else dict(zip(values, typed, strict=True))
    return {column: known.get(column) or "" for column in values}


def blocking_failures(reading: Reading, blocked: Row) -> list[Row]:
    """A few failures behind each cause of a blocked batch, with their values."""
    found = []
    for cause in (part for whole in blocked.causes for part in whole.parts or [whole]):
        same = {
            "batch_id": blocked.batch.batch_id,
            "screen": cause.screen,
            "error_reason": cause.error_reason,
            "source || '/' || source_file": cause.file,
            "column_name": cause.column_name,
        }
        tests = [f"{name} = {sql.literal(to)}" for name, to in same.items() if to is not None]
        found += reading.select(
            "error_event_key error_reason source source_file source_line value message",
            "quality.error",
            f"WHERE {' AND '.join(tests)} ORDER BY 1 LIMIT {_EXAMPLES}",
        )
    for failure in found:
        is_row = failure.error_reason == "AuditFailed"
        failure.values = delivered(failure.value) if is_row else {}
    return found
