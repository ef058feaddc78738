"""What a screen finds: failures of records, the rows that describe them, and faults of files."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import reduce
from operator import or_

import polars as pl

from warehouse.declarations.source import Source
from warehouse.records import CLEAN, GRADES, RECORD, Action
from warehouse.screening.types.kind import TEXT
from warehouse.screening.types.rendering import as_text
from warehouse.sources.delivery import Delivery

WRONG_TYPE = "WrongType"
VALUE_LENGTH = 1_000
QUOTED_LENGTH = 80


@dataclass(frozen=True)
class FileFault:
    """Something wrong with a file as a whole."""

    delivery: Delivery
    action: Action
    reason: str
    message: str
    line: int | None = None
    column: str = ""


@dataclass(frozen=True)
class FailedTest:
    """One test, and the records that fail it."""

    failed: pl.Series
    """True for each record that fails; never NULL."""
    columns: tuple[str, ...]
    reason: str
    action: Action
    expectation: pl.Expr | None
    """The end of a message that begins with the value and the column. None if the failure
    is the whole file's, which grades its records but is reported only once."""
    name: str = ""
    """What to show for a check whose columns are not known."""

    @property
    def label(self) -> str:
        return ", ".join(self.columns) or self.name


def action_for(source: Source, *names: str | None) -> Action:
    """The action that `on_error` gives to the first of these names that it has."""
    named = (name for name in names if name and name in source.on_error)
    return next((source.on_error[name] for name in named), "reject")


def mask(height: int, rows: pl.Series | None = None) -> pl.Series:
    """True at these rows alone."""
    nowhere = pl.Series([False]).new_from_index(0, height)
    return nowhere if rows is None else nowhere.scatter(rows, True)


def unreadable(failures: list[FailedTest], columns: Collection[str], height: int) -> pl.Series:
    """Whether each record has a value that could not be read in any of these columns."""
    masks = [f.failed for f in failures if f.reason == WRONG_TYPE and f.label in columns]
    return reduce(or_, masks) if masks else mask(height)


def severity(failures: Iterable[FailedTest], height: int) -> pl.Series:
    """The grade of each record's worst failure."""
    grades = pl.Series([CLEAN], dtype=pl.Int8).new_from_index(0, height)
    for failure in sorted(failures, key=_grade):
        grades.scatter(failure.failed.arg_true(), _grade(failure))
    return grades


def describe(failures: list[FailedTest], raw: pl.DataFrame, source: Source) -> list[pl.DataFrame]:
    """One row for each failed column of each record: that of its worst failure."""
    rows, described = [], dict[str, pl.Series]()
    for failure in sorted(failures, key=_grade, reverse=True):
        if failure.expectation is None:
            continue
        failed = failure.failed
        if (earlier := described.get(failure.label)) is not None:
            failed = failed & ~earlier
        described[failure.label] = failed if earlier is None else failed | earlier
        shown = [name for name in failure.columns if name in raw.columns]
        records, *values = raw.select(RECORD, *shown).filter(failed)
        if len(records):
            rows.append(_rows(failure, records, [as_text(value, source) for value in values]))
    return rows


def describe_malformed(lines: pl.DataFrame) -> pl.DataFrame:
    """One row for each line that is not a record."""
    return lines.select(
        _fault("structure", None, "Malformed", pl.col("text"), "reject", pl.col("message"))
    )


def _rows(failure: FailedTest, records: pl.Series, texts: list[pl.Series]) -> pl.DataFrame:
    names = [text.name for text in texts]
    value = pl.lit(None, pl.String)
    if names:
        value = pl.concat_str(pl.col(names).fill_null(""), separator=", ")
    frame = pl.DataFrame([records, *texts]).select(
        RECORD, value=pl.col(names) if len(names) == 1 else value
    )
    subject = pl.lit("The record ")
    if failure.reason == "Missing":
        subject = pl.lit(f"{failure.label} ")
    elif failure.columns:
        quoted = TEXT.fill_null("").str.head(QUOTED_LENGTH)
        subject = pl.concat_str(pl.lit("'"), quoted, pl.lit(f"' in {failure.label} "))
    message = pl.concat_str(subject, failure.expectation)
    return frame.with_columns(text=pl.col("value").str.strip_chars()).select(
        _fault("schema", failure.label, failure.reason, pl.col("value"), failure.action, message)
    )


def _fault(
    screen: str, column: str | None, reason: str, value: pl.Expr, action: Action, message: pl.Expr
) -> list[pl.Expr]:
    return [
        pl.col(RECORD),
        pl.lit(screen).alias("screen"),
        pl.lit(column, pl.String).alias("column_name"),
        pl.lit(reason).alias("reason"),
        value.str.head(VALUE_LENGTH).alias("value"),
        pl.lit(action).alias("action"),
        message.alias("message"),
    ]


def _grade(failure: FailedTest) -> int:
    return GRADES[failure.action]
