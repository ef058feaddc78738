"""Find the columns of a table or query, and write the SQL that fetches each as text."""

import polars as pl

from warehouse.declarations.source import Source
from warehouse.declarations.sources.databases import Database
from warehouse.sources.chunks import LINE
from warehouse.sources.databases.columns import declared_columns, relation
from warehouse.sources.databases.failures import refused
from warehouse.sources.databases.postgres.session import Session, literal, quoted


def fetched(session: Session, source: Source, database: Database) -> dict[str, str | None]:
    """Each column's SQL, by its name on the server. It is None for an undeclared column."""
    columns = [column for column in _columns(session, database) if column[0] != LINE]
    declared = declared_columns([name for name, _ in columns], source)
    values = {name: _as_text(name, source.dtypes[own], source) for name, own in declared.items()}
    read = [*values, database.cursor]
    if denied := [quoted(name) for name, may_read in columns if name in read and not may_read]:
        raise refused(
            "The URL's user may not read every declared column and the cursor. Run: "
            f"GRANT SELECT ({', '.join(denied)}) ON {database.table} TO <user>."
        )
    return {name: values.get(name) for name, may_read in columns if may_read}


def _columns(session: Session, database: Database) -> list[tuple[str, bool]]:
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
