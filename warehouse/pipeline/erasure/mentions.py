"""Take a person out of free text: messages, reasons, and the text of records that wait."""

import re
from collections.abc import Collection

from warehouse import sql
from warehouse.layout import FIXED, trail_of
from warehouse.log import store
from warehouse.log.changes import Changes
from warehouse.log.relation import Relation
from warehouse.pipeline.erasure.records import ERASED_TEXT
from warehouse.pipeline.erasure.tables import stored_tables
from warehouse.pipeline.erasure.traces import Traces
from warehouse.quality.waiting import QUARANTINE, SUSPENSE
from warehouse.records import PER_LINE, REJECT

_EVENT, _DETAIL = "quality.error_event", "quality.error_event_detail"
_OURS = ("retired_reason", "__reason", "__text")
_TEXTS = ("reason", "message", "value", "subject", "record", "source_record_id", *_OURS)
_ERASED = sql.literal(ERASED_TEXT)
_MARK = "[erased]"
_IS_AUDIT = "starts_with(target_table, 'audit.')"


def is_telling(value: str) -> bool:
    """Whether a value that stands as a word in some text is unlikely to be there by chance."""
    return len(value) > 4 or bool(re.search(r"\d", value) and re.search(r"[^\W\d]", value))


def blank_records(changes: Changes, traces: Traces, theirs: Relation, keys: list[str]) -> None:
    """Blank all that is said about the person's records, which are `theirs` in the log."""
    is_theirs = "FALSE"
    if theirs:
        is_theirs = f"_record - _record % {PER_LINE} IN (SELECT _record FROM {theirs})"
    holders = sql.literals(dimension.table for dimension in traces.own)
    quoted = sql.either(
        f"contains(record, {sql.literal(f'{chr(34)}{key}{chr(34)}')})" for key in keys
    )
    # The records of a batch that was rolled back have left the log, but not the trail.
    is_undone = f"retired_reason = 'rolled back' AND source IN ({sql.literals(traces.sources)})"
    for table in (QUARANTINE, SUSPENSE):
        for name in (table, trail_of(table)):
            changes.session.remove(name, f"{is_theirs} AND _holder IN ({holders})")
            changes.forget(name)
            changes.overwrite(name, is_theirs, {"record": "'{}'", "reason": _ERASED})
        is_named = f"{is_undone} AND ({quoted} OR contains(record, '\"_malformed\"'))"
        changes.overwrite(trail_of(table), is_named, {"record": "'{}'", "reason": _ERASED})
    for name in ("ledger.verdict", trail_of("ledger.verdict")):
        is_quoting = f"{is_theirs} AND reason IS NOT NULL"
        changes.overwrite(name, is_quoting, {"reason": _ERASED})
    _blank_events(changes, traces, theirs, keys)


def _blank_events(changes: Changes, traces: Traces, theirs: Relation, keys: list[str]) -> None:
    """A batch that is not published has no records in the log to say whose its events are. So
    these lose every value of a column that may be personal."""
    own = sql.literals(dimension.table for dimension in traces.own)
    lines = f"""
        SELECT 1 FROM {theirs} AS r
        JOIN ledger.delivery AS f ON f.delivery_id = {sql.delivery_of("r")}
        WHERE f.source = e.source AND f.source_file = e.source_file AND f.content = e._content
          AND {sql.line_of("r")} = e.source_line
    """
    columns = {value.columns[0] for value in traces.cleared()}
    columns |= {column for some in traces.in_tables.values() for column in some}
    is_named = f"e.target_table IN ({own}) AND e.source_record_id IN ({sql.literals(keys)})"
    details = changes.scratch(
        "details",
        f"""
        SELECT e.error_event_key, e.batch_id, coalesce({is_named}, FALSE) AS is_named
        FROM {_EVENT} AS e WHERE {is_named} {f"OR EXISTS ({lines})" if theirs else ""}
        UNION ALL
        SELECT e.error_event_key, e.batch_id, FALSE FROM {_EVENT} AS e
        JOIN quality.batch AS b ON b.batch_id = e.batch_id
        JOIN {_DETAIL} AS d ON d.error_event_key = e.error_event_key
        WHERE b.status <> 'published' AND e.source IN ({sql.literals(traces.sources)})
          AND (d.column_name IN ({sql.literals(columns)}) OR d.error_reason = 'Malformed')
        """,
    )
    is_picked = f"error_event_key IN (SELECT error_event_key FROM {details}"
    changes.overwrite(_DETAIL, f"{is_picked})", {"value": "NULL", "message": _ERASED})
    changes.overwrite(_EVENT, f"{is_picked} WHERE is_named)", {"source_record_id": f"'{_MARK}'"})
    is_quoting = f"status = 'blocked' AND batch_id IN (SELECT batch_id FROM {details})"
    changes.overwrite("quality.batch", is_quoting, {"reason": _ERASED, "_attempt": "NULL"})


