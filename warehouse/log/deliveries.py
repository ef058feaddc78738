"""Choose what a batch takes from one source."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from warehouse.declarations.source import Source
from warehouse.log.ledger import Ledger
from warehouse.pipeline.batch import Options
from warehouse.screening.paths import from_path_values
from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.contents import hash_file
from warehouse.sources.delivery import Delivery
from warehouse.sources.landing import LandedFile

DATABASE = "database"
"""Each extract from a database counts as a new version of a file with this name."""


@dataclass
class Arrival:
    """A new or changed file."""

    delivery: Delivery
    content: str
    previous: int | None = None
    """The delivery that holds its previous content, if it has been rewritten."""
    twin: Delivery | None = None
    """The file that it repeats, if it is skipped for that."""
    file: LandedFile | None = None
    mark: str | None = None
    is_whole: bool = False
    """Whether it is an extract of every row that a database has."""
    failure: UnreadableFile | None = None


@dataclass
class Taken:
    arrivals: list[Arrival] = field(default_factory=list)
    on_hand: list[Delivery] = field(default_factory=list)
    """Published files that are still there, unchanged, and so can be read again."""


def take(
    source: Source, ledger: Ledger, options: Options, folder: Path, feeds_fact: bool, covered: int
) -> Taken:
    taken = Taken()
    published = ledger.files.get(source.name, {})
    takes_new = options.command in ("load", "rebuild")
    if source.database:
        taken = _extract(source, ledger, folder, covered) if takes_new else taken
    else:
        landed = list(ledger.landed(source.name, source.files))
        for file, content in landed:
            before = published.get(file.name)
            if before and before.content == content and before.same_as is None:
                taken.on_hand.append(Delivery(before.id, file.name, Path(file.location)))
        for file, content in ledger.ready(source.name, landed if takes_new else (), options.settle):
            delivery = Delivery(ledger.state.take("delivery"), file.name, Path(file.location))
            taken.arrivals.append(Arrival(delivery, content, file=file))
    for arrival in taken.arrivals:
        if before := published.get(arrival.delivery.name):
            arrival.previous = before.same_as or before.id
    if feeds_fact and taken.arrivals:
        _mark_twins(source, ledger, taken.arrivals)
    return taken


def _mark_twins(source: Source, ledger: Ledger, arrivals: list[Arrival]) -> None:
    """Find new files whose content another file has now."""

    def essence(name: str, content: str) -> tuple[object, ...]:
        return (content, *from_path_values(source, name).values())

    rewritten = {arrival.delivery.name for arrival in arrivals}
    present = {
        essence(name, version.content): Delivery(version.same_as or version.id, name, Path())
        for name, version in ledger.files.get(source.name, {}).items()
        if name not in rewritten
    }
    previous = {
        essence(name, version.content): Delivery(version.same_as or version.id, name, Path())
        for name, version in ledger.files.get(source.name, {}).items()
        if name in rewritten
    }
    for arrival in sorted(arrivals, key=lambda arrival: arrival.previous is None):
        own = essence(arrival.delivery.name, arrival.content)
        if arrival.previous is None and arrival.content:
            # A rotated file is the copy of what another held until this very batch.
            is_rotated = source.rewritten != "replace" and own in previous
            arrival.twin = previous[own] if is_rotated else present.get(own)
        present.setdefault(own, arrival.twin or arrival.delivery)


def _extract(source: Source, ledger: Ledger, folder: Path, covered: int) -> Taken:
    """What a database has new; or, if a new table has to catch up first, all that it has."""
    from warehouse.sources.postgres import extract

    before = ledger.files.get(source.name, {}).get(DATABASE)
    is_behind = before is not None and covered < before.id
    path, mark = folder / f"{source.name}.parquet", before.mark if before else None
    arrival = Arrival(Delivery(ledger.state.take("delivery"), DATABASE, path), content="")
    try:
        arrival.mark, arrival.is_whole = extract(source, None if is_behind else mark, path)
    except UnreadableFile as error:
        arrival.failure = error
        return Taken([arrival])
    if before and is_behind:
        return Taken(on_hand=[Delivery(before.id, DATABASE, path)])
    if mark and not pl.scan_parquet(path, glob=False).select(pl.len()).collect().item():
        return Taken()
    arrival.content = hash_file(path)
    return Taken([arrival] if ledger.is_pending(source.name, DATABASE, arrival.content) else [])
