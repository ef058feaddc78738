"""Find the rows in which a mirror's table differs from the star's.

The quick way takes the rows that later batches added, and those that they moved to `history`.
That is not the whole difference after a rollback or an erasure, so it has to be proved: without
the added rows and with the retired ones, the table must have the checksum that it had when it was
last mirrored. If it has not, the mirror's rows are fetched and compared with the star's.
"""

import glob
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from warehouse import sql
from warehouse.engines.base import NUMBERS, Reader
from warehouse.engines.statement_log import logged
from warehouse.layout import trail_of
from warehouse.log.state import State
from warehouse.mirrors.postgres import Connection
from warehouse.mirrors.tables import Table

PLACE = "__place"
"""The `ctid` of a mirror's row, which stays the same while the transaction holds its table."""

_COUNTERS = {"_batch": "batch", "batch_id": "batch", "error_event_key": "event"}
"""Columns whose value is greater in a later row, each with the counter that it comes from."""


class Mark(NamedTuple):
    """What a table held when it was mirrored."""

    counter: int
    rows: int
    checksum: int


class Rows(NamedTuple):
    """A relation in the local database."""

    relation: str
    size: int


@dataclass(frozen=True)
class Difference:
    added: Rows | None
    removed: Rows | None
    """They have the table's key. If they were fetched from the mirror, they have `PLACE` too."""
    mark: Mark | None
    is_fetched: bool = False


