"""Read Parquet. Columns keep their types."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile

import polars as pl

from warehouse.declarations.source import Source
from warehouse.reading import chunks, headers
from warehouse.reading.chunks import LINE, Chunk

BYTES_PER_VALUE = 12


def read_parquet(path: Path, source: Source, lines: pl.Series | None) -> Iterator[Chunk]:
    # Polars maps a file into memory, and the process dies if that file is then cut short.
    # A private copy cannot be.
    with path.open("rb") as delivered, TemporaryFile() as copy:
        shutil.copyfileobj(delivered, copy)
        copy.seek(0)
        yield from _chunks(pl.scan_parquet(copy), source)


def _chunks(scan: pl.LazyFrame, source: Source) -> Iterator[Chunk]:
    schema = scan.collect_schema()
    names = [name for name in schema if name != LINE]
    header = headers.match(names, source, headers.required(source))
    if LINE not in schema:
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
