"""Choose what a batch takes from one source."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import polars as pl

from warehouse import progress
from warehouse.declarations.source import Source
from warehouse.log.deliveries.ledger import Entry, Folder, Ledger
from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.contents import hash_file
from warehouse.sources.delivery import Delivery
from warehouse.sources.landing import LandedFile

DATABASE = "database"
"""Each extract from a database counts as a new version of a file with this name."""


@dataclass(frozen=True)
class Arrival:
    """A new or changed file, and its entry in the ledger as far as that is known unread."""

    entry: Entry
    path: Path
    file: LandedFile | None = None
    failure: UnreadableFile | None = None

    @property
    def delivery(self) -> Delivery:
        return Delivery(self.entry.delivery_id, self.entry.source_file, self.path)


@dataclass(frozen=True)
class Taken:
    arrivals: list[Arrival] = field(default_factory=list)
    moves: list[Entry] = field(default_factory=list)
    """Published files that have only been moved, renamed or compressed."""


@progress.as_step("Looking for new records of {source.name}")
def take(source: Source, ledger: Ledger, work: Path, settle: float) -> Taken:
    if source.database:
        return Taken(_extract(source, ledger, work))
    folder = ledger.folder(source.name, source.files)
    pending = list(folder.pending(settle))
    if source.order == "arrival":
        pending.sort(key=lambda file: file.modified_ns)
    moves = []
    for file in folder.files.values():
        is_known = folder.is_unchanged(file.name, folder.content(file))
        if not is_known and (old := folder.origin(file)) and old.entry:
            left = old.name if folder.has_left(old.name) else None
            moves.append(replace(_entry(folder, file), same_as=old.entry.original, moved_from=left))
    return Taken([_arrival(source, folder, file) for file in pending], moves)


def on_hand(source: Source, ledger: Ledger) -> list[Delivery]:
    """The published deliveries whose file is still there, unchanged, and so can be read again."""
    folder, found = ledger.folder(source.name, source.files), {}
    names = {entry.delivery_id: entry.source_file for entry in folder.entries}
    for name, file in folder.files.items() if not source.database else ():
        entry = folder.latest.get(name)
        is_own = entry and (not entry.same_as or entry.moved_from)
        if entry and is_own and entry.content == folder.content(file):
            number = entry.original
            found[number] = Delivery(number, names[number], Path(file.location))
    return [found[number] for number in sorted(found)]


def _arrival(source: Source, folder: Folder, file: LandedFile) -> Arrival:
    path, before, failure = Path(file.location), folder.latest.get(file.name), None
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
    return replace(entry, content=folder.content(file), size=file.size, modified=file.modified_ns)


def _numbered(ledger: Ledger, source: str, name: str) -> Entry:
    return Entry(ledger.state.take("delivery"), source, name, "", datetime.min, None)


def _extract(source: Source, ledger: Ledger, work: Path) -> list[Arrival]:
    """What a database has new."""
    from warehouse.sources.postgres import extract

    folder, path = ledger.folder(source.name), work / f"{source.name}.parquet"
    before = folder.latest[DATABASE].mark if DATABASE in folder.latest else None
    entry = _numbered(ledger, source.name, DATABASE)
    try:
        mark, is_whole = extract(source, before, path)
    except UnreadableFile as error:
        return [Arrival(entry, path, failure=error)]
    if before and not pl.scan_parquet(path, glob=False).select(pl.len()).collect().item():
        return []
    entry = replace(entry, content=hash_file(path), mark=mark, is_whole=is_whole)
    return [] if folder.is_unchanged(DATABASE, entry.content) else [Arrival(entry, path)]
