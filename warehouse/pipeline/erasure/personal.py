"""Clear the `personal` values of records that do not have the person's key themselves.

Such a record is a partial update, a line that a Query joins to its order, or one whose row finds
the member `via` another.
"""

from warehouse import sql
from warehouse.declarations.reference import Reference
from warehouse.declarations.table import Table
from warehouse.log import erased, store
from warehouse.log.relation import Relation, together
from warehouse.pipeline.erasure import records, tables
from warehouse.pipeline.erasure.traces import Traces
from warehouse.quality.batch import Batch


def clear(batch: Batch, traces: Traces) -> None:
    for table in batch.star.tables:
        for reference in table.references:
            if reference.personal and (is_theirs := _is_theirs(batch, traces, table, reference)):
                _clear(batch, traces, table, reference, is_theirs)


def _is_theirs(batch: Batch, traces: Traces, table: Table, reference: Reference) -> str | None:
    """Picks the erased members' rows, unless each record of such a row has the key."""
    dimension, source = reference.dimension, table.source.sources[0]
    if reference.via and dimension in traces.own:
        members = f"presentation.{dimension.table} WHERE {erased.has_stand_in(dimension.key)}"
        return f"{reference.key} IN (SELECT {dimension.surrogate_key} FROM {members})"
    is_merged = table.key and (table.partial or store.omittable(batch.state, source))
    is_spread = is_merged or table.source is not source
    if is_spread and (table, tuple(reference.column)) in traces.in_tables:
        return erased.has_stand_in(reference.column)
    return None


def _clear(
    batch: Batch, traces: Traces, table: Table, reference: Reference, is_theirs: str
) -> None:
    stored = dict(tables.rows_of(batch.state, table))
    needed = {*table.key, *(reference.column or [reference.key])}
    found = [Relation(name, 1).where(is_theirs) for name in stored if needed <= stored[name].keys()]
    if not (rows := batch.materialize("theirs", together(found, ["_record", *table.key]))):
        return
    is_picked = f"_record IN (SELECT {sql.origin_of('r')} FROM {rows} AS r)"
    if table.key and table.table not in batch.star.plans:
        keys = f"SELECT {sql.as_text(table.key, 'r')} FROM {rows} AS r"
        is_update = f"{sql.as_text(table.key)} IN ({keys}) AND {sql.any_null(reference.reads)}"
        is_picked = sql.either([is_picked, is_update])
    inputs = {v for column in reference.personal for v in traces.lineages[table].inputs(column)}
    for source in {value.source for value in inputs}:
        for log, layout in store.tables_of(batch.state, source):
            if own := {v.columns[0] for v in inputs if v.source == source} & layout.keys():
                condition = f"{is_picked} AND NOT {_all_null(own)}"
                batch.session.rewrite_log(log, layout, condition, records.blanks(layout, own))
    for name, types in stored.items():
        if own := types.keys() & reference.personal:
            condition = f"_record IN (SELECT _record FROM {rows}) AND NOT {_all_null(own)}"
            batch.overwrite(name, condition, dict.fromkeys(own, "NULL"), types)


def _all_null(columns: set[str]) -> str:
    return f"({' AND '.join(f'{column} IS NULL' for column in sql.qualified(columns))})"
