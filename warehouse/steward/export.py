"""Quarantined records as CSV, with a column for each of their values."""

from collections.abc import Iterator
from contextlib import ExitStack

import polars as pl

from warehouse.declarations.star import Star
from warehouse.engines.base import Engine, Reader
from warehouse.quality.quarantine import FILE, Selection
from warehouse.quality.waiting import QUARANTINE
from warehouse.report import spreadsheet
from warehouse.screening.text import MALFORMED

_ROWS_AT_ONCE = 100_000
_OWN = {"_file": FILE, "_line": "source_line", "_reason": "reason"}
_BYTE_ORDER_MARK = "\ufeff"
"""Without it, Excel does not read a file as UTF-8."""


def as_csv(engine: Engine, star: Star, selection: Selection) -> Iterator[str]:
    reader = engine.read()
    with reader or ExitStack():
        kinds = []
        if reader and QUARANTINE in reader.tables():
            kinds = reader.rows(f"SELECT DISTINCT source, _holder FROM {selection.rows} AS q")
        declared = [s.columns for s in star.sources if s.name in {source for source, _ in kinds}]
        declared += [t.columns for t in star.tables if t.table in {table for _, table in kinds}]
        fields = dict.fromkeys(
            [*(c for columns in declared for c in columns), MALFORMED], pl.String
        )
        yield _BYTE_ORDER_MARK + spreadsheet.header([*_OWN, *fields])
        for frame in _frames(reader, selection) if reader and kinds else ():
            values = frame["text"].cast(pl.String).str.json_decode(pl.Struct(fields))
            yield spreadsheet.rows(frame.drop("text").hstack(values.struct.unnest()))


def _frames(reader: Reader, selection: Selection) -> Iterator[pl.DataFrame]:
    """In the order of delivery, and few enough at a time to keep memory small."""
    last = -1
    while True:
        left = f"{selection.rows} AS q WHERE _record > {last}"
        some = f"SELECT _record FROM {left} ORDER BY 1 LIMIT {_ROWS_AT_ONCE}"
        if (last := reader.value(f"SELECT max(_record) FROM ({some}) AS s")) is None:
            return
        listed = ", ".join([*_OWN.values(), "record"])
        query = f"SELECT {listed} FROM {left} AND _record <= {last} ORDER BY _record"
        yield reader.frame(query, [*_OWN, "text"])
