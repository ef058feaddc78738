"""Find the user's files: those named, those in folders, and those in zip archives."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from warehouse.problems import WrongCall
from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.connectors import archives
from warehouse.sources.contents import Contents
from warehouse.sources.landing import LandedFile, fetch_together, is_passed_over, landed_files

_NOT_DATA = re.compile(r"(?i)(readme|licen[cs]e)\b|.*\.(py|sql|sh|toml|ipynb)$")
_UNPACKED = "warehouse-unpacked"


def find_files(given: Sequence[Path], work: Path) -> list[Path]:
    """An archive may hold several sources, so its members are unpacked into the folder `work`."""
    found = dict.fromkeys(_listed(given))
    return [file for path in found for file in _unpacked(path, work)]


def shown(path: Path) -> str:
    """The path that the user knows, such as `/exports/all.zip/sales.csv` for a member."""
    return str(path).rpartition(f"/{_UNPACKED}")[2]


def _listed(given: Sequence[Path]) -> Iterator[Path]:
    for path in (Path(os.path.abspath(each)) for each in given):  # noqa: PTH100 (links stay)
        if path.is_dir():
            found = (Path(file.location) for file in landed_files(path))
            yield from (file for file in found if not _NOT_DATA.match(file.name))
        elif is_passed_over(path.name) or not path.is_file():
            raise WrongCall(f"{path} is hidden, unfinished or not a plain file: no load takes it.")
        else:
            yield path


def _unpacked(path: Path, work: Path) -> Iterator[Path]:
    """An archive that cannot be opened stands for itself, and reading it gives the cause."""
    if not archives.is_archive(path.name):
        yield path
        return
    status = path.stat()
    archive = LandedFile(str(path), str(path), str(path), 0, status.st_size, status.st_mtime_ns)
    members = archives.members_of([archive], Contents({}), work / "fetched")
    members = [member for member in members if not _NOT_DATA.match(Path(member.name).name)]
    fetch_together(members)
    for member in members:
        if not member.archive:
            yield path
            continue
        file = work / _UNPACKED / member.name.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            member.fetched().rename(file)
        except UnreadableFile as error:
            raise WrongCall(f"{member.name}: {error}") from None
        file.chmod(status.st_mode & 0o666 | 0o600)
        os.utime(file, ns=(status.st_mtime_ns,) * 2)
        yield file
