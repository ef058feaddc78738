"""Count how many of a column's values can be read in each way, by the load's own readers."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from warehouse.screening.types.kind import TEXT, Boolean, Kind
from warehouse.screening.types.numbers import Exact, Float
from warehouse.screening.types.times import Date, TimeOfDay, Timestamp
from warehouse.screening.types.values import NO_VALUE

DAY_FIRST, MONTH_FIRST = ("%d/%m/%Y", "%d-%m-%Y"), ("%m/%d/%Y", "%m-%d-%Y")
FORMS = (None, *DAY_FIRST, *MONTH_FIRST)

BOOLEAN = Boolean(pl.Boolean())
CLOCK = TimeOfDay(pl.Time(), None, False)
NUMBERS = {mark: Float(pl.Float64(), mark, True) for mark in (None, ".", ",")}
INTEGERS = {mark: Exact(pl.Int64(), mark, False) for mark in NUMBERS}

_SHAPES = {
    "padded": r"^[+-]?0[0-9]+(?:\.[0-9]+)*$|^\+[0-9]{7,}$",
    "digits": "^[0-9]+$",
    "figure": r"^\W*[0-9][0-9.,' ]*\W*$",
    "exponent": "[0-9.][eE][+-]?[0-9]",
    "clock": "[0-9]:[0-9]",
    "dated": r"^[0-9]{1,2}[-/.](?:[0-9]{1,2}|[A-Za-z]{3})[-/.][0-9]{2}|:[0-9]{2}\.[0-9]{7}",
    "yes": "^(?i:t|y|yes)$",
    "no": "^(?i:f|n|no)$",
    "truth": "^(?i:true|false)$",
}
_HOPELESS = 1_000
"""A way of reading is given up once it has missed this many values, and most of all."""


@dataclass
class Reading:
    """What one way of reading makes of a column."""

    missed: int = 0
    example: str = ""
    shapes: Counter[str] = field(default_factory=Counter)
    """Of the values that it missed."""


@dataclass
class Digits:
    """The most digits that any number has before and after one decimal mark."""

    whole: int = 0
    places: int = 0
    are_cents: bool = True
    suit_float: bool = True


class Tally:
    def __init__(self, batches: Iterable[pl.DataFrame], given_forms: Iterable[str]) -> None:
        self.values = self.empty = self.spelled_null = 0
        self.example = ""
        self.shapes: Counter[str] = Counter()
        self.digits = {mark: Digits() for mark in ".,"}
        forms = (*FORMS, *given_forms)
        self.dates = {form: Date(pl.Date(), form, False) for form in forms}
        self.instants = {form: Timestamp(pl.Datetime("us"), form, False, "UTC") for form in forms}
        families = (NUMBERS, INTEGERS, self.dates, self.instants)
        kinds = [BOOLEAN, CLOCK, *(kind for family in families for kind in family.values())]
        self.readings: dict[Kind, Reading] = {kind: Reading() for kind in kinds}
        for batch in batches:
            self.empty += _count(batch.filter(TEXT == ""))
            self.spelled_null += _count(batch.filter(TEXT.str.contains(NO_VALUE)))
            values = batch.filter(TEXT != "", ~TEXT.str.contains(NO_VALUE))
            # A small first part rules out most ways of reading, at little cost.
            for part in (values[: 2 * _HOPELESS], values[2 * _HOPELESS :]):
                if part.height:
                    self._add(part)

    def missed(self, kind: Kind) -> int:
        return self.readings[kind].missed

    def is_mostly(self, shape: str) -> bool:
        return self.shapes[shape] * 2 > self.values

    def _add(self, values: pl.DataFrame) -> None:
        shapes = {
            shape: TEXT.str.contains(pattern).cast(pl.UInt32) for shape, pattern in _SHAPES.items()
        }
        values = values.with_columns(**shapes)
        self.example = self.example or values["text"][0]
        self.shapes += _shapes(values)
        for kind, reading in self.readings.items():
            if reading.missed > max(_HOPELESS, self.values // 2):
                reading.missed += _count(values)
                continue
            read = kind.careful(values["text"])
            if (missed := values.filter(read.is_null())).height:
                reading.missed += _count(missed)
                reading.example = reading.example or missed["text"][0]
                reading.shapes += _shapes(missed)
            if isinstance(kind, Float) and kind.decimal and read.count():
                self._measure(pl.DataFrame([values["text"], read.alias("read")]), kind.decimal)
        self.values += _count(values)

    def _measure(self, numbers: pl.DataFrame, mark: str) -> None:
        def figures(text: pl.Expr) -> pl.Expr:
            return text.str.replace_all("[eE].*|[^0-9]", "").str.strip_chars("0")

        parts = TEXT.str.replace_all(f"[^0-9{mark}]", "").str.split_exact(mark, 1).struct
        places = parts[1].str.len_bytes().fill_null(0)
        found = numbers.drop_nulls().select(
            whole=parts[0].str.len_bytes().max(),
            places=places.max(),
            are_cents=(places == 2).all(),
            suit_float=(figures(TEXT) == figures(pl.col("read").cast(pl.String))).all(),
        )
        old, new = self.digits[mark], Digits(*found.row(0))
        self.digits[mark] = Digits(
            max(old.whole, new.whole),
            max(old.places, new.places),
            old.are_cents and new.are_cents,
            old.suit_float and new.suit_float,
        )


def _count(values: pl.DataFrame) -> int:
    return int(values["count"].sum())


def _shapes(values: pl.DataFrame) -> Counter[str]:
    return Counter({shape: int(values[shape].dot(values["count"]) or 0) for shape in _SHAPES})
