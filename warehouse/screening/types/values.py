"""Delivered columns become typed values here, and nowhere else."""

from dataclasses import replace
from typing import cast

import polars as pl

from warehouse.declarations.source import Source
from warehouse.records import RECORD, delivery_of
from warehouse.screening.failures import WRONG_TYPE, FailedTest, action_for, mask, unreadable
from warehouse.screening.types.kind import TEXT, Boolean, Kind, Text, with_columns
from warehouse.screening.types.numbers import Exact, Float
from warehouse.screening.types.rendering import as_text
from warehouse.screening.types.repeated_hour import is_second_time
from warehouse.screening.types.times import Date, TimeOfDay, Timestamp
from warehouse.sources.chunks import SEMICOLONS

NO_VALUE = r"^(?i:NA|N/A|NULL)$"
"""What means NULL in a column that is not text."""


class Typing:
    """Reads the columns of one source in their declared types."""

    def __init__(self, source: Source, timezone: str) -> None:
        self._source, self._nulls = source, [*source.nulls, *source.unchanged]
        self._kinds, self._kinds_with_semicolons = (
            {name: _kind(source, name, timezone, semicolons) for name in source.columns}
            for semicolons in (False, True)
        )

    def read(self, raw: pl.DataFrame) -> tuple[pl.DataFrame, list[FailedTest]]:
        """Every declared column, typed, and the values that are left NULL for being unreadable."""
        values, failures = self.parse(raw)
        return self._filled(values, raw.columns, failures), failures

    def parse(self, raw: pl.DataFrame) -> tuple[pl.DataFrame, list[FailedTest]]:
        """The same, before defaults stand in for missing values."""
        given = {
            column.name: self._prepared(column) for column in raw if column.name in self._kinds
        }
        kinds = self._kinds_with_semicolons if SEMICOLONS in raw.columns else self._kinds
        quick = [self._quick(name, kind, given.get(name)) for name, kind in kinds.items()]
        frame = with_columns(pl.DataFrame([raw[RECORD], *given.values()]), quick)
        columns, failures = [], list[FailedTest]()
        for name, kind in kinds.items():
            values = frame[name]
            if name in given and values.null_count() > given[name].null_count():
                values = self._read_missed(kind, given[name], values, raw[RECORD], failures)
            columns.append(values)
        return pl.DataFrame(columns), failures

    def ends_in_repeated_hour(self, raw: pl.DataFrame) -> bool:
        """Whether the records that follow are needed to tell which hour the last ones mean."""
        for name, kind in self._kinds.items():
            if isinstance(kind, Timestamp) and kind.zone != "UTC" and name in raw.columns:
                last = as_text(raw[name].drop_nulls().tail(1), self._source).str.strip_chars()
                first = replace(kind, ambiguous="earliest").careful(last)
                if first.count() > kind.careful(last).count():
                    return True
        return False

    def _prepared(self, column: pl.Series) -> pl.Series:
        """Text, unless it has a type that its column takes directly."""
        if column.dtype == pl.String:
            return column
        is_direct = self._kinds[column.name].convert(TEXT, column.dtype) is not None
        return column if is_direct else as_text(column, self._source)

    def _quick(self, name: str, kind: Kind, column: pl.Series | None) -> pl.Expr:
        nulls = self._nulls
        if column is None:
            return pl.lit(None, kind.dtype).alias(name)
        if column.dtype == pl.String:
            sample = next(filter(None, column.head(20)), "")
            value = kind.quick(pl.col(name), sample)
        else:
            value = cast(pl.Expr, kind.convert(pl.col(name), column.dtype))
        if nulls:
            value = pl.when(~pl.lit(as_text(column, self._source)).is_in(nulls)).then(value)
        return value.cast(kind.dtype, strict=False).alias(name)

    def _read_missed(
        self,
        kind: Kind,
        column: pl.Series,
        values: pl.Series,
        records: pl.Series,
        failures: list[FailedTest],
    ) -> pl.Series:
        """Try every spelling on the values that the quick way missed."""
        name = column.name
        is_value = ~TEXT.is_in(["", *self._nulls])
        if not isinstance(kind, Text):
            is_value &= ~TEXT.str.contains(NO_VALUE)
        rows = (column.is_not_null() & values.is_null()).arg_true()
        text = as_text(column.gather(rows), self._source).str.strip_chars()
        rows, text = pl.DataFrame({"row": rows, "text": text}).filter(is_value)
        if not len(rows):
            return values
        found = kind.careful(text)
        if found.has_nulls() and isinstance(kind, Timestamp) and kind.zone != "UTC":
            first = replace(kind, ambiguous="earliest").careful(text)
            if first.count() > found.count():
                second = replace(kind, ambiguous="latest").careful(text)
                first, second = (values.clone().scatter(rows, each) for each in (first, second))
                found = _settled(first, second, records, kind.zone, failures).gather(rows)
        if found.has_nulls():
            failed = mask(len(values), rows.filter(found.is_null()))
            action = action_for(self._source, name)
            failures.append(FailedTest(failed, (name,), WRONG_TYPE, action, kind.expectation()))
        return values.scatter(rows, found) if found.count() else values

    def _filled(
        self, values: pl.DataFrame, given: list[str], failures: list[FailedTest]
    ) -> pl.DataFrame:
        """Defaults stand in for values that are missing, never for those that are unreadable."""
        for name in self._kinds:  # In Pandera's order: a default sees those before it.
            is_filled = name in given or self._source.schema.add_missing_columns
            default = self._source.default(name) if is_filled else None
            if default is not None and values[name].has_nulls():
                fill = pl.col(name).fill_null(default.cast(self._kinds[name].dtype))
                is_read = ~unreadable(failures, [name], values.height)
                values = values.with_columns(pl.when(is_read).then(fill))
        return values


def _settled(
    first: pl.Series, second: pl.Series, records: pl.Series, zone: str, failures: list[FailedTest]
) -> pl.Series:
    """Choose between the two readings of each time that came twice, and note the choice."""
    is_second = is_second_time(delivery_of(records), first, second)
    is_first = first.ne_missing(second) & ~is_second
    for chosen, words in [
        (is_first, "the first is taken"),
        (is_second, "the file's order shows that it is the second"),
    ]:
        if chosen.any():
            twice = pl.lit(f"came twice on the clocks of {zone}; {words}.")
            failures.append(FailedTest(chosen, (first.name,), "AmbiguousTime", "note", twice))
    return second.zip_with(is_second, first)


def _kind(source: Source, name: str, timezone: str, semicolons: bool) -> Kind:
    dtype, rounds, form = source.dtypes[name], name in source.round, source.format_of(name)
    match dtype:
        case pl.Boolean():
            return Boolean(dtype)
        case pl.Date():
            return Date(dtype, form, rounds)
        case pl.Time():
            return TimeOfDay(dtype, form, rounds)
        case pl.Datetime():
            zone = source.timezone or timezone
            return Timestamp(pl.Datetime("us", dtype.time_zone), form, rounds, zone)
        case pl.Enum():
            return Text(dtype)
    if dtype.is_numeric():
        doubts = (semicolons or dtype.is_integer()) and not (source.decimal or source.database)
        return (Float if dtype.is_float() else Exact)(dtype, source.decimal, rounds, doubts)
    return Text(pl.String())
