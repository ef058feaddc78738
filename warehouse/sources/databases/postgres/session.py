"""A connection to the server, on which SQL is run and its results are streamed into Polars."""

import re
from typing import Any

import polars as pl

_BEGIN = (
    "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY",
    "SET LOCAL client_encoding = 'UTF8'",
    "SET LOCAL TimeZone = 'UTC'",
    "SET LOCAL DateStyle = 'ISO'",
    "SET LOCAL IntervalStyle = 'postgres'",
    "SET LOCAL extra_float_digits = 3",
)
_FIRST_USER_OID = 16384


class Session:
    """Wraps an ADBC statement, so that there is no need of PyArrow."""

    def __init__(self, statement: Any) -> None:
        self._statement = statement

    def begin(self) -> None:
        """Start a transaction. Each statement in it has its own snapshot; locks last to its end."""
        for statement in _BEGIN:
            self.run(statement)

    def run(self, sql: str) -> None:
        self._statement.set_sql_query(sql)
        self._statement.execute_update()

    def scan(self, sql: str) -> pl.LazyFrame:
        self._statement.set_sql_query(sql)
        stream, _ = self._statement.execute_query()
        return pl.scan_arrow_c_stream(stream)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.scan(sql).collect().rows()

    def locked(self) -> dict[int, str]:
        """The `relkind` of each table, partition and view that the transaction has read, by oid."""
        relations = self.rows(f"""
            SELECT c.oid::bigint, c.relkind::text
            FROM pg_locks AS l JOIN pg_class AS c ON c.oid = l.relation
            WHERE l.pid = pg_backend_pid() AND c.oid >= {_FIRST_USER_OID}
              AND c.relkind IN ('r', 'p', 'v', 'm', 'f')""")
        return dict(relations)


def libpq_url(url: str) -> str:
    """SQLAlchemy's URLs may name a driver, as in `postgresql+psycopg://`."""
    return re.sub(r"^(postgres(ql)?)\+\w+:", r"\1:", url)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