def replace_words(
    changes: Changes, traces: Traces, keys: Collection[str], values: Collection[str]
) -> None:
    """Replace the person's keys, and the `values` that only they have, wherever text has them."""
    tables = sql.literals(table.table for table, _ in traces.in_tables)
    columns = {column for _, some in traces.in_tables for column in some}
    of_values = _replacements(values, ["'{}'", '"{}"'])
    of_keys = _replacements(keys, ["'{}'", *(f'"{column}":"{{}}"' for column in columns)])
    for name, layout in stored_tables(changes.state).items():
        is_ours = name in FIXED or name in map(trail_of, FIXED) or ".aliases_" in name
        # Another dimension may have a member with the same key.
        is_concerned = "TRUE"
        if "target_table" in layout:
            is_concerned = f"(target_table IN ({tables}) OR {_IS_AUDIT})"
        for column in (c for c in (_TEXTS if is_ours else _OURS) if layout.get(c) == "VARCHAR"):
            for words, where in ((of_values, "TRUE"), (of_keys, is_concerned)):
                if rewrite := _replacing(changes, name, column, words, where):
                    changes.overwrite(name, *rewrite, layout=layout)
    for source in changes.state.logs:
        words = of_values | (of_keys if source in traces.sources else {})
        for log, layout in store.tables_of(changes.state, source):
            for column in ("__reason", "__text"):
                rows = changes.session.read_log(log, layout)
                if rewrite := _replacing(changes, rows, column, words, f"_severity >= {REJECT}"):
                    changes.session.rewrite_log(log, layout, *rewrite)
    # A row that an audit has returned may have more of the person than their text.
    is_theirs = f"{_IS_AUDIT} AND contains(value, '{_MARK}')"
    changes.overwrite(_DETAIL, is_theirs, {"value": f"'{_MARK}'", "message": _ERASED})
    details = f"SELECT error_event_key FROM {_DETAIL} WHERE {is_theirs}"
    changes.overwrite(_EVENT, f"error_event_key IN ({details})", {"source_record_id": f"'{_MARK}'"})


def _replacements(words: Collection[str], forms: list[str]) -> dict[str, str]:
    """A word that could be there by chance counts only in one of these forms, as in quotes."""
    return {
        form.replace("{}", word): form.replace("{}", _MARK)
        for word in words
        for form in (["{}"] if is_telling(word) else forms)
    }


def _replacing(
    changes: Changes, table: str, column: str, words: dict[str, str], where: str
) -> tuple[str, dict[str, str]] | None:
    if not words:
        return None
    name = sql.quote(column)
    has_any = sql.either(f"contains({name}, {sql.literal(word)})" for word in words)
    choices = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    is_word = re.compile(rf"(?:(?<!\w)|(?<=\\[tn]))(?:{choices})(?!\w)")
    query = f"SELECT DISTINCT {name} FROM {table} AS r WHERE {where} AND {has_any}"
    new = {
        old: is_word.sub(lambda found: words[found[0]], old)
        for (old,) in changes.session.rows(query)
        if is_word.search(old)
    }
    if not new:
        return None
    return f"{where} AND {name} IN ({sql.literals(new)})", {column: sql.mapped(name, new.items())}
