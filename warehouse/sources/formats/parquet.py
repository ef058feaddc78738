"""Read Parquet. Columns keep their types; a work file brings its lines in `_line`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from warehouse.declarations.source import Source
from warehouse.sources import chunks, limits
from warehouse.sources.chunks import LINE, Chunk, UnreadableFile
from warehouse.sources.formats import headers

BYTES_PER_VALUE = 12


def read_parquet(path: Path, source: Source, lines: pl.Series | None) -> Iterator[Chunk]:
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    schema = scan.collect_schema()
    names = [name for name in schema if name != LINE]
    if LINE in schema and source.columns.keys() >= set(names):
        source = replace(source, rename={})  # A work file's columns have been renamed already.
    header = headers.match(names, source, headers.required(source))
    if scan.select(pl.len()).collect().item() > limits.PARQUET_ROWS:
        raise UnreadableFile(f"It has more than {limits.PARQUET_ROWS:,} rows. Split it.")
    if LINE in schema:
        _check_lines(scan, schema[LINE])
    else:
        scan = scan.with_row_index(LINE, offset=1)
    order = scan.collect_schema().names()
    columns = [pl.nth(order.index(names[at])).alias(name) for name, at in header.positions.items()]
    scan = scan.select(pl.col(LINE).cast(pl.Int64), *columns)
    rows = 1 + chunks.CHUNK_BYTES // (BYTES_PER_VALUE * (len(columns) + 1))
    is_empty = True
    for records in scan.collect_batches(chunk_size=rows):
        is_empty = False
        yield Chunk(records, extra_columns=header.extra)
    if is_empty:
        yield Chunk(scan.clear().collect(), extra_columns=header.extra)


def _check_lines(scan: pl.LazyFrame, dtype: pl.DataType) -> None:
    line = pl.col(LINE).cast(pl.Int64)
    is_sound = line.is_between(0, limits.PARQUET_ROWS) & (line > line.shift(fill_value=-1))
    if not (dtype.is_integer() and scan.select(is_sound.fill_null(False).all()).collect().item()):
        raise UnreadableFile(
            f"Its column {LINE} stands for line numbers, but they do not rise. Drop or rename it.",
            column=LINE,
        )
