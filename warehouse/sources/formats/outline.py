"""Find the tables in a file, and their headers, when no schema says what to look for."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path

from warehouse.sources import limits
from warehouse.sources.chunks import EMPTY, LINE, UnreadableFile
from warehouse.sources.formats import files, json_records, parquet_footer
from warehouse.sources.formats.blocks import Blocks
from warehouse.sources.formats.csv import dialect
from warehouse.sources.formats.csv.separators import STAND_IN
from warehouse.sources.formats.parquet import read_parquet
from warehouse.sources.formats.xlsx import sheets
from warehouse.sources.formats.xlsx.workbook import Workbook

_KINDS = {
    "": r"(?i)(?:na|n/a|null|-)?",
    "date": r"\d{1,4}([-/. ])(?:\d\d?|[A-Za-z]{3})\1\d{1,4}(?:[ T]\d.*)?|\d{4}-\d\d|\d+:\d.*",
    "year": r"(?:19|20)\d\d",
    "number": r"[-+(\u2212$€£ ]*\d[\d.,' ]*(?:[eE][-+]?\d+)?[-)%€ ]*",
    "email": r"\S+@\S+",
    "code": r"(?s).*\d.*",
    "text": r"(?s).*",
}
"""What a cell looks like: the first of these that it matches."""
_FIGURES = ("date", "year", "number")
_HEADING = re.compile(
    r"(?:^|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:id|key|code|sku|number|name|label|title|description|type"
    r"|status|category|date|amount|price|value|e-?mail|phone|address|city|country|region|currency"
    r"|customer|product|col|column|field|comment)[ _]?\d*$"
)
_LONG_SEPARATOR = re.compile(r"[|~^]+")
_SAMPLE = 30
Row = list[str]


@dataclass(frozen=True)
class Layout:
    """What the user has said about the files' layout."""

    separator: str | None = None
    header: bool | None = None
    footer: int = 0
    widths: Sequence[int] = ()


@dataclass(frozen=True)
class Outline:
    cells: Sequence[str]
    """The headers as the file spells them; or its first record, if it has none."""
    has_header: bool = True
    records: Sequence[Row] = ()
    """The first few, of a text file or a sheet."""
    separator: str | None = None
    widths: Sequence[int] = ()
    sheet: str | None = None
    """Its name, in a workbook of several sheets."""

    def kind(self, at: int) -> str:
        """What most values in this column look like."""
        kinds = Counter(filter(None, (_kind(row[at]) for row in self.records if row[at:])))
        return next((kind for kind, n in kinds.items() if n * 2 > kinds.total()), "")

    def is_filled(self, at: int) -> bool:
        """Whether each of the first records has a value in this column."""
        return all(row[at:] and row[at].strip() for row in self.records)

    @property
    def is_notes(self) -> bool:
        """Whether it is one of several sheets, and has only sentences or labels."""
        rows = [self.cells, *self.records]
        is_prose = any(cell.count(" ") > 2 or ":" in cell for row in rows for cell in row)
        return bool(self.sheet and is_prose and all(_width(row) < 2 for row in rows))


def outlines(path: Path, encoding: str, given: Layout) -> list[Outline]:
    """One for each sheet of a workbook that holds anything, and one for any other file."""
    with files.refusing():
        reader = files.reader_of(path)
        if reader is read_parquet:
            found = [Outline([c.name for c in parquet_footer.columns(path) if c.name != LINE])]
        elif reader is json_records.read_json:
            found = [Outline(json_records.every_key(path, encoding))]
        elif reader is sheets.read_sheet:
            found = _of_sheets(Workbook(path), given.header)
        else:
            _, lines = dialect.top_lines(Blocks(path, encoding, given.footer))
            found = [(_of_fixed_width if given.widths else _of_delimited)(lines, given)]
    if not (found := [outline for outline in found if "".join(outline.cells).strip()]):
        raise UnreadableFile(EMPTY)
    limits.check_columns(max(len(outline.cells) for outline in found))
    return found


def _of_fixed_width(lines: list[str], given: Layout) -> Outline:
    spans = list(pairwise(accumulate(given.widths, initial=0)))
    lines = [line for line in lines if line.strip("-= \r\n")]
    rows = [[line[start:end].strip() for start, end in spans] for line in lines]
    return replace(_of_rows(rows, given.header), widths=given.widths)


def _of_delimited(lines: list[str], given: Layout) -> Outline:
    hint, header = dialect.hinted_separator(lines), given.header
    separator = given.separator or _long_separator(lines)
    choices = [hint] if hint else [*filter(None, [separator]), *dialect.SEPARATORS]
    splits = {each: _split(lines[bool(hint) :], each) for each in choices}
    if separator not in splits or not _regularity(splits[separator])[0]:
        separator = max(splits, key=lambda each: _regularity(splits[each]))
    rows, width = splits[separator], _regularity(splits[separator])[1]
    rows = [row for row in rows if len(row) >= width - 1 and _width(row) <= width + 1] or rows
    return replace(_of_rows(rows, header), separator=separator)


