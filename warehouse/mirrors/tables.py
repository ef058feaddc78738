"""What a mirror should hold: each table with its columns, keys and comments."""

import re
from dataclasses import dataclass, field, replace

from warehouse import sql
from warehouse.declarations.column_notes import table_comments
from warehouse.declarations.star import Star
from warehouse.engines.base import Reader
from warehouse.layout import FORMAT_VERSION
from warehouse.log.state import State
from warehouse.mirrors.postgres import Refused
from warehouse.pipeline.migration.shapes import converted
from warehouse.quality.views import star_views

_LONGEST_NAME = 63
_LONGEST_KEY = 600
"""In characters. PostgreSQL cannot index more than 2,704 bytes."""

# Each type's spelling is PostgreSQL's own, and DuckDB reads it too.
_TYPES = {
    "boolean": "boolean",
    "u?tinyint|smallint": "smallint",
    "usmallint|integer": "integer",
    "uinteger|bigint": "bigint",
    "ubigint": "numeric(20,0)",
    "u?hugeint": "numeric(38,0)",
    r"decimal\((\d+), ?(\d+)\)": r"numeric(\1,\2)",
    "float|real": "real",
    "double": "double precision",
    "date": "date",
    r"time(\(\d+\))?": "time without time zone",
    r"timestamp(_\w+|\(\d+\))?": "timestamp without time zone",
    r"timestamp(\(\d+\))? with time zone": "timestamp with time zone",
    "blob|varbinary": "bytea",
}

_FIXED = {
    "presentation.dim_date": ("date_key", "One row for each day."),
    "presentation.dim_audit": ("audit_key", "Which batch wrote a row, and what flagged it."),
    "quality.batch": ("batch_id", "One row for each batch, published or not."),
    "quality.dim_screen": ("screen_key", "One row for each definition that a screen has had."),
    "quality.error_event": ("error_event_key", "One row for each screen that a record failed."),
}
_NOTES = {
    "valid_from": "When this version of the member began.",
    "valid_to": "When this version of the member ended.",
    "is_current": "Whether this is the member's latest version.",
    "is_placeholder": "Whether this row stands in for a member that has not arrived yet.",
}


@dataclass(frozen=True)
class Table:
    name: str
    """`schema.name`, in lower case."""
    columns: dict[str, str]
    key: list[str] = field(default_factory=list)
    references: dict[str, str] = field(default_factory=dict)
    """Each foreign key's column, with the table that it points at."""
    comments: dict[str, str] = field(default_factory=dict)
    """By column. That of the table itself has the name ''."""
    picked_from: tuple[str, str] | None = None
    """For a view that only filters a table: that table, and the condition."""


def mirrored_tables(star: Star, state: State, reader: Reader) -> list[Table]:
    """What the warehouse itself keeps in `presentation` and `quality`. Views become tables."""
    shapes = converted(state) if state.format < FORMAT_VERSION else state.shapes
    marts = (f"presentation.{name}" for name, _ in (*state.marts, *state.undeclared_marts))
    views = state.views | star_views(star, replace(state, shapes=shapes))  # Format 1 listed none.
    ours = {name.lower() for name in (*state.layouts, *views, *marts)} & reader.tables()
    tables = {
        name: Table(name, {c: _type_of(kind) for c, kind in reader.column_types(name).items()})
        for name in sorted(ours)
        if name.startswith(("presentation.", "quality."))
    }
    for name in tables.keys() & _FIXED.keys():
        column, comment = _FIXED[name]
        tables[name] = replace(tables[name], key=[column], comments={"": comment})
    for own, shape in shapes.items():
        table = tables[f"presentation.{own}".lower()]
        if own.startswith("dim_"):
            key = _spelled(table, [f"{own.removeprefix('dim_')}_key"])
        else:
            key = _key_of_fact(reader, table, _spelled(table, shape["key"]))
        targets = {column: target[0] for column, target in shape["references"].items()}
        targets |= dict.fromkeys(shape["dates"], "dim_date") | {"audit_key": "dim_audit"}
        parents = (f"presentation.{target}".lower() for target in targets.values())
        references = dict(zip(_spelled(table, list(targets)), parents, strict=True))
        if "paused_at" in shape:  # Nothing keeps the keys of an undeclared table valid.
            references = {}
        tables[table.name] = replace(
            table, key=key, references=references, comments=_comments(star, table, references)
        )
        if view := state.views.get(members := f"presentation.members_{own.removeprefix('dim_')}"):
            picked = table.name, view.rpartition("WHERE ")[2].strip()
            tables[members.lower()] = replace(tables[members.lower()], key=key, picked_from=picked)
    for table in tables.values():
        for name in (table.name.partition(".")[2], *table.columns):
            if len(name.encode()) > _LONGEST_NAME:
                raise Refused(
                    f"The name {name!r} in {table.name} is longer than the {_LONGEST_NAME} bytes "
                    "that PostgreSQL allows. Shorten it."
                )
    return list(tables.values())


def _type_of(kind: str) -> str:
    """Any other type, such as a mart's list or interval, is mirrored as its text."""
    matches = ((re.fullmatch(pattern, kind.lower()), to) for pattern, to in _TYPES.items())
    return next((found.expand(to) for found, to in matches if found), "text")


def _spelled(table: Table, columns: list[str]) -> list[str]:
    """Trino keeps names in lower case."""
    return [name if name in table.columns else name.lower() for name in columns]


def _key_of_fact(reader: Reader, table: Table, declared: list[str]) -> list[str]:
    """`_record` serves where the declared key cannot, as when an erasure has put NULL in it."""
    lengths = [f"length({sql.quote(c)})" for c in declared if table.columns[c] == "text"]
    is_unfit = f"{sql.any_null(declared)} OR {' + '.join(lengths) or 0} > {_LONGEST_KEY}"
    if declared and not reader.rows(f"SELECT 1 FROM {table.name} WHERE {is_unfit} LIMIT 1"):
        return declared
    return ["_record"]


def _comments(star: Star, table: Table, references: dict[str, str]) -> dict[str, str]:
    own = table.name.partition(".")[2]
    notes = {column: f"A key of {parent}." for column, parent in references.items()}
    notes |= _NOTES if own.startswith("dim_") else {}
    for declared in (one for one in star.tables if one.table.lower() == own):
        notes[""] = f"Loaded from {', '.join(s.name for s in declared.source.sources)}."
        for described in table_comments([declared]).values():
            notes |= {column: text for column, text in described.items() if text}
    named = zip(_spelled(table, list(notes)), notes.values(), strict=True)
    return {column: text for column, text in named if column in ("", *table.columns)}
