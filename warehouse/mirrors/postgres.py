"""A connection to a mirror. Its errors name the cause, but no secret and no delivered value."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from warehouse.declarations.mirror import Mirror
from warehouse.engines.statement_log import logged
from warehouse.sources.databases.failures import known_cause
from warehouse.sources.databases.postgres.session import Session, libpq_url
from warehouse.sources.secrets import without_secrets

_SETTINGS = (
    "client_encoding = 'UTF8'",
    "client_min_messages = 'error'",
    "search_path = pg_catalog",
    "lock_timeout = '30s'",
    "client_connection_check_interval = '1s'",  # A killed load's statement lets go of its locks.
    "work_mem = '64MB'",
    "maintenance_work_mem = '256MB'",
    "jit = off",
)
_IN_THE_WAY = "Change or drop what depends on it; the mirror drops nothing that it did not make."
_REMEDIES = {
    "2BP01": _IN_THE_WAY,
    "0A000": _IN_THE_WAY,
    "42501": "The URL's user needs CREATE and TEMPORARY on the database, and must own the tables.",
    "42701": "Give the column another name with rename= on its source.",
    "55P03": "Another session has held a lock for 30 seconds. End its transaction.",
}


class Refused(Exception):
    """Why a mirror could not be updated, and what to do about it."""

    def __init__(self, message: str, sqlstate: str = "") -> None:
        super().__init__(message)
        self.sqlstate = sqlstate


class Connection(Session):
    def __init__(self, connection: Any, statement: Any) -> None:
        super().__init__(statement)
        self._connection = connection

    def run(self, sql: str) -> None:
        with logged(sql):
            super().run(sql)

    def stream(self, sql: str) -> Any:
        """A query's result as an Arrow stream."""
        self._statement.set_sql_query(sql)
        return self._statement.execute_query()[0]

    def copy_into(self, table: str, rows: Any) -> None:
        """Append an Arrow stream to `schema.table`, with a binary COPY."""
        from adbc_driver_manager import AdbcStatement

        schema, name = table.split(".")
        options = {"target_table": name, "mode": "adbc.ingest.mode.append"}
        options |= {"temporary": "true"} if schema == "pg_temp" else {"target_db_schema": schema}
        with AdbcStatement(self._connection) as statement, logged(f"COPY {table} FROM STDIN"):
            statement.set_options(**{f"adbc.ingest.{k}": value for k, value in options.items()})
            statement.bind_stream(rows.__arrow_c_stream__())
            statement.execute_update()


@contextmanager
def connected(mirror: Mirror) -> Iterator[Connection]:
    """What is not committed inside is rolled back."""
    if not (url := os.environ.get(mirror.url_env)):
        raise Refused(f"The variable {mirror.url_env} is not set. Set it to the database's URL.")
    try:
        import adbc_driver_manager as adbc
        import adbc_driver_postgresql as driver
    except ImportError:
        raise Refused("Its driver is missing: pip install 'star-warehouse[postgres]'.") from None
    import duckdb
    from polars.exceptions import PanicException, PolarsError

    session = None
    try:
        with (
            driver.connect(_with_timeout(libpq_url(url))) as server,
            adbc.AdbcConnection(server) as connection,
            adbc.AdbcStatement(connection) as statement,
        ):
            session = Connection(connection, statement)
            for setting in _SETTINGS:
                session.run(f"SET {setting}")
            yield session
    except (adbc.Error, duckdb.Error, OSError, PolarsError, PanicException) as error:
        if session:
            raise _refusal(error, url) from None
        raise Refused(
            f"It cannot be reached ({known_cause(error)}). "
            f"Check the server and the URL in {mirror.url_env}."
        ) from None


def _with_timeout(url: str) -> str:
    """By default libpq waits without end for a server that does not answer."""
    if "connect_timeout" in url or "PGCONNECT_TIMEOUT" in os.environ:
        return url
    separator = " " if "://" not in url else "&" if "?" in url.rpartition("@")[2] else "?"
    return f"{url}{separator}connect_timeout=10"


def _refusal(error: BaseException, url: str) -> Refused:
    """Errors about data, and the details of most others, quote values. They are left out."""
    said, sqlstate = without_secrets(str(error), url), getattr(error, "sqlstate", None) or ""
    if sqlstate.startswith(("22", "P0")):
        return Refused(f"PostgreSQL refused a value (SQLSTATE {sqlstate}). Its log says which.")
    if not (found := re.search(r"(?:ERROR|FATAL): +(.*)", said)):
        is_lost = re.search("closed the connection|no connection|connection .*lost|SSL", said)
        cause = "the connection was lost" if is_lost else type(error).__name__
        return Refused(f"The update broke off ({cause}).")
    remedy = _REMEDIES.get(sqlstate, "")
    dependents = re.findall(r"(?:DETAIL: +)?(.* depends on .*)", said) * (remedy == _IN_THE_WAY)
    cause = "; ".join([found[1], *dependents]).rstrip(".")
    return Refused(f"PostgreSQL says: {cause}. {remedy}".strip(), sqlstate)
