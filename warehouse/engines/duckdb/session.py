"""The embedded engine: a batch changes a private copy of the file, and publishing renames it.

So readers never wait and never see half a batch, and a crash leaves the old file.
"""

import glob
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from warehouse import progress
from warehouse.disk import refuse_odd_path
from warehouse.engines.base import SCHEMAS, Engine, Reader, Session
from warehouse.engines.duckdb.errors import explained
from warehouse.engines.duckdb.log_files import LogFolder
from warehouse.engines.duckdb.reader import DuckDBReader, casts
from warehouse.engines.duckdb.record_log import RecordLogWriter
from warehouse.engines.duckdb.swapping import draft_of, log_of, swap, sync, version_of
from warehouse.problems import Problem
from warehouse.sql import Columns, literal, names, quote

if TYPE_CHECKING:
    pass

Connect = Callable[[], AbstractContextManager[duckdb.DuckDBPyConnection]]
"""Opens a connection to a new in-memory database, to which the files are attached."""

# The work copy needs no log: it is checkpointed before it is published, or else discarded.
_WORK_COPY = "RECOVERY_MODE 'no_wal_writes'"
# New files are written so that 1.x clients, which many BI tools embed, can open them. Each table
# that a load changes leaves a block free, and blocks of DuckDB's usual size would be much of a
# small warehouse. With blocks any smaller than these, text is compressed poorly.
_NEW_FILE = f"{_WORK_COPY}, STORAGE_VERSION 'v1.0.0', BLOCK_SIZE 65536"
_MOST_FREE = 0.18
_WRITTEN_AT_ONCE = 500_000
_OLD_LAYOUTS = ("v0.", "v1.0.", "v1.1.", "v1.2.")


class DuckDB(Engine):
    def __init__(self, file: Path, connect: Connect | None = None) -> None:
        self.file, self.connect = file.resolve(), connect or duckdb.connect
        refuse_odd_path(file.absolute().parent, r"[?\\]", "DuckDB")
        self.log = LogFolder(file.absolute().with_name("log"))

    def read(self) -> Reader | None:
        if not self.file.exists():
            return None
        reader = DuckDBReader(self)
        reader.attach_published("star")
        reader.run("USE star")
        return reader

    def version(self) -> object:
        return version_of(self.file)

    def begin(self, folder: Path) -> Session:
        return DuckDBSession(self, folder)

    def rehearse(self, folder: Path) -> Session:
        return DuckDBSession(self, folder, may_write=False)


