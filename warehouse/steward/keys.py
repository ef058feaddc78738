"""Everything that is known about one natural key, from its deliveries to its rows in the star."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.source import Source
from warehouse.declarations.star import Star
from warehouse.declarations.table import Table
from warehouse.engines.base import Reader
from warehouse.log import store
from warehouse.log.corrections import CORRECTIONS, FIX
from warehouse.pipeline.readers import reporter
from warehouse.quality.quarantine import FILE
from warehouse.quality.waiting import QUARANTINE, SUSPENSE
from warehouse.records import REJECT
from warehouse.report.reading import Reading, Row
from warehouse.steward.quarantine import delivered

_DELIVERY = f"LEFT JOIN ledger.delivery AS d ON d.delivery_id = {sql.delivery_of('r')}"
_PLACE = f"d.source || '/' || d.source_file, {sql.line_of('r')}"


def all_about(reading: Reading, star: Star, key: str, most: int) -> Row:
    """`key` may be one part of a longer key. Each list has the newest `most`, and one more."""
    named, limit = f"source_record_id = {sql.literal(key)}", f"LIMIT {most + 1}"
    found = Row(
        failures=reading.select(
            "batch_id batch_status source source_file source_line action message",
            "quality.error",
            f"WHERE {named} ORDER BY error_event_key DESC {limit}",
        ),
        waiting=[
            row
            for table in (QUARANTINE, SUSPENSE)
            for row in reading.select(
                "_record source_line reason since",
                table,
                f"WHERE _listed AND {named} ORDER BY 1 DESC {limit}",
                file=FILE,
                is_quarantined=sql.literal(table == QUARANTINE),
            )
        ],
        deliveries=[],
        tables=[],
    )
    if reading.reader and CORRECTIONS in reading.present:
        logs = (_deliveries(reading, star, source, key, limit) for source in star.sources)
        found.deliveries = [log for log in logs if log.rows]
        tables = _tables(reading.reader, reading, star, key, limit)
        found.tables = [table for table in tables if table.rows]
    return found


def _deliveries(reading: Reading, star: Star, source: Source, key: str, limit: str) -> Row:
    assert reading.reader
    keys = [reporter(star, source).key, *(t.key for t in star.tables if t.source is source)]
    found = Row(name=source.name, columns=list(source.columns), rows=[])
    if not (entries := store.entries(reading.reader, reading.state, source, 1)):
        return found
    query = f"""
        SELECT {_PLACE}, r._batch, r._severity >= {REJECT}, c.action, r.__text,
               {sql.names(source.columns, "r")}
        FROM {entries.where(_has_key(keys, key))} AS r {_DELIVERY}
        LEFT JOIN (SELECT DISTINCT _record, action, _batch FROM {CORRECTIONS}) AS c
               ON c._record = r._record AND (c.action <> '{FIX}' OR c._batch = r._batch)
        ORDER BY r._record DESC, r._batch DESC {limit}
    """
    for file, line, batch, is_rejected, action, text, *typed in reading.reader.rows(query):
        values = delivered(text) if text else dict(zip(source.columns, typed, strict=True))
        outcome = action or ("rejected" if is_rejected else "passed")
        found.rows.append(Row(file=file, line=line, batch=batch, outcome=outcome, values=values))
    return found


def _tables(reader: Reader, reading: Reading, star: Star, key: str, limit: str) -> Iterator[Row]:
    """The rows that have this key, and then those that point at a member that has it."""
    stored = reading.state.layouts
    tables = [table for table in star.tables if f"presentation.{table.table}" in stored]

    def listed(table: Table, condition: str, role: str | None) -> Row:
        layout, is_dimension = stored[f"presentation.{table.table}"], isinstance(table, Dimension)
        columns = [c for c in table.columns if c in layout]
        versions = ["valid_from", "valid_to", "is_current", "is_placeholder", "is_deleted"]
        names = [*columns, *versions * is_dimension]
        query = f"""
            SELECT count(*) OVER (), {_PLACE}, {sql.names(names, "r")}
            FROM presentation.{table.table} AS r {_DELIVERY} WHERE {condition}
            ORDER BY {"r.valid_from DESC, " * is_dimension} r._record DESC {limit}
        """
        rows: list[Any] = [
            Row(total=total, file=file, line=line, values=dict(zip(names, values, strict=True)))
            for total, file, line, *values in reader.rows(query)
        ]
        return Row(name=table.table, role=role, columns=columns, rows=rows)

    members = set()
    for table in tables:
        found = listed(table, _has_key([table.key], key), None)
        members |= {table.table} if found.rows else set()
        yield found
    for table in (table for table in tables if table.table not in members):
        for reference in table.references:
            dimension, condition = reference.dimension, _has_key([reference.column], key)
            if dimension.table in members:  # Rows of a merged placeholder name another key.
                condition += f""" OR r.{reference.key} IN (
                    SELECT {dimension.surrogate_key} FROM presentation.{dimension.table} AS r
                    WHERE {_has_key([dimension.key], key)}
                )"""
            if reference.key in stored[f"presentation.{table.table}"]:
                yield listed(table, condition, reference.key.removesuffix("_key"))


def _has_key(keys: Iterable[Sequence[str]], wanted: str) -> str:
    """Whether any of these keys of the row `r`, or any part of one, is written so."""
    texts = {sql.as_text(part, "r") for key in keys if key for part in (key, *([c] for c in key))}
    return sql.either(f"{text} = {sql.literal(wanted)}" for text in sorted(texts))
