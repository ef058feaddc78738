"""Read CSV and other delimited text.

Polars parses every record, but only from text that is known to be strict: a block that a quick
survey finds regular, or else what mending makes of it.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from warehouse.declarations.source import Source
from warehouse.reading import chunks, limits
from warehouse.reading.blocks import CR, Blocks
from warehouse.reading.chunks import LINE, Chunk
from warehouse.reading.dialect import Dialect, learn
from warehouse.reading.mending import mend
from warehouse.reading.rows import field_names, to_chunk
from warehouse.reading.survey import QUOTE, Survey, line_ends, survey

FEW = 0.1
"""Up to this share of a block's lines, cutting them out is cheaper than parsing them all."""


def read_delimited(path: Path, source: Source, lines: pl.Series | None) -> Iterator[Chunk]:
    blocks = Blocks(path, source.encoding)
    dialect = learn(blocks, source)
    extra = dialect.header.extra
    found = _every_record(blocks, dialect) if lines is None else _some(blocks, dialect, lines)
    for chunk in found:
        yield replace(chunk, extra_columns=extra)


def _every_record(blocks: Blocks, dialect: Dialect) -> Iterator[Chunk]:
    first_line = blocks.line
    for block, ended in blocks:
        yield _consume(block, ended, blocks, dialect)
    if blocks.line == first_line:
        yield _consume(b"", True, blocks, dialect)


def _some(blocks: Blocks, dialect: Dialect, lines: pl.Series) -> Iterator[Chunk]:
    """Chunks that hold at least the records on these lines."""
    wanted = lines.unique(maintain_order=True).to_numpy()
    numbers: list[int] = []
    picked = bytearray()
    for block, ended in blocks:
        ends = line_ends(block) + 1
        low, high = np.searchsorted(wanted, [blocks.line, blocks.line + len(ends)])
        can_pick = high - low <= FEW * len(ends) and _has_a_record_a_line(block, dialect)
        if can_pick:
            here = wanted[low:high] - blocks.line
            spans = map(slice, np.where(here, ends[here - 1], 0).tolist(), ends[here].tolist())
            picked += b"".join(map(block.__getitem__, spans))
            numbers += wanted[low:high].tolist()
            blocks.line += len(ends)
        if numbers and (not can_pick or len(picked) > chunks.CHUNK_BYTES):
            yield _parse_picked(bytes(picked), numbers, dialect)
            numbers, picked = [], bytearray()
        if not can_pick:
            yield _consume(block, ended, blocks, dialect)
    yield _parse_picked(bytes(picked), numbers, dialect)


def _has_a_record_a_line(block: bytes, dialect: Dialect) -> bool:
    if QUOTE not in block:
        return True
    shape = survey(block, dialect.separator)
    return shape is not None and shape.starts is None


def _parse_picked(block: bytes, numbers: list[int], dialect: Dialect) -> Chunk:
    chunk, _, _ = _parse(block, dialect, 0, ended=True)
    line = pl.lit(pl.Series(LINE, numbers, pl.Int64)).gather(pl.col(LINE))
    return chunk.map(lambda frame: frame.with_columns(line))


def _consume(block: bytes, ended: bool, blocks: Blocks, dialect: Dialect) -> Chunk:
    chunk, lines, unfinished = _parse(block, dialect, blocks.line, ended)
    blocks.line += lines
    blocks.put_back(unfinished)
    return chunk


def _parse(block: bytes, dialect: Dialect, line: int, ended: bool) -> tuple[Chunk, int, bytes]:
    """The block's chunk, how many lines that covers, and the record left unfinished."""
    shape = survey(block, dialect.separator)
    if shape and _is_regular(shape, len(block) - shape.size, dialect, ended):
        # With the right number of separators in all, a short record implies a long one,
        # and Polars refuses those.
        with suppress(pl.exceptions.ComputeError):
            text = block[: shape.size]
            if shape.starts is not None and CR in text:
                text = text.replace(b"\r\n", b"\n")
            starts = np.arange(shape.lines) if shape.starts is None else shape.starts
            grid = _grid(text, pl.Series(LINE, starts + line), dialect)
            chunk = to_chunk(grid, dialect.header, dialect.separator)
            return chunk, shape.lines, block[shape.size :]
    mended = mend(block, dialect, line, ended)
    text = mended.records["text"].str.join().cast(pl.Binary).item()
    grid = _grid(text, mended.records[LINE], dialect)
    chunk = to_chunk(grid, dialect.header, dialect.separator, mended.malformed)
    return chunk, mended.lines, mended.unfinished


def _is_regular(shape: Survey, unfinished: int, dialect: Dialect, ended: bool) -> bool:
    may_wait = 0 if ended else limits.LINE_BYTES
    return unfinished <= may_wait and shape.separators == shape.records * (dialect.width - 1)


def _grid(text: bytes, lines: pl.Series, dialect: Dialect) -> pl.DataFrame:
    # Polars takes the width from the first line, and looks there for a compression's signature.
    # A line of empty fields, later dropped, settles both.
    lead = dialect.separator.encode() * (dialect.width - 1) + b"\n"
    grid = pl.read_csv(
        b'""' + lead + text,
        has_header=False,
        separator=dialect.separator,
        schema=dict.fromkeys(field_names(dialect.width), pl.String),
    )
    return grid.slice(1).hstack([lines])
