"""Read one sheet of an xlsx workbook. Cells become text that says exactly what they hold."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, time
from functools import partial, reduce
from itertools import islice
from operator import add
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import polars as pl
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from warehouse.declarations.base import suggest
from warehouse.declarations.source import Source
from warehouse.sources import chunks, limits
from warehouse.sources.chunks import LINE, Chunk, UnreadableFile
from warehouse.sources.formats import headers
from warehouse.sources.formats.rows import field_names, to_chunk

BYTES_PER_CELL = 64
EXACT_INTEGERS = 2**53
Row = Sequence[Any]


def read_sheet(path: Path, source: Source, lines: pl.Series | None) -> Iterator[Chunk]:
    sheet = _choose(open_workbook(path), source)
    if sheet.start is None:
        raise UnreadableFile(f"The sheet {sheet.name!r} is empty. Name another with sheet=.")
    header, skipped = _header(sheet, source)
    rows: Iterator[Row] = islice(_rows(sheet), skipped, None)
    if not source.header and sheet.width < len(header.cells):  # Its first columns may be empty.
        rows = map(partial(add, [None] * sheet.start[1]), rows)
    size = 1 + chunks.CHUNK_BYTES // (BYTES_PER_CELL * sheet.width)
    while True:
        batch = list(islice(rows, size))
        yield _chunk(batch, skipped + 1, header, source)
        skipped += size
        if len(batch) < size:
            return


def open_workbook(path: Path) -> CalamineWorkbook:
    with path.open("rb") as file:
        _check_size(file, path.stat().st_size)
        return CalamineWorkbook.from_filelike(file)


def visible_sheets(workbook: CalamineWorkbook) -> list[str]:
    sheets = workbook.sheets_metadata
    return [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]


def top_rows(sheet: CalamineSheet) -> list[list[str]]:
    """The rows that may hold the header, as text."""
    top = islice(_rows(sheet), limits.ROWS_ABOVE_HEADER + 1)
    return [[_text(cell, None, None) or "" for cell in row] for row in top]


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    """From row 1, and from the first column that is in use."""
    return sheet.iter_rows(preserve_errors=True, empty_as_none=True)


def _check_size(file: IO[bytes], packed: int) -> None:
    """A sheet is held as a full rectangle, so one stray, distant cell can exhaust memory."""
    with ZipFile(file) as archive:
        limits.check_expansion(packed, sum(part.file_size for part in archive.infolist()))
        for name in filter(re.compile(r"worksheets/[^/]*$").search, archive.namelist()):
            with archive.open(name) as part:
                if _area(part) > limits.SHEET_CELLS:
                    raise UnreadableFile(
                        f"A sheet spans more than {limits.SHEET_CELLS:,} cells, which is the "
                        "limit. Clear any stray, distant cell, or deliver it as CSV."
                    )
    file.seek(0)


def _area(part: IO[bytes]) -> int:
    """The cells from A1 to the last row and column that hold a value."""
    letters, height, rest = {b"A"}, 0, b""
    while piece := part.read(1 << 20):
        cells = re.findall(rb"""\sr=["']([A-Z]+)(\d+)["'][^>/]*>""", rest + piece)
        letters.update(column for column, _ in cells)
        height, rest = max([height, *(int(row) for _, row in cells)]), piece[-200:]
    return height * max(reduce(lambda n, letter: n * 26 + letter - 64, each, 0) for each in letters)


def _choose(workbook: CalamineWorkbook, source: Source) -> CalamineSheet:
    """The sheet that the source names, or else the only visible one with its columns."""
    load = partial(workbook.get_sheet_by_name, load_merged_cells=False)
    if source.sheet is not None:
        if source.sheet not in workbook.sheet_names:
            hint = suggest(source.sheet, workbook.sheet_names)
            raise UnreadableFile(f"It has no sheet {source.sheet!r}; see sheet=. {hint}".strip())
        return load(source.sheet)
    visible = visible_sheets(workbook)
    fitting = visible[1:] and [name for name in visible if _fits(load(name), source)]
    if len(fitting) > 1:
        raise UnreadableFile(
            f"The sheets {', '.join(map(repr, fitting))} all fit the schema. Name one with sheet=."
        )
    return load((fitting or visible)[0])


def _fits(sheet: CalamineSheet, source: Source) -> bool:
    try:
        return sheet.start is not None and bool(_header(sheet, source))
    except UnreadableFile:
        return False


def _header(sheet: CalamineSheet, source: Source) -> tuple[headers.Header, int]:
    """The header, and the number of the row that it is on."""
    if not source.header:
        return headers.positional(source), 0
    rows = top_rows(sheet)
    _, index = headers.best_row(rows, source)
    return headers.match_row(rows, index, source), index + 1


def _chunk(rows: list[Row], line: int, header: headers.Header, source: Source) -> Chunk:
    width = max(len(header.cells), *map(len, rows), 0)
    names = {at: name for name, at in header.positions.items()}
    grid: dict[str, Any] = {LINE: pl.int_range(line, line + len(rows), eager=True)}
    faults: dict[int, str] = {}
    for at, field in enumerate(field_names(width)):
        cells = [row[at] if at < len(row) else None for row in rows]
        dtype = source.dtypes[names[at]] if at in names else None
        grid[field] = pl.Series(
            [_text(cell, dtype, source.decimal) for cell in cells], dtype=pl.String
        )
        if dtype is not None:
            for number, cell in enumerate(cells, line):
                if fault := _fault(cell, dtype):
                    faults[number] = f"The cell for {names[at]!r} {fault}"
    frame = pl.DataFrame(grid)
    is_faulty = pl.col(LINE).is_in(list(faults))
    malformed = frame.filter(is_faulty).select(
        LINE,
        text=pl.concat_str(pl.exclude(LINE).fill_null(""), separator=","),
        message=pl.Series([faults[number] for number in sorted(faults)], dtype=pl.String),
    )
    chunk = to_chunk(frame.filter(~is_faulty), header, ",", malformed)
    return replace(chunk, extra_columns=header.extra)


def _fault(cell: Any, dtype: pl.DataType) -> str | None:
    if isinstance(cell, CellError):
        return f"holds the error {cell.value}. Mend its formula, or clear it."
    if isinstance(cell, float) and abs(cell) >= EXACT_INTEGERS and not dtype.is_float():
        return "holds a number too long for a spreadsheet to keep. Store it as text."
    return None


def _text(cell: Any, dtype: pl.DataType | None, decimal: str | None) -> str | None:
    """A cell as the source would spell it in a text file."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        if cell.is_integer() and abs(cell) < EXACT_INTEGERS:
            return str(int(cell))
        # A spreadsheet shows 15 digits; what lies beyond is the noise of binary arithmetic.
        digits = repr(cell) if dtype and dtype.is_float() else f"{cell:.15g}"
        return digits.replace(".", decimal or ".") if dtype and dtype.is_numeric() else digits
    if isinstance(cell, date | time):
        return cell.isoformat()
    return cell.value if isinstance(cell, CellError) else str(cell).lower()
