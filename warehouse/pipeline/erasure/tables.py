"""Take a person out of the rows of the star, its trail, and the other tables made from the log."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.table import Table
from warehouse.layout import TRAIL, VERSION, trail_of
from warehouse.log.changes import Changes
from warehouse.log.erased import Person
from warehouse.log.state import State
from warehouse.pipeline.erasure import records
from warehouse.pipeline.erasure.traces import Traces
from warehouse.pipeline.shapes import backup_of
from warehouse.star.target import Target


def stored_tables(state: State) -> dict[str, sql.Columns]:
    """Every table with its columns, the copies that are kept for a rollback included."""
    return {**state.layouts} | {
        backup_of(table, batch): layout
        for batch, undo in state.undo.items()
        for table, layout in undo["replaced"].items()
    }


def forms(state: State, *tables: str) -> Iterator[tuple[str, sql.Columns]]:
    """Each of these tables that exists, its trail, and their copies."""
    names = [name for table in tables for name in (table, trail_of(table))]
    names += [backup_of(name, batch) for name in names for batch in state.undo]
    stored = stored_tables(state)
    return ((name, stored[name]) for name in names if name in stored)


def rows_of(state: State, table: Table) -> Iterator[tuple[str, sql.Columns]]:
    target = Target.of(table)
    return forms(state, target.presented, target.result, target.rejoined)


def clear_rows(
    changes: Changes, traces: Traces, people: Sequence[Person], lookups: Mapping[str, str]
) -> None:
    """`lookups` has the stand-in for each other column by which references find the member."""
    spared = people[0].spared
    for (table, columns), beside in traces.in_tables.items():
        is_own = table in traces.own and columns == tuple(table.key)
        personal = {c for r in table.references if r.column == columns for c in r.personal}
        cleared = {
            column
            for column in beside
            if is_own
            or column in personal
            or not any(f"{v.source}.{v.columns[0]}" in spared for v in traces.copies(table, column))
        }
        for name, layout in rows_of(changes.state, table):
            if not set(columns) <= layout.keys():
                continue
            condition, values = _swapping(traces, columns, layout, people)
            gone = cleared & layout.keys() | _undeclared(table, layout)
            values |= sql.nulls({column: layout[column] for column in gone})
            values |= records.blanks(layout, ()) if "__text" in layout else {}
            if is_own and "_since" in layout:
                values |= {"is_deleted": "TRUE", "_record": "NULL"}
                values |= {
                    c: v for c, v in lookups.items() if table is traces.dimension and c in layout
                }
            changes.overwrite(name, condition, values, layout=layout)
    for dimension in traces.own:
        _clear_keys(changes, traces, dimension, people)


def clear_copies(changes: Changes, traces: Traces, values: Collection[str]) -> None:
    """In the trail of a Query's table, a row may have the person's value without their key."""
    cleared = traces.cleared()
    for table in traces.star.tables if values else ():
        texts = [column for column, kind in table.columns.items() if kind == "VARCHAR"]
        copies = [c for c in texts if cleared.intersection(traces.copies(table, c))]
        for name, layout in rows_of(changes.state, table):
            if table.table not in traces.star.plans or not name.startswith("history."):
                continue
            for column in (column for column in copies if layout.get(column) == "VARCHAR"):
                is_theirs = f"{sql.quote(column)} IN ({sql.literals(values)})"
                changes.overwrite(name, is_theirs, {column: "NULL"}, layout=layout)


def _swapping(
    traces: Traces, columns: Sequence[str], layout: sql.Columns, people: Sequence[Person]
) -> records.Rewrite:
    text = traces.text(sql.qualified(columns))
    values = {
        column: records.replacing(
            text, people, [sql.literal(p.stand_ins[part]) for p in people], layout[column]
        )
        for part, column in enumerate(columns)
        if people[0].stand_ins[part]
    }
    return f"{text} IN ({sql.literals(person.key for person in people)})", values


def _undeclared(table: Table, layout: sql.Columns) -> set[str]:
    """The stored columns that are no longer declared, other than surrogate keys."""
    others = layout.keys() - {*table.columns, *table.layout, *TRAIL, *VERSION}
    return {c for c in others if not c.startswith("_") and not c.endswith("_key")}


def _clear_keys(
    changes: Changes, traces: Traces, dimension: Dimension, people: Sequence[Person]
) -> None:
    target = Target.of(dimension)
    for name, layout in forms(changes.state, target.aliases):
        for side in ("key", "into"):
            columns = [f"{side}_{n}" for n in range(len(dimension.key))]
            if set(columns) <= layout.keys():
                changes.overwrite(name, *_swapping(traces, columns, layout, people), layout=layout)
    is_theirs = f"member IN ({sql.literals(person.key for person in people)})"
    replaced = sql.mapped("member", ((person.key, person.erased_key) for person in people))
    changes.overwrite(target.key_map, is_theirs, {"member": replaced})
    changes.session.remove("ledger.future", f"{target.own} AND {is_theirs}")
