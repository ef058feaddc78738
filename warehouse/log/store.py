"""One source's part of the record log: every record that it has delivered, as it was screened.

The log only grows. A record that is screened again, by `replay`, `fix` or `rebuild`, gets a new
entry, and a row in `ledger.rescreened` says that its older entries no longer count.
"""

from collections.abc import Iterator
from pathlib import Path

from warehouse import sql
from warehouse.declarations.columns import fits
from warehouse.declarations.source import Source
from warehouse.engines.base import Reader
from warehouse.log.changes import Changes
from warehouse.log.relation import Relation
from warehouse.log.state import State
from warehouse.records import LOGGED, REJECT, marker

RESCREENED = "ledger.rescreened"


def tables_of(state: State, source: str) -> Iterator[tuple[str, dict[str, str]]]:
    """A source's log has one table for each set of columns that has been declared for it."""
    for number, columns in enumerate(state.logs.get(source, []), 1):
        yield f"log_{source.lower()}_{number}", columns | LOGGED


def append(
    changes: Changes, source: str, columns: sql.Columns, rows: Relation, folder: Path | None = None
) -> None:
    """`folder` may hold the rows as Parquet."""
    layouts = changes.state.logs.setdefault(source, [])
    if columns not in layouts:
        layouts.append(dict(columns))
    table, layout = list(tables_of(changes.state, source))[layouts.index(dict(columns))]
    changes.session.append_log(table, layout, str(rows), folder)


def entries(reader: Reader, state: State, source: Source, size: int) -> Relation:
    """Every entry, with today's columns and types, whether or not a later one replaces it."""
    parts = [
        _as_declared(reader.read_log(table, stored), stored, source.columns)
        for table, stored in tables_of(state, source.name)
    ]
    if not parts or not size:
        return Relation()
    return Relation(parts[0] if len(parts) == 1 else sql.union(parts), size)


def read(changes: Changes, source: Source, size: int) -> Relation:
    """The entries that count. There are at most `size`."""
    if not (rows := entries(changes.session, changes.state, source, size)):
        return rows
    rescreened = changes.table(RESCREENED).where(f"source = {sql.literal(source.name)}")
    if not (rescreened := changes.materialize("rescreened", rescreened)):
        return rows
    return Relation(
        f"""(
            SELECT r.* FROM {rows} AS r
            ANTI JOIN {rescreened} AS one ON one._record = r._record AND one._batch > r._batch
            ANTI JOIN {rescreened.where("_record IS NULL")} AS whole
              ON whole.delivery_id = {sql.delivery_of("r")} AND whole._batch > r._batch
        )""",
        size,
    )


def omittable(state: State, source: Source) -> tuple[str, ...]:
    """The columns that some records may say nothing about."""
    return tuple(
        name
        for name, declared in source.schema.columns.items()
        if source.unchanged
        or not declared.required
        or name in (*added_columns(state, source), *state.pruned_columns.get(source.name, ()))
    )


def added_columns(state: State, source: Source) -> list[str]:
    """The columns that were declared after some records had arrived."""
    layouts = state.logs.get(source.name, [])
    return [name for name in source.columns if any(name not in layout for layout in layouts)]


def _as_declared(table: str, stored: sql.Columns, declared: sql.Columns) -> str:
    """A column that was not declared yet is omitted. A value that fits no longer fails."""
    listed = {column: sql.quote(column) for column in (*declared, *LOGGED)}
    spellings, losses = {name.lower(): name for name in stored}, []
    for column, kind in declared.items():
        name = sql.quote(old := spellings.get(column.lower(), column))
        if old not in stored:
            listed[column] = f"CAST(NULL AS {kind})"
            listed["__omitted"] = (
                f"coalesce({listed['__omitted']}, '') || {sql.literal(marker(column))}"
            )
        elif fits(stored[old], kind):
            listed[column] = name if stored[old] == kind else f"CAST({name} AS {kind})"
        else:
            listed[column] = cast = f"TRY_CAST({name} AS {kind})"
            back = f"TRY_CAST({cast} AS {stored[old]})"
            is_lost = f"{name} IS NOT NULL AND {cast} IS NULL"
            if stored[old] != "VARCHAR" or kind != "DOUBLE":
                is_lost = f"{name} IS DISTINCT FROM {back}"
            losses.append((is_lost, f"WrongType: its value of {column} does not fit {kind}."))
    if losses:
        cases = " ".join(f"WHEN {test} THEN {sql.literal(reason)}" for test, reason in losses)
        is_lost = sql.either(test for test, _ in losses)
        text = sql.as_json([column for column in stored if column not in LOGGED], "r")
        listed["_severity"] = (
            f"CAST(CASE WHEN {is_lost} THEN {REJECT} ELSE _severity END AS TINYINT)"
        )
        listed["__reason"] = f"coalesce(__reason, CASE {cases} END)"
        listed["__text"] = f"coalesce(__text, CASE WHEN {is_lost} THEN {text} END)"
    return f"(SELECT {sql.selecting(listed)} FROM {table} AS r)"
