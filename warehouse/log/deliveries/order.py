"""Put a source's deliveries in order, and say how each relates to the other versions of its file.

The order is a function of the ledger and of `Source(order=)`. A delivery goes last, unless its
path puts it before one that came earlier.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property

from warehouse.declarations.source import Source
from warehouse.log.deliveries.ledger import Entry
from warehouse.log.deliveries.paths import PathRules, Stamp

_TICK, _JUST_BEFORE = timedelta(microseconds=1), timedelta(milliseconds=500)


@dataclass(frozen=True)
class Placed:
    """A delivery that has records of its own, and its place among the others."""

    entry: Entry
    at: datetime
    """Its place in the order: when it was loaded, or else just before the next was."""
    file: int
    """The first delivery of its file. All versions of a file share this."""
    version: int = 0
    previous: int | None = None
    """The version that it rewrites. With 0 it repeats all earlier ones together."""
    rewritten_at: datetime | None = None
    """The place of the version that rewrites it, unless a copy still holds its content."""
    is_withdrawn: bool = False
    """Whether the records that its next version lacks have gone, as `rewritten="replace"` says."""
    is_cut: bool = False
    """Whether its next version only adds to it, so that it may have been an unfinished upload."""
    snapshot: int | None = None
    """The delivery that stands for the snapshot of which it is a part: itself, or the last part."""
    day: object = field(default=None, compare=False)
    """The date that its path gives to a snapshot's `changed_at`."""
    named_at: datetime | None = None
    """The local day and time in a snapshot's path."""

    def taken_at(self, zone: tzinfo) -> datetime:
        """When the source looked like this snapshot, in UTC. That is never after its load."""
        if not self.named_at:
            return self.at
        return min(self.named_at.replace(tzinfo=zone).astimezone(UTC).replace(tzinfo=None), self.at)


@dataclass(frozen=True)
class Order:
    """The deliveries of one source, or of the several that a UNION draws on."""

    placed: Mapping[int, Placed] = field(default_factory=dict)
    """By delivery, from first to last."""

    @classmethod
    def merged(cls, orders: Iterable["Order"]) -> "Order":
        every = [placed for order in orders for placed in order.placed.values()]
        return cls({p.entry.delivery_id: p for p in sorted(every, key=lambda placed: placed.at)})

    @classmethod
    def plain(cls, entries: Iterable[Entry]) -> "Order":
        """Deliveries that follow each other in time, and of which none rewrites another."""
        return cls({e.delivery_id: Placed(e, e.instant, e.delivery_id) for e in entries})

    @cached_property
    def has_rewrites(self) -> bool:
        return any(placed.previous is not None for placed in self.placed.values())

    @cached_property
    def has_withdrawals(self) -> bool:
        return any(placed.is_withdrawn for placed in self.placed.values())

    def where(self, test: Callable[[Placed], object]) -> list[int]:
        return [number for number, placed in self.placed.items() if test(placed)]

    def without_versions(self) -> "Order":
        """The same order, for records that are already known to be current."""
        return Order({n: Placed(placed.entry, placed.at, n) for n, placed in self.placed.items()})


def arrange(
    source: Source,
    entries: Sequence[Entry],
    *,
    is_snapshot: bool = False,
    day_of: Callable[[str], object] | None = None,
) -> Order:
    """`day_of` gives the date that a path puts in a snapshot's `changed_at`."""
    rules = PathRules(source.order, source.from_path)
    own = [entry for entry in entries if not entry.same_as]
    days = {entry.source_file: day_of(entry.source_file) for entry in own} if day_of else {}

    def date_of(entry: Entry) -> Stamp:
        day = days.get(entry.source_file)
        return (day,) if day else () if day_of else rules.dates(entry.source_file)

    def rank(entry: Entry) -> tuple[str, Stamp] | None:
        if is_snapshot and (day_of or not source.order) and date_of(entry):
            return "", date_of(entry)
        return rules.rank(entry.source_file)

    placed = _versions(source, entries, _places(own, rank))
    if is_snapshot:
        snapshots = _snapshots(placed, date_of)
        placed = {
            n: replace(
                one, snapshot=snapshots.get(n), day=days.get(path), named_at=rules.moment(path)
            )
            for n, one in placed.items()
            for path in [one.entry.source_file]
        }
    return Order(placed)


def _places(
    entries: Sequence[Entry], rank: Callable[[Entry], tuple[str, Stamp] | None]
) -> dict[int, datetime]:
    """The place of each delivery, from first to last."""
    line: list[tuple[int, datetime, tuple[str, Stamp] | None]] = []
    latest: dict[str, Stamp] = {}
    for entry in entries:
        at, index, own = entry.instant, len(line), rank(entry)
        if own and own[1] < latest.get(own[0], ()):
            ranks = (other for *_, other in line)
            index = next(n for n, r in enumerate(ranks) if r and r[0] == own[0] and r[1] > own[1])
            room = line[index][1] - line[index - 1][1] if index else timedelta.max
            at = line[index][1] - min(room // 2, _JUST_BEFORE)
        elif own:
            latest[own[0]] = own[1]
        line.insert(index, (entry.delivery_id, at, own))
    places, limit = {}, datetime.max
    for number, at, _ in reversed(line):
        places[number] = limit = min(at, limit - _TICK)
    return dict(reversed(places.items()))


def _versions(
    source: Source, entries: Sequence[Entry], places: Mapping[int, datetime]
) -> dict[int, Placed]:
    is_cumulative = bool(source.database and source.database.cursor)
    placed: dict[int, Placed] = {}
    content_of: dict[str, int] = {}
    vacated: set[str | None] = set()
    for entry in entries:
        number, before = entry.delivery_id, placed.get(content_of.get(entry.source_file, 0))
        content_of[entry.source_file] = entry.original
        vacated.discard(entry.source_file)
        vacated.add(entry.moved_from)
        if entry.same_as:
            continue
        placed[number] = Placed(entry, places[number], number)
        if before:
            previous = 0 if is_cumulative and entry.is_whole else before.entry.delivery_id
            follows = {"file": before.file, "version": before.version + 1, "previous": previous}
            placed[number] = replace(placed[number], **follows)  # type: ignore[arg-type]
    held = {number for name, number in content_of.items() if name not in vacated}
    for one in list(placed.values()):
        if one.previous and one.previous not in held and not is_cumulative:
            placed[one.previous] = replace(
                placed[one.previous],
                rewritten_at=one.at,
                is_withdrawn=source.rewritten == "replace",
                is_cut=bool(one.entry.has_grown),
            )
    return {number: placed[number] for number in places}


def _snapshots(placed: Mapping[int, Placed], date_of: Callable[[Entry], Stamp]) -> dict[int, int]:
    """Files with one date in their paths are parts of one snapshot. Any other is one by itself."""
    by_date = defaultdict(list)
    for number, one in placed.items():
        by_date[date_of(one.entry) or number].append(number)
    snapshots: dict[int, int] = {}
    for numbers in by_date.values():
        if len({placed[number].file for number in numbers}) == 1:
            snapshots |= {number: number for number in numbers}
        elif parts := [number for number in numbers if not placed[number].rewritten_at]:
            snapshots |= dict.fromkeys(parts, parts[-1])
    return snapshots
