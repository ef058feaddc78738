"""The embedded engine: a batch changes a private copy of the file, and publishing renames it.

So readers never wait and never see half a batch, and a crash leaves the old file.
"""

import glob
import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from warehouse.engines.base import SCHEMAS, Engine, Reader, Session
from warehouse.problems import Problem
from warehouse.sql import Columns, literal, names, quote, selecting

if TYPE_CHECKING:
    import polars as pl

Connect = Callable[[], AbstractContextManager[duckdb.DuckDBPyConnection]]
"""Opens a connection to a new in-memory database, to which the files are attached."""

# New files are written so that 1.x clients, which many BI tools embed, can open them. The work
# copy needs no log: it is checkpointed before it is published, and discarded after a crash.
_WORK_COPY = "STORAGE_VERSION 'v1.4.0', RECOVERY_MODE 'no_wal_writes'"


class DuckDB(Engine):
    def __init__(self, file: Path, connect: Connect = duckdb.connect) -> None:
        self.file, self.connect = file.resolve(), connect

    def read(self) -> Reader | None:
        if not self.file.exists():
            return None
        reader = DuckDBReader(self)
        reader.attach_published("star")
        reader.run("USE star")
        return reader

    def begin(self, folder: Path, *, empty: bool = False) -> Session:
        return DuckDBSession(self, folder, empty)


class DuckDBReader(Reader):
    def __init__(self, engine: DuckDB) -> None:
        self.file = engine.file
        self.cleanup = ExitStack()
        self.db = self.cleanup.enter_context(engine.connect())
        self.run("SET TimeZone = 'UTC'; SET enable_progress_bar = false")

    def run(self, sql: str) -> duckdb.DuckDBPyConnection:
        with _explained(self.file):
            return self.db.execute(sql)

    def attach_published(self, name: str, options: str = "READ_ONLY") -> None:
        try:
            self.run(f"ATTACH {literal(self.file)} AS {name} (TYPE duckdb, {options})")
        except Problem:
            self.close()
            raise

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with _explained(self.file):
            return self.run(sql).fetchall()

    def tables(self) -> set[str]:
        listed = self.rows(
            """
            SELECT lower(table_schema || '.' || table_name) FROM information_schema.tables
            WHERE table_catalog = 'star'
            """
        )
        return {table for (table,) in listed}

    def close(self) -> None:
        self.cleanup.close()


