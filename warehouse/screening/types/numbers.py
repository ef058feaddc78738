"""How numbers are written, and when one fits its column exactly."""

from dataclasses import dataclass

import polars as pl

from warehouse.screening.types.kind import TEXT, Kind, evaluate
from warehouse.sources.chunks import POINT_OR_THOUSANDS

_WHOLE = pl.Decimal(38, 0)
_SIGN = "[+\u2212-]"
_NOT_ZERO = "^[^eE]*[1-9]"
_SPACES = "[ '\u00a0\u2009\u2019\u202f]"
_THOUSANDS = {".": f"(?:,|{_SPACES})", ",": rf"(?:\.|{_SPACES})"}


@dataclass(frozen=True)
class Number(Kind):
    """The spellings that all numbers share."""

    decimal: str | None
    round: bool
    doubts_point: bool = False
    """Whether a point before three digits may as well mark thousands, and so is not read."""

    def careful(self, text: pl.Series) -> pl.Series:
        plain = evaluate(text, pl.when(self._is_number).then(TEXT))
        if plain.str.contains("[)+\u2212-]$").any():
            plain = plain.str.replace(r"^\(\s*(.*?)\s*\)$", "-${1}")
            plain = plain.str.replace("^(.*?) ?([+\u2212-])$", "${2}${1}")
        if self.decimal:
            plain = plain.str.replace_all(_THOUSANDS[self.decimal], "")
        plain = plain.str.replace("\u2212", "-", literal=True)
        return self._fit(evaluate(plain, self._pointed(TEXT)))

    def expectation(self) -> pl.Expr:
        if self.decimal:
            marks = f"is not a number written with decimal={self.decimal!r}."
        else:
            marks = "could be read in two ways. Name the decimal mark: decimal=',' or decimal='.'."
        return (
            pl.when(self._is_number)
            .then(pl.lit(self._misfit))
            .when(TEXT.str.contains(_signed(f"[0-9]*(?:(?:[.,]|{_SPACES})[0-9]+)+")))
            .then(pl.lit(marks))
            .otherwise(pl.lit("is not a number."))
        )

    @property
    def _is_number(self) -> pl.Expr:
        fits = TEXT.str.contains(self._grammar)
        return fits & ~TEXT.str.contains(_signed(POINT_OR_THOUSANDS)) if self.doubts_point else fits

    def _if_plainly_sure(self, text: pl.Expr, fits: pl.Expr) -> pl.Expr:
        """A short cut: it leaves every point before three characters to the careful way."""
        point = text.cast(pl.Binary).bin.get(-4, null_on_oob=True)
        return fits & point.ne_missing(ord(".")) if self.doubts_point else fits

    def _fit(self, plain: pl.Series) -> pl.Series:
        """Read numbers that have a point for a mark, no grouping, and perhaps an exponent."""
        raise NotImplementedError

    @property
    def _misfit(self) -> str:
        advice = (
            "" if self.round else " Declare a type with room for it, or list the column in round=."
        )
        return f"does not fit {self.dtype}.{advice}"

    @property
    def _mark(self) -> str:
        return f"[{self.decimal or '.'}]"

    @property
    def _grammar(self) -> str:
        whole = "[0-9]+"
        if self.decimal:
            gap = _THOUSANDS[self.decimal]
            whole += f"|[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+"
        if self.decimal == ".":
            whole += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # Lakhs and crores.
        mantissa = f"(?:{whole})(?:{self._mark}[0-9]*)?|{self._mark}[0-9]+"
        return _signed(f"(?:{mantissa})(?:[eE][+-]?0*[0-9]{{1,3}})?")

    def _pointed(self, text: pl.Expr) -> pl.Expr:
        return text.str.replace(",", ".", literal=True) if self.decimal == "," else text


