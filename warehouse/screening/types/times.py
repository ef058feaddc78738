"""How a written date or time becomes a date, a timestamp or a time of day."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

import polars as pl

from warehouse.declarations.sources.date_formats import COUNTS, EPOCHS, EXCEL
from warehouse.screening.types.kind import NOTHING, TEXT, Kind, evaluate
from warehouse.screening.types.layouts import Layout, Layouts, calendar_layouts, clock_layouts

_TOO_FINE = r"\.[0-9]{6}0*[1-9]"
_ROUNDS_UP = r"\.[0-9]{6}[5-9]"
_MICROSECONDS = pl.Datetime("us")
_DAY = pl.duration(days=1)
_LAST_SECOND = datetime.max.replace(microsecond=0)
_EXCEL_DAYS = "^[0-9]{2,7}(?:[.,][0-9]+)?$"
_LOOKS_LIKE = {
    EXCEL: ("a spreadsheet's count of days", "^[1-7][0-9]{4}(?:[.,][0-9]+)?$"),
    "epoch_s": ("Unix time", r"^[0-9]{9,10}(?:\.[0-9]+)?$"),
    "epoch_ms": ("Unix time", "^[0-9]{12,13}$"),
    "epoch_us": ("Unix time", "^[0-9]{15,16}$"),
}


@dataclass(frozen=True)
class Temporal(Kind):
    """Values are read one layout at a time, and a file seldom has more than one."""

    date_format: str | None
    round: bool

    def quick(self, text: pl.Expr, sample: str) -> pl.Expr:
        if self.date_format in COUNTS:
            return self._counted(text)
        if not (layout := self._layouts.of(sample)):
            return NOTHING
        if len(sample) != layout.width:
            return pl.when(layout.matches(text)).then(self._read(text, layout))
        # Far cheaper than a pattern. All that it lets by is a field padded with a space or a plus.
        clock = layout.clock(text)
        fits = (text.str.len_bytes() == layout.width) & (clock >= datetime(1000, 1, 1))
        return pl.when(fits).then(self._value(clock, None))

    def careful(self, text: pl.Series) -> pl.Series:
        values = pl.Series(dtype=self.dtype).extend_constant(None, len(text))
        left = text.to_frame("text").with_row_index()
        if self.date_format in COUNTS:
            values = evaluate(text, self._counted(TEXT))
            left = left.filter(values.is_null())
        left = left.filter(TEXT.str.contains(self._layouts.pattern))
        while left.height and (layout := self._layouts.of(left.item(0, "text"))):
            alike = left.filter(layout.matches(TEXT))
            values.scatter(alike["index"], evaluate(alike["text"], self._read(TEXT, layout)))
            left = left.filter(~layout.matches(TEXT))
        return values

    def expectation(self) -> pl.Expr:
        if self.date_format:
            unknown = f"is written neither as date_format={self.date_format!r} nor as ISO 8601."
        else:
            unknown = f"is not written as {self._example}. Mend it, or set date_format=."
        other = pl.lit(unknown)
        for form, (kind, shape) in _LOOKS_LIKE.items():
            if self.date_format not in COUNTS and self.dtype != pl.Time:
                start = unknown if self.date_format else "is not a written date."
                advice = f"{start} If it is {kind}, set date_format={form!r}."
                other = pl.when(TEXT.str.contains(shape)).then(pl.lit(advice)).otherwise(other)
        impossible = self._impossible
        if self.date_format:
            impossible = f"{impossible} It was read with date_format={self.date_format!r}."
        too_fine = "is finer than a microsecond. To round it, list the column in round=."
        is_written = TEXT.str.contains(self._layouts.pattern)
        if self.date_format in COUNTS:
            is_written |= TEXT.str.contains("^-?[0-9]+(?:[.,][0-9]+)?$")
        return (
            pl.when(~is_written)
            .then(other)
            .when(TEXT.str.contains(_TOO_FINE), not self.round)
            .then(pl.lit(too_fine))
            .otherwise(pl.lit(impossible))
        )

    def _read(self, text: pl.Expr, layout: Layout) -> pl.Expr:
        clock = layout.clock(text)
        if "%.f" in layout.form:
            is_end = clock == datetime.max  # Further nines say no more than "the end of time".
            if self.round:
                rounds_up = text.str.contains(_ROUNDS_UP) & ~is_end
                clock += pl.duration(microseconds=rounds_up.cast(pl.Int8))
            else:
                clock = pl.when(~text.str.contains(_TOO_FINE) | is_end).then(clock)
        return self._value(clock, layout.offset(text) if layout.zone else None)

    def _counted(self, text: pl.Expr) -> pl.Expr:
        """Read a count of days or of seconds."""
        if self.date_format == EXCEL:
            days = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            # Spreadsheets disagree about the first 60 days, since Excel gives 1900 a leap day.
            days = pl.when(text.str.contains(_EXCEL_DAYS), days > 60).then(days)
            seconds = pl.duration(seconds=(days * 86_400).round().cast(pl.Int64))
            return self._value(pl.lit(datetime(1899, 12, 30)) + seconds, None)
        unit = EPOCHS[str(self.date_format)]
        places = len(str(unit)) - 1
        shape = rf"^-?[0-9]{{1,{18 - places}}}(?:\.[0-9]{{0,{places}}}0*)?$"
        count = pl.when(text.str.contains(shape)).then(text).cast(pl.Decimal(38, 6), strict=False)
        clock = (count * unit).cast(pl.Int64).cast(_MICROSECONDS)
        return self._value(clock, pl.duration(minutes=0))

    def _value(self, clock: pl.Expr, offset: pl.Expr | None) -> pl.Expr:
        """The column's value for a naive date and time, and the offset written after it."""
        raise NotImplementedError

    @property
    def _layouts(self) -> Layouts:
        return calendar_layouts(self.date_format)

    @property
    def _example(self) -> str:
        return "a date that can be read in only one way, such as 2025-01-31"

    @property
    def _impossible(self) -> str:
        raise NotImplementedError


