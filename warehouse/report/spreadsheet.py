"""CSV in which users' text stays text when a spreadsheet opens it."""

from collections.abc import Sequence

import polars as pl

_FORMULA = r"^([\t\r\n]|[\s\x1c-\x1f]*[=+\-@\uff1d\uff0b\uff0d\uff20])"
_NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"


def header(names: Sequence[str], line_end: str = "\r\n") -> str:
    return rows(pl.DataFrame([names], orient="row"), line_end)


def rows(frame: pl.DataFrame, line_end: str = "\r\n") -> str:
    """A cell that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = pl.col(pl.String)
    would_run = text.str.contains(_FORMULA) & ~text.str.contains(_NEGATIVE_NUMBER)
    inert = pl.when(would_run).then("'" + text).when(text != "").then(text).name.keep()
    return frame.with_columns(inert).write_csv(include_header=False, line_terminator=line_end)
