"""Two ways in which a disk trips up the libraries that write to it: no room, and odd paths."""

import errno
import os
import re
from pathlib import Path

from warehouse.problems import Problem, WrongCall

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


def refuse_odd_path(folder: Path, pattern: str, library: str) -> None:
    """A library would take what matches `pattern` for a part of a URL, or for a separator."""
    if os.name == "posix" and (odd := re.search(pattern, f"{folder} {folder.resolve()}")):
        raise WrongCall(
            f"The path {folder.resolve()} has {odd[0]} in it, and {library} cannot write below "
            "such a name. Rename that folder, or move the project.",
            is_shareable=True,
        )
