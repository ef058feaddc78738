"""Create and alter a mirror's tables. Each is altered in place, so that its grants stay."""

import re

import xxhash

from warehouse import sql
from warehouse.mirrors.catalog import Held
from warehouse.mirrors.postgres import Connection
from warehouse.mirrors.tables import Table
from warehouse.mirrors.views import set_aside
from warehouse.sources.databases.postgres.session import literal

PRIMARY, FOREIGN = "pkey", "fkey"


def create(mirror: Connection, table: Table) -> None:
    mirror.run(f"CREATE TABLE {table.name} ({definitions(table.columns)})")


def definitions(columns: sql.Columns) -> str:
    return ", ".join(f"{sql.quote(name)} {kind}" for name, kind in columns.items())


def retyped(table: Table, held: Held) -> list[str]:
    return [name for name, kind in table.columns.items() if held.columns.get(name, kind) != kind]


def alter(mirror: Connection, table: Table, held: Held) -> None:
    """If a column changes its type, the table is left empty."""
    changes = [f"DROP {sql.quote(name)}" for name in held.columns if name not in table.columns]
    changes += [
        f"ADD {sql.quote(name)} {kind}"
        for name, kind in table.columns.items()
        if name not in held.columns
    ]
    if changes:
        mirror.run(f"ALTER TABLE {table.name} {', '.join(changes)}")
    if names := retyped(table, held):
        changes = [f"ALTER {sql.quote(c)} TYPE {table.columns[c]} USING NULL" for c in names]
        mirror.run(f"DELETE FROM {table.name}")
        with set_aside(mirror, table.name, names):
            mirror.run(f"ALTER TABLE {table.name} {', '.join(changes)}")


def keys(table: Table, kind: str) -> dict[str, str]:
    """Each constraint's definition, under a name that changes with it."""
    if kind == PRIMARY:
        found = {"": f"PRIMARY KEY ({sql.names(table.key)})"} if table.key else {}
    else:  # A changed member is deleted and inserted, so the check has to wait until both are done.
        found = {
            column: f"FOREIGN KEY ({sql.quote(column)}) REFERENCES {parent} INITIALLY DEFERRED"
            for column, parent in table.references.items()
        }
    own = table.name.partition(".")[2]
    named = {}
    for column, text in found.items():
        digest = xxhash.xxh32_hexdigest(f"{own} {text}".encode())
        named[f"{(column or own).lower()[:40]}_{digest}_{kind}"] = text
    return named


def drop_keys(mirror: Connection, name: str, held: Held, kind: str, kept: dict[str, str]) -> None:
    """A constraint that somebody else has added stays."""
    for constraint in set(held.constraints) - kept.keys():
        if re.search(rf"_[0-9a-f]{{8}}_{kind}$", constraint):
            mirror.run(f"ALTER TABLE {name} DROP CONSTRAINT {sql.quote(constraint)}")
            held.constraints.remove(constraint)
            if kind == PRIMARY:
                changes = ", ".join(f"ALTER {c} DROP NOT NULL" for c in sql.qualified(held.columns))
                mirror.run(f"ALTER TABLE {name} {changes}")


def add_keys(mirror: Connection, table: Table, held: Held | None, kind: str) -> None:
    for name, text in keys(table, kind).items():
        if not held or name not in held.constraints:
            mirror.run(f"ALTER TABLE {table.name} ADD CONSTRAINT {sql.quote(name)} {text}")


def index_references(mirror: Connection, table: Table, parent: str) -> None:
    """Without an index, PostgreSQL reads the whole table for each member that is deleted."""
    for name, column in zip(keys(table, FOREIGN), table.references, strict=True):
        if table.references[column] == parent:
            index = sql.quote(f"{name}_idx")
            mirror.run(f"CREATE INDEX IF NOT EXISTS {index} ON {table.name} ({sql.quote(column)})")


def comment(mirror: Connection, table: Table, before: dict[str, str]) -> None:
    for column in ("", *table.columns):
        if (text := table.comments.get(column)) != before.get(column):
            on = f"COLUMN {table.name}.{sql.quote(column)}" if column else f"TABLE {table.name}"
            mirror.run(f"COMMENT ON {on} IS {literal(text) if text else 'NULL'}")
