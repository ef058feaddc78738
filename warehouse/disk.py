"""Two ways in which a disk trips up the libraries that write to it: no room, and odd paths."""

import atexit
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import xxhash

from warehouse.problems import Problem

_NO_ROOM = (
    *map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)),
    "database or disk is full",
    "disk I/O error",
)


def lack_of_room(error: BaseException | str | None, folder: Path) -> Problem | None:
    """What to tell the user, if an error comes of a full disk. Libraries say so only in words."""
    while error:
        if cause := next((words for words in _NO_ROOM if words in str(error)), None):
            return Problem(
                f"Cannot write in {folder}: {cause}. A load needs room for a second copy of the "
                "warehouse, and for the new records. Free some room, and try again.",
                is_shareable=True,
            )
        error = None if isinstance(error, str) else error.__cause__ or error.__context__
    return None


def without(characters: str, folder: Path) -> Path:
    """The folder's path, or if it has one of these characters, a link to it that has none."""
    is_plain = os.name != "posix" or not set(characters) & set(str(folder))
    return folder if is_plain else _link_to(folder)


@contextmanager
def stand_in(folder: Path) -> Iterator[Path]:
    """A private temporary folder. It is always the same one, so a crash's remains are cleared."""
    name = f"warehouse-{xxhash.xxh3_64_hexdigest(os.fsencode(folder))}"
    private = Path(tempfile.gettempdir()) / name
    shutil.rmtree(private, ignore_errors=True)
    private.mkdir(mode=0o700)
    try:
        yield private
    finally:
        shutil.rmtree(private, ignore_errors=True)


@cache
def _link_to(folder: Path) -> Path:
    private = tempfile.mkdtemp(prefix="warehouse-")
    atexit.register(shutil.rmtree, private, ignore_errors=True)
    link = Path(private) / "link"
    link.symlink_to(folder)
    return link