class DuckDBSession(RecordLogWriter):
    def __init__(self, engine: DuckDB, folder: Path, *, may_write: bool = True) -> None:
        super().__init__(engine)
        self.may_write = may_write
        self.folder, self.copy = folder, folder / "star.duckdb"
        self._set_up(":memory:")
        try:
            self._open_copy()
        except Problem:
            self.close()
            raise

    def _set_up(self, work: str) -> None:
        folder = self.folder
        self.syncing: list[Future[None]] = []
        self.background = self.cleanup.enter_context(ThreadPoolExecutor(1))
        self.cleanup.callback(self._abandon)
        # Each load leaves a small row group in each table. One vacuum task a table merges those,
        # whereas many would rewrite much of a large table at its first small change.
        # A row group that is written as soon as it is full leaves its memory to the next.
        # Staged Parquet was written a moment ago, so reading ahead or keeping it only copies it.
        self.run(
            f"""
            SET temp_directory = {literal(folder / "spill")};
            SET memory_limit = {literal(os.environ.get("WAREHOUSE_MEMORY") or self._memory())};
            SET preserve_insertion_order = false;
            SET max_vacuum_tasks = 1;
            SET write_buffer_row_group_count = 1;
            SET checkpoint_threshold = '1TB';
            SET enable_external_file_cache = false;
            SET disable_parquet_prefetching = true;
            ATTACH {literal(work)} AS work
            """
        )

    def stage(self, name: str, folder: Path, columns: Columns) -> None:
        files = literal(Path(glob.escape(str(folder))) / "*.parquet")
        self.run(
            f"""
            CREATE VIEW work.{name} AS
            SELECT {casts(columns)} FROM read_parquet({files}, hive_partitioning = false)
            """
        )

    def scratch(self, name: str, sql: str) -> int:
        return int(self.value(f"CREATE TABLE work.{name} AS {sql}"))

    @contextmanager
    def streaming(self) -> Iterator[None]:
        """DuckDB takes each filter to keep a fifth of the rows, and so may hash the wrong side."""
        self.run("SET disabled_optimizers = 'join_order,build_side_probe_side'")
        yield
        self.run("RESET disabled_optimizers")

    def repeated(self, name: str, hashes: str) -> int:
        """Sorting bare integers takes a third of the time of grouping them, and less memory."""
        with explained(self.file):
            values = self.run(hashes).fetchnumpy()["hashed"]
            middle = len(values) // 2
            if middle:  # Once the smaller half stands first, two threads can sort a half each.
                values.partition(middle)
            with ThreadPoolExecutor(1) as other:
                other.submit(values[:middle].sort)
                values[middle:].sort()
            self.db.register("repeats", {"hashed": values[1:][values[1:] == values[:-1]]})
        return self.scratch(name, "SELECT DISTINCT hashed FROM repeats")

    def drop(self, name: str) -> None:
        kinds = f"""
            SELECT table_type FROM information_schema.tables
            WHERE table_catalog = 'star'
              AND lower(table_schema || '.' || table_name) = {literal(name.lower())}
        """
        for (kind,) in self.rows(kinds):
            self.run(f"DROP {'VIEW' if kind == 'VIEW' else 'TABLE'} {name}")

    def create(self, table: str, columns: Columns) -> None:
        """Trying each compression on records' text takes as long as writing it, so one is named."""
        named = {name for name, kind in columns.items() if kind == "VARCHAR" and name != "_flags"}
        named = named if "_flags" in columns else set()
        typed = ", ".join(
            f"{quote(name)} {kind}" + " USING COMPRESSION fsst" * (name in named)
            for name, kind in columns.items()
        )
        self.run(f"CREATE TABLE {table} ({typed})")

    def add_columns(self, table: str, columns: Columns) -> None:
        for name, kind in columns.items():
            self.run(f"ALTER TABLE {table} ADD COLUMN {quote(name)} {kind}")

    def reshape(self, table: str, old: Columns, new: Columns) -> None:
        for column, name in ((column, quote(column)) for column in old):
            if (kind := new.get(column)) != old[column]:
                retyped = f"ALTER {name} TYPE {kind} USING TRY_CAST({name} AS {kind})"
                self.run(f"ALTER TABLE {table} {retyped if kind else f'DROP COLUMN {name}'}")

    def define_view(self, view: str, sql: str) -> None:
        self.run(f"CREATE OR REPLACE VIEW {view} AS {sql}")

    def comment(self, table: str, comments: Mapping[str, str]) -> None:
        for column, text in comments.items():
            subject = f"COLUMN {table}.{quote(column)}" if column else f"TABLE {table}"
            self.run(f"COMMENT ON {subject} IS {literal(text or None)}")

    def replace(self, table: str, sql: str) -> int:
        return int(self.value(f"CREATE OR REPLACE TABLE {table} AS {sql}"))

    def append(self, table: str, columns: list[str], sql: str) -> int:
        added = int(self.value(f"INSERT INTO {table} ({names(columns)}) {sql}"))
        if added > _WRITTEN_AT_ONCE:  # They are in the file already, and can go on to the disk.
            self.syncing.append(self.background.submit(sync, self.copy))
        return added

    def remove(self, table: str, condition: str) -> int:
        return int(self.value(f"DELETE FROM {table} WHERE {condition}"))

    def start_over(self) -> None:
        self._abandon()
        self.run("DETACH DATABASE IF EXISTS published")
        self._open_copy()

    def suspend(self) -> None:
        """The scratch tables move from memory to a file, where they stay."""
        if not (kept := self.folder / "work.duckdb").exists():
            self.run(f"ATTACH {literal(kept)} AS kept; COPY FROM DATABASE work TO kept")
        self.run("CHECKPOINT star")
        with explained(self.file):
            for syncing in self.syncing:
                syncing.result()
            self._finish_sealing()
        self.close()
        self.cleanup = ExitStack()
        del self.db, self.background, self.syncing

    def resume(self, engine: DuckDB) -> None:
        self.connect(engine)
        self._set_up(str(self.folder / "work.duckdb"))
        if self.file.exists():
            self.attach_published("published")
        self._refuse_if_written()
        self.run(f"ATTACH {literal(self.copy)} AS star ({_WORK_COPY}); USE star.presentation")

    @progress.as_step("Publishing")
    def publish(self, *, compact: bool = False) -> None:
        parts = self._list_parts()
        self.run("CHECKPOINT star")
        if compact or self._needs_compacting():
            self.copy = self.copy.with_name("compact.duckdb")
            self.run(
                f"""
                ATTACH {literal(self.copy)} AS compact ({_NEW_FILE});
                COPY FROM DATABASE star TO compact;
                CHECKPOINT compact; DETACH compact
                """
            )
        self.run("USE work; DETACH star")
        with explained(self.file):
            for syncing in self.syncing:
                syncing.result()
            self._refuse_if_written()
            self._move_parts_in(parts)
            swap(self.copy, self.file)
            self._delete_unlisted_parts(parts, at_once=compact)

    def _needs_compacting(self) -> bool:
        """Rewritten row groups leave free blocks, which DuckDB reuses but does not give back."""
        [(free, total)] = self.rows(
            """
            SELECT free_blocks * block_size, total_blocks * block_size
            FROM pragma_database_size() WHERE database_name = 'star'
            """
        )
        return bool(free > max(total * _MOST_FREE, 900_000))

    def _memory(self) -> str:
        """Enough for each thread to work in; what does not fit spills to the work folder."""
        [(threads, most)] = self.rows(
            """
            SELECT current_setting('threads'),
                   parse_formatted_bytes(current_setting('memory_limit'))
            """
        )
        return f"{min(400 * max(2, threads), most // 1_000_000)}MB"

    def _open_copy(self) -> None:
        with explained(self.file):
            for stale in (self.copy, log_of(self.copy), *[draft_of(self.file)] * self.may_write):
                stale.unlink(missing_ok=True)
            if self.may_write and self.file.exists() and log_of(self.file).exists():
                self._recover()
            self.version, self.syncing = version_of(self.file), []
            is_too_new = self.file.exists() and self._copy_published()
            if is_too_new:
                self.copy.unlink()
                log_of(self.copy).unlink(missing_ok=True)
            elif self.copy.exists():
                self.syncing.append(self.background.submit(sync, self.copy))
        options = _WORK_COPY if self.copy.exists() else _NEW_FILE
        self.run(f"ATTACH {literal(self.copy)} AS star ({options})")
        if is_too_new:
            self.run("COPY FROM DATABASE published TO star")
        schemas = "".join(f"CREATE SCHEMA IF NOT EXISTS star.{name}; " for name in SCHEMAS)
        self.run(f"{schemas} USE star.presentation")
        self._open_log()

    def _recover(self) -> None:
        """Take in the log of a client that crashed. If readers prevent it, the log is copied."""
        with suppress(Problem):
            self.run(f"ATTACH {literal(self.file)} AS crashed (TYPE duckdb); CHECKPOINT crashed")
        self.run("DETACH DATABASE IF EXISTS crashed")

    def _copy_published(self) -> bool:
        """Copy the file, and hold it read-only so that no client writes to it until the rename.

        Closing any handle on a file drops the process's lock on it, so the copy comes first.
        Returns whether the copy is of no use, as a client made the file in a newer layout.
        """
        shutil.copyfile(self.file, self.copy)
        with suppress(FileNotFoundError):
            shutil.copyfile(log_of(self.file), log_of(self.copy))
        self.attach_published("published")
        self._refuse_if_written()
        layout = self.value(
            "SELECT tags.storage_version FROM duckdb_databases() WHERE database_name = 'published'"
        )
        return not layout.startswith(_OLD_LAYOUTS)

    def _refuse_if_written(self) -> None:
        if version_of(self.file) != self.version:
            message = f"Another program has just written to {self.file}. Load again."
            raise Problem(message, is_shareable=True)

    def _abandon(self) -> None:
        with suppress(duckdb.Error):
            self.db.execute("SET checkpoint_on_detach = 'disabled'")
            self.db.execute("USE work; DETACH DATABASE IF EXISTS star")
