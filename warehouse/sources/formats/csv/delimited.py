"""Read CSV and other delimited text.

Polars parses every record, but only from text that is known to be strict: a block that a quick
survey finds regular, or else what mending makes of it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from warehouse.declarations.source import Source
from warehouse.sources import chunks, limits
from warehouse.sources.chunks import LINE, Chunk
from warehouse.sources.formats.blocks import CR, LF, Blocks
from warehouse.sources.formats.csv import masks
from warehouse.sources.formats.csv.dialect import Dialect, learn
from warehouse.sources.formats.csv.irregular import mend
from warehouse.sources.formats.csv.survey import QUOTE, Survey, survey
from warehouse.sources.formats.rows import field_names, to_chunk

FEW = 0.1
"""Up to this share of a block's lines, cutting them out is cheaper than parsing them all."""

MENDING_BYTES = 4 << 20
"""Mending takes many times its input in memory."""


@dataclass(frozen=True)
class Parsed:
    chunk: Chunk
    lines: int
    """How many lines the chunk accounts for."""
    unfinished: bytes
    """A record whose quote the next block may close."""


def read_delimited(path: Path, source: Source, lines: pl.Series | None) -> Iterator[Chunk]:
    blocks = Blocks(path, source.encoding, skims=lines is not None)
    dialect = learn(blocks, source)
    extra = dialect.header.extra
    found = _every_record(blocks, dialect) if lines is None else _some(blocks, dialect, lines)
    for chunk in found:
        yield replace(chunk, extra_columns=extra)


def _every_record(blocks: Blocks, dialect: Dialect) -> Iterator[Chunk]:
    first_line = blocks.line
    for block, ended in blocks:
        yield from _consume(block, ended, blocks, dialect)
    if blocks.line == first_line:
        yield from _consume(b"", True, blocks, dialect)


def _some(blocks: Blocks, dialect: Dialect, lines: pl.Series) -> Iterator[Chunk]:
    """Chunks that hold at least the records on these lines."""
    wanted = lines.unique(maintain_order=True).to_numpy()
    numbers: list[int] = []
    picked = bytearray()
    for block, ended in blocks:
        breaks = masks.where(block, LF)
        count = masks.total(breaks)
        low, high = np.searchsorted(wanted, [blocks.line, blocks.line + count])
        can_pick = high - low <= FEW * count and _has_a_record_a_line(block, dialect)
        if can_pick:
            for end in masks.nth_offsets(breaks, wanted[low:high] - blocks.line).tolist():
                picked += block[block.rfind(LF, 0, end) + 1 : end + 1]
            numbers += wanted[low:high].tolist()
            blocks.line += count
        if numbers and (not can_pick or len(picked) > chunks.CHUNK_BYTES):
            yield _parse_picked(bytes(picked), numbers, dialect)
            numbers, picked = [], bytearray()
        if not can_pick:
            yield from _consume(block, ended, blocks, dialect)
    yield _parse_picked(bytes(picked), numbers, dialect)


def _has_a_record_a_line(block: bytes, dialect: Dialect) -> bool:
    if QUOTE not in block:
        return True
    shape = survey(block, dialect)
    return shape is not None and shape.starts is None


def _parse_picked(block: bytes, numbers: list[int], dialect: Dialect) -> Chunk:
    parsed = _regular(block, dialect, 0, True) or _mended(block, dialect, 0, True)
    line = pl.lit(pl.Series(LINE, numbers, pl.Int64)).gather(pl.col(LINE))
    return parsed.chunk.map(lambda frame: frame.with_columns(line))


def _consume(block: bytes, ended: bool, blocks: Blocks, dialect: Dialect) -> Iterator[Chunk]:
    """Parse a block. An irregular one goes part by part, and only its damaged parts are mended."""
    parsed = _regular(block, dialect, blocks.line, ended)
    if parsed:
        blocks.line += parsed.lines
        blocks.put_back(parsed.unfinished)
        yield parsed.chunk
        return
    start, unfinished = 0, b""
    while start < len(block):
        end = block.find(LF, start + MENDING_BYTES) + 1 or len(block)
        part = unfinished + block[start:end], dialect, blocks.line, ended and end == len(block)
        parsed = _regular(*part) or _mended(*part)
        start, unfinished = end, parsed.unfinished
        blocks.line += parsed.lines
        yield parsed.chunk
    blocks.put_back(unfinished)


def _regular(block: bytes, dialect: Dialect, line: int, ended: bool) -> Parsed | None:
    shape = survey(block, dialect)
    if not shape or not _is_regular(shape, len(block) - shape.size, dialect, ended):
        return None
    text = block[: shape.size]
    if shape.starts is not None and CR in text:
        text = text.replace(b"\r\n", b"\n")
    starts = np.arange(shape.lines) if shape.starts is None else shape.starts
    try:
        grid = _grid(text, pl.Series(LINE, starts + line), dialect)
    except (pl.exceptions.ComputeError, pl.exceptions.SchemaError):
        return None
    chunk = to_chunk(grid, dialect.header, dialect.separator)
    return Parsed(chunk, shape.lines, block[shape.size :])


def _mended(block: bytes, dialect: Dialect, line: int, ended: bool) -> Parsed:
    mended = mend(block, dialect, line, ended)
    text = mended.records["text"].str.join().cast(pl.Binary).item()
    grid = _grid(text, mended.records[LINE], dialect)
    chunk = to_chunk(grid, dialect.header, dialect.separator, mended.malformed)
    return Parsed(chunk, mended.lines, mended.unfinished)


def _is_regular(shape: Survey, unfinished: int, dialect: Dialect, ended: bool) -> bool:
    """Counting is enough: a short record then implies a long one, which Polars refuses."""
    may_wait = 0 if ended else limits.LINE_BYTES
    return unfinished <= may_wait and shape.separators == shape.records * (dialect.width - 1)


def _grid(text: bytes, lines: pl.Series, dialect: Dialect) -> pl.DataFrame:
    # Polars takes a leading `x` for compression, and drops a leading BOM or blank line.
    # A record of empty fields, later removed, keeps those from coming first.
    has_lead = text[:1] in b"x\xef\r\n"
    lead = b'""' + dialect.separator.encode() * (dialect.width - 1) + b"\n"
    grid = pl.read_csv(
        lead + text if has_lead else text,
        has_header=False,
        separator=dialect.separator,
        quote_char='"' if has_lead or QUOTE in text else None,
        schema=dict.fromkeys(field_names(dialect.width), pl.String),
    )
    return grid.slice(has_lead).hstack([lines])
