"""Erase people from the records that arrive after their erasure."""

from collections.abc import Iterator
from functools import lru_cache

import polars as pl

from warehouse import sql
from warehouse.declarations.source import Source
from warehouse.log import erased
from warehouse.log.relation import Relation, together
from warehouse.pipeline.erasure import personal, records
from warehouse.pipeline.erasure.traces import Traces
from warehouse.quality.batch import Batch
from warehouse.quality.findings import COLUMNS
from warehouse.records import LOGGED

_traces = lru_cache(16)(Traces)


def all_traces(batch: Batch) -> Iterator[tuple[str, Traces]]:
    """Each name under which people were erased, with where today's declarations put their keys."""
    for name, identifier in erased.identifiers(batch):
        dimensions = [d for d in batch.star.dimensions if d.table == name]
        # A dimension that has been given another name still has its key.
        for dimension in dimensions or [d for d in batch.star.dimensions if [*d.key] == identifier]:
            if set(identifier) <= dimension.columns.keys():
                yield name, _traces(batch.star, dimension, tuple(identifier))


def without_people(
    batch: Batch, source: Source, rows: Relation, faults: Relation
) -> tuple[Relation, Relation]:
    """Screened records and their faults, as the log may keep them."""
    layout, theirs = source.columns | LOGGED, []
    for name, traces in all_traces(batch) if rows else ():
        for key in (key for key in traces.in_records if key[0].source == source.name):
            text = traces.text(value.sql for value in key)
            keyless = batch.materialize("keyless", rows.where(records.keyless(key, layout)))
            keys = together([rows.select(f"{text} AS key"), _fields(batch, keyless)])
            if not (people := erased.recognise(batch, name, traces.identifier, str(keys))):
                continue
            rewrites = list(records.rewrites(traces, key, layout, people))
            if named := records.naming(batch, keyless, [person.key for person in people]):
                rewrites.append(records.unreadable(traces, source.name, layout, named))
            for condition, values in rewrites:
                theirs.append(batch.materialize("erased", rows.where(condition), ["_record"]))
                rows = rows.select(sql.selecting(sql.rewritten(layout, condition, values)))
    if not (found := together(theirs)) or not faults:
        return rows, faults
    values = {"value": "NULL", "message": sql.literal(records.ERASED_TEXT)}
    columns = [column for column in COLUMNS if column != "record_id"]
    is_theirs = f"_record IN (SELECT _record FROM {found} AS e)"
    return rows, faults.select(sql.selecting(sql.rewritten(columns, is_theirs, values)))


def _fields(batch: Batch, rows: Relation) -> Relation:
    """Everything in the text of these records that could be a key."""
    if not rows:
        return rows
    texts = batch.session.frame(f"SELECT __text FROM {rows}", ["key"])["key"]
    fields = texts.str.replace_all("\\t", ",", literal=True).str.extract_all(records.FIELD)
    frame = pl.DataFrame(fields.explode().str.strip_chars().unique())
    frame.write_parquet((folder := batch.new_folder("fields")) / "rows.parquet")
    return batch.stage("fields", folder, {"key": "VARCHAR"}, frame.height)


def clear_personal_values(batch: Batch) -> None:
    for _, traces in all_traces(batch):
        personal.clear(batch, traces)


def note_keys(batch: Batch, traces: Traces) -> None:
    shared = traces.shared_parts
    places = {*traces.in_tables, (traces.dimension, traces.identifier)}
    for table, columns in sorted(places, key=str):
        is_own = table in traces.own and columns == tuple(table.key)
        hidden = [c for part, c in enumerate(columns) if is_own or part not in shared]
        if hidden not in (keys := batch.state.erased_keys.setdefault(table.table, [])):
            keys.append(hidden)
