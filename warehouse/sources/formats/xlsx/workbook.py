"""Open an xlsx workbook, and find in its XML what the reading library does not tell.

That is how much memory a sheet would take, and which formulas were saved with no value.
"""

import io
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

import polars as pl
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from warehouse.sources import limits
from warehouse.sources.chunks import UnreadableFile

Place = tuple[int, int]
"""A row and a column, from 0."""

_PIECE_BYTES = 4 << 20
_MARKUP_BYTES = 40
"""Of a cell's XML, about this much is not its text."""

_NS = r"(?:[A-Za-z0-9_]+:)?"
_CELL = rf"(?s)<{_NS}c(?:\s[^>]*[^/>])?>.*?</{_NS}c>"
_SHARED = rf"(?s)<{_NS}si\s*/>|<{_NS}si[\s>].*?</{_NS}si>"
XML = pl.col("xml")


@dataclass(frozen=True)
class Sheet:
    cells: CalamineSheet
    uncalculated: dict[int, list[int]]
    """For each row, the columns whose formula has no value."""
    row_bytes: int
    """No row has more text than this."""


class Workbook:
    def __init__(self, path: Path) -> None:
        content = path.read_bytes()
        self._packed, self._archive = len(content), ZipFile(io.BytesIO(content))
        parts = self._archive.infolist()
        limits.check_expansion(self._packed, sum(part.file_size for part in parts))
        self._parts = {part.filename.replace("\\", "/").lower(): part for part in parts}
        self._shared = [name for name in self._parts if name.endswith("sharedstrings.xml")]
        limits.check_sheet_text(sum(self._parts[name].file_size for name in self._shared))
        books = [name for name in self._parts if re.search(r"(^|/)workbook\d*\.xml$", name)]
        if not books:
            raise UnreadableFile(
                "It is a zip archive, but no xlsx workbook. Save it as .xlsx, or unpack it."
            )
        self._book = books[0]
        self._library = CalamineWorkbook.from_filelike(io.BytesIO(content))
        self.names = self._library.sheet_names
        self.visible = [
            each.name
            for each in self._library.sheets_metadata
            if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
        ]

    def load(self, name: str) -> Sheet:
        """A sheet is held as a full rectangle, in which each cell has its own copy of its text."""
        longest: dict[int, int] = defaultdict(int)
        uncalculated: dict[int, list[int]] = defaultdict(list)
        height = text = count = 0
        for xml in self._elements(self._part_of(name), _CELL, b"c"):
            cells = self._measured(xml)
            count, text = count + cells.height, text + int(cells["size"].sum())
            limits.check_repetition(self._packed, text)
            limits.check_sheet_text(text)
            columns = cells.group_by("letters").agg(pl.col("row", "size").max())
            for letters, row, size in columns.iter_rows():
                column = _column(letters or "A")
                height, longest[column] = max(height, row or 0), max(longest[column], size)
            limits.check_cells(max(count, height * (max(longest, default=0) + 1)))
            for (top, left), (bottom, right) in self._uncalculated(cells, name):
                limits.check_cells(count := count + (bottom - top + 1) * (right - left + 1) - 1)
                for row in range(top, bottom + 1):
                    uncalculated[row] += range(left, right + 1)
        sheet = self._library.get_sheet_by_name(name, load_merged_cells=True)
        merged = [(end[0] - start[0], start[1]) for start, end in sheet.merged_cell_ranges]
        text += sum(min(rows, sheet.height) * longest[column] for rows, column in merged)
        limits.check_repetition(self._packed, text)
        return Sheet(sheet, uncalculated, sum(longest.values()))

    def _measured(self, xml: pl.Series) -> pl.DataFrame:
        address = XML.str.extract(r"""^[^>]*?\sr=["']([A-Za-z]+[0-9]+)""")
        size = (XML.str.len_bytes().cast(pl.Int64) - _MARKUP_BYTES).clip(0)
        if len(lengths := self._shared_lengths):
            index = XML.str.extract(r"""^[^>]*\st=["']s["'](?s:.*?)v>\s*([0-9]+)""")
            index = index.cast(pl.Int64).clip(0, len(lengths) - 1)
            size += pl.lit(lengths).gather(index).fill_null(0)
        cells = xml.to_frame("xml").lazy().with_columns(address=address, size=size)
        letters = pl.col("address").str.strip_chars_end("0123456789")
        row = pl.col("address").str.slice(letters.str.len_bytes()).cast(pl.Int64)
        return cells.with_columns(letters=letters, row=row).collect()

    def _uncalculated(self, cells: pl.DataFrame, name: str) -> Iterator[tuple[Place, Place]]:
        """The corners of each such formula's cells. A program that writes formulas, and cannot
        calculate them, saves nothing or 0, and asks the spreadsheet to calculate on opening."""
        value = XML.str.extract(rf"<{_NS}v(?:\s[^>]*)?>([^<]*)")
        is_blank_text = XML.str.contains(rf"""^[^>]*\st=["']str["'](?s:.*)<{_NS}v[\s/>]""")
        has_none = (value.fill_null("") == "") & ~is_blank_text
        if self._awaits_calculation:
            has_none = value.fill_null("").is_in(["", "0"])
        spread = XML.str.extract(rf"""(<{_NS}f\s[^>]*t=["']array["'][^>]*>)""")
        place = pl.coalesce(spread.str.extract(r"""\sref=["']([A-Z0-9:]+)"""), "address")
        formulas = cells.filter(XML.str.contains(rf"<{_NS}f[\s/>]")).filter(has_none)
        for where in formulas.select(place).to_series():
            if where is None:
                raise UnreadableFile(
                    f"The sheet {name!r} has formulas with no saved value. "
                    "Open the workbook in a spreadsheet, and save it."
                )
            corners = [
                (int(row) - 1, _column(at)) for at, row in re.findall(r"(\D+)(\d+):?", where)
            ]
            yield corners[0], corners[-1]

    @cached_property
    def _shared_lengths(self) -> pl.Series:
        texts = (xml for name in self._shared for xml in self._elements(name, _SHARED, b"si"))
        lengths = (xml.str.len_bytes().cast(pl.Int64) for xml in texts)
        return pl.concat([pl.Series(dtype=pl.Int64), *lengths], rechunk=True)

    @cached_property
    def _awaits_calculation(self) -> bool:
        settings = self._tree(self._book).iterfind("{*}calcPr")
        return any(each.get("fullCalcOnLoad") in ("1", "true") for each in settings)

    def _part_of(self, sheet: str) -> str:
        folder, book = posixpath.split(self._book)
        entries = self._tree(self._book).iterfind("{*}sheets/{*}sheet")
        entry = [*entries][self.names.index(sheet)]
        link = next(value for key, value in entry.items() if key.endswith("}id"))
        links = self._tree(posixpath.join(folder, "_rels", f"{book}.rels"))
        target = next(each.attrib["Target"] for each in links if each.get("Id") == link).lower()
        within = posixpath.normpath(posixpath.join(folder, target)).lstrip("/")
        return within if within in self._parts else target

    def _tree(self, part: str) -> ElementTree.Element:
        return ElementTree.fromstring(self._archive.read(self._parts[part]))

    def _elements(self, part: str, pattern: str, tag: bytes) -> Iterator[pl.Series]:
        """The XML of every such element of a part, some megabytes at a time."""
        rest, last = b"", re.compile(rb"(?s).*</(?:\w+:)?%b>" % tag)
        with self._archive.open(self._parts[part]) as file:
            while piece := file.read(max(_PIECE_BYTES, len(rest))):
                rest += piece
                if whole := last.match(rest):
                    text, rest = whole[0].decode(errors="replace"), rest[whole.end() :]
                    yield pl.Series([text]).str.extract_all(pattern).explode().drop_nulls()


def _column(letters: str) -> int:
    return reduce(lambda n, letter: n * 26 + ord(letter) - 64, letters.upper(), 0) - 1