class DuckDBSession(DuckDBReader, Session):
    def __init__(self, engine: DuckDB, folder: Path, empty: bool) -> None:
        super().__init__(engine)
        self.copy, self.is_anew = folder / "star.duckdb", empty
        self.background = self.cleanup.enter_context(ThreadPoolExecutor(1))
        self.cleanup.callback(self._abandon)
        self.run(
            f"""
            SET temp_directory = {literal(folder / "spill")};
            SET memory_limit = {literal(os.environ.get("WAREHOUSE_MEMORY") or self._memory())};
            SET preserve_insertion_order = false;
            SET max_vacuum_tasks = 0;
            SET checkpoint_threshold = '1TB';
            SET enable_external_file_cache = false;
            ATTACH ':memory:' AS work
            """
        )
        self._open_copy(empty)

    def stage(self, name: str, folder: Path, columns: Columns) -> None:
        files = literal(Path(glob.escape(str(folder))) / "*.parquet")
        typed = selecting(
            {name: f"CAST({quote(name)} AS {kind})" for name, kind in columns.items()}
        )
        self.run(
            f"""
            CREATE VIEW work.{name} AS
            SELECT {typed} FROM read_parquet({files}, hive_partitioning = false)
            """
        )

    def scratch(self, name: str, sql: str) -> int:
        return int(self.value(f"CREATE TABLE work.{name} AS {sql}"))

    def series(self, sql: str) -> "pl.Series":
        import polars as pl

        with _explained(self.file):
            return pl.DataFrame(self.db.sql(sql)).to_series()

    def create(self, table: str, columns: Columns) -> None:
        typed = ", ".join(f"{quote(name)} {kind}" for name, kind in columns.items())
        self.run(f"CREATE TABLE {table} ({typed})")

    def add_columns(self, table: str, columns: Columns) -> None:
        for name, kind in columns.items():
            self.run(f"ALTER TABLE {table} ADD COLUMN {quote(name)} {kind}")

    def define_view(self, view: str, sql: str) -> None:
        self.run(f"CREATE OR REPLACE VIEW {view} AS {sql}")

    def replace(self, table: str, sql: str) -> int:
        return int(self.value(f"CREATE OR REPLACE TABLE {table} AS {sql}"))

    def append(self, table: str, columns: list[str], sql: str) -> int:
        return int(self.value(f"INSERT INTO {table} ({names(columns)}) {sql}"))

    def remove(self, table: str, condition: str) -> int:
        return int(self.value(f"DELETE FROM {table} WHERE {condition}"))

    def start_over(self) -> None:
        self._abandon()
        self.run("DETACH DATABASE IF EXISTS published")
        self.is_anew = False
        self._open_copy(empty=False)

    def publish(self, *, compact: bool = False) -> None:
        if compact:
            self.copy = self.copy.with_name("compact.duckdb")
            self.run(
                f"""
                ATTACH {literal(self.copy)} AS compact ({_WORK_COPY});
                SET preserve_insertion_order = true;
                COPY FROM DATABASE star TO compact;
                CHECKPOINT compact; DETACH compact
                """
            )
        self.run("CHECKPOINT star; USE work; DETACH star")
        with _explained(self.file):
            if self.copy.stat().st_dev != self.file.parent.stat().st_dev:
                self.copy = Path(shutil.copyfile(self.copy, f"{self.file}.new"))
            if self.file.exists():
                _inherit_permissions(self.copy, self.file)
            if self.file.exists() and self.is_anew:
                kept = shutil.copy2(self.file, self.file.with_suffix(".before-rebuild.duckdb"))
                Path(kept).touch()
            _sync(self.copy)
            Path(f"{self.file}.wal").unlink(missing_ok=True)
            self.copy.replace(self.file)
            _sync(self.file.parent)

    def _memory(self) -> str:
        """Enough for each thread to work in; what does not fit spills to the work folder."""
        threads = self.value("SELECT current_setting('threads')")
        return f"{400 * max(2, threads)}MB"

    def _open_copy(self, empty: bool) -> None:
        with _explained(self.file):
            self.copy.unlink(missing_ok=True)
            if self.file.exists():
                self._copy_published(empty)
        schemas = "".join(f"CREATE SCHEMA IF NOT EXISTS star.{name}; " for name in SCHEMAS)
        self.run(f"ATTACH {literal(self.copy)} AS star ({_WORK_COPY}); {schemas}")
        self.run("USE star.presentation")

    def _copy_published(self, empty: bool) -> None:
        """Copy the file, and hold it read-only so that no client writes to it until the rename.

        Closing any handle on a file drops the process's lock on it, so the copy comes first.
        """
        if Path(f"{self.file}.wal").exists():
            self.attach_published("crashed", "READ_WRITE")
            self.run("CHECKPOINT crashed; DETACH crashed")
        before = self.file.stat().st_mtime_ns
        if not empty:
            shutil.copyfile(self.file, self.copy)
            self.background.submit(_sync, self.copy)
        self.attach_published("published")
        if self.file.stat().st_mtime_ns != before or Path(f"{self.file}.wal").exists():
            self.close()
            raise Problem(f"Another program has just written to {self.file}. Load again.")

    def _abandon(self) -> None:
        with suppress(duckdb.Error):
            self.db.execute("SET checkpoint_on_detach = 'disabled'")
            self.db.execute("USE work; DETACH DATABASE IF EXISTS star")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _inherit_permissions(new: Path, old: Path) -> None:
    shutil.copymode(old, new)
    status = old.stat()
    for owner in (-1, status.st_uid):
        with suppress(PermissionError):
            os.chown(new, owner, status.st_gid)


@contextmanager
def _explained(file: Path) -> Iterator[None]:
    try:
        yield
    except duckdb.OutOfMemoryException as error:
        raise Problem(
            f"DuckDB ran out of memory or of room to spill to: {str(error).splitlines()[0]} "
            "Free some disk, or allow it more memory, as in WAREHOUSE_MEMORY=8GB."
        ) from None
    except (duckdb.Error, OSError) as error:
        if "lock on file" in str(error):
            raise Problem(
                f"Another program has {file} open for writing. Close it there, or have it connect "
                "read-only, and try again."
            ) from None
        if isinstance(error, duckdb.IOException | duckdb.FatalException | OSError):
            raise Problem(
                f"Cannot read or write {file}: {error}. Check that the disk has room for a second "
                "copy of it and that its folder is writable, then try again."
            ) from None
        raise Problem(f"DuckDB could not run a query: {error}") from error
