"""Batches put together again as whole files, for the tests that cannot take a file in parts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from warehouse.reading.delivery import Delivery
from warehouse.records import PER_DELIVERY, RECORD
from warehouse.screening.batches import Batch, Run
from warehouse.screening.failures import Failure, FileFault, severity, unreadable
from warehouse.screening.row_checks import Judged


@dataclass(frozen=True)
class Held:
    """A judged batch whose frames may be on disk. Its failures are bits, and stay in memory."""

    raw: pl.LazyFrame
    values: pl.LazyFrame
    height: int
    malformed: list[pl.LazyFrame]
    failures: list[Failure]
    errors: list[str]

    @classmethod
    def of(cls, judged: Judged, keep: Callable[[pl.DataFrame], pl.LazyFrame]) -> Self:
        raw, values = judged.batch.raw, judged.values
        malformed = [keep(lines) for lines in judged.batch.malformed]
        return cls(keep(raw), keep(values), raw.height, malformed, judged.failures, judged.errors)


class WholeFiles:
    """The typed records of a run's files, end to end, and what is found against them."""

    def __init__(self, run: Run, held: list[Held]) -> None:
        self._run, self._held = run, held
        self.values = pl.concat([batch.values for batch in held])
        self.height = sum(batch.height for batch in held)
        self.delivered = {name for batch in held for name in batch.raw.collect_schema()}
        self.failures: list[Failure] = []
        self.faults: list[FileFault] = []
        self.delivery_ids = pl.lit(run.first.id)
        self.spans: dict[Delivery, slice] = {run.first: slice(0, self.height)}
        if len(run.deliveries) > 1:
            self._divide(held[0].raw.collect()[RECORD] // PER_DELIVERY)

    def severity(self) -> pl.Series:
        """The grade of each record's worst failure so far."""
        by_row = pl.concat([severity(batch.failures, batch.height) for batch in self._held])
        by_file = severity(self.failures, self.height)
        return by_row.zip_with(by_row > by_file, by_file)

    def unreadable(self, columns: list[str]) -> pl.Series:
        """Whether each record has a value that could not be read in any of these columns."""
        return pl.concat([unreadable(held.failures, columns, held.height) for held in self._held])

    def batches(self) -> Iterator[Judged]:
        """Each batch again, with its share of the failures of whole files."""
        start = 0
        for held in self._held:
            share = [replace(f, failed=f.failed.slice(start, held.height)) for f in self.failures]
            failures = held.failures + [failure for failure in share if failure.failed.any()]
            batch = Batch(held.raw.collect(), [lines.collect() for lines in held.malformed])
            yield Judged(batch, held.values.collect(), failures, held.errors)
            start += held.height

    def _divide(self, ids: pl.Series) -> None:
        self.delivery_ids = pl.lit(ids)
        heights, start = dict(ids.value_counts().iter_rows()), 0
        for delivery in self._run.deliveries:
            self.spans[delivery] = slice(start, start := start + heights.get(delivery.id, 0))
