"""Choose what a batch takes from one source."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from warehouse import progress
from warehouse.declarations.source import Source
from warehouse.log.deliveries.ledger import Entry, Folder, Ledger
from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.connectors.extracts import FrameOf, extract, extract_name
from warehouse.sources.contents import hash_file
from warehouse.sources.delivery import Delivery
from warehouse.sources.landing import LandedFile, fetch_together

LOCATION = "location"
"""Stands for a file's name where a source's location cannot be listed."""


@dataclass(frozen=True)
class Arrival:
    """A new or changed file, and its entry in the ledger as far as that is known unread."""

    entry: Entry
    path: Path
    file: LandedFile | None = None
    failure: UnreadableFile | None = None

    @property
    def delivery(self) -> Delivery:
        return Delivery(self.entry.delivery_id, self.entry.source_file, self.path, self.file)


@dataclass(frozen=True)
class Taken:
    arrivals: list[Arrival] = field(default_factory=list)
    moves: list[Entry] = field(default_factory=list)
    """Published files that have only been moved, renamed or compressed."""


@progress.as_step("Looking for new records of {source.name}")
def take(source: Source, ledger: Ledger, work: Path, settle: float, frame_of: FrameOf) -> Taken:
    if source.is_extracted:
        return Taken(_extract(source, ledger, work, frame_of))
    folder = ledger.folder(source.name, source.files)
    pending = list(folder.pending(settle))
    if folder.failure:
        entry = _numbered(ledger, source.name, LOCATION)
        return Taken([Arrival(entry, work, failure=folder.failure)])
    fetch_together(pending)
    if source.order == "arrival":
        pending.sort(key=lambda file: file.modified_ns)
    moves = []
    for file in (file for file in folder.files.values() if not settle or file.age >= settle):
        is_known = folder.is_unchanged(file.name, folder.content(file))
        if not is_known and (old := folder.origin(file)) and old.entry:
            left = old.name if folder.has_left(old.name) else None
            moves.append(replace(_entry(folder, file), same_as=old.entry.original, moved_from=left))
    return Taken([_arrival(source, folder, file) for file in pending], moves)


def on_hand(source: Source, ledger: Ledger) -> list[Delivery]:
    """The published deliveries whose file is still there, unchanged, and so can be read again."""
    folder, found = ledger.folder(source.name, source.files), {}
    names = {entry.delivery_id: entry.source_file for entry in folder.entries}
    for name, file in folder.files.items() if not source.is_extracted else ():
        entry = folder.latest.get(name)
        is_own = entry and (not entry.same_as or entry.moved_from)
        if entry and is_own and entry.content == folder.content(file):
            number = entry.original
            found[number] = Delivery(number, names[number], Path(file.location), file)
    return [found[number] for number in sorted(found)]


def _arrival(source: Source, folder: Folder, file: LandedFile) -> Arrival:
    path, before, failure = Path(file.location), folder.latest.get(file.name), None
    try:
        file.fetched()
    except UnreadableFile as error:
        failure = error
    has_grown = bool(
        before
        and before.size is not None
        and before.size < file.size
        and hash_file(path, size=before.size) == before.content
    )
    if source.order not in (None, "name", "arrival") and not folder.rules.dates(file.name):
        failure = UnreadableFile(
            f"Its path has no date of the form order={source.order!r}, so it has no place among "
            "the other files. Rename it, or leave it out with files=.",
            reason="OrderUnknown",
        )
    return Arrival(replace(_entry(folder, file), has_grown=has_grown), path, file, failure)


def _entry(folder: Folder, file: LandedFile) -> Entry:
    entry = _numbered(folder.ledger, folder.source, file.name)
    entry = replace(entry, content=folder.content(file), size=file.size, modified=file.modified_ns)
    is_remote = file.store and not file.archive
    return replace(entry, stamp=file.stamp if is_remote and file.is_settled else None)


def _numbered(ledger: Ledger, source: str, name: str) -> Entry:
    return Entry(ledger.state.take("delivery"), source, name, "", datetime.min, None)


def _extract(source: Source, ledger: Ledger, work: Path, frame_of: FrameOf) -> list[Arrival]:
    """What an origin without files has new."""
    folder, path = ledger.folder(source.name), work / f"{source.name}.parquet"
    name = extract_name(source)
    entry, before = _numbered(ledger, source.name, name), folder.latest.get(name)
    try:
        found = extract(source, ledger.project, before.mark if before else None, frame_of, path)
    except UnreadableFile as error:
        return [Arrival(entry, path, failure=error)]
    if not found or folder.is_unchanged(name, found.content):
        return []
    return [Arrival(replace(entry, **found._asdict()), path)]
