"""How numbers are written, and when one fits its column exactly."""

from dataclasses import dataclass

import polars as pl

from warehouse.screening.kind import TEXT, Kind, evaluate

_WHOLE = pl.Decimal(38, 0)
_SPACES = "[ '\u00a0\u2009\u2019\u202f]"
_THOUSANDS = {".": f"(?:,|{_SPACES})", ",": rf"(?:\.|{_SPACES})"}


@dataclass(frozen=True)
class Number(Kind):
    """The spellings that all numbers share."""

    decimal: str | None
    round: bool

    def careful(self, text: pl.Series) -> pl.Series:
        plain = evaluate(text, pl.when(TEXT.str.contains(self._grammar)).then(TEXT))
        if self.decimal:
            plain = plain.str.replace_all(_THOUSANDS[self.decimal], "")
        return self._fit(evaluate(plain, self._pointed(TEXT).str.replace("^\u2212", "-")))

    def expectation(self) -> pl.Expr:
        if self.decimal:
            marks = f"is not a number written with decimal={self.decimal!r}."
        else:
            marks = "could be read in two ways. Name the decimal mark: decimal=',' or decimal='.'."
        return (
            pl.when(TEXT.str.contains(self._grammar))
            .then(pl.lit(self._misfit))
            .when(TEXT.str.contains(f"^[+-]?[0-9]*(?:(?:[.,]|{_SPACES})[0-9]+)+$"))
            .then(pl.lit(marks))
            .otherwise(pl.lit("is not a number."))
        )

    def _fit(self, plain: pl.Series) -> pl.Series:
        """Read numbers that have a point for a mark, no grouping, and perhaps an exponent."""
        raise NotImplementedError

    @property
    def _misfit(self) -> str:
        advice = "" if self.round else " To round off excess digits, list the column in round=."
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
        return f"^[+\u2212-]?(?:{mantissa})(?:[eE][+-]?[0-9]{{1,3}})?$"

    def _pointed(self, text: pl.Expr) -> pl.Expr:
        return text.str.replace(",", ".", literal=True) if self.decimal == "," else text


class Exact(Number):
    """An integer or a decimal: digits that it has no place for are refused, or rounded."""

    def quick(self, text: pl.Expr, sample: str) -> pl.Expr:
        if self.dtype.is_integer() and (self.decimal or ".") not in sample:
            return text
        fits = text.str.contains(f"^-?[0-9]+(?:{self._mark}[0-9]{{0,{self._scale}}}0*)?$")
        return pl.when(fits).then(self._pointed(text).cast(self._parsed, strict=False))

    def convert(self, value: pl.Expr, given: pl.DataType) -> pl.Expr | None:
        is_coarser = isinstance(given, pl.Decimal) and given.scale <= self._scale
        return value if given.is_integer() or is_coarser else None

    def _fit(self, plain: pl.Series) -> pl.Series:
        mantissa, power, fraction = pl.col("mantissa"), pl.col("power"), pl.col("fraction")
        halves = TEXT.str.replace("E", "e", literal=True).str.split_exact("e", 1)
        digits = mantissa.str.replace(".", "", literal=True).str.strip_chars_start("+-0")
        zeros = _length(digits) - _length(digits.str.strip_chars_end("0"))
        places = _length(fraction.fill_null("")) - power.cast(pl.Int32) - zeros
        is_exact = (places <= self._scale) | (digits == "")
        # Polars rounds a tie to even. One more digit tips it away from zero, as SQL rounds.
        more = pl.when(fraction.is_null()).then(pl.lit(".1e")).otherwise(pl.lit("1e"))
        rounded = mantissa + more + power if self.round else None
        return (
            plain.to_frame("text")
            .with_columns(halves.struct.rename_fields(["mantissa", "power"]).struct.unnest())
            .with_columns(power.fill_null("0"), fraction=mantissa.str.split_exact(".", 1).struct[1])
            .select(pl.when(is_exact).then(TEXT).otherwise(rounded))
            .to_series()
            .cast(self._parsed, strict=False)
            .cast(self.dtype, strict=False)
        )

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
        is_safe &= (value != 0) | ~text.str.contains("[1-9]")
        if self.decimal == ",":
            is_safe &= ~text.str.contains(".", literal=True)
        return pl.when(is_safe).then(value)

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
            fits &= (value != 0) | ~TEXT.str.contains("^[^eE]*[1-9]")
        return evaluate(plain, pl.when(fits).then(value))


def _length(text: pl.Expr) -> pl.Expr:
    return text.str.len_bytes().cast(pl.Int32)
