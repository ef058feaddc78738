"""Query the published DuckDB file, and the record log beside it."""

import glob
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from warehouse.engines.base import Reader
from warehouse.engines.duckdb.errors import explained
from warehouse.engines.duckdb.log_files import COLUMNS, PARTS, Part
from warehouse.engines.statement_log import logged
from warehouse.problems import Problem
from warehouse.sql import Columns, literal, literals, names, quote, selecting, values

if TYPE_CHECKING:
    import polars as pl

    from warehouse.engines.duckdb.session import DuckDB


class DuckDBReader(Reader):
    def __init__(self, engine: "DuckDB") -> None:
        self.file, self.log = engine.file, engine.log
        self.connect(engine)

    def connect(self, engine: "DuckDB") -> None:
        self.cleanup = ExitStack()
        self.db = self.cleanup.enter_context(engine.connect())
        self.run("SET TimeZone = 'UTC'; SET enable_progress_bar = false")

    def run(self, sql: str) -> duckdb.DuckDBPyConnection:
        with explained(self.file), logged(sql):
            return self.db.execute(sql)

    def attach_published(self, name: str) -> None:
        try:
            self.run(f"ATTACH {literal(self.file)} AS {name} (TYPE duckdb, READ_ONLY)")
        except Problem:
            self.close()
            raise

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with explained(self.file):
            return self.run(sql).fetchall()

    def frame(self, sql: str, columns: Sequence[str]) -> "pl.DataFrame":
        import polars as pl

        with explained(self.file):
            return pl.DataFrame(self.db.sql(sql), columns)

    def result(self, sql: str) -> "pl.DataFrame":
        self.run("USE star.presentation")
        with explained(self.file):
            return self.frame(sql, self.db.sql(sql).columns)

    def column_types(self, table: str) -> dict[str, str]:
        return {name: kind for name, kind, *_ in self.rows(f"DESCRIBE {table}")}

    def export(self, sql: str, folder: Path) -> int:
        file = literal(folder / "rows.parquet")
        return int(self.value(f"COPY ({sql}) TO {file} (COMPRESSION lz4)"))

    def tables(self) -> set[str]:
        listed = self.rows(
            """
            SELECT lower(table_schema || '.' || table_name) FROM information_schema.tables
            WHERE table_catalog = 'star'
            """
        )
        return {table for (table,) in listed}

    def check_log(self, *, thoroughly: bool = False) -> None:
        self.log.check(self.listed_parts(), thoroughly=thoroughly)

    def read_log(self, log: str, columns: Columns) -> str:
        paths = [self.log.path / part.file for part in self.listed_parts() if part.log == log]
        return f"({read_parts(paths, columns)})" if paths else values(columns, [])

    def listed_parts(self) -> list[Part]:
        listed = (
            self.rows(f"SELECT {names(COLUMNS)} FROM {PARTS}") if PARTS in self.tables() else []
        )
        return [Part(*row) for row in listed]

    def close(self) -> None:
        self.cleanup.close()


def casts(columns: Columns) -> str:
    """A SELECT list that gives each column its declared type."""
    return selecting({name: f"CAST({quote(name)} AS {kind})" for name, kind in columns.items()})


def read_parts(paths: Iterable[Path], columns: Columns) -> str:
    files = literals(glob.escape(str(path)) for path in paths)
    return f"SELECT {casts(columns)} FROM read_parquet([{files}], hive_partitioning = false)"
