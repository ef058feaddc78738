"""Put one DuckDB file in the place of another, so that a crash leaves either of them whole."""

import os
import shutil
from contextlib import suppress
from pathlib import Path


def log_of(file: Path) -> Path:
    """Where a client that writes to the file keeps the changes that are not in it yet."""
    return Path(f"{file}.wal")


def draft_of(file: Path) -> Path:
    """Where a new file waits for its rename, if it was made on another disk."""
    return Path(f"{file}.new")


def version_of(file: Path) -> list[tuple[int, int, int]]:
    """Differs once anybody has made, written to or replaced the file."""
    found = (path.stat() for path in (file, log_of(file)) if path.exists())
    return [(status.st_ino, status.st_size, status.st_mtime_ns) for status in found]


def swap(new: Path, file: Path) -> None:
    try:
        if new.stat().st_dev != file.parent.stat().st_dev:
            draft_of(file).touch(mode=0o600 if file.exists() else 0o666)
            new = shutil.copyfile(new, draft_of(file))
        if file.exists():
            _inherit_permissions(new, file)
        sync(new)
        log_of(file).unlink(missing_ok=True)  # The old file's log would spoil the new one.
        new.replace(file)
    finally:
        draft_of(file).unlink(missing_ok=True)
    with suppress(OSError):  # Some file systems cannot sync a folder.
        sync(file.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _inherit_permissions(new: Path, old: Path) -> None:
    shutil.copystat(old, new)  # Unlike the mode alone, this brings access lists.
    new.touch()
    status = old.stat()
    for owner in (-1, status.st_uid):
        with suppress(OSError):
            os.chown(new, owner, status.st_gid)