class Comparer:
    """Works in a DuckDB of its own, so that it is the same whatever engine holds the star."""

    def __init__(self, reader: Reader, state: State, mirror: Connection, folder: Path) -> None:
        self._reader, self._state, self._mirror, self._folder = reader, state, mirror, folder
        settings: dict[str, Any] = {"temp_directory": str(folder / "spill"), "memory_limit": "1GB"}
        self.local = duckdb.connect(config=settings | {"enable_external_file_cache": False})
        self.local.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")

    def whole(self, table: Table) -> Difference:
        """For a table that is empty in the mirror."""
        return Difference(self._exported(table, table.name), None, self._marks(table, 0)[0])

    def difference(self, table: Table, held: Mark | None) -> Difference:
        mark, earlier = self._marks(table, held.counter if held else 0)
        if held and mark and earlier:
            stored, condition = table.picked_from or (table.name, "TRUE")
            retired, rows, checksum = None, 0, 0
            if earlier.rows < held.rows and table.key and trail_of(stored) in self._state.layouts:
                since = f"_batch <= {held.counter} AND retired_batch_id > {held.counter}"
                retired = f"{trail_of(stored)} WHERE {condition} AND {since}"
                [(rows, checksum)] = self._reader.rows(f"SELECT {_summed(table)} FROM {retired}")
            if (earlier.rows + rows, earlier.checksum + int(checksum or 0)) == held[1:]:
                later = f"{stored} WHERE {condition} AND {_counted_by(table)} > {held.counter}"
                added = self._exported(table, later) if mark.rows > earlier.rows else None
                return Difference(added, self._exported(table, retired) if retired else None, mark)
        return Difference(*self._compared(table), mark, is_fetched=True)

    def count_lost(self, table: Table, difference: Difference) -> int:
        """How many keys go, and do not come back."""
        if not difference.removed or not difference.added:
            return difference.removed.size if difference.removed else 0
        return self._count(
            f"{difference.removed.relation} AS removed "
            f"ANTI JOIN {difference.added.relation} AS added USING ({sql.names(table.key)})"
        )

    def _marks(self, table: Table, counter: int) -> tuple[Mark | None, Mark | None]:
        """That of the whole table, and that of its rows from no later than `counter`."""
        if not (column := _counted_by(table)):
            return None, None
        stored, condition = table.picked_from or (table.name, "TRUE")
        is_later = f"coalesce({column} > {counter}, FALSE)"
        found = self._reader.rows(
            f"SELECT {is_later}, {_summed(table)} FROM {stored} WHERE {condition} GROUP BY 1"
        )
        parts = {later: (rows, int(checksum)) for later, rows, checksum in found}
        old, new = parts.get(False, (0, 0)), parts.get(True, (0, 0))
        whole = Mark(self._state.last(_COUNTERS[column]), old[0] + new[0], old[1] + new[1])
        return whole, Mark(counter, *old)

    def _compared(self, table: Table) -> tuple[Rows | None, Rows | None]:
        """The rows that only the star has, and those that only the mirror has."""
        wanted, columns = self._exported(table, table.name), sql.names(table.columns)
        fetched = self._mirror.stream(f"SELECT ctid::text AS {PLACE}, {columns} FROM {table.name}")
        self.local.register("fetched", fetched.__arrow_c_stream__())
        held = self._kept(f"SELECT {PLACE}, {_typed(table)} FROM fetched")
        if not (wanted and held):
            return wanted, held
        copy = "1" if table.key else f"row_number() OVER (PARTITION BY {columns})"
        differing = self._kept(
            f"""
            WITH star AS (SELECT *, {copy} AS __copy FROM {wanted.relation}),
                 mirror AS (SELECT *, {copy} AS __copy FROM {held.relation})
            SELECT {PLACE}, {sql.selecting({c: _of_either(c) for c in table.columns})}
            FROM star FULL JOIN mirror ON {sql.alike("star", "mirror", [*table.columns, "__copy"])}
            WHERE star.__copy IS NULL OR mirror.__copy IS NULL
            """
        )
        if not differing:
            return None, None
        return (
            self._rows(f"(SELECT {columns} FROM {differing.relation} WHERE {PLACE} IS NULL)"),
            self._rows(f"(FROM {differing.relation} WHERE {PLACE} IS NOT NULL)"),
        )

    def _exported(self, table: Table, origin: str) -> Rows | None:
        """Some of the star's rows, as the mirror has to hold them."""
        (folder := self._folder / f"rows_{next(NUMBERS)}").mkdir()
        listed = {  # Parquet would hold DuckDB's widest integers as floats.
            name: f"CAST({sql.quote(name)} AS DECIMAL(38,0))"
            for name, kind in table.columns.items()
            if kind == "numeric(38,0)"
        }
        listed = {name: listed.get(name, sql.quote(name)) for name in table.columns}
        if not (
            size := self._reader.export(f"SELECT {sql.selecting(listed)} FROM {origin}", folder)
        ):
            return None
        return Rows(f"(SELECT {_typed(table)} FROM {_parquet(folder)})", size)

    def _kept(self, query: str) -> Rows | None:
        (folder := self._folder / f"rows_{next(NUMBERS)}").mkdir()
        with logged(query):
            copy = f"COPY ({query}) TO {sql.literal(folder / 'rows.parquet')} (COMPRESSION lz4)"
            [(size,)] = self.local.execute(copy).fetchall()
        return Rows(f"(FROM {_parquet(folder)})", size) if size else None

    def _rows(self, relation: str) -> Rows | None:
        return Rows(relation, size) if (size := self._count(relation)) else None

    def _count(self, relation: str) -> int:
        return int(self.local.execute(f"SELECT count(*) FROM {relation}").fetchall()[0][0])


def _counted_by(table: Table) -> str | None:
    if table.picked_from:
        return "_batch"
    if table.name.startswith("presentation.mart_"):  # Its columns may mean anything.
        return None
    return next((name for name in _COUNTERS if name in table.columns), None)


def _summed(table: Table) -> str:
    return f"count(*), sum(CAST({sql.hashed(table.columns)} AS DECIMAL(20,0)))"


def _typed(table: Table) -> str:
    """PostgreSQL's text cannot hold NUL, which becomes the replacement character."""
    casts = {name: f"CAST({sql.quote(name)} AS {kind})" for name, kind in table.columns.items()}
    texts = (name for name, kind in table.columns.items() if kind == "text")
    return sql.selecting(casts | {name: _without_nul(casts[name]) for name in texts})


def _without_nul(text: str) -> str:
    return (
        f"CASE WHEN contains({text}, chr(0)) THEN replace({text}, chr(0), '\ufffd') ELSE {text} END"
    )


def _of_either(column: str) -> str:
    return f"coalesce({sql.names([column], 'star')}, {sql.names([column], 'mirror')})"


def _parquet(folder: Path) -> str:
    files = sql.literal(Path(glob.escape(str(folder))) / "*.parquet")
    return f"read_parquet({files}, union_by_name = true, hive_partitioning = false)"
