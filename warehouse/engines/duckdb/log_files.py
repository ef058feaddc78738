"""The record log as Parquet files in `data/log/`.

A file, called a part, is written once and never changed. It counts only while the published
warehouse lists it in `ledger.log_part`, so a crash leaves the log and the star in agreement.
"""

import json
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import xxhash

from warehouse.engines.duckdb.swapping import sync
from warehouse.problems import Problem

PARTS = "ledger.log_part"
COLUMNS = {
    "log": "VARCHAR",
    "file": "VARCHAR",
    "size": "BIGINT",
    "modified": "BIGINT",
    "content": "VARCHAR",
}


class Part(NamedTuple):
    log: str
    file: str
    size: int
    modified: int
    content: str


def sealed(log: str, path: Path) -> Part:
    """Send a new part to the disk, and describe it. It is named for what it holds."""
    sync(path)
    content, status = _hash(path), path.stat()
    return Part(log, f"{log}-{content}.parquet", status.st_size, status.st_mtime_ns, content)


class LogFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._in_doubt = path / ".in-doubt"

    def check(self, parts: Iterable[Part], *, thoroughly: bool) -> None:
        """Refuse a log that is not as it was written. A part that looks untouched is not read."""
        for part in parts:
            path = self.path / part.file
            try:
                status = path.stat()
                is_trusted = status.st_mtime_ns == part.modified and not thoroughly
                if status.st_size == part.size and (is_trusted or _hash(path) == part.content):
                    continue
                fault = "is cut short" if status.st_size < part.size else "has been altered"
            except FileNotFoundError:
                fault = "is missing"
            except OSError as error:
                fault = f"cannot be read ({error.strerror})"
            raise Problem(
                f"The record log is damaged: {path} {fault}. Nothing was changed. Restore that "
                "file from a backup of data/."
            )

    def prepare(self, arriving: dict[Path, Part], leaving: Iterable[Part]) -> None:
        """Move new parts in, after noting which files a crash could leave without a use."""
        names = [part.file for part in (*arriving.values(), *leaving)]
        if not names:
            return
        self.path.mkdir(mode=0o750, exist_ok=True)
        self._in_doubt.write_text(json.dumps(names))
        for path, part in arriving.items():
            path.replace(self.path / part.file)
        sync(self.path)

    def tidy(
        self, published: Collection[str], *, everything: bool = False, later: Collection[str] = ()
    ) -> None:
        """Delete the files in doubt, or with `everything` all files, that are not published.

        Those named in `later` stay until the next time, since a plan may still be reading them.
        """
        try:
            names = json.loads(self._in_doubt.read_text())
        except (OSError, ValueError):
            names = []
        names += [path.name for path in self.path.glob("*.parquet")] if everything else []
        for name in set(names).difference(published, later):
            (self.path / name).unlink(missing_ok=True)
        self._in_doubt.unlink(missing_ok=True)
        if later:
            self._in_doubt.write_text(json.dumps(list(later)))


def _hash(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while piece := file.read(16 << 20):
            digest.update(piece)
    return digest.hexdigest()
