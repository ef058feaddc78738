"""The ways of writing a date or time that have only one meaning, and how to tell them apart."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import compress

import polars as pl

from warehouse.declarations.sources.date_formats import (
    COUNTS,
    DOTTED,
    day_part,
    is_compact,
    normal,
    pattern,
)

_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", DOTTED),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d/%b/%Y", "%B %d, %Y", "%B %d %Y"),
)
_CLOCKS = (
    *("%H:%M:%S", "%H:%M:%S%.3f", "%H:%M:%S%.6f", "%H:%M:%S%.f", "%H:%M"),
    *("%I:%M:%S %p", "%I:%M %p"),
)
_HOURS, _MINUTES = "[+-](?:[01][0-9]|2[0-3])", "[0-5][0-9]"
_ZONES = {
    "Z": "[Zz]",
    "UTC": "(?:UTC|GMT)",
    "+hh:mm": f"{_HOURS}:{_MINUTES}",
    "+hhmm": _HOURS + _MINUTES,
    "+hh": _HOURS,
}
_ZONES |= {f" {zone}": f" {written}" for zone, written in _ZONES.items()}


@dataclass(frozen=True)
class Layout:
    """One format, perhaps followed by a zone of fixed width such as `+hh:mm`."""

    form: str
    zone: str
    pattern: str

    @property
    def width(self) -> int | None:
        """Its length with every digit written, if it is only digits with marks between."""
        filled = re.sub("%[mdHMS]", "00", self.form.replace("%Y", "0000"))
        return None if self.zone or "%" in filled or is_compact(self.form) else len(filled)

    @property
    def is_day(self) -> bool:
        return "%d" in self.form and "%M" not in self.form

    def matches(self, text: pl.Expr) -> pl.Expr:
        return text.str.contains(f"^{self.pattern}$")

    def clock(self, text: pl.Expr) -> pl.Expr:
        """The date and time as written, to the microsecond."""
        if self.zone:
            text = text.str.head(-len(self.zone))
        form = re.sub(r"%\.([36])f", r".%\1f", self.form)  # Polars is far faster with these.
        if not re.search("%[Yy]", form):
            text, form = "1970-01-01 " + text, "%Y-%m-%d " + form
        elif not re.search("%[dj]", form):
            text, form = "01 " + text, "%d " + form
        return text.str.to_datetime(form, time_unit="us", strict=False, cache="%M" not in form)

    def offset(self, text: pl.Expr) -> pl.Expr:
        """How far the written zone is ahead of UTC."""

        def field(mark: str) -> pl.Expr:
            if mark not in self.zone:
                return pl.lit(0)
            start = self.zone.index(mark) - len(self.zone)
            return text.str.slice(start, 2).cast(pl.Int32, strict=False)

        is_behind = text.str.tail(len(self.zone.strip())).str.starts_with("-")
        minutes = field("hh") * 60 + field("mm")
        return pl.duration(minutes=pl.when(is_behind).then(-minutes).otherwise(minutes))


class Layouts:
    """Every layout that a column takes. Where two fit the same text, the earlier is meant."""

    def __init__(self, starts: list[str], clocks: list[str], zones: dict[str, str]) -> None:
        self._choices = [
            {start: pattern(start) for start in starts},
            {clock: pattern(clock) for clock in ["", *clocks]},
            {"": "", **zones},
        ]
        self.pattern = "^{}$".format(
            "".join(f"(?:{'|'.join(choice.values())})" for choice in self._choices)
        )
        self._grouped = re.compile(
            "".join(f"(?:({')|('.join(choice.values())}))" for choice in self._choices)
        )

    def of(self, text: str) -> Layout | None:
        """The layout in which this text is written."""
        if not (match := self._grouped.fullmatch(text)):
            return None
        parts = (part for choice in self._choices for part in choice.items())
        found = compress(parts, (group is not None for group in match.groups()))
        (start, clock, zone), patterns = zip(*found, strict=True)
        return Layout(start + clock, zone, "".join(patterns))


@cache
def calendar_layouts(declared: str | None) -> Layouts:
    """A date, then perhaps a time and a zone. A declared format's date may stand alone too."""
    own = []
    if declared and declared not in COUNTS:
        form, day = normal(declared), day_part(declared)
        own = [form, day] if re.search("%[Yy]", day) else [form]
    clocks = [gap + clock for gap in " T" for clock in _CLOCKS]
    return Layouts([*own, *_DAYS, "%Y%m%d%H%M%S"], [*clocks, "T%H%M%S", "_%H%M%S"], _ZONES)


@cache
def clock_layouts(declared: str | None) -> Layouts:
    """A time of day alone."""
    return Layouts([normal(declared), *_CLOCKS] if declared else [*_CLOCKS], [], {})
