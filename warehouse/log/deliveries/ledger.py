"""The published deliveries and the files set aside, and so which landed files are pending.

A known file that has only been moved, renamed or gzipped is not pending: `Folder.origin` knows it
by its path and its bytes, without parsing it. Any other copy is read, and found by `copies.py`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from warehouse import sql
from warehouse.engines.base import Reader
from warehouse.log.deliveries.paths import PathRules, earlier_names, extends, plain_name
from warehouse.log.state import State
from warehouse.project import Project
from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.connectors.folders import list_files
from warehouse.sources.contents import Contents
from warehouse.sources.landing import LandedFile

DELIVERIES, SET_ASIDE = "ledger.delivery", "ledger.set_aside"


@dataclass(frozen=True)
class Entry:
    """One version of one file, as a row of `ledger.delivery`."""

    delivery_id: int
    source: str
    source_file: str
    content: str
    """A hash of its bytes."""
    instant: datetime
    """When it was loaded. No two deliveries share an instant."""
    _batch: int | None
    records: int = 0
    same_as: int | None = None
    """The delivery that it copies. A copy has no records of its own in the log."""
    mark: str | None = None
    """How far a database had been read."""
    size: int | None = None
    modified: int | None = None
    has_grown: bool | None = None
    """Whether it is the previous version of its file with more bytes at the end."""
    moved_from: str | None = None
    reading: str | None = None
    """A hash of the settings by which its text became values."""
    is_whole: bool | None = None
    """Whether every row of its database was read, so that it may repeat any earlier extract."""
    stamp: str | None = None
    """What the listing of a remote folder said of it. While that holds, it is not fetched again."""

    @property
    def original(self) -> int:
        """The delivery that holds its records."""
        return self.same_as or self.delivery_id

    @property
    def batch(self) -> int | None:
        return self._batch

    def moved(self, delivery_id: int, name: str) -> "Entry":
        """The entry which says that this version's file has another name now."""
        moved = replace(self, source_file=name, moved_from=self.source_file, same_as=self.original)
        return replace(moved, delivery_id=delivery_id, _batch=None, records=0)


class Known(NamedTuple):
    """A file that is not pending. It has no `entry` if it is set aside."""

    name: str
    content: str
    entry: Entry | None


@dataclass
class Ledger:
    project: Project
    state: State
    entries: dict[str, list[Entry]] = field(default_factory=dict)
    """By source, in the order of their arrival."""
    set_aside: set[tuple[str, str, str]] = field(default_factory=set)
    """Each file's source, name and content."""
    work: Path | None = None
    """A private folder to fetch remote files into. Without one, those that are new or have a new
    stamp count as pending, unread."""

    def __post_init__(self) -> None:
        self.contents = Contents(self.project.recall("contents"))
        self._folders: dict[str, Folder] = {}

    @classmethod
    def read(cls, project: Project, reader: Reader | None, work: Path | None = None) -> "Ledger":
        ledger = cls(project, State.read(reader), work=work)
        if reader is None or not ledger.state.layouts:
            return ledger
        ledger.set_aside = set(reader.rows(f"SELECT source, source_file, content FROM {SET_ASIDE}"))
        ledger.entries = read_entries(reader, ledger.state)
        return ledger

    def folder(self, source: str, pattern: str | None = None) -> "Folder":
        if source not in self._folders:
            self._folders[source] = Folder(self, source, pattern)
        return self._folders[source]

    def note_move(self, entry: Entry) -> None:
        self.entries[entry.source].append(entry)
        self._folders[entry.source].latest[entry.source_file] = entry

    def remember_contents(self) -> None:
        known, seen = self.contents.known, self.contents.seen
        if any(folder.failure for folder in self._folders.values()):
            seen = known | seen
        if seen != known:
            self.project.remember("contents", seen)


def read_entries(reader: Reader, state: State) -> dict[str, list[Entry]]:
    entries: dict[str, list[Entry]] = {}
    stored = [one.name for one in fields(Entry) if one.name in state.layouts.get(DELIVERIES, ())]
    query = f"SELECT {sql.names(stored)} FROM {DELIVERIES} ORDER BY delivery_id"
    for row in reader.rows(query) if stored else ():
        entry = Entry(**dict(zip(stored, row, strict=True)))
        entries.setdefault(entry.source, []).append(entry)
    return entries


