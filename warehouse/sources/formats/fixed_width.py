"""Read text in which each column has a fixed number of characters."""

from collections.abc import Iterator
from itertools import accumulate, chain
from pathlib import Path

import polars as pl

from warehouse.declarations.source import Source
from warehouse.sources.chunks import EMPTY, LINE, Chunk, UnreadableFile
from warehouse.sources.formats import headers
from warehouse.sources.formats.blocks import Blocks
from warehouse.sources.formats.csv.dialect import top_lines

TEXT = pl.col("text")
_BLANK = r"^[\s\x1a]*$|^[\s=-]{3,}$"
"""Also a rule below a header, and the Ctrl-Z with which DOS ends a file."""
_TOO_LONG = (
    "The line is longer than its widths, so a value may have overflowed its column. Mend the "
    "line, or give the rest of it a name in widths=."
)
_IN_BYTES = (
    "The line has its length in bytes, not in characters, so its later columns are shifted. "
    "Pad it by characters, or deliver the file in an encoding of one byte a character."
)
_HAS_TAB = "The line has a tab, which stands for an unknown number of spaces. Pad it with spaces."


def read_fixed_width(path: Path, source: Source) -> Iterator[Chunk]:
    widths = [*source.widths.values()]
    *starts, width = accumulate(widths, initial=0)
    spans = list(zip(starts, widths, strict=True))
    header = headers.match([*source.widths], source, headers.required(source))
    values = [TEXT.str.slice(*spans[at]).str.strip_chars(" ") for at in header.positions.values()]
    values = [value.alias(name) for value, name in zip(values, header.positions, strict=True)]
    blocks = Blocks(path, source.encoding, source.footer_lines)
    top, lines = top_lines(blocks)
    skipped = _lines_to_header(lines, spans, header, source) if source.header else 0
    blocks.put_back(top[len("".join(lines[:skipped]).encode()) :])
    blocks.line += skipped
    titles = lines[skipped - 1].strip() if skipped else None
    has_more = _has_more_columns(lines[skipped:], width)
    extra = (f"the text after character {width}",) if has_more else ()
    if not (top + blocks.footer).strip():
        raise UnreadableFile(EMPTY)
    for block, _ in chain(blocks, [(b"\n", True)]):  # So that there is a chunk in any case.
        rows = blocks.take_lines(block).filter(~TEXT.str.contains(_BLANK))
        rows = rows.with_columns(message=_fault(starts[-1], width, has_more, titles))
        records = rows.filter(pl.col("message").is_null()).select(LINE, *values)
        yield Chunk(records, rows.drop_nulls("message"), extra)


def _lines_to_header(
    lines: list[str], spans: list[tuple[int, int]], header: headers.Header, source: Source
) -> int:
    """How many lines are the header, and a title above it. In most such files none are."""
    rows = [[line[start : start + width].strip() for start, width in spans] for line in lines]
    for index, cells in enumerate(rows):
        cut = map(_is_cut_short, source.widths.items(), cells)
        named = sum(map(any, zip(headers.meanings(cells, source), cut, strict=True)))
        if named * 2 > len(cells):
            return 0 if headers.has_records(rows[:index], header, source) else index + 1
    return 0


def _is_cut_short(column: tuple[str, int], cell: str) -> bool:
    """Whether a cell is as much of a column's name as fits in its width."""
    (name, width), folded = column, headers.fold(cell)
    return len(cell) == width and folded != "" and headers.fold(name).startswith(folded)


def _has_more_columns(lines: list[str], width: int) -> bool:
    """Where nearly every line goes on past the widths, the rest is columns that nobody reads."""
    lengths = [len(line.rstrip()) for line in lines if line.strip()]
    return sum(length > width for length in lengths) * 10 > len(lengths) * 9


def _fault(last_start: int, width: int, has_more: bool, titles: str | None) -> pl.Expr:
    before_last = TEXT.str.head(last_start)
    is_shifted = before_last.str.len_bytes() > before_last.str.len_chars()
    return (
        pl.when(TEXT.str.strip_chars() == pl.lit(titles, pl.String))
        .then(pl.lit("This is a header, not a record. Remove it."))
        .when(TEXT.str.head(width).str.contains("\t", literal=True))
        .then(pl.lit(_HAS_TAB))
        .when(not has_more, TEXT.str.strip_chars_end().str.len_chars() > width)
        .then(pl.lit(_TOO_LONG))
        .when(is_shifted, TEXT.str.len_bytes() == width)
        .then(pl.lit(_IN_BYTES))
    )
