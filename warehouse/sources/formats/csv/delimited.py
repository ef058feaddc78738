"""Read CSV and other delimited text.

Polars parses every record, but only from text that is known to be strict: a block that a quick
survey finds regular, or else what mending makes of it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from warehouse.declarations.source import Source
from warehouse.sources import limits
from warehouse.sources.chunks import LINE, SEMICOLONS, Chunk
from warehouse.sources.formats import footers
from warehouse.sources.formats.blocks import CR, LF, Blocks
from warehouse.sources.formats.csv.dialect import Dialect, cells_of, learn
from warehouse.sources.formats.csv.irregular import mend
from warehouse.sources.formats.csv.separators import STAND_IN, LongSeparator
from warehouse.sources.formats.csv.survey import QUOTE, Survey, survey
from warehouse.sources.formats.rows import field_names, to_chunk
from warehouse.sources.formats.totals import may_say_total, without_totals

NOTES_BYTES = 32 << 10
MENDING_BYTES = 4 << 20
"""Mending takes many times its input in memory."""


@dataclass(frozen=True)
class Parsed:
    chunk: Chunk
    lines: int
    """How many lines the chunk accounts for."""
    unfinished: bytes
    """A record whose quote the next block may close."""


def read_delimited(path: Path, source: Source) -> Iterator[Chunk]:
    return without_totals(partial(_chunks, path, source), source)


def _chunks(path: Path, source: Source) -> Iterator[Chunk]:
    blocks = Blocks(path, source.encoding, source.footer_lines)
    long = LongSeparator.of(source)
    if long:
        blocks.rewrite(long.shorten)
    dialect = learn(blocks, source, STAND_IN if long else source.separator)
    blocks.find_notes = partial(_start_of_notes, dialect, source)
    for chunk in _every_record(blocks, dialect):
        chunk = long.restore(chunk) if long else chunk
        records = chunk.records
        if dialect.separator == ";" and not source.decimal:
            flag = pl.Series(SEMICOLONS, [True]).new_from_index(0, records.height)
            records = records.hstack([flag])
        yield replace(chunk, records=records, extra_columns=dialect.header.extra)


def _start_of_notes(dialect: Dialect, source: Source, text: bytes, ended: bool) -> int:
    """Until the file has ended, a blank line with only text after it may yet begin notes."""
    lines = text[-NOTES_BYTES:].splitlines(keepends=True)[len(text) > NOTES_BYTES :]
    lines = lines[: -footers.MOST_ROWS - 1 : -1]
    rows = (cells_of(line.decode(), dialect.separator) for line in lines)
    count = footers.count_notes(rows, dialect.header, source, is_end=ended)
    notes = b"".join(lines[:count])
    is_in_a_field = ended and notes.count(b'"') % 2
    return len(text) if is_in_a_field else len(text) - len(notes)


def _every_record(blocks: Blocks, dialect: Dialect) -> Iterator[Chunk]:
    first_line = blocks.line
    for block, ended in blocks:
        yield from _consume(block, ended, blocks, dialect)
    if blocks.line == first_line:
        yield from _consume(b"", True, blocks, dialect)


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
    chunk = to_chunk(grid, dialect.header, dialect.separator, None, may_say_total(text))
    return Parsed(chunk, shape.lines, block[shape.size :])


def _mended(block: bytes, dialect: Dialect, line: int, ended: bool) -> Parsed:
    mended = mend(block, dialect, line, ended)
    text = mended.records["text"].str.join().cast(pl.Binary).item()
    grid = _grid(text, mended.records[LINE], dialect)
    chunk = to_chunk(grid, dialect.header, dialect.separator, mended.malformed, may_say_total(text))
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
