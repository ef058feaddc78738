"""Which files have landed for a source, and in which order."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from warehouse.problems import Problem

_PASSED_OVER = re.compile(
    r"^(\.|~\$)|^(_SUCCESS|_temporary|_started_.*|_committed_.*|__MACOSX|Thumbs\.db|desktop\.ini)$"
    r"|\.(tmp|part|partial|filepart|crdownload|bak|orig|sw[op])$|~$",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"([0-9]+)")
_CLOCK_GRAIN_NS = 50_000_000


class LandedFile(NamedTuple):
    name: str
    """Its path below the source's folder."""
    location: str
    stamp: str
    """Differs after any change to the file."""
    changed_ns: int
    size: int
    modified_ns: int

    @property
    def age(self) -> float:
        """Seconds since it last changed."""
        return (time.time_ns() - self.changed_ns) / 1e9

    @property
    def is_settled(self) -> bool:
        """Whether a further change would be sure to get another stamp."""
        return self.age * 1e9 > _CLOCK_GRAIN_NS

    def has_changed(self) -> bool:
        try:
            return _landed(self.name, self.location).stamp != self.stamp
        except OSError:
            return True


def landed_files(folder: Path, pattern: str | None = None) -> list[LandedFile]:
    """The files in a folder and below it, in natural name order: `2.csv` before `10.csv`."""
    files = unsorted_files(folder)
    if pattern:
        matching = {str(path) for path in folder.glob(pattern)}
        files = [file for file in files if file.location in matching]
    return sorted(files, key=lambda file: (_natural(file.name), file.name))


def is_passed_over(name: str) -> bool:
    """Whether this is the name of a hidden file, a marker, a backup or an unfinished upload."""
    return bool(_PASSED_OVER.search(name))


def unsorted_files(folder: Path) -> list[LandedFile]:
    try:
        return list(_walk(str(folder), ""))
    except OSError as error:
        message = f"Cannot list {error.filename}: {error.strerror}."
        raise Problem(message, is_shareable=True) from None


def unreadable_entries(folder: Path) -> Iterator[str]:
    """A sentence for each entry that is no file and no folder, and so cannot be loaded."""
    if folder.is_symlink() and not folder.exists():
        yield _dangling(folder)
    with suppress(OSError), os.scandir(folder) as entries:  # Listing the files reports any error.
        for entry in entries:
            if is_passed_over(entry.name) or entry.is_file():
                continue
            path = Path(entry.path)
            if entry.is_dir() or not path.exists():
                yield from unreadable_entries(path)
            else:
                yield f"{path} is not loaded: it is a pipe, a socket or a device, not a file."


def _dangling(link: Path) -> str:
    return (
        f"{link} is not loaded: it is a link to {link.readlink()}, which does not exist. "
        "Mend or remove the link."
    )


def _walk(folder: str, prefix: str) -> Iterator[LandedFile]:
    try:
        entries = [entry for entry in os.scandir(folder) if not is_passed_over(entry.name)]
    except FileNotFoundError:
        return
    for entry in entries:
        name = prefix + os.fsencode(entry.name).decode(errors="backslashreplace")
        if entry.is_dir():
            yield from _walk(entry.path, f"{name}/")
        elif entry.is_file():
            try:
                yield _landed(name, entry.path)
            except FileNotFoundError:
                continue


def _landed(name: str, location: str) -> LandedFile:
    status = os.stat(location)  # noqa: PTH116 (a Path for each of 10,000 files is slow)
    stamp = f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
    return LandedFile(name, location, stamp, status.st_ctime_ns, status.st_size, status.st_mtime_ns)


def _natural(name: str) -> list[str | int]:
    parts = _NUMBER.split(name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
