"""Find the tables in a file, and their headers, when no schema says what to look for."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median_low

from warehouse.sources import limits
from warehouse.sources.chunks import EMPTY, LINE, UnreadableFile
from warehouse.sources.formats import files, json_lines, parquet_footer, sheets
from warehouse.sources.formats.blocks import Blocks
from warehouse.sources.formats.csv import dialect
from warehouse.sources.formats.parquet import read_parquet
from warehouse.sources.formats.workbook import Workbook

_FIGURE = re.compile(r"\s*(?!(?:19|20)\d\d\s*$)[-+]?\d[-+\d.,:/ TZ]*")
"""A number or a time. A year is not one, since it may head a column."""

_TITLES = 5
"""How many rows above a header may be as wide as the table."""


@dataclass(frozen=True)
class Outline:
    cells: Sequence[str]
    """The headers as the file spells them; or its first record, if it has none."""
    has_header: bool = True
    separator: str | None = None
    sheet: str | None = None
    """Its name, in a workbook of several sheets."""


def outlines(path: Path, encoding: str) -> list[Outline]:
    """One for each sheet of a workbook that holds anything, and one for any other file."""
    with files.refusing():
        reader = files.reader_of(path)
        if reader is read_parquet:
            found = [Outline([c.name for c in parquet_footer.columns(path) if c.name != LINE])]
        elif reader is json_lines.read_json_lines:
            found = [Outline(_keys(Blocks(path, encoding)))]
        elif reader is sheets.read_sheet:
            found = _of_sheets(path)
        else:
            found = [_of_text(Blocks(path, encoding))]
    if not (found := [outline for outline in found if "".join(outline.cells).strip()]):
        raise UnreadableFile(EMPTY)
    limits.check_columns(max(len(outline.cells) for outline in found))
    return found


def _of_text(blocks: Blocks) -> Outline:
    _, lines = dialect.top_lines(blocks)
    hint = dialect.hinted_separator(lines)
    splits = {
        separator: list(dialect.filled_rows(lines[bool(hint) :], separator))
        for separator in hint or dialect.SEPARATORS
    }
    separator = max(splits, key=lambda each: _regularity(splits[each]))
    return replace(_of_rows(splits[separator]), separator=separator)


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows share the commonest width above one, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
    return (count, width) if count * 3 > len(rows) else (0, 0)


def _of_sheets(path: Path) -> list[Outline]:
    workbook = Workbook(path)
    names = workbook.visible
    return [
        replace(_of_rows(sheets.top_rows(workbook.load(name))), sheet=name if names[1:] else None)
        for name in names
    ]


def _of_rows(rows: list[list[str]]) -> Outline:
    """The header is the first row that spans the table and holds no figures."""
    filled = [(row, [at for at, cell in enumerate(row) if cell.strip()]) for row in rows]
    if not (filled := [(row, places) for row, places in filled if places]):
        return Outline([])
    last = median_low(places[-1] for _, places in filled[len(filled) // 2 :])
    most = max(len(places) for _, places in filled)
    wide = [row for row, places in filled if places[-1] >= last and len(places) * 2 > most]
    wide = wide or [filled[0][0]]
    figures = [{at for at, cell in enumerate(row) if _FIGURE.fullmatch(cell)} for row in wide]
    for row, found in zip(wide[:_TITLES], figures, strict=False):
        if not found:
            return Outline(row)
    return Outline(wide[0], has_header=figures[0] not in figures[1:_TITLES])


def _keys(blocks: Blocks) -> list[str]:
    """Every key of the records. Only one line is parsed for each set of keys that occurs."""
    keys: dict[str, None] = {}
    for block, _ in blocks:
        rows = json_lines.split(block, blocks)
        shape = json_lines.TEXT.str.extract_all(json_lines.KEY).list.unique().list.sort()
        for text in rows.filter(shape.list.join("").is_first_distinct())["text"]:
            with suppress(ValueError, AttributeError):
                keys |= dict.fromkeys(json.loads(text).keys())
    return list(keys)
