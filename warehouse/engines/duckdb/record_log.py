"""How a batch changes the record log on DuckDB.

It writes new parts, which are Parquet files, into its work folder. Publishing moves them into
`data/log/` (see `log_files.py`) and lists them in the star.
"""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from warehouse.engines.base import NUMBERS, Session
from warehouse.engines.duckdb.errors import explained
from warehouse.engines.duckdb.log_files import COLUMNS, PARTS, Part, sealed
from warehouse.engines.duckdb.reader import DuckDBReader, casts, read_parts
from warehouse.sql import Columns, literal, rewritten, selecting, values

if TYPE_CHECKING:
    pass

_SMALL_PART, _MOST_SMALL_PARTS = 1 << 20, 16


class RecordLogWriter(DuckDBReader, Session):
    """The part of a session that reads and writes the record log."""

    folder: Path
    background: ThreadPoolExecutor

    def _open_log(self) -> None:
        self.published_parts = self.listed_parts()
        self.merged: list[str] = []
        self.parts: dict[Path, tuple[str, Callable[[], Part]]] = {
            self.log.path / part.file: (part.log, partial(Part, *part))
            for part in self.published_parts
        }
        """Where each part of the log is now, with its log and a way to get its description."""

    def read_log(self, log: str, columns: Columns) -> str:
        if not (paths := [path for path, (name, _) in self.parts.items() if name == log]):
            return values(columns, [])
        view = f"work.{log}_{next(NUMBERS)}"
        self.run(f"CREATE VIEW {view} AS {read_parts(paths, columns)}")
        return view

    def append_log(self, log: str, columns: Columns, rows: str, folder: Path | None = None) -> None:
        if folder:
            self._merge_small_parts(log, columns)
            for path in sorted(folder.glob("*.parquet")):
                self._add_part(log, path)
            return
        path = self.folder / f"part_{next(NUMBERS)}.parquet"
        query = f"SELECT {casts(columns)} FROM {rows} AS r"
        if self.value(f"COPY ({query}) TO {literal(path)} (FORMAT parquet, COMPRESSION zstd)"):
            self._add_part(log, path)

    def rewrite_log(
        self, log: str, columns: Columns, condition: str, values: Mapping[str, str] | None = None
    ) -> None:
        """Only the parts that hold such a row are written again."""
        paths = [path for path, (name, _) in self.parts.items() if name == log]
        listed = selecting(rewritten(columns, condition, values or {}))
        stays = "TRUE" if values else f"NOT coalesce({condition}, FALSE)"
        everything = read_parts(paths, {**columns, "file_index": "BIGINT"})
        holding = f"SELECT DISTINCT file_index FROM ({everything}) WHERE {condition}"
        for (index,) in self.rows(holding) if paths else ():
            part = read_parts([paths[index]], columns)
            self.append_log(log, columns, f"(SELECT {listed} FROM ({part}) WHERE {stays})")
            del self.parts[paths[index]]

    def _list_parts(self) -> dict[Path, Part]:
        """Write into the star which parts make its log."""
        with explained(self.file):
            parts = {path: described() for path, (_, described) in self.parts.items()}
        if list(parts.values()) != self.published_parts:
            self.replace(PARTS, f"SELECT * FROM {values(COLUMNS, parts.values())}")
        return parts

    def _merge_small_parts(self, log: str, columns: Columns) -> None:
        """Each load adds a part or two, and each scan of the log opens them all."""
        small = [p.file for p in self.published_parts if p.log == log and p.size < _SMALL_PART]
        paths = [path for file in small if (path := self.log.path / file) in self.parts]
        if len(paths) > _MOST_SMALL_PARTS:
            self.append_log(log, columns, f"({read_parts(paths, columns)} ORDER BY _record)")
            for path in paths:
                del self.parts[path]
            self.merged += small

    def _add_part(self, log: str, path: Path) -> None:
        self.parts[path] = log, self.background.submit(sealed, log, path).result

    def _finish_sealing(self) -> None:
        """Wait for the new parts' descriptions, so that the session can be pickled."""
        for path, (log, described) in self.parts.items():
            self.parts[path] = log, partial(Part, *described())

    def _move_parts_in(self, parts: Mapping[Path, Part]) -> None:
        self.log.tidy({part.file for part in self.published_parts})
        arriving = {path: part for path, part in parts.items() if path.parent != self.log.path}
        self.log.prepare(arriving, set(self.published_parts) - set(parts.values()))

    def _delete_unlisted_parts(self, parts: Mapping[Path, Part], *, at_once: bool) -> None:
        listed = {part.file for part in parts.values()}
        self.log.tidy(listed, everything=at_once, later=() if at_once else self.merged)