class Folder:
    """One source's landed files, beside what the ledger knows of them."""

    def __init__(self, ledger: Ledger, source: str, pattern: str | None) -> None:
        self.ledger, self.source, self.pattern = ledger, source, pattern
        self.rules = PathRules(**ledger.state.path_rules.get(source, {}))
        self.entries = ledger.entries.get(source, [])
        self.latest = {entry.source_file: entry for entry in self.entries}
        """The last published version of each file."""
        self.failure: UnreadableFile | None = None
        """Why the source's location could not be listed, once `files` has tried."""

    @cached_property
    def files(self) -> dict[str, LandedFile]:
        ledger = self.ledger
        try:
            found = list_files(
                ledger.project, self.source, self.pattern, ledger.contents, ledger.work
            )
        except UnreadableFile as error:
            self.failure, found = error, []
        return {file.name: file for file in found}

    def content(self, file: LandedFile) -> str:
        return self._recorded_content(file) or self.ledger.contents.of(file)

    def _recorded_content(self, file: LandedFile) -> str | None:
        """What the ledger has for a remote file with this stamp, so that it is not fetched."""
        if (entry := self.latest.get(file.name)) and entry.stamp == file.stamp:
            return entry.content
        return file.stamp if (self.source, file.name, file.stamp) in self.ledger.set_aside else None

    def is_unchanged(self, name: str, content: str) -> bool:
        """Whether this very file is published or set aside."""
        is_published = name in self.latest and self.latest[name].content == content
        return is_published or (self.source, name, content) in self.ledger.set_aside

    def is_pending(self, file: LandedFile) -> bool:
        return not self.is_unchanged(file.name, self.content(file)) and not self.origin(file)

    def pending(self, settle: float = 0) -> Iterator[LandedFile]:
        """The pending files, up to the first that has not been still for `settle` seconds."""
        contents = self.ledger.contents
        files = [file for file in self.files.values() if not self._recorded_content(file)]
        contents.fetch_unknown(file for file in files if not (settle and file.age < settle))
        for file in files:
            is_fresh = settle and file.age < settle
            if is_fresh and not file.content and file.stamp not in contents.known:
                return  # It may be in mid-copy. Files after it wait too, to keep their order.
            if not file.is_waiting and self.is_pending(file):
                if is_fresh:
                    return
                yield file

    def warnings(self) -> list[str]:
        """Why files that have landed cannot be loaded yet."""
        waiting = [file for file in self.files.values() if file.is_waiting]
        if names := [f"{self.source}/{file.name}" for file in waiting if self.is_pending(file)]:
            suffix = self.ledger.project.landings[self.source].sidecar
            more = f", as do {len(names) - 1:,} more" * (len(names) > 1)
            return [f"{names[0]} waits for the {suffix} file with its control totals{more}."]
        return [f"{self.source}: {self.failure}"] if self.failure else []

    def origin(self, file: LandedFile) -> Known | None:
        """The file that this one is, if it has only been moved, renamed or gzipped."""
        return next(self.origins(file), None)

    def origins(self, file: LandedFile) -> Iterator[Known]:
        content = self.content(file)
        for old in self.forerunners(file):
            if content and old.content in (content, self.ledger.contents.unpacked(file)):
                yield old
        renamed = self._by_stamp.get((content, file.modified_ns))
        if renamed and self._has_left(renamed) and self._fits(renamed, file):
            yield renamed

    def forerunners(self, file: LandedFile) -> Iterable[Known]:
        """The known files that this one would be, if it had their records."""
        for name in earlier_names(file.name):
            namesakes = self._by_name.get(name, [])
            for old in reversed(namesakes):
                if not self._fits(old, file):
                    continue
                # Among `jan/all.csv` and `feb/all.csv`, `mar/all.csv` is the next, not a moved one.
                is_alone = all(name_is_related(other.name, old.name) for other in namesakes)
                if extends(old.name, file.name) or (is_alone and self._has_left(old)):
                    yield old

    def has_left(self, name: str) -> bool:
        return name not in self.files

    def _fits(self, old: Known, file: LandedFile) -> bool:
        paths = old.name, file.name
        is_same = self.rules.gives_same_values(*paths) and not self.rules.is_redated(*paths)
        return old.name != file.name and is_same

    def _has_left(self, old: Known) -> bool:
        return self.has_left(old.name) or self.content(self.files[old.name]) != old.content

    @cached_property
    def _by_name(self) -> dict[str, list[Known]]:
        known = [Known(entry.source_file, entry.content, entry) for entry in self.entries]
        known += [
            Known(name, content, None)
            for source, name, content in sorted(self.ledger.set_aside)
            if source == self.source
        ]
        by_name = defaultdict(list)
        for old in known:
            by_name[plain_name(old.name)].append(old)
        return by_name

    @cached_property
    def _by_stamp(self) -> dict[tuple[str, int | None], Known]:
        """Renaming a file keeps the time at which it was last modified."""
        return {(e.content, e.modified): Known(e.source_file, e.content, e) for e in self.entries}


def name_is_related(one: str, other: str) -> bool:
    return extends(one, other) or extends(other, one)
