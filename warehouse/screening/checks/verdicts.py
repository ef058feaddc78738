"""Ask Pandera for the verdict of one check, and say what that means for the records."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandera.polars as pa
import polars as pl
from pandera.api.function_dispatch import Dispatcher
from pandera.backends.polars.checks import PolarsCheckBackend

from warehouse.declarations.source import Source
from warehouse.records import Action
from warehouse.screening.checks.alignment import is_aligned
from warehouse.screening.checks.tracing import ROW, Traced
from warehouse.screening.failures import FailedTest, action_for, mask

_AGGREGATES = {"unique_values_eq"}
_MOST_SHOWN = 5


class CheckError(Exception):
    """A check could not run, or its verdicts cannot be matched to records."""


@dataclass(frozen=True)
class Check:
    """A Pandera check, and the column that it is declared on, if it is not on the frame."""

    pandera: pa.Check
    column: str | None
    action: Action

    @property
    def name(self) -> str:
        return str(self.pandera.name)

    @property
    def is_row_wise(self) -> bool:
        """Whether it is known to judge each value by itself: a built-in check, with constants."""
        function = self._function
        return (
            self.column is not None
            and isinstance(function.func, Dispatcher)
            and function.func.__name__ not in _AGGREGATES
            and not any(isinstance(limit, pl.Expr) for limit in function.keywords.values())
        )

    def __str__(self) -> str:
        words = self.pandera.error or self.pandera.description
        if not words:
            return self.name
        return words[:300] if words.startswith(self.name) else f"{self.name} ({words[:300]})"

    def failing(self, values: pl.LazyFrame) -> pl.Series:
        """True for each verdict that is a failure, in the order that the check gives them."""
        with self._running():
            return _failing(self.pandera, values, self.column)

    def trace(self, values: pl.LazyFrame) -> Traced | pl.LazyFrame | None:
        """The check's query: traced if it can be, and None if the stand-in gives none at all."""
        if self.pandera.element_wise:
            return Traced.of(values.select(self.column or "*"))
        with suppress(CheckError), self._running():
            stand_in: Any = Traced.of(values)
            query = self._function(pa.PolarsData(stand_in, self.column or "*"))
            return query if isinstance(query, Traced | pl.LazyFrame) else None
        return None

    def aligned(self, failed: pl.Series, values: pl.LazyFrame, query: object) -> pl.Series:
        """The failures in the order of the records. `query` is what `trace` gave."""
        if failed.all() or (isinstance(query, Traced) and not query.is_moved):
            return failed
        with suppress(CheckError), self._running():
            if isinstance(query, Traced) and (found := self._by_number(query, failed)) is not None:
                return found
        with suppress(CheckError):
            if is_aligned(self.failing, values, failed):
                return failed
        raise CheckError(
            f"{self._title} fails some records, but its verdicts could not be matched to them. "
            "Return the verdicts in the order of the records: begin with with_row_index(), and "
            "end with sort('index').select(...). For a verdict on a group, use over()."
        )

    def require_count(self, verdicts: int, records: int) -> None:
        if verdicts not in (1, records):
            raise CheckError(
                f"{self._title} gave {verdicts} verdicts for {records} records. It must give one "
                "for each record, or one for them all. Use when().then() in place of a filter, "
                "over() in place of group_by(), and a left join on a unique key."
            )

    def reads(self, values: pl.LazyFrame, query: Traced | pl.LazyFrame | None) -> list[str]:
        """The columns that the check's query names. One that works outside Polars names none."""
        with self._running():
            plan = "" if query is None else query.explain(optimized=False)
        named = re.findall(r'col\("(.*?)"\)', plan)
        return [name for name in values.collect_schema() if name in named]

    def failure(self, failed: pl.Series, columns: list[str]) -> FailedTest:
        shown = tuple(columns) if len(columns) <= _MOST_SHOWN else ()
        if self.column:
            shown = (self.column,)
        expectation = pl.lit(f"fails the check {self}.")
        return FailedTest(failed, shown, "Invalid", self.action, expectation, self.name)

    @property
    def _function(self) -> partial[Any]:
        return PolarsCheckBackend(self.pandera).check_fn

    @property
    def _title(self) -> str:
        return f"The check {self.name}" + (f" on {self.column}" if self.column else "")

    def _by_number(self, query: Traced, failed: pl.Series) -> pl.Series | None:
        """None unless each record has one verdict, and the row numbers have changed none."""
        output = query.numbered.collect()
        rows, verdicts = output[ROW].struct.field(ROW), output.drop(ROW).lazy()
        found = _failing(pa.Check(lambda _: verdicts, ignore_na=self.pandera.ignore_na), verdicts)
        height = len(failed)
        is_complete = rows.count() == len(rows) == height and mask(height, rows).all()
        if is_complete and found.sum() == failed.sum():
            return mask(height, rows.filter(found))
        return None

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            yield
        except (Exception, pl.exceptions.PanicException) as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0][:500]
            raise CheckError(f"{self._title} could not run. {cause}") from error


def checks_of(source: Source) -> list[Check]:
    """Every check of the schema. Its name decides its action, then a warning, then its column."""
    checks = []
    for column, owner in [*source.schema.columns.items(), (None, source.schema)]:
        categories = column and getattr(source.schema.dtype or owner.dtype, "categories", None)
        implied = [pa.Check.isin(categories)] if isinstance(categories, tuple) else []
        for check in [*implied, *owner.checks]:
            warns = check.raise_warning and check.name not in source.on_error
            action = "flag" if warns else action_for(source, check.name, column)
            checks.append(Check(check, column, action))
    return checks


def _failing(check: pa.Check, values: pl.LazyFrame, column: str | None = None) -> pl.Series:
    passed = check(values, column).check_output.collect().to_series()
    if passed.dtype != pl.Boolean:
        raise TypeError(f"its verdicts are {passed.dtype}, not true or false")
    return ~passed
