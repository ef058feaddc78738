"""Find the columns of a table or query, and write the SQL that fetches each as text."""

import polars as pl

from warehouse.declarations.source import Source
from warehouse.declarations.sources.databases import Postgres
from warehouse.sources.chunks import LINE
from warehouse.sources.databases.failures import refused
from warehouse.sources.databases.postgres.session import Session, literal, quoted
from warehouse.sources.formats import headers


def relation(database: Postgres) -> str:
    """The table or query, as it is written after FROM."""
    return database.table or f"({(database.query or '').strip().rstrip(';')}\n)"


def fetched(session: Session, source: Source, database: Postgres) -> dict[str, str | None]:
    """Each column's SQL, by its name on the server. It is None for an undeclared column."""
    columns = [column for column in _columns(session, database) if column[0] != LINE]
    names = [name for name, _ in columns]
    is_related = any(headers.meanings(names, source))
    needed = headers.required(source) if is_related else headers.expected(source)
    header = headers.match(names, source, needed)
    values = {
        names[at]: _as_text(names[at], source.dtypes[name], source)
        for name, at in header.positions.items()
    }
    read = [*values, database.cursor]
    if denied := [quoted(name) for name, may_read in columns if name in read and not may_read]:
        raise refused(
            "The URL's user may not read every declared column and the cursor. Run: "
            f"GRANT SELECT ({', '.join(denied)}) ON {database.table} TO <user>."
        )
    return {name: values.get(name) for name, may_read in columns if may_read}


def _columns(session: Session, database: Postgres) -> list[tuple[str, bool]]:
    """Names, and whether each may be read. No value is fetched, so any type will do."""
    if database.table:
        return session.rows(f"""
            SELECT attname::text, has_column_privilege(attrelid, attnum, 'SELECT')
            FROM pg_attribute
            WHERE attrelid = {literal(database.table)}::regclass AND attnum > 0 AND NOT attisdropped
            ORDER BY attnum""")
    return session.rows(f"""
        SELECT json_object_keys(row_to_json(blank.*)), true
        FROM (SELECT empty.* FROM (SELECT) AS one
              LEFT JOIN (SELECT * FROM {relation(database)} origin LIMIT 0) AS empty ON true
        ) AS blank""")


def _as_text(column: str, dtype: pl.DataType, source: Source) -> str:
    """The server's own text is exact for every type, an `infinity` date included."""
    text = f"origin.{quoted(column)}::text"
    if source.decimal == "," and dtype.is_numeric():
        is_text = f"pg_typeof(origin.{quoted(column)}) IN ('text', 'varchar', 'bpchar')"
        return f"CASE WHEN {is_text} THEN {text} ELSE replace({text}, '.', ',') END"
    return text
