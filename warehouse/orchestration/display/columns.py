"""Each asset's columns, and which columns of its parents they come from."""

from collections.abc import Iterable, Mapping
from typing import Any

import dagster as dg

from warehouse.declarations.column_notes import ColumnNote
from warehouse.declarations.table import Table
from warehouse.layout import FIXED
from warehouse.sql import Columns

Origins = dict[str, list[tuple[str, str]]]
"""For each column, the tables and columns that it is made from."""


def public_columns(table: str) -> Columns:
    return {name: kind for name, kind in FIXED[table].items() if not name.startswith("_")}


def column_schema(
    columns: Columns, notes: Mapping[str, ColumnNote], exception: str | None = None
) -> dict[str, Any]:
    """`exception` says which rows have NULL even in a column that is not nullable."""
    listed = []
    for name, kind in columns.items():
        description, is_nullable = notes.get(name, (None, True))
        other = [exception] if exception and not is_nullable else None
        constraints = dg.TableColumnConstraints(nullable=is_nullable, other=other)
        listed.append(dg.TableColumn(name, kind, description, constraints))
    return {"dagster/column_schema": dg.TableSchema(listed)}


def column_lineage(origins: Origins, keys: Mapping[str, dg.AssetKey]) -> dict[str, Any]:
    deps = {
        column: [dg.TableColumnDep(keys[table], there) for table, there in sorted(set(found))]
        for column, found in origins.items()
        if found
    }
    return {"dagster/column_lineage": dg.TableColumnLineage(deps)} if deps else {}


def copied(table: str, columns: Iterable[str]) -> Origins:
    return {column: [(table, column)] for column in columns}


def origins_in_table(table: Table) -> Origins:
    staged = f"stg_{table.source.name}"
    origins = copied(staged, table.shown_columns)
    origins |= {key: [(staged, day)] for key, day in getattr(table, "date_keys", {}).items()}
    for reference in table.references:
        dimension = reference.dimension
        origins[reference.key] = [(staged, column) for column in reference.reads]
        if dimension is not table:
            origins[reference.key].append((dimension.table, dimension.surrogate_key))
    return origins


def trace(sql: str, tables: Mapping[str, Columns]) -> tuple[list[str], Origins]:
    """The tables that a query reads, and its columns' origins, as far as SQLGlot can tell."""
    from sqlglot import exp, parse_one  # It is slow to import.
    from sqlglot.errors import SqlglotError
    from sqlglot.lineage import lineage
    from sqlglot.optimizer.scope import traverse_scope

    names = {name.lower(): name for name in tables}
    read: set[str] = set()
    origins: Origins = {}
    try:
        tree = parse_one(sql, dialect="duckdb")
        sources = (one for scope in traverse_scope(tree) for one in scope.sources.values())
        for table in (one for one in sources if isinstance(one, exp.Table)):
            table.set("db", None)
            read |= {table.name.lower()} & names.keys()
        schema = {name: dict(tables[names[name]]) for name in read}
        for column, node in lineage(
            None, tree, schema, dialect="duckdb", trim_selects=False
        ).items():
            origins[column] = [
                (names[leaf.source.name], there)
                for leaf in node.walk()
                if isinstance(leaf.source, exp.Table) and leaf.source.name in read
                for there in tables[names[leaf.source.name]]
                if there.lower() == exp.to_column(leaf.name).name
            ]
    except SqlglotError:
        pass
    return [names[name] for name in sorted(read)], origins
