"""Print CSV in which users' text stays text, in a spreadsheet as on a terminal."""

import sys
from collections.abc import Iterable, Sequence

import polars as pl

from warehouse.cli.output import say

_FORMULA = r"^([\t\r\n]|[\s\x1c-\x1f]*[=+\-@\uff1d\uff0b\uff0d\uff20])"
_NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"


def say_csv(header: Sequence[str], frames: Iterable[pl.DataFrame]) -> None:
    text = pl.col(pl.String)
    would_run = text.str.contains(_FORMULA) & ~text.str.contains(_NEGATIVE_NUMBER)
    inert = pl.when(would_run).then("'" + text).when(text != "").then(text).name.keep()
    _write(pl.DataFrame([header], orient="row"))
    for frame in frames:
        _write(frame.with_columns(inert))


def _write(rows: pl.DataFrame) -> None:
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(
            rows.write_csv(include_header=False, line_terminator="\r\n").encode()
        )
    elif rows.height:
        say(rows.write_csv(include_header=False).removesuffix("\n"))