class Exact(Number):
    """An integer or a decimal: digits that it has no place for are refused, or rounded."""

    def quick(self, text: pl.Expr, sample: str) -> pl.Expr:
        mark, scale = self.decimal or ".", self._scale
        if self.dtype.is_integer() and mark not in sample:
            return text
        if scale in (1, 2) and mark in sample[-scale - 1 : -1]:  # No room for an `e-1`.
            octets = text.cast(pl.Binary).bin
            fits = pl.any_horizontal(
                octets.get(-places - 2, null_on_oob=True) == ord(mark) for places in range(scale)
            )
        else:
            fits = self._if_plainly_sure(text, text.str.contains(self._fitting(self._mark)))
        return pl.when(fits).then(self._pointed(text).cast(self._parsed, strict=False))

    def convert(self, value: pl.Expr, given: pl.DataType) -> pl.Expr | None:
        is_coarser = isinstance(given, pl.Decimal) and given.scale <= self._scale
        return value if given.is_integer() or is_coarser else None

    def _fit(self, plain: pl.Series) -> pl.Series:
        """Polars rounds a tie to even. One more digit tips it away from zero, as SQL rounds."""
        is_exact, tipped = TEXT.str.contains(self._fitting(r"\.")), TEXT + "1"
        if plain.str.contains("[eE]").any():
            is_exact = _places(TEXT) <= self._scale
            tipped = TEXT.str.replace(r"^([+-]?[0-9]*)\.?([0-9]*)", "${1}.${2}1")
        kept = pl.when(is_exact).then(TEXT).otherwise(tipped if self.round else None)
        return evaluate(plain, kept.cast(self._parsed, strict=False).cast(self.dtype, strict=False))

    def _fitting(self, mark: str) -> str:
        return f"^[+-]?[0-9]*(?:{mark}[0-9]{{0,{self._scale}}}0*)?$"

    @property
    def _parsed(self) -> pl.Decimal:
        return self.dtype if isinstance(self.dtype, pl.Decimal) else _WHOLE

    @property
    def _scale(self) -> int:
        return self._parsed.scale


class Float(Number):
    """A finite float. A fraction takes the nearest value; a whole number must keep its digits."""

    def quick(self, text: pl.Expr, sample: str) -> pl.Expr:
        value = self._pointed(text).cast(self.dtype, strict=False)
        is_safe = value.abs() < (2.0**24 if self.dtype == pl.Float32 else 2.0**53)
        is_safe &= (value != 0) | (text.str.len_bytes() < len("1e-46"))  # It cannot underflow.
        if self.decimal == ",":
            is_safe &= ~text.str.contains(".", literal=True)
        return pl.when(self._if_plainly_sure(text, is_safe)).then(value)

    def convert(self, value: pl.Expr, given: pl.DataType) -> pl.Expr | None:
        return pl.when(value.is_finite()).then(value) if given == self.dtype else None

    def _fit(self, plain: pl.Series) -> pl.Series:
        value = TEXT.cast(self.dtype, strict=False)
        fits = value.is_finite()
        if not self.round:
            whole = TEXT.cast(pl.Int128, strict=False)
            shown = value.cast(pl.String).cast(_WHOLE, strict=False).cast(pl.Int128)
            held = value.cast(pl.Int128, strict=False)
            fits &= whole.is_null() | (whole == held) | (whole == shown)
            fits &= (value != 0) | ~TEXT.str.contains(_NOT_ZERO)
        return evaluate(plain, pl.when(fits).then(value))


def _signed(digits: str) -> str:
    """A pattern for such digits with any sign. Accounts write -5 as `5-` or `(5)`."""
    return rf"^(?:{_SIGN}?{digits}|{digits} ?{_SIGN}|\(\s*{digits}\s*\))$"


def _places(text: pl.Expr) -> pl.Expr:
    """How many decimal places a number needs, once its exponent is applied."""

    def length(pattern: str) -> pl.Expr:
        return text.str.extract(pattern).str.len_bytes().cast(pl.Int32).fill_null(0)

    power = text.str.extract("[eE](.*)").cast(pl.Int32).fill_null(0)
    fraction = length(r"\.([0-9]*[1-9])")
    places = pl.when(fraction > 0).then(fraction).otherwise(-length("^[+-]?[0-9]*[1-9](0*)"))
    return pl.when(text.str.contains(_NOT_ZERO)).then(places - power).otherwise(0)
