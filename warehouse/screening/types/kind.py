"""What every type of column must say about how its values are written; and the two simple types."""

from dataclasses import dataclass

import polars as pl

TEXT = pl.col("text")
"""The trimmed text of a value, in an expression that `evaluate` runs or a message is made of."""

NOTHING = pl.lit(None)


def evaluate(text: pl.Series, expression: pl.Expr) -> pl.Series:
    return with_columns(text.to_frame("text"), [expression.alias("text")]).to_series()


def with_columns(frame: pl.DataFrame, columns: list[pl.Expr]) -> pl.DataFrame:
    """A lazy query works out a repeated part only once; planning it pays on a large frame."""
    if frame.height < 2_000:
        return frame.with_columns(columns)
    return frame.lazy().with_columns(columns).collect(engine="in-memory")


@dataclass(frozen=True)
class Kind:
    """How the values of one column are read. Whatever cannot be read exactly becomes NULL.

    `quick` and `convert` are short cuts. What they leave NULL goes on, as text, to `careful`,
    so they may miss values but must never disagree with it.
    """

    dtype: pl.DataType

    def quick(self, text: pl.Expr, sample: str) -> pl.Expr:
        """Read untrimmed text that is spelled in the plainest way, or as the sample is."""
        return NOTHING

    def convert(self, value: pl.Expr, given: pl.DataType) -> pl.Expr | None:
        """Take values from a typed format, if that type can be taken without becoming text."""
        return value if given == self.dtype else None

    def careful(self, text: pl.Series) -> pl.Series:
        """Read trimmed text in every spelling."""
        raise NotImplementedError

    def expectation(self) -> pl.Expr:
        """What is wrong with `TEXT`, and what settles it: the end of "'x' in column ..."."""
        raise NotImplementedError


class Text(Kind):
    """Any text, or one of an Enum's categories, with its accents composed."""

    def quick(self, text: pl.Expr, sample: str) -> pl.Expr:
        octets = text.cast(pl.Binary).bin
        first, last = (octets.get(end, null_on_oob=True) for end in (0, -1))
        is_ascii = text.str.len_bytes() == text.str.len_chars()
        return pl.when(first > ord(" "), last > ord(" "), is_ascii).then(text)

    def careful(self, text: pl.Series) -> pl.Series:
        if text.str.contains(r"[^\x00-\u02ff]").any():  # Nothing below U+0300 ever changes.
            text = text.str.normalize("NFC")
        return text.cast(self.dtype, strict=False)

    def expectation(self) -> pl.Expr:
        categories = list(self.dtype.categories) if isinstance(self.dtype, pl.Enum) else []
        return pl.lit(f"is not one of {', '.join(categories[:20])}.")


class Boolean(Kind):
    def quick(self, text: pl.Expr, sample: str) -> pl.Expr:
        word = text.str.to_lowercase()
        true, false = ["true", "t", "yes", "y", "1", "1.0"], ["false", "f", "no", "n", "0", "0.0"]
        return pl.when(word.is_in(true)).then(True).when(word.is_in(false)).then(False)

    def careful(self, text: pl.Series) -> pl.Series:
        return evaluate(text, self.quick(TEXT, ""))

    def expectation(self) -> pl.Expr:
        return pl.lit("is not true or false, t or f, yes or no, y or n, 1 or 0.")
