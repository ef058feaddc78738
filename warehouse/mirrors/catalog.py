"""What a mirror holds now, and its own list of the tables that the warehouse made there."""

import json
from dataclasses import asdict, dataclass, field

from warehouse.mirrors.postgres import Connection
from warehouse.sources.databases.postgres.session import literal

MADE = "quality._mirror"

_SCHEMAS = "'presentation', 'quality'"


@dataclass(frozen=True)
class Note:
    """What is remembered of a table."""

    warehouse: list[str] = field(default_factory=list)
    """Where the warehouse is, and when it began. It is the same one if either is the same."""
    version: str = ""
    """Differs after each publish."""
    purged: int = 0
    """Says which erasures and prunes have reached the table's file, and not only its rows."""
    comments: dict[str, str] = field(default_factory=dict)
    mark: list[int] | None = None


@dataclass
class Held:
    columns: dict[str, str]
    constraints: list[str]
    note: Note | None
    """None if the warehouse did not make it."""


def prepare(mirror: Connection) -> None:
    """Asking to create a schema that exists already would take a right that is not needed."""
    missing = f"SELECT s FROM unnest(ARRAY[{_SCHEMAS}]) AS s WHERE to_regnamespace(s) IS NULL"
    for (schema,) in mirror.rows(missing):
        mirror.run(f"CREATE SCHEMA {schema}")
    # A regclass follows the table itself, through a dump too, and not another that takes its name.
    mirror.run(f"CREATE TABLE IF NOT EXISTS {MADE} (made regclass, name text, note text)")


def read(mirror: Connection) -> dict[str, Held]:
    """Everything that takes up a table's name in the two schemas."""
    found = mirror.rows(
        f"""
        SELECT n.nspname || '.' || c.relname,
               (SELECT json_object_agg(attname, format_type(atttypid, atttypmod) ORDER BY attnum)
                FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)::text,
               (SELECT json_agg(conname) FROM pg_constraint WHERE conrelid = c.oid)::text,
               CASE WHEN m.made IS NOT NULL THEN coalesce(m.note, '{{}}') END
        FROM pg_class AS c
        JOIN pg_namespace AS n ON n.oid = c.relnamespace
        LEFT JOIN {MADE} AS m ON m.made = c.oid AND m.name = n.nspname || '.' || c.relname
        WHERE n.nspname IN ({_SCHEMAS})
        """
    )
    return {
        name: Held(
            json.loads(columns or "{}"),
            json.loads(constraints or "[]"),
            Note(**json.loads(note)) if note else None,
        )
        for name, columns, constraints, note in found
    }


def is_complete(mirror: Connection, held: dict[str, Held]) -> bool:
    """Whether no table that the warehouse made has been dropped or renamed since."""
    made = sum(one.note is not None for one in held.values())
    return mirror.rows(f"SELECT count(*) FROM {MADE}") == [(made,)]


def write(mirror: Connection, notes: dict[str, Note]) -> None:
    rows = ", ".join(
        f"({literal(name)}, {literal(name)}, {literal(json.dumps(asdict(note)))})"
        for name, note in notes.items()
    )
    mirror.run(f"DELETE FROM {MADE}")
    mirror.run(f"INSERT INTO {MADE} VALUES {rows}")
