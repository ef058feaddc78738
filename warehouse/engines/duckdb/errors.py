"""Turn DuckDB's errors and the disk's into messages that name a remedy."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from warehouse.disk import lack_of_room
from warehouse.problems import Problem, QueryFailed

if TYPE_CHECKING:
    pass


@contextmanager
def explained(file: Path) -> Iterator[None]:
    try:
        yield
    except duckdb.OutOfMemoryException as error:
        raise Problem(
            f"DuckDB ran out of memory or of room to spill to: {str(error).splitlines()[0]} "
            "Free some disk, or allow it more memory, as in WAREHOUSE_MEMORY=8GB.",
            is_shareable=True,
        ) from None
    except (duckdb.Error, OSError) as error:
        if problem := lack_of_room(error, file.parent):
            raise problem from None
        if "lock on file" in str(error):
            raise Problem(
                f"Another program has {file} open for writing. Close it there, or have it connect "
                "read-only, and try again.",
                is_shareable=True,
            ) from None
        if isinstance(error, duckdb.IOException | duckdb.FatalException | OSError):
            raise _unusable(file, error) from None
        # What follows the cause is an excerpt of the load's own statement.
        cause = " ".join(str(error).partition("\n\nLINE ")[0].split("\n"))
        raise QueryFailed(f"DuckDB could not run a query: {cause}") from error


def _unusable(file: Path, error: Exception) -> Problem:
    if os.strerror(errno.EACCES) not in str(error):
        is_foreign = "not a valid DuckDB database" in str(error)
        remedy = "Restore it from a backup." * is_foreign
        return Problem(f"Cannot read or write {file}: {str(error).rstrip('.')}. {remedy}".strip())
    if os.access(file, os.F_OK) and not os.access(file, os.R_OK):
        status = file.stat()
        message = (
            f"Cannot read {file}: its permissions ({stat.filemode(status.st_mode)}, owner "
            f"{status.st_uid}) do not let this user. Allow that with chmod, or run as its owner."
        )
    else:
        message = f"Cannot read or write {file}: {error}. Mend the permissions of that path."
    return Problem(message, is_shareable=True)
