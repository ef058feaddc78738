"""Ask Pandera for the verdict of one check, and say what that means for the records."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pandera.polars as pa
import polars as pl
from pandera.api.function_dispatch import Dispatcher

from warehouse.declarations.source import Source
from warehouse.records import Action
from warehouse.screening.failures import FailedTest, action_for

_AGGREGATES = {"unique_values_eq"}
_MOST_SHOWN = 5
_MARK = "__delivered"
"""Shows in the plan of a query that starts from the records, not from a copy of them."""


class CheckError(Exception):
    """A check could not run."""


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
        """Whether it is known to judge each value by itself: only built-in checks are."""
        function = self.pandera._check_fn
        is_built_in = isinstance(function, Dispatcher) and function.__name__ not in _AGGREGATES
        return is_built_in and self.column is not None

    def __str__(self) -> str:
        words = self.pandera.error or self.pandera.description
        if not words:
            return self.name
        return words[:300] if words.startswith(self.name) else f"{self.name} ({words[:300]})"

    def failing(self, values: pl.LazyFrame) -> pl.Series:
        """True where the check fails: for each record, or once for them all."""
        with self._running():
            passed = self.pandera(values, self.column).check_output.collect().to_series()
            if passed.dtype != pl.Boolean:
                raise TypeError(f"its verdicts are {passed.dtype}, not true or false")
        return ~passed

    def reads(self, values: pl.LazyFrame) -> list[str]:
        """The columns that the check's query names. One that works outside Polars names none."""
        backend = self.pandera.get_backend(values)(self.pandera)
        marked = values.filter(pl.lit(_MARK).is_not_null())
        with self._running():
            query = backend.apply(pa.PolarsData(marked, self.column or "*"))
            plan = query.explain(optimized=False) if isinstance(query, pl.LazyFrame) else ""
        named = re.findall(r'col\("(.*?)"\)', plan) if _MARK in plan else []
        return [name for name in values.collect_schema() if name in named]

    def failure(self, failed: pl.Series, columns: list[str]) -> FailedTest:
        shown = tuple(columns) if len(columns) <= _MOST_SHOWN else ()
        if self.column:
            shown = (self.column,)
        expectation = pl.lit(f"fails the check {self}.")
        return FailedTest(failed, shown, "Invalid", self.action, expectation, self.name)

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            yield
        except (Exception, pl.exceptions.PanicException) as error:
            place = f" on {self.column}" if self.column else ""
            cause = f"{type(error).__name__}: {error}".splitlines()[0][:500]
            raise CheckError(f"The check {self.name}{place} could not run. {cause}") from error


def checks_of(source: Source) -> list[Check]:
    """Every check of the schema. Its name decides its action, then a warning, then its column."""
    checks = []
    for column, owner in [*source.schema.columns.items(), (None, source.schema)]:
        for check in owner.checks:
            warns = check.raise_warning and check.name not in source.on_error
            action = "flag" if warns else action_for(source, check.name, column)
            checks.append(Check(check, column, action))
    return checks
