"""Statements in Trino's own SQL: the connection, its secrets, and what its errors mean."""

import base64
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from warehouse.engines.statement_log import logged
from warehouse.engines.trino import settings
from warehouse.engines.trino.address import Address
from warehouse.problems import Problem, QueryFailed, WrongCall

if TYPE_CHECKING:
    import polars as pl

_AT_ONCE = 4
_ROWS_AT_ONCE = 100_000
# The one session property that is sent is Iceberg's.
_NOT_ICEBERG = re.compile("Session property catalog does not exist|Unknown session property")


class Refused(QueryFailed):
    """The cluster answered with an error, which has a `code`."""

    def __init__(self, message: str, code: str | None) -> None:
        super().__init__(message)
        self.code = code


class Client:
    """Threads may share one."""

    def __init__(self, address: Address) -> None:
        try:
            import requests
            import trino
        except ImportError:
            raise Problem(
                "The Trino engine needs its extra: pip install 'star-warehouse[trino]'."
            ) from None
        password, token = self._secrets = settings.secrets()
        auth: trino.auth.Authentication | None = None
        if password:
            auth = trino.auth.BasicAuthentication(address.user, password)
        if token:
            auth = trino.auth.JWTAuthentication(token)
        tls = settings.tls() or ("on" if auth or address.port == 443 else "")
        port = address.port or (443 if tls else 8080)
        self.address, self._where = address, f"Trino at {address.host}:{port}"
        http = requests.Session()
        if tls not in ("", "on"):  # For each request, or REQUESTS_CA_BUNDLE would override it.
            vars(http)["request"] = partial(http.request, verify=tls)
        self._connection = trino.dbapi.connect(
            host=address.host,
            port=port,
            user=address.user,
            source="star-warehouse",
            timezone="UTC",
            http_scheme="https" if tls else "http",
            http_session=http,
            auth=auth,
            # They would cost each statement a second commit.
            session_properties={f"{address.catalog}.collect_extended_statistics_on_write": "false"},
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled client holds no secret, and connects anew."""
        return Client, (self.address,)

    def frame(self, sql: str) -> "pl.DataFrame":
        import polars as pl

        names = list(self.columns(sql))
        return pl.DataFrame(self.rows(sql), names, orient="row", infer_schema_length=None)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return [tuple(row) for rows in self.pages(sql) for row in rows]

    def pages(self, sql: str) -> Iterator[list[list[Any]]]:
        with self._running(sql) as cursor:
            yield from iter(lambda: cursor.fetchmany(_ROWS_AT_ONCE), [])

    def count(self, sql: str) -> int:
        """Run a statement that writes, and say how many rows it wrote."""
        return int(self.rows(sql)[0][0] or 0)

    def columns(self, sql: str) -> dict[str, str]:
        """The names and types of what a query returns."""
        with self._running(f"SELECT * FROM ({sql}) LIMIT 0") as cursor:
            cursor.fetchall()
            return {column.name: column.type_code for column in cursor.description}

    def together(self, statements: Iterable[str]) -> None:
        """Run statements that do not depend on each other."""
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            list(pool.map(self.rows, statements))

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _running(self, sql: str) -> Iterator[Any]:
        from trino import exceptions

        cursor = self._connection.cursor()
        try:
            with logged(sql):
                yield cursor.execute(sql)
        except KeyboardInterrupt:
            with suppress(Exception):
                cursor.cancel()
            raise
        except exceptions.TrinoQueryError as error:
            if _NOT_ICEBERG.match(error.message):
                raise WrongCall(
                    f"{self._where} has no Iceberg catalog named {self.address.catalog}. Name one "
                    "at the end of the engine's URL, in WAREHOUSE_ENGINE or Warehouse(engine=...)."
                ) from None
            message = f"Trino could not run a query: {error.message} (query {error.query_id})"
            raise Refused(self._without_secrets(message), error.error_name) from None
        except (exceptions.Error, exceptions.HttpError, OSError, ValueError) as error:
            raise Problem(
                self._without_secrets(f"Cannot work with {self._where}: {error}. ")
                + "Check the engine's URL, WAREHOUSE_TRINO_TLS, and the password or token."
            ) from None

    def _without_secrets(self, message: str) -> str:
        """A proxy's error page may repeat the request's headers."""
        for secret in filter(None, self._secrets):
            login = f"{self.address.user}:{secret}".encode("latin-1", "replace")
            message = message.replace(base64.b64encode(login).decode(), "***")
            message = message.replace(secret.strip() or secret, "***")
        return message
