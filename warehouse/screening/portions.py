"""Cut deliveries into portions of a useful size: several small files, or part of a large one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

import polars as pl

from warehouse.declarations.source import Source
from warehouse.records import RECORD, records_of
from warehouse.screening.control import ControlCheck
from warehouse.screening.date_order import DateOrder
from warehouse.screening.failures import VALUE_LENGTH, FileFault
from warehouse.screening.paths import check_name, path_columns
from warehouse.screening.types.values import Typing
from warehouse.sources.chunks import LINE, Chunk, UnreadableFile
from warehouse.sources.delivery import Delivery
from warehouse.sources.landing import fetch_together

SMALL_BYTES = 4 << 20
"""Files are screened together until their text comes to this much."""

_WORKERS = 3
_MOST_JOINED = 8
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Portion:
    raw: pl.DataFrame
    """`_record`, and the declared columns that were delivered."""
    malformed: list[pl.DataFrame]
    """`_record`, `text` and `message`."""
    text_bytes: int = 0
    """At least this much text, however little room it takes while rows share it."""


@dataclass(frozen=True)
class FileGroup:
    """Whole files with the same columns: either one portion of small files, or one large file."""

    deliveries: list[Delivery]
    portions: Iterable[Portion]
    """Reading on may yet raise UnreadableFile, but only for a large file."""
    is_large: bool = False

    @property
    def first(self) -> Delivery:
        return self.deliveries[0]

    def each(self, work: Callable[[Portion], _Result]) -> list[_Result]:
        """Work on every portion. A large file is read on while its last few are worked on."""
        if not self.is_large:
            return [work(portion) for portion in self.portions]
        with ThreadPoolExecutor(_WORKERS) as pool:
            futures = []
            for portion in self.portions:
                futures.append(pool.submit(work, portion))
                if len(futures) >= _WORKERS:
                    futures[-_WORKERS].result()
            return [future.result() for future in futures]


class Reception:
    """Reads deliveries, and keeps count of their records and of the faults in their structure."""

    def __init__(
        self,
        source: Source,
        deliveries: Sequence[Delivery],
        timezone: str,
        read: Callable[[Delivery], Iterator[Chunk]],
    ) -> None:
        self._source, self._deliveries, self._read = source, deliveries, read
        self._typing = Typing(source, timezone)
        self.read = {delivery.id: 0 for delivery in deliveries}
        self.faults: list[FileFault] = []

    def groups(self) -> Iterator[FileGroup]:
        waiting: dict[tuple[object, ...], dict[Delivery, Portion]] = {}
        size = 0
        fetch_together(delivery.file for delivery in self._deliveries)
        for delivery in self._deliveries:
            portions = self._portions(delivery)
            try:
                start, is_whole = _start_of(portions)
            except UnreadableFile as error:
                self.refuse(delivery, error)
                continue
            if not is_whole:
                portions = self._with_whole_hours(chain(_drain(start), portions))
                yield FileGroup([delivery], portions, is_large=True)
            elif start:
                portion = _joined(start)
                waiting.setdefault(tuple(portion.raw.schema.items()), {})[delivery] = portion
                size += _size(portion)
            if size >= SMALL_BYTES:
                yield from map(_small_group, waiting.values())
                waiting, size = {}, 0
        yield from map(_small_group, waiting.values())

    def refuse(self, delivery: Delivery, error: UnreadableFile) -> None:
        self.read[delivery.id] = 0
        self.faults = [fault for fault in self.faults if fault.delivery != delivery]
        self.faults.append(
            FileFault(delivery, "halt", error.reason, str(error), error.line, error.column)
        )

    def _portions(self, delivery: Delivery) -> Iterator[Portion]:
        check_name(self._source, delivery.name)
        dates, control = DateOrder(self._source), ControlCheck(self._source, delivery)
        for chunk in self._read(delivery):
            control.see(chunk)
            if not chunk.is_excerpt:
                dates.see(chunk.records)
            if chunk.extra_columns:
                self.faults.append(self._drift(delivery, chunk.extra_columns))
            portion = as_portion(self._source, delivery, chunk)
            self.read[delivery.id] += portion.raw.height + sum(map(len, portion.malformed))
            yield portion
        control.check()
        dates.check()

    def _with_whole_hours(self, portions: Iterator[Portion]) -> Iterator[Portion]:
        """Join the portions of a large file that part within an hour that came twice."""
        held = list[Portion]()
        for portion in portions:
            if held and portion.raw.schema != held[0].raw.schema:
                yield _joined([*_drain(held)])
            held.append(portion)
            if len(held) == _MOST_JOINED or not self._typing.ends_in_repeated_hour(portion.raw):
                yield _joined([*_drain(held)])
        if held:
            yield _joined(held)

    def _drift(self, delivery: Delivery, extra: tuple[str, ...]) -> FileFault:
        names = ", ".join(extra)[:VALUE_LENGTH]
        is_strict = self._source.schema.strict is True
        outcome = "Its strict=True forbids that" if is_strict else "They are not stored"
        message = (
            f"The file has columns that the schema does not declare: {names}. {outcome}. "
            "Declare them, or map them to declared columns with rename=."
        )
        return FileFault(
            delivery, "halt" if is_strict else "note", "SchemaDrift", message, None, names
        )


def as_portion(source: Source, delivery: Delivery, chunk: Chunk) -> Portion:
    """The chunk with its records identified, and the columns that its file's name supplies."""

    def identified(frame: pl.DataFrame) -> pl.DataFrame:
        records = records_of(delivery.id, frame[LINE])
        return pl.DataFrame([records.alias(RECORD), *(c for c in frame if c.name != LINE)])

    raw = identified(chunk.records)
    if source.from_path:
        raw = raw.with_columns(path_columns(source, delivery.name))
    lines = chunk.malformed
    malformed = [identified(lines)] if lines is not None and lines.height else []
    return Portion(raw, malformed, chunk.text_bytes)


def _start_of(portions: Iterator[Portion]) -> tuple[list[Portion], bool]:
    """Read a small file to its end, or enough of a file to know that it is not small."""
    start, size = list[Portion](), 0
    for portion in portions:
        start.append(portion)
        size += _size(portion)
        if size >= SMALL_BYTES or portion.raw.schema != start[0].raw.schema:
            return start, False
    return start, True


def _drain(portions: list[Portion]) -> Iterator[Portion]:
    while portions:
        yield portions.pop(0)


def _small_group(portions: dict[Delivery, Portion]) -> FileGroup:
    return FileGroup(list(portions), [_joined(list(portions.values()))])


def _joined(portions: list[Portion]) -> Portion:
    if len(portions) == 1:
        return portions[0]
    raw = pl.concat([portion.raw for portion in portions], rechunk=True)
    malformed = [lines for portion in portions for lines in portion.malformed]
    return Portion(raw, malformed, sum(portion.text_bytes for portion in portions))


def _size(portion: Portion) -> int:
    """About what it takes in memory: its text, and a few bytes a value even if that is empty."""
    frames = [portion.raw, *portion.malformed]
    size = sum(int(frame.estimated_size()) + frame.height * frame.width for frame in frames)
    return max(size, portion.text_bytes)
