"""Fetch every row of a table or query from any SQLAlchemy URL, with one statement.

One statement sees either all of a writer's transaction or none of it.
"""

from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from types import NoneType
from typing import Any

import polars as pl
import sqlalchemy as sa
from polars.io.plugins import register_io_source

from warehouse.declarations.source import Source
from warehouse.declarations.sources.databases import Database
from warehouse.sources.chunks import LINE, UnreadableFile
from warehouse.sources.databases import failures, mysql
from warehouse.sources.databases.columns import ROW_GROUP, declared_columns, relation

_SPELLED_BY_POLARS = {str, int, float, date, NoneType}


def fetch(source: Source, database: Database, target: Path) -> None:
    """The libraries' errors may quote the URL, so a refusal is raised outside their handler."""
    url, is_connected = failures.url_of(database), False
    try:
        with _connect(url) as connection:
            is_connected = True
            return _Fetch(connection, source, database).write(target)
    except UnreadableFile as error:
        refusal = error
    except ImportError as error:
        refusal = failures.missing_driver("mysql" if mysql.is_its(url) else None, error.name)
    except sa.exc.NoSuchModuleError:
        refusal = failures.lost("SQLAlchemy has no dialect for its URL. Install the database's.")
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A library that is written in Rust reports by a panic.
        refusal = _cause(error, url) if is_connected else failures.unreachable(error, database)
    target.unlink(missing_ok=True)
    raise refusal


def _connect(text: str) -> sa.Connection:
    url = sa.make_url(text)
    if url.drivername in ("mysql", "mariadb"):
        url = url.set(drivername=f"{url.drivername}+pymysql")
    if url.get_backend_name() == "sqlite" and "uri" not in url.query:
        Path(url.database or "").open("rb").close()  # SQLite would create a file that is missing.
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    return engine.connect().execution_options(no_parameters=True, stream_results=True)


def _cause(error: BaseException, url: str) -> UnreadableFile:
    if isinstance(error, sa.exc.DBAPIError):
        said = str(error.orig.args[-1] if error.orig and error.orig.args else error.orig)
        if not error.connection_invalidated:
            return failures.refused_by_server(said, url)
        return failures.broken_off(said, url)
    if message := mysql.server_message(error):
        return failures.refused_by_server(message, url)
    return failures.broken_off(str(error), url)


class _Fetch:
    def __init__(self, connection: sa.Connection, source: Source, database: Database) -> None:
        self._connection, self._source = connection, source
        self._is_mysql = connection.dialect.name in ("mysql", "mariadb")
        self._origin = f"{self._table(database.table) or relation(database)} origin"
        cursor = database.cursor
        self._order = f" ORDER BY origin.{self._quoted(cursor)}" if cursor else ""

    def write(self, target: Path) -> None:
        """An undeclared column is named, so that it can be reported, but its values stay behind."""
        with self._connection.exec_driver_sql(f"SELECT * FROM {self._origin} WHERE 1 = 0") as none:
            described = [column[:2] for column in none.cursor.description if column[0] != LINE]
        types = dict(described)
        declared = declared_columns([name for name, _ in described], self._source)
        commas = [self._wants_comma(column) for column in declared.values()]
        values = [f"origin.{self._quoted(name)}" for name in declared]
        if self._is_mysql:
            kinds = dict(zip(values, map(types.get, declared), strict=True))
            values = mysql.exact_values(self._connection, self._origin, kinds, commas)
        listed = ", ".join(f"{value} AS c{at}" for at, value in enumerate(values))
        select = f"SELECT {listed} FROM {self._origin}{self._order}"
        if self._is_mysql and (url := mysql.columnar_url(self._connection.engine.url)):
            batches = mysql.batches(url, select)
        else:
            batches = self._batches(select, commas)
        named = [pl.nth(at).alias(name) for at, name in enumerate(declared)]
        blanks = [pl.lit(None).alias(name) for name in types if name not in declared]
        columns = {column.meta.output_name(): column for column in (*named, *blanks)}
        _write(batches, [columns[name] for name in types], target)

    def _batches(self, select: str, commas: Sequence[bool]) -> Iterator[pl.DataFrame]:
        """As text: in SQLite, the values of one column need not have one type."""
        yield pl.DataFrame(schema={f"c{at}": pl.String for at in range(len(commas))})
        for rows in self._connection.exec_driver_sql(select).partitions(ROW_GROUP):
            texts = map(_as_text, zip(*rows, strict=True), commas)
            yield pl.DataFrame({f"c{at}": text for at, text in enumerate(texts)})

    def _wants_comma(self, column: str) -> bool:
        return self._source.decimal == "," and self._source.dtypes[column].is_numeric()

    def _table(self, table: str | None) -> str | None:
        """A name is quoted where it needs that, unless it has been already."""
        if not table or not set(table).isdisjoint('"`['):
            return table
        return ".".join(map(self._connection.dialect.identifier_preparer.quote, table.split(".")))

    def _quoted(self, name: str) -> str:
        dialect = self._connection.dialect
        quoted = dialect.identifier_preparer.quote(name)
        return quoted.replace("%%", "%") if "format" in dialect.paramstyle else quoted


def _as_text(values: Sequence[Any], wants_comma: bool) -> pl.Series:
    if wants_comma or not set(map(type, values)) <= _SPELLED_BY_POLARS:
        values = [_spelled(value, wants_comma) for value in values]
    return pl.Series(values, dtype=pl.String, strict=False)


def _spelled(value: object, wants_comma: bool) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes | memoryview):
        return rf"\x{value.hex()}"
    return str(value).replace(".", ",") if wants_comma else str(value)


def _write(batches: Iterator[pl.DataFrame], columns: list[pl.Expr], target: Path) -> None:
    """The first batch gives the types. Polars asks for the others from threads of its own."""
    failure: list[BaseException] = []

    def others(*_: object) -> Iterator[pl.DataFrame]:
        try:
            yield from batches
        except BaseException as error:  # Polars would keep only its text.
            failure.append(error)

    rows = register_io_source(others, schema=next(batches).schema).select(columns)
    rows.sink_parquet(
        target, compression="uncompressed", statistics=False, row_group_size=ROW_GROUP
    )
    if failure:
        raise failure[0]
