"""The tests that judge each record by itself, and so can take a file a portion at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import polars as pl

from warehouse.declarations.source import Source
from warehouse.screening.checks.verdicts import CheckError, checks_of
from warehouse.screening.failures import FailedTest, action_for, unreadable
from warehouse.screening.portions import Portion
from warehouse.screening.types.values import Typing

_REQUIRED = "has no value, and the schema requires one."
_OPTIONAL = (
    "has no value. In Pandera, `| None` and required=False only let a file leave the column out. "
    "To allow an empty value, declare it with nullable=True."
)


@dataclass
class Judged:
    """A portion of records, as delivered and as typed, with what has been found against them."""

    portion: Portion
    values: pl.DataFrame
    failures: list[FailedTest]
    errors: list[str] = field(default_factory=list)
    """Why any checks could not run."""


class RowChecks:
    def __init__(self, source: Source, timezone: str, now: datetime) -> None:
        self._source = source
        self._typing = Typing(source, timezone)
        self._checks = [check for check in checks_of(source) if check.is_row_wise]
        self._now = now
        self._today = now.replace(tzinfo=UTC).astimezone(ZoneInfo(timezone)).date()

    def judge(self, portion: Portion) -> Judged:
        judged = Judged(portion, *self._typing.read(portion.raw))
        values, present = judged.values, present_columns(self._source, portion.raw.columns)
        found = [*self._missing(values, present), *self._future(values)]
        for check in self._checks:
            if check.column in portion.raw.columns:
                try:
                    failed = check.failing(values[check.column].to_frame().lazy())
                    found += [check.failure(failed, [])] if failed.any() else []
                except CheckError as error:
                    judged.errors.append(str(error))
        judged.failures += _excused(found, judged.failures)
        return judged

    def _missing(self, values: pl.DataFrame, present: list[str]) -> Iterator[FailedTest]:
        for name in present:
            column = self._source.schema.columns[name]
            if values[name].has_nulls() and not column.nullable:
                action = action_for(self._source, "not_nullable", name)
                expectation = pl.lit(_REQUIRED if column.required else _OPTIONAL)
                yield FailedTest(values[name].is_null(), (name,), "Missing", action, expectation)

    def _future(self, values: pl.DataFrame) -> Iterator[FailedTest]:
        for name in self._source.not_future:
            if values[name].dtype == pl.Date:
                failed, limit = values[name] > self._today, "today"
            else:
                failed, limit = values[name].cast(pl.Datetime("us")) > self._now, "the load"
            if failed.any():
                action = action_for(self._source, "not_future", name)
                expectation = pl.lit(f"is later than {limit}, and not_future= forbids that.")
                yield FailedTest(
                    failed.fill_null(False), (name,), "FutureTimestamp", action, expectation
                )


def present_columns(source: Source, delivered: Iterable[str]) -> list[str]:
    """The columns that Pandera would see: all but the optional ones that a file leaves out."""
    declared, has = source.schema.columns, set(delivered)
    return [name for name, column in declared.items() if column.required or name in has]


def _excused(found: list[FailedTest], earlier: list[FailedTest]) -> list[FailedTest]:
    """The failures that remain once values that could not be read are left alone."""
    remaining = []
    for failure in found:
        failed = failure.failed & ~unreadable(earlier, failure.columns, len(failure.failed))
        if failed.any():
            remaining.append(replace(failure, failed=failed))
    return remaining
