"""Read a file with the function that a source gives as its `reader`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from warehouse.declarations.source import Source
from warehouse.sources import chunks
from warehouse.sources.chunks import LINE, Chunk, UnreadableFile
from warehouse.sources.formats import headers


def read_frames(path: Path, source: Source) -> Iterator[Chunk]:
    """A record's line is its row's number, counted from 1 through all the frames."""
    assert source.reader
    result, line = source.reader(path), 1
    for given in result if _is_several(result) else [result]:
        if not (frame := as_polars(given, "Its reader gave")).width:
            continue
        header = headers.match(frame.columns, source, headers.required(source))
        columns = [frame[:, at].alias(name) for name, at in header.positions.items()]
        lines = pl.int_range(line, line + frame.height, eager=True).alias(LINE)
        records = pl.DataFrame([lines, *columns])
        size = 1 + int(chunks.CHUNK_BYTES * frame.height // (records.estimated_size() or 1))
        for start in range(0, frame.height, size):
            yield Chunk(records.slice(start, size), None, header.extra)
        line += frame.height
    if line == 1:
        types = dict.fromkeys(headers.required(source), pl.String)
        yield Chunk(pl.DataFrame(schema={LINE: pl.Int64, **types}))


def _is_frame(value: object) -> bool:
    return isinstance(value, pl.LazyFrame) or hasattr(value, "__arrow_c_stream__")


def _is_several(result: object) -> bool:
    return isinstance(result, Iterable) and not (
        _is_frame(result) or isinstance(result, dict | str)
    )


def as_polars(frame: Any, giver: str) -> pl.DataFrame:
    if not _is_frame(frame):
        raise UnreadableFile(
            f"{giver} a {type(frame).__name__}. Return a Polars, pandas or Arrow frame."
        )
    return frame.collect() if isinstance(frame, pl.LazyFrame) else pl.DataFrame(frame)
