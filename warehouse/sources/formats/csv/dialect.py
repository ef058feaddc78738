"""Learn from the top of a delimited file how it is written: separator, header and width."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from warehouse.declarations.source import Source
from warehouse.sources import limits
from warehouse.sources.chunks import EMPTY, UnreadableFile
from warehouse.sources.formats import headers
from warehouse.sources.formats.blocks import Blocks

SEPARATORS = ",;\t|"
SAMPLE_RECORDS = 20
SAMPLE_LINES = limits.ROWS_ABOVE_HEADER + 1 + SAMPLE_RECORDS


@dataclass(frozen=True)
class Dialect:
    separator: str
    header: headers.Header
    width: int
    """The fields in a record. Trailing separators make it differ from the header's."""


def learn(blocks: Blocks, source: Source, declared: str | None) -> Dialect:
    """Find the dialect, and leave `blocks` at the line after the header."""
    top, lines = top_lines(blocks)
    if not source.header and not top.strip() and blocks.footer.strip():
        header = headers.positional(source)  # It has a trailer, and no records.
        return Dialect(declared or ",", header, len(header.cells))
    hint = hinted_separator(lines)
    separators = declared or hint or SEPARATORS
    if source.header:
        separator, header, skipped = _find_header(lines, separators, source)
    else:
        header, skipped = headers.positional(source), int(bool(hint))
        separator = max(separators, key=lambda each: _widths(lines, each, header).total())
    widths = _widths(lines[skipped:], separator, header)
    width = max([len(header.cells), *widths], key=widths.__getitem__)
    limits.check_columns(width, skipped + 1)
    blocks.put_back(top[len("".join(lines[:skipped]).encode()) :])
    blocks.line += skipped
    return Dialect(separator, header, width)


def hinted_separator(lines: Sequence[str]) -> str | None:
    """The separator that a `sep=;` first line names. Refuses a file of only blank lines."""
    if not any(line.strip() for line in lines):
        raise UnreadableFile(EMPTY)
    hint = re.fullmatch(r'"?sep=([ -~\t])"?[,;\t|]*\s*', lines[0], re.IGNORECASE)
    return hint[1] if hint else None


def top_lines(blocks: Blocks) -> tuple[bytes, list[str]]:
    """The file's first blocks, and their first lines."""
    for top, ended in blocks:
        lines = [line[0].decode() for line in islice(re.finditer(rb".*\n", top), SAMPLE_LINES)]
        if ended or len(lines) == SAMPLE_LINES or len(top) > limits.LINE_BYTES:
            return top, lines
        blocks.put_back(top)
    return b"", []


def _find_header(
    lines: Sequence[str], separators: str, source: Source
) -> tuple[str, headers.Header, int]:
    """The separator and the header that fit the declared columns best, and the header's end."""
    starts = range(min(len(lines), limits.ROWS_ABOVE_HEADER + 1))
    most, start, separator = 0, 0, max(separators, key=lines[0].count)
    for each in separators:
        named, index = headers.best_row((_row(lines, at, each)[0] for at in starts), source)
        if named > most:
            most, start, separator = named, index, each
        if most >= len(headers.expected(source)):
            break
    rows, ends = zip(*(_row(lines, at, separator) for at in range(start + 1)), strict=True)
    return separator, headers.match_row(rows, start, source), ends[start]


def _row(lines: Sequence[str], start: int, separator: str) -> tuple[list[str], int]:
    """The fields of the row that starts at this index, and the index after its last line."""
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=separator != " ")
    try:
        return next(reader), start + reader.line_num
    except csv.Error:
        return [], start + 1


def cells_of(line: str, separator: str) -> list[str]:
    """The fields of one line, with their spaces."""
    try:
        return next(csv.reader([line], delimiter=separator))
    except csv.Error:
        return line.split(separator)


def filled_rows(lines: Sequence[str], separator: str) -> Iterator[list[str]]:
    start = 0
    while start < len(lines):
        cells, start = _row(lines, start, separator)
        if any(map(str.strip, cells)):
            yield cells


def _widths(lines: Sequence[str], separator: str, header: headers.Header) -> Counter[int]:
    """How often each width occurs in the first records, trailing separators allowed."""
    named = max((at + 1 for at, cell in enumerate(header.cells) if cell.strip()), default=0)
    return Counter(
        len(cells)
        for cells in islice(filled_rows(lines, separator), SAMPLE_RECORDS)
        if len(cells) >= named and not "".join(cells[len(header.cells) :]).strip()
    )
