"""Read one delivered file, whatever its format."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from warehouse.declarations.source import Source
from warehouse.reading.chunks import LINE, Chunk, UnreadableFile


def read(path: Path, source: Source, lines: pl.Series | None = None) -> Iterator[Chunk]:
    """Yield the file's records in order; with `lines`, only those that start on these lines."""
    try:
        if path.suffix.lower() == ".parquet":
            frame, first = pl.read_parquet(path, glob=False), 1
        else:
            frame, first = pl.read_csv(path.read_bytes(), infer_schema=False), 2
    except (OSError, pl.exceptions.PolarsError) as error:
        raise UnreadableFile(str(error)) from error
    if LINE not in frame.columns:
        frame = frame.with_columns(pl.int_range(first, first + pl.len()).alias(LINE))
    frame = frame.rename(dict(source.rename), strict=False)
    if lines is not None:
        frame = frame.filter(pl.col(LINE).is_in(lines.implode()))
    kept = [LINE, *(name for name in source.columns if name in frame.columns)]
    extra = tuple(name for name in frame.columns if name not in kept)
    yield Chunk(frame.select(kept), extra_columns=extra)
