"""Fetch the rows with one statement, which sees either all of a writer's changes or none.

TRUNCATE, and other commands that replace a table's storage, make the table look empty to a
snapshot from before they commit. So each table must be locked before the snapshot is taken. LOCK
TABLE cannot do that for a query, or with grants on single columns. Instead the tables are locked by
reading them, and the rows are fetched again if the statement has had to lock another.
"""

import re
from pathlib import Path
from typing import NamedTuple

import polars as pl

from warehouse.declarations.source import Source
from warehouse.declarations.sources.databases import Database
from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.databases import failures
from warehouse.sources.databases.columns import ROW_GROUP, relation
from warehouse.sources.databases.postgres import columns
from warehouse.sources.databases.postgres.marks import Window, written_since
from warehouse.sources.databases.postgres.session import Session, libpq_url, quoted

ATTEMPTS = 5


class Extract(NamedTuple):
    mark: str | None
    is_whole: bool
    """Whether it has every row, as it has after the table is restored or rewritten."""


def extract(source: Source, mark: str | None, target: Path) -> Extract:
    """Write to `target` each row that the extract of `mark` may have missed."""
    database = source.database
    assert database is not None
    url = libpq_url(failures.url_of(database))
    try:
        import adbc_driver_manager as adbc
        import adbc_driver_postgresql as driver
    except ImportError:
        raise failures.missing_driver("postgres") from None
    # The driver's errors may quote the URL, so the refusal is raised outside their handler.
    is_connected = False
    try:
        with driver.connect(url) as server, adbc.AdbcConnection(server) as connection:
            is_connected = True
            with adbc.AdbcStatement(connection) as statement:
                return _Extraction(Session(statement), source, database, mark, target).run()
    except UnreadableFile as error:
        refusal = error
    except (adbc.Error, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        if not is_connected:
            refusal = failures.unreachable(error, database)
        elif said := re.search(r"ERROR: +(.*)", str(error)):
            refusal = failures.refused_by_server(said[1], url)
        else:
            refusal = failures.broken_off(str(error), url)
    target.unlink(missing_ok=True)
    raise refusal


class _Extraction:
    def __init__(
        self, session: Session, source: Source, database: Database, mark: str | None, target: Path
    ) -> None:
        self._session, self._source, self._database = session, source, database
        self._mark, self._target = mark, target
        self._origin = f"{relation(database)} origin"

    def run(self) -> Extract:
        """A foreign table cannot be locked from here. It is read until it does not shrink."""
        before = None
        for _ in range(ATTEMPTS):
            self._session.begin()
            result, has_foreign_table = self._fetch_under_locks()
            rows = pl.scan_parquet(self._target, glob=False).select(pl.len()).collect().item()
            if not has_foreign_table or (before is not None and rows >= before):
                return result
            before = rows
            self._session.run("COMMIT")
        raise _unsettled()

    def _fetch_under_locks(self) -> tuple[Extract, bool]:
        session = self._session
        session.run(f"SELECT FROM {self._origin} LIMIT 0")
        values = columns.fetched(session, self._source, self._database)
        for _ in range(ATTEMPTS):
            locked, window = session.locked(), Window()
            if self._database.cursor and self._database.table:
                window = written_since(session, self._mark, locked, filter(values.get, values))
            rows = session.scan(self._select(values, window.condition))
            rows.sink_parquet(self._target, row_group_size=ROW_GROUP)
            if session.locked() == locked:
                return Extract(window.mark, self._is_whole(window)), "f" in locked.values()
        raise _unsettled()

    def _select(self, values: dict[str, str | None], condition: str) -> str:
        """An undeclared column is named, so that it can be reported, but its values stay behind."""
        listed = (f"{value or 'NULL::text'} AS {quoted(name)}" for name, value in values.items())
        order = [f'{value} COLLATE "C"' for value in values.values() if value]
        if cursor := self._database.cursor:
            order.insert(0, f"origin.{quoted(cursor)}")
        return (
            f"SELECT {', '.join(listed)} FROM {self._origin} "
            f"WHERE {condition} ORDER BY {', '.join(order)}"
        )

    def _is_whole(self, window: Window) -> bool:
        left_out = f"SELECT FROM {self._origin} WHERE NOT ({window.condition})"
        return bool(self._session.rows(f"SELECT NOT EXISTS ({left_out})")[0][0])


def _unsettled() -> UnreadableFile:
    return failures.refused(
        f"The tables changed under each of {ATTEMPTS} extracts, so none is known to be complete. "
        "Load again when their writer has finished."
    )
