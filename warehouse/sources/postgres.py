"""Extract a PostgreSQL table or query to a Parquet file, through ADBC.

A cursor's own high-water mark would miss a row that commits late. So the mark is the oldest
transaction that was still open when the extract began, and the next extract takes each row that
this or a later transaction wrote. Marks only rise, so whatever that repeats was in the extract
just before. Views and queries do not say which transaction wrote a row, and are read whole.
"""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import polars as pl

from warehouse.declarations.postgres import Postgres
from warehouse.declarations.source import Source
from warehouse.sources.chunks import LINE, UnreadableFile
from warehouse.sources.formats import headers

ROW_GROUP = 100_000
SESSION = (
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    "SET LOCAL TimeZone = 'UTC'",
    "SET LOCAL DateStyle = 'ISO'",
    "SET LOCAL extra_float_digits = 3",
)


class Extract(NamedTuple):
    mark: str | None
    is_whole: bool
    """Whether it has every row, as it has after the table is restored or rewritten."""


def extract(source: Source, mark: str | None, target: Path) -> Extract:
    """Write to `target` each row that the extract of `mark` may have missed."""
    database = source.database
    assert database is not None
    url = os.environ.get(database.url_env)
    if not url:
        raise _lost(f"The variable {database.url_env} is not set. Set it to the database's URL.")
    try:
        import adbc_driver_manager as adbc
        import adbc_driver_postgresql as driver
    except ImportError:
        raise _lost("Its driver is missing: pip install 'star-warehouse[postgres]'.") from None
    # The driver's errors may quote the URL, so the refusal is raised outside their handler.
    is_connected = False
    try:
        with driver.connect(url) as server, adbc.AdbcConnection(server) as connection:
            is_connected = True
            with adbc.AdbcStatement(connection) as statement:
                return _extract(Statements(statement), source, database, mark, target)
    except (adbc.Error, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        refusal = _refusal(error, url) if is_connected else _unreachable(error, database)
    target.unlink(missing_ok=True)
    raise refusal


class Statements:
    """Runs SQL, and streams results into Polars with no need of PyArrow."""

    def __init__(self, statement: Any) -> None:
        self._statement = statement

    def run(self, sql: str) -> None:
        self._statement.set_sql_query(sql)
        self._statement.execute_update()

    def scan(self, sql: str) -> pl.LazyFrame:
        self._statement.set_sql_query(sql)
        stream, _ = self._statement.execute_query()
        return pl.scan_arrow_c_stream(stream)

    def row(self, sql: str) -> tuple[Any, ...]:
        return self.scan(sql).collect().row(0)


def _extract(
    session: Statements, source: Source, database: Postgres, mark: str | None, target: Path
) -> Extract:
    for setting in SESSION:
        session.run(setting)
    relation = database.table or f"({(database.query or '').strip().rstrip(';')}\n)"
    names = _column_names(session, relation)
    header = headers.match(names, source, headers.required(source))
    values = {
        names[at]: _as_text(names[at], source.dtypes[name], source)
        for name, at in header.positions.items()
    }
    order = [f'{value} COLLATE "C"' for value in values.values()]
    condition, new_mark = "true", None
    if database.cursor:
        order.insert(0, f"origin.{_quoted(database.cursor)}")
    if database.cursor and database.table:
        condition, new_mark = _written_since(session, database.table, mark)
    # An undeclared column is named, so that it can be reported, but its values stay behind.
    columns = ", ".join(f"{values.get(name, 'NULL::text')} AS {_quoted(name)}" for name in names)
    sql = f"SELECT {columns} FROM {relation} origin WHERE {condition} ORDER BY {', '.join(order)}"
    session.scan(sql).sink_parquet(target, row_group_size=ROW_GROUP)
    [is_whole] = session.row(
        f"SELECT NOT EXISTS (SELECT FROM {relation} origin WHERE NOT ({condition}))"
    )
    return Extract(new_mark, is_whole)


def _column_names(session: Statements, relation: str) -> list[str]:
    nothing = session.scan(f"SELECT * FROM {relation} origin LIMIT 0").collect()
    return [name for name in nothing.columns if name != LINE]


def _as_text(column: str, dtype: pl.DataType, source: Source) -> str:
    """The server's own text is exact for every type, an `infinity` date included."""
    text = f"origin.{_quoted(column)}::text"
    if source.decimal == "," and dtype.is_numeric():
        is_text = f"pg_typeof(origin.{_quoted(column)}) IN ('text', 'varchar', 'bpchar')"
        return f"CASE WHEN {is_text} THEN {text} ELSE replace({text}, '.', ',') END"
    return text


def _written_since(session: Statements, table: str, mark: str | None) -> tuple[str, str | None]:
    """The condition for the rows written since `mark`, and the next mark."""
    name = table.replace("'", "''")
    kind, identity, oldest, newest = session.row(f"""
        SELECT relkind::text,
               (SELECT oid FROM pg_database WHERE datname = current_database()) || '.' || oid,
               txid_snapshot_xmin(txid_current_snapshot()),
               txid_snapshot_xmax(txid_current_snapshot())
        FROM pg_class WHERE oid = '{name}'::regclass""")
    if kind not in ("r", "p"):
        return "true", None
    new_mark = f"{identity}:{oldest}"
    marked, _, since = (mark or "").partition(":")
    if marked != identity or int(since) > oldest:
        return "true", new_mark
    # A row keeps only the low 32 bits of its transaction's number.
    distance = f"(origin.xmin::text::bigint - {int(since)}) & 4294967295"
    return f"({distance}) < {newest - int(since)}", new_mark


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _lost(message: str) -> UnreadableFile:
    return UnreadableFile(message, reason="ConnectionLost")


def _unreachable(error: BaseException, database: Postgres) -> UnreadableFile:
    """Only known phrases are passed on: the rest may be any part of a mistyped URL."""
    known = re.search(
        "Connection refused|password authentication failed|no password supplied|timeout expired"
        "|could not translate host name|no pg_hba.conf entry|does not exist|too many clients",
        str(error),
    )
    cause = f" ({known[0]})" if known else ""
    return _lost(
        f"The database cannot be reached{cause}. Check the server and the URL in "
        f"{database.url_env}."
    )


def _refusal(error: BaseException, url: str) -> UnreadableFile:
    said = re.search(r"ERROR: +(.*)", str(error))
    if not said:
        return _lost("The extract broke off: the connection was lost or the disk is full.")
    cause = said[1]
    for password in re.findall(r"(?:://[^:@/]*:|password\s*=\s*'?)([^@&\s']+)", url):
        cause = cause.replace(password, "***").replace(unquote(password), "***")
    return UnreadableFile(
        f"The database refused the extract: {cause}. Check table=, query= and cursor=.",
        reason="QueryFailed",
    )
