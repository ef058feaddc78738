"""Batches put together again as whole files, for the tests that cannot take a file in parts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from warehouse.records import RECORD, delivery_of
from warehouse.screening.failures import FailedTest, FileFault, severity, unreadable
from warehouse.screening.portions import FileGroup, Portion
from warehouse.screening.row_checks import Judged
from warehouse.sources.delivery import Delivery


@dataclass(frozen=True)
class Held:
    """A judged portion whose frames may be on disk. Its failures are bits, and stay in memory."""

    raw: pl.LazyFrame
    values: pl.LazyFrame
    height: int
    malformed: list[pl.LazyFrame]
    failures: list[FailedTest]
    errors: list[str]

    @classmethod
    def of(cls, judged: Judged, keep: Callable[[pl.DataFrame], pl.LazyFrame]) -> Self:
        raw, values = judged.portion.raw, judged.values
        malformed = [keep(lines) for lines in judged.portion.malformed]
        return cls(keep(raw), keep(values), raw.height, malformed, judged.failures, judged.errors)


class WholeFiles:
    """The typed records of a group's files, end to end, and what is found against them."""

    def __init__(self, group: FileGroup, held: list[Held]) -> None:
        self._run, self._held = group, held
        self.values = pl.concat([portion.values for portion in held])
        self.height = sum(portion.height for portion in held)
        self.delivered = {name for portion in held for name in portion.raw.collect_schema()}
        self.failures: list[FailedTest] = []
        self.faults: list[FileFault] = []
        self.delivery_ids = pl.lit(group.first.id)
        self.spans: dict[Delivery, slice] = {group.first: slice(0, self.height)}
        if len(group.deliveries) > 1:
            self._divide(delivery_of(held[0].raw.collect()[RECORD]))

    def severity(self) -> pl.Series:
        """The grade of each record's worst failure so far."""
        by_row = pl.concat([severity(portion.failures, portion.height) for portion in self._held])
        by_file = severity(self.failures, self.height)
        return by_row.zip_with(by_row > by_file, by_file)

    def unreadable(self, columns: list[str]) -> pl.Series:
        """Whether each record has a value that could not be read in any of these columns."""
        return pl.concat([unreadable(held.failures, columns, held.height) for held in self._held])

    def portions(self) -> Iterator[Judged]:
        """Each portion again, with its share of the failures of whole files."""
        start = 0
        for held in self._held:
            share = [replace(f, failed=f.failed.slice(start, held.height)) for f in self.failures]
            failures = held.failures + [failure for failure in share if failure.failed.any()]
            portion = Portion(held.raw.collect(), [lines.collect() for lines in held.malformed])
            yield Judged(portion, held.values.collect(), failures, held.errors)
            start += held.height

    def _divide(self, ids: pl.Series) -> None:
        self.delivery_ids = pl.lit(ids)
        heights, start = dict(ids.value_counts().iter_rows()), 0
        for delivery in self._run.deliveries:
            self.spans[delivery] = slice(start, start := start + heights.get(delivery.id, 0))