def _long_separator(lines: list[str]) -> str | None:
    """One such as `||` or `~|~`, if most lines have it and its characters in no other way."""
    runs = Counter(frozenset(_LONG_SEPARATOR.findall(line)) for line in lines if line.strip())
    [(found, count)] = runs.most_common(1)
    is_sure = len(found) == 1 and len(min(found)) > 1 and count * 2 > runs.total()
    return min(found) if is_sure and not _has_other_separator(lines, min(found)) else None


def _has_other_separator(lines: list[str], long: str) -> bool:
    others = [each for each in dialect.SEPARATORS if each not in long]
    best = _regularity(_split(lines, long))[1]
    return any(_regularity(_split(lines, each))[1] >= best for each in others)


def _split(lines: list[str], separator: str) -> list[Row]:
    if not separator[1:]:
        return list(dialect.filled_rows(lines, separator))
    rows = dialect.filled_rows([line.replace(separator, STAND_IN) for line in lines], STAND_IN)
    return [[cell.replace(STAND_IN, separator) for cell in row] for row in rows]


def _regularity(rows: list[Row]) -> tuple[int, int]:
    """How many rows share the commonest width above one, and that width. A row counts twice if
    no other separator is left in its text."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
    texts = ("".join(c for c in row if _kind(c) != "number") for row in rows if len(row) == width)
    clean = sum(set(text).isdisjoint(dialect.SEPARATORS) for text in texts)
    return (count + clean, width) if count * 3 > len(rows) or min(count, width) > 2 else (0, 1)


def _of_sheets(workbook: Workbook, header: bool | None) -> list[Outline]:
    names = workbook.visible
    found = (_of_rows(sheets.top_rows(workbook.load(name)), header) for name in names)
    return [
        replace(outline, sheet=name if names[1:] else None)
        for name, outline in zip(names, found, strict=True)
    ]


def _of_rows(rows: list[Row], header: bool | None) -> Outline:
    """The header is the row that is most like one, of those above the records. Where nothing
    tells, the first row is a record."""
    rows = [row for row in rows if "".join(row).strip()]
    most = max(map(_width, rows), default=0)
    if not (table := [row for row in rows if _width(row) >= min(2, most)]):
        return Outline([])
    if rows[0][-1].strip() and rows[0] is not table[0] and len(rows[0]) == 2 == most:
        table.insert(0, rows[0])  # A header that leaves the first of two columns unnamed.
    wide = [at for at, row in enumerate(table) if _width(row) * 2 > most or not row[0].strip()]
    scores: dict[int, int] = {}
    for at in wide[:_SAMPLE]:
        scores[at] = _likeness_to_header(table[at], table[at + 1 : at + _SAMPLE])
        if scores[at] <= 0 and _width(table[at]) == most:
            break
    best = max(scores, key=scores.__getitem__)
    if header is None:
        header = scores[best] > 0
    if not header:
        return Outline(table[wide[0]], False, table[:_SAMPLE])
    return Outline(table[best], True, table[best + 1 : best + _SAMPLE])


def _width(row: Sequence[str]) -> int:
    """How many cells are filled. A label such as `Author:` makes a note of its short row."""
    filled = [cell.strip() for cell in row if cell.strip()]
    is_note = len(filled) == 2 and filled[0].endswith(":") and not filled[1].endswith(":")
    return 1 if is_note else len(filled)


def _likeness_to_header(row: Row, below: list[Row]) -> int:
    """A point for each cell that is unlike the values below it, less one for each that is like."""
    below = [other for other in below if other != row]
    years = {cell for cell in row if _kind(cell) == "year"}
    score = 0
    for at, cell in enumerate(map(str.strip, row)):
        values = [other[at].strip() for other in below if other[at:] and _kind(other[at])]
        score += _vote(cell, values, has_years=len(years) > 1)
    own, *others = ("".join(each) for each in (row, *below))
    return score + any(
        case(own) and not any(map(case, others)) for case in (str.islower, str.isupper)
    )


def _vote(cell: str, values: list[str], has_years: bool) -> int:
    kind, kinds = _kind(cell), Counter(map(_kind, values))
    figures = sum(kinds[each] for each in _FIGURES)
    if not kind:
        return 0
    if kind == "year" and not kinds[kind]:
        return int(has_years)
    if kind in _FIGURES:
        return 1 if kind == "date" and figures and not kinds[kind] else -1
    if figures * 2 > len(values) or (_HEADING.search(cell) and cell not in values):
        return 1
    masks = set(map(_mask, values))
    if cell in values or (_mask(cell) in masks and (kind != "text" or cell.isupper())):
        return -1
    is_coded = len(values) > 1 and len(masks) == 1 and values[0].isupper()
    return int(kind == "text" and bool(values) and (is_coded or not kinds[kind]))


def _kind(cell: str) -> str:
    return next(kind for kind, shape in _KINDS.items() if re.fullmatch(shape, cell.strip()[:99]))


def _mask(cell: str) -> str:
    """`A-9` for `X-12`."""
    return re.sub("[0-9]+", "9", re.sub("[A-Z]", "A", cell))
