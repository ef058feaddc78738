"""A zip archive counts as a folder: `1.zip/sales.csv` is a landed file like any other."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import xxhash

from warehouse.sources import limits
from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.contents import PIECE_BYTES, Contents
from warehouse.sources.landing import LandedFile, fetch_together, is_passed_over, local_path

_MEMBERS = " members"
_IS_ENCRYPTED = 1


def is_archive(name: str) -> bool:
    return name.lower().endswith(".zip")


def members_of(
    archives: Sequence[LandedFile], contents: Contents, work: Path | None
) -> list[LandedFile]:
    """An archive that cannot be opened is listed as itself. Reading it then gives the cause."""
    contents.fetch_unknown(archives, _MEMBERS)
    files = []
    for file in archives:
        if not (listed := contents.derived(file, _MEMBERS, _listed)):
            files.append(file)
            continue
        archive = _Archive(file, work)
        files += [archive.member(*details) for details in json.loads(listed)]
    return files


def table_of_contents(path: Path) -> list[tuple[str, int, str]]:
    """Each member's name, size and hash. Limits are checked before anything is unpacked."""
    with ZipFile(path) as archive:
        members = _members(archive)
        limits.check_expansion(path.stat().st_size, sum(m.file_size for m in members.values()))
        listed = []
        for name, member in members.items():
            digest = xxhash.xxh3_128()
            with archive.open(member) as file:
                while piece := file.read(PIECE_BYTES):
                    digest.update(piece)
            listed.append((name, member.file_size, digest.hexdigest()))
    return listed


def _listed(path: Path) -> str:
    try:
        return json.dumps(table_of_contents(path))
    except Exception:  # Whatever is wrong with it, the reader will say.
        return ""


def _members(archive: ZipFile) -> dict[str, ZipInfo]:
    """By name. A member's path is only a name, so `..` and a leading `/` are dropped from it."""
    if len(archive.infolist()) > limits.ARCHIVE_MEMBERS:
        raise UnreadableFile(
            f"It has more than {limits.ARCHIVE_MEMBERS:,} members, which is the limit. Split it."
        )
    members: dict[str, ZipInfo] = {}
    for member in archive.infolist():
        parts = member.filename.replace("\\", "/").split("/")
        parts = [part for part in parts if part not in ("", ".", "..")]
        if not parts or member.is_dir() or any(map(is_passed_over, parts)):
            continue
        if member.flag_bits & _IS_ENCRYPTED:
            raise UnreadableFile("It is protected by a password. Deliver it without one.")
        if members.setdefault(name := "/".join(parts), member) is not member:
            raise UnreadableFile(f"It has two members named {name!r}. Give each its own name.")
    if not members:
        raise UnreadableFile("It is a zip archive with no file in it. Deliver it again.")
    return members


class _Archive:
    """The store of its members."""

    def __init__(self, file: LandedFile, work: Path | None) -> None:
        self._file, self._work = file, work
        self._failures: dict[str, str | None] = {}

    def member(self, name: str, size: int, content: str) -> LandedFile:
        file, whole = self._file, f"{self._file.name}/{name}"
        return replace(
            file,
            name=whole,
            location=local_path(self._work or Path(), whole),
            stamp=f"{file.stamp}/{name}",
            size=size,
            store=self,
            content=content,
            archive=file.name,
        )

    def fetch(self, files: Sequence[LandedFile]) -> None:
        wanted = [file for file in files if file.name not in self._failures]
        if not (wanted and self._work):
            return
        fetch_together([self._file])
        try:
            with ZipFile(self._file.location) as archive:
                members = _members(archive)
                for file in wanted:
                    member = members[file.name.removeprefix(f"{self._file.name}/")]
                    Path(file.location).parent.mkdir(parents=True, exist_ok=True)
                    with archive.open(member) as packed, Path(file.location).open("wb") as copy:
                        shutil.copyfileobj(packed, copy, PIECE_BYTES)
                    self._failures[file.name] = None
        except Exception as error:  # It was sound when it was listed: it or the disk has changed.
            self._failures = dict.fromkeys((f.name for f in wanted), str(error)) | self._failures

    def check(self, file: LandedFile) -> None:
        self._file.fetched()
        if cause := self._failures.get(file.name, "only a load unpacks it"):
            raise UnreadableFile(f"It cannot be unpacked: {cause}. Load again.")

    def has_changed(self) -> bool:
        return self._file.has_changed()