class Date(Temporal):
    """A day as it is written, whatever the zone. A time after it must be midnight, or
    the last second of the year 9999."""

    def quick(self, text: pl.Expr, sample: str) -> pl.Expr:
        layout = None if self.date_format in COUNTS else self._layouts.of(sample)
        if not (layout and layout.is_day and len(sample) == layout.width):
            return super().quick(text, sample)
        day = text.str.to_date(layout.form, strict=False)
        fits = (text.str.len_bytes() == layout.width) & day.is_between(date(1000, 1, 1), date.max)
        return pl.when(fits).then(day)

    def convert(self, value: pl.Expr, given: pl.DataType) -> pl.Expr | None:
        if given == pl.Date:
            return _in_calendar(value, date.min, date.max)
        if isinstance(given, pl.Datetime) and not given.time_zone and given.time_unit != "ns":
            return self._value(value.cast(_MICROSECONDS, strict=False), None)
        return None

    def _value(self, clock: pl.Expr, offset: pl.Expr | None) -> pl.Expr:
        clock = _in_calendar(clock)
        day = clock.dt.date()
        return pl.when((clock == day) | (clock >= _LAST_SECOND)).then(day)

    @property
    def _impossible(self) -> str:
        return "is not a day of the calendar, or has a time other than midnight."


@dataclass(frozen=True)
class Timestamp(Temporal):
    """An instant. One with no offset is read on the clocks of `zone`."""

    zone: str
    ambiguous: Literal["null", "earliest", "latest"] = "null"

    def convert(self, value: pl.Expr, given: pl.DataType) -> pl.Expr | None:
        if given == pl.Date:
            return self._value(value.cast(_MICROSECONDS, strict=False), None)
        if not isinstance(given, pl.Datetime):
            return None
        if given.time_unit == "ns":
            value = pl.when(value.to_physical() % 1000 == 0).then(value)
        offset = pl.duration(minutes=0) if given.time_zone else None
        return self._value(value.cast(_MICROSECONDS, strict=False), offset)

    def _value(self, clock: pl.Expr, offset: pl.Expr | None) -> pl.Expr:
        first, last = pl.lit(datetime.min), pl.lit(datetime.max)
        if offset is not None:
            clock = pl.when(clock.is_between(first - _DAY, last + _DAY)).then(clock) - offset
        elif self.zone != "UTC":
            clock = (
                _in_calendar(clock)
                .dt.replace_time_zone(self.zone, ambiguous=self.ambiguous, non_existent="null")
                .cast(_MICROSECONDS)
            )
        else:
            return _in_calendar(clock).cast(self.dtype)
        # A zone may carry the first or last day of the calendar over its edge.
        return clock.clip(first, last).cast(self.dtype)

    @property
    def _impossible(self) -> str:
        if self.zone == "UTC":
            return "is not a date and time of the calendar."
        return (
            f"is not a time that the clocks of {self.zone} ever showed. "
            "If it was written in another zone, give that as timezone=."
        )


class TimeOfDay(Temporal):
    def convert(self, value: pl.Expr, given: pl.DataType) -> pl.Expr | None:
        return pl.when(value.to_physical() % 1000 == 0).then(value) if given == pl.Time else None

    def _value(self, clock: pl.Expr, offset: pl.Expr | None) -> pl.Expr:
        return pl.when(clock < datetime(1970, 1, 2)).then(clock.dt.time())

    @property
    def _layouts(self) -> Layouts:
        return clock_layouts(self.date_format)

    @property
    def _example(self) -> str:
        return "a time of day, such as 17:30:00"

    @property
    def _impossible(self) -> str:
        return "is not a time of day."


def _in_calendar(clock: pl.Expr, first: date = datetime.min, last: date = datetime.max) -> pl.Expr:
    """Years 1 to 9999, which every engine and client can hold."""
    return pl.when(clock.is_between(first, last)).then(clock)
