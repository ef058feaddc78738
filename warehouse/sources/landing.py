"""Which files have landed for a source, and in which order."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Protocol

import xxhash

from warehouse.problems import Problem

_PASSED_OVER = re.compile(
    r"^(\.|~\$)|^(_SUCCESS|_temporary|_started_.*|_committed_.*|__MACOSX|Thumbs\.db|desktop\.ini)$"
    r"|\.(tmp|part|partial|filepart|crdownload|bak|orig|sw[op])$|~$",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"([0-9]+)")
_CLOCK_GRAIN_NS = 50_000_000


class Store(Protocol):
    """What holds files that must be fetched before they can be read: a bucket, or an archive."""

    def fetch(self, files: Sequence["LandedFile"]) -> None:
        """Put each file at its `location`, unless that has been tried already."""

    def check(self, file: "LandedFile") -> None:
        """Raise UnreadableFile with the cause, if the file could not be fetched."""

    def has_changed(self) -> bool:
        """Whether what was fetched is no longer what has landed."""


@dataclass(frozen=True)
class LandedFile:
    name: str
    """Its path below the source's folder."""
    location: str
    """Its local path, once it is fetched."""
    stamp: str
    """Differs after any change to the file."""
    changed_ns: int
    size: int
    modified_ns: int
    store: Store | None = None
    content: str | None = None
    """The hash of its bytes, if listing it gave that."""
    clock_grain_ns: int = _CLOCK_GRAIN_NS
    """Two changes within so short a time may get the same stamp."""
    archive: str | None = None
    """The name of the zip archive that it is in."""
    sidecar: "LandedFile | None" = None
    """The file that has its control totals."""
    is_waiting: bool = False
    """Whether it needs a sidecar that has not landed."""

    @property
    def age(self) -> float:
        """Seconds since it last changed."""
        return (time.time_ns() - self.changed_ns) / 1e9

    @property
    def is_settled(self) -> bool:
        """Whether a further change would be sure to get another stamp."""
        return not self.clock_grain_ns or self.age * 1e9 > self.clock_grain_ns

    def fetched(self) -> Path:
        """Where to read it. Raises UnreadableFile if it cannot be had."""
        if self.store:
            self.store.fetch([self])
            self.store.check(self)
        return Path(self.location)

    def has_changed(self) -> bool:
        if self.store:
            return self.store.has_changed()
        try:
            return _landed(self.name, self.location).stamp != self.stamp
        except OSError:
            return True


def fetch_together(files: Iterable[LandedFile | None]) -> None:
    """Fetch files and their sidecars ahead of their use, which is far quicker than one by one."""
    by_store = defaultdict(list)
    for file in filter(None, files):
        for one in filter(None, [file, file.sidecar]):
            if one.store:
                by_store[one.store].append(one)
    for store, wanted in by_store.items():
        store.fetch(wanted)


def landed_files(folder: Path, pattern: str | None = None) -> list[LandedFile]:
    """The files in a folder and below it, in natural name order: `2.csv` before `10.csv`."""
    files = unsorted_files(folder)
    return in_name_order(file for file in files if not pattern or matches(file.name, pattern))


def in_name_order(files: Iterable[LandedFile]) -> list[LandedFile]:
    return sorted(files, key=lambda file: (_natural(file.name), file.name))


def matches(name: str, pattern: str) -> bool:
    """As a glob: `*` stays within one folder, and `**` stands for any number of them."""
    return _parts_match(name.split("/"), PurePosixPath(pattern).parts)


def _parts_match(parts: Sequence[str], patterns: Sequence[str]) -> bool:
    if not parts or not patterns:
        return not parts and not patterns
    if patterns[0] == "**":
        return any(_parts_match(parts[at:], patterns[1:]) for at in range(len(parts) + 1))
    return fnmatchcase(parts[0], patterns[0]) and _parts_match(parts[1:], patterns[1:])


def is_passed_over(name: str) -> bool:
    """Whether this is the name of a hidden file, a marker, a backup or an unfinished upload."""
    return bool(_PASSED_OVER.search(name))


def local_path(folder: Path, name: str) -> str:
    """Where to fetch a file to. It keeps its own name, but no name can lead outside `folder`."""
    own = name.rpartition("/")[2].replace("\0", "")[-60:]
    return f"{folder}/{xxhash.xxh3_64_hexdigest(ascii(name).encode())}/{own}"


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
