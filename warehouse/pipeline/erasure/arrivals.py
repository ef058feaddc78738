"""Erase people from the records that arrive after their erasure."""

from collections.abc import Iterable, Iterator

import polars as pl

from warehouse import sql
from warehouse.declarations.source import Source
from warehouse.layout import trail_of
from warehouse.log import erased, store
from warehouse.log.relation import Relation, together
from warehouse.pipeline.erasure import records
from warehouse.pipeline.erasure.traces import Traces
from warehouse.quality.batch import Batch
from warehouse.quality.findings import COLUMNS
from warehouse.records import LOGGED


def all_traces(batch: Batch) -> Iterator[tuple[str, Traces]]:
    """Each name under which people were erased, with where today's declarations put their keys."""
    for name, identifier in erased.identifiers(batch):
        dimensions = [d for d in batch.star.dimensions if d.table == name]
        # A dimension that has been given another name still has its key.
        for dimension in dimensions or [d for d in batch.star.dimensions if [*d.key] == identifier]:
            if set(identifier) <= dimension.columns.keys():
                yield name, Traces(batch.star, dimension, identifier)


def without_people(
    batch: Batch, source: Source, rows: Relation, faults: Relation
) -> tuple[Relation, Relation]:
    """Screened records and their faults, as the log may keep them."""
    layout, theirs = source.columns | LOGGED, []
    for name, traces in all_traces(batch) if rows else ():
        for key in (key for key in traces.in_records if key[0].source == source.name):
            text = traces.text(value.sql for value in key)
            keyless = batch.keep("keyless", rows.where(records.keyless(key, layout)))
            keys = together([rows.select(f"{text} AS key"), _fields(batch, keyless)])
            if not (people := erased.recognise(batch, name, traces.identifier, str(keys))):
                continue
            rewrites = list(records.rewrites(traces, key, layout, people))
            if named := records.naming(batch, keyless, [person.key for person in people]):
                rewrites.append(records.unreadable(traces, source.name, layout, named))
            for condition, values in rewrites:
                theirs.append(batch.keep("erased", rows.where(condition), ["_record"]))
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
        clear_personal(batch, traces)


def note_keys(batch: Batch, traces: Traces) -> None:
    shared = traces.shared_parts
    places = {*traces.in_tables, (traces.dimension, traces.identifier)}
    for table, columns in sorted(places, key=str):
        is_own = table in traces.own and columns == tuple(table.key)
        hidden = [c for part, c in enumerate(columns) if is_own or part not in shared]
        if hidden not in (keys := batch.state.erased_keys.setdefault(table.table, [])):
            keys.append(hidden)


def clear_personal(batch: Batch, traces: Traces) -> None:
    """A record may have a row's personal value without its key: as a partial update, or a line
    that a Query joins to its order."""
    for table in batch.star.tables:
        is_direct = isinstance(table.source, Source)
        stored = f"presentation.{table.table}" if is_direct else f"ledger.result_{table.table}"
        for reference in table.references:
            if not reference.personal or (table, tuple(reference.column)) not in traces.in_tables:
                continue
            if is_direct and not (
                table.key
                and (table.partial or store.omittable(batch.state, table.source.sources[0]))
            ):
                continue
            is_theirs = sql.either(map(erased.is_stand_in, sql.qualified(reference.column)))
            if not (rows := batch.keep("theirs", batch.table(stored).where(is_theirs))):
                continue
            is_picked = f"_record IN (SELECT {sql.origin_of('r')} FROM {rows} AS r)"
            if is_direct:
                keys = f"SELECT {sql.as_text(table.key, 'r')} FROM {rows} AS r"
                is_picked = (
                    f"{sql.as_text(table.key)} IN ({keys}) AND {sql.any_null(reference.column)}"
                )
            inputs = {v for c in reference.personal for v in traces.lineages[table].inputs(c)}
            for source in {value.source for value in inputs}:
                for log, layout in store.tables_of(batch.state, source):
                    if own := {v.columns[0] for v in inputs if v.source == source} & layout.keys():
                        condition = f"{is_picked} AND {_any_value(own)}"
                        batch.session.rewrite_log(
                            log, layout, condition, records.blanks(layout, own)
                        )
            nulls = sql.nulls({column: table.columns[column] for column in reference.personal})
            for name in (stored, trail_of(stored)):
                batch.overwrite(name, f"{is_theirs} AND {_any_value(nulls)}", nulls)


def _any_value(columns: Iterable[str]) -> str:
    return sql.either(f"{column} IS NOT NULL" for column in sql.qualified(columns))
