"""Cut deliveries into batches of a useful size: several small files, or part of a large one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

import polars as pl

from warehouse.declarations.source import Source
from warehouse.reading import files
from warehouse.reading.chunks import LINE, Chunk, UnreadableFile
from warehouse.reading.delivery import Delivery
from warehouse.records import PER_DELIVERY, PER_LINE, RECORD
from warehouse.screening.failures import VALUE_LENGTH, FileFault
from warehouse.screening.paths import check_name, path_columns

SMALL_BYTES = 4 << 20
"""Files are screened together until their text comes to this much."""

_WORKERS = 3
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Batch:
    raw: pl.DataFrame
    """`_record`, and the declared columns that were delivered."""
    malformed: list[pl.DataFrame]
    """`_record`, `text` and `message`."""


@dataclass(frozen=True)
class Run:
    """Whole files with the same columns: either one batch of small files, or one large file."""

    deliveries: list[Delivery]
    batches: Iterable[Batch]
    """Reading on may yet raise UnreadableFile, but only for a large file."""
    is_large: bool = False

    @property
    def first(self) -> Delivery:
        return self.deliveries[0]

    def each(self, work: Callable[[Batch], _Result]) -> list[_Result]:
        """Work on every batch. A large file is read on while its last few batches are worked on."""
        if not self.is_large:
            return [work(batch) for batch in self.batches]
        with ThreadPoolExecutor(_WORKERS) as pool:
            futures = []
            for batch in self.batches:
                futures.append(pool.submit(work, batch))
                if len(futures) >= _WORKERS:
                    futures[-_WORKERS].result()
            return [future.result() for future in futures]


class Intake:
    """Reads deliveries, and keeps count of their records and of the faults in their structure."""

    def __init__(self, source: Source, deliveries: Sequence[Delivery]) -> None:
        self._source, self._deliveries = source, deliveries
        self.read = {delivery.id: 0 for delivery in deliveries}
        self.faults: list[FileFault] = []

    def runs(self) -> Iterator[Run]:
        waiting: dict[tuple[object, ...], dict[Delivery, Batch]] = {}
        size = 0
        for delivery in self._deliveries:
            batches = self._batches(delivery)
            try:
                start, is_whole = _start_of(batches)
            except UnreadableFile as error:
                self.refuse(delivery, error)
                continue
            if not is_whole:
                yield Run([delivery], chain(_drain(start), batches), is_large=True)
            elif start:
                batch = _joined(start)
                waiting.setdefault(tuple(batch.raw.schema.items()), {})[delivery] = batch
                size += _size(batch)
            if size >= SMALL_BYTES:
                yield from map(_small_run, waiting.values())
                waiting, size = {}, 0
        yield from map(_small_run, waiting.values())

    def refuse(self, delivery: Delivery, error: UnreadableFile) -> None:
        self.read[delivery.id] = 0
        self.faults = [fault for fault in self.faults if fault.delivery != delivery]
        self.faults.append(
            FileFault(delivery, "halt", error.reason, str(error), error.line, error.column)
        )

    def _batches(self, delivery: Delivery) -> Iterator[Batch]:
        check_name(self._source, delivery.name)
        for chunk in files.read(delivery.path, self._source):
            if chunk.extra_columns:
                self.faults.append(self._drift(delivery, chunk.extra_columns))
            batch = as_batch(self._source, delivery, chunk)
            self.read[delivery.id] += batch.raw.height + sum(map(len, batch.malformed))
            yield batch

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


def as_batch(source: Source, delivery: Delivery, chunk: Chunk) -> Batch:
    """The chunk with its records identified, and the columns that its file's name supplies."""

    def identified(frame: pl.DataFrame) -> pl.DataFrame:
        records = frame[LINE] * PER_LINE + delivery.id * PER_DELIVERY
        return pl.DataFrame([records.alias(RECORD), *(c for c in frame if c.name != LINE)])

    raw = identified(chunk.records)
    if source.from_path:
        raw = raw.with_columns(path_columns(source, delivery.name))
    lines = chunk.malformed
    return Batch(raw, [identified(lines)] if lines is not None and lines.height else [])


def _start_of(batches: Iterator[Batch]) -> tuple[list[Batch], bool]:
    """Read a small file to its end, or enough of a file to know that it is not small."""
    start, size = list[Batch](), 0
    for batch in batches:
        start.append(batch)
        size += _size(batch)
        if size >= SMALL_BYTES or batch.raw.schema != start[0].raw.schema:
            return start, False
    return start, True


def _drain(batches: list[Batch]) -> Iterator[Batch]:
    while batches:
        yield batches.pop(0)


def _small_run(batches: dict[Delivery, Batch]) -> Run:
    return Run(list(batches), [_joined(list(batches.values()))])


def _joined(batches: list[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    raw = pl.concat([batch.raw for batch in batches], rechunk=True)
    return Batch(raw, [lines for batch in batches for lines in batch.malformed])


def _size(batch: Batch) -> int:
    """About what it takes in memory: its text, and a few bytes a value even if that is empty."""
    frames = [batch.raw, *batch.malformed]
    return sum(int(frame.estimated_size()) + frame.height * frame.width for frame in frames)
