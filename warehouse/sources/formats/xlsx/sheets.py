"""Read one sheet of an xlsx workbook. Cells become text that says exactly what they hold."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime, time
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path
from types import NoneType
from typing import Any

import polars as pl
from python_calamine import CellError

from warehouse.declarations.source import Source
from warehouse.problems import suggest
from warehouse.sources import chunks, limits
from warehouse.sources.chunks import LINE, POINT_OR_THOUSANDS, Chunk, UnreadableFile
from warehouse.sources.formats import footers, headers
from warehouse.sources.formats.rows import field_names, to_chunk
from warehouse.sources.formats.totals import without_totals
from warehouse.sources.formats.xlsx.workbook import Sheet, Workbook

BYTES_PER_CELL = 64
DIGITS = 15
"""A spreadsheet shows and keeps so many; what lies beyond is the noise of binary arithmetic."""
_LONG = 1e9
"""Below this, those digits leave room for six decimal places."""
_TWO_WAYS = re.compile(f"-?{POINT_OR_THOUSANDS}")
_UNCALCULATED = object()
Row = list[Any]


def read_sheet(path: Path, source: Source) -> Iterator[Chunk]:
    sheet = _choose(Workbook(path), source)
    return without_totals(partial(_chunks, sheet, source), source)


def _chunks(sheet: Sheet, source: Source) -> Iterator[Chunk]:
    if (start := sheet.cells.start) is None:
        raise UnreadableFile(f"The sheet {sheet.cells.name!r} is empty. Name another with sheet=.")
    header, skipped = _header(sheet, source)
    # With no header, its first columns may be empty.
    left = 0 if not source.header and sheet.cells.width < len(header.cells) else start[1]
    rows = _without_footer(islice(_as_shown(sheet, skipped, left), skipped, None), header, source)
    size = 1 + chunks.CHUNK_BYTES // (BYTES_PER_CELL * sheet.cells.width + sheet.row_bytes)
    while True:
        batch = list(islice(rows, size))
        yield _chunk(batch, skipped + 1, header, source)
        skipped += size
        if len(batch) < size:
            return


def _without_footer(rows: Iterator[Row], header: headers.Header, source: Source) -> Iterator[Row]:
    last = deque(islice(rows, 2 * footers.MOST_ROWS))
    for row in rows:
        last.append(row)
        while len(last) > 2 * footers.MOST_ROWS and any(row):  # Empty rows may follow a footer.
            yield last.popleft()
    texts = [[*map(_as_seen, row)] for row in last]
    filled = [at for at, cells in enumerate(texts) if "".join(cells).strip()]
    end = [0, *filled][-source.footer :][0] if source.footer else len(texts)
    yield from islice(last, end - footers.count_notes(reversed(texts[:end]), header, source))


def _as_seen(cell: Any) -> str:
    return "=" if cell is _UNCALCULATED else _text(cell, None, None) or ""


def top_rows(sheet: Sheet) -> list[list[str]]:
    """The rows that may hold the header, as text."""
    top = islice(_rows(sheet), limits.ROWS_ABOVE_HEADER + 1) if sheet.cells.start else ()
    return [[_text(cell, None, None) or "" for cell in row] for row in top]


def _rows(sheet: Sheet) -> Iterator[Row]:
    """From row 1, and from the first column that is in use."""
    return sheet.cells.iter_rows(preserve_errors=True, empty_as_none=True)


def _as_shown(sheet: Sheet, first: int, left: int) -> Iterator[Row]:
    """From row 1 and column `left`, with formulas that have no value marked. From row `first` on,
    a merged cell's value is in each of its rows that holds anything else."""
    indent = [None] * ((sheet.cells.start or (0, 0))[1] - left)
    merges: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, _) in sheet.cells.merged_cell_ranges:
        if first <= top < bottom:
            merges.setdefault(top, []).append((column - left, bottom))
    spread: dict[int, tuple[Any, int]] = {}
    rows, waiting = _rows(sheet), sheet.uncalculated
    more = (Row() for _ in range((sheet.cells.end or (0, 0))[0], max(waiting, default=0)))
    if not (indent or merges or waiting):
        yield from rows
        return
    for number, row in enumerate(chain(rows, more)):
        row = indent + row
        for column in waiting.get(number, ()):
            if (at := column - left) >= 0:
                row += [None] * (at + 1 - len(row))
                row[at] = _UNCALCULATED
        if spread and any(cell is not None for cell in row):
            spread = {at: merge for at, merge in spread.items() if number <= merge[1]}
            for at, (cell, _) in spread.items():
                row[at] = cell
        for at, bottom in merges.get(number, ()):
            if 0 <= at < len(row):
                spread[at] = row[at], bottom
        yield row


def _choose(workbook: Workbook, source: Source) -> Sheet:
    """The sheet that the source names, or else the only visible one that holds data."""
    if source.sheet is not None:
        if source.sheet not in workbook.names:
            hint = suggest(source.sheet, workbook.names)
            raise UnreadableFile(f"It has no sheet {source.sheet!r}; see sheet=. {hint}".strip())
        return workbook.load(source.sheet)
    visible = workbook.visible or workbook.names[:1]
    tables = visible[1:] and [
        name for name in visible if _holds_data(top_rows(workbook.load(name)), source)
    ]
    if len(tables) > 1:
        raise UnreadableFile(
            f"The sheets {', '.join(map(repr, tables))} all hold data, and only one is read. "
            f"Name it, as in sheet={tables[0]!r}. To load several, save each as a file of its own."
        )
    return workbook.load((tables or visible)[0])


def _holds_data(rows: list[list[str]], source: Source) -> bool:
    """Whether these are more than notes: lines of text, or labels such as `Author:` with values."""
    filled = [cells for row in rows if (cells := [cell for cell in row if cell.strip()])]
    wide = [cells for cells in filled if cells[1:] and not cells[0].rstrip().endswith(":")]
    if len(wide) > 1 or any(re.match(headers.FIGURE, cell) for cells in wide for cell in cells):
        return True
    if not source.header:
        return bool(wide or (filled and len(headers.expected(source)) == 1))
    return headers.best_row(wide if headers.required(source)[1:] else filled, source)[0] > 0


def _header(sheet: Sheet, source: Source) -> tuple[headers.Header, int]:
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
    columns: Iterator[Any] = zip_longest(field_names(width), *rows)
    for at, (field, *cells) in enumerate(columns):
        dtype = source.dtypes[names[at]] if at in names else None
        kinds = set(map(type, cells)) - {NoneType}
        is_text = kinds <= {str}
        texts = cells if is_text else [_text(cell, dtype, source.decimal) for cell in cells]
        grid[field] = pl.Series(texts, dtype=pl.String)
        is_short = kinds == {float} and all(-_LONG < cell < _LONG for cell in cells if cell)
        if dtype is not None and not (is_short or kinds <= {str, date, datetime}):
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
    if cell is _UNCALCULATED:
        return "holds a formula with no saved value. Recalculate the workbook, and save it."
    if isinstance(cell, (int, float)) and abs(cell) >= _LONG and not dtype.is_float():
        places = min(getattr(dtype, "scale", 0), 6)
        is_cut = abs(cell) >= 10 ** (DIGITS - places) and float(f"{cell:.{DIGITS}g}") != cell
        if is_cut or abs(cell) >= 10**DIGITS:
            return "holds a number too long for a spreadsheet to keep. Store it as text."
    return None


def _text(cell: Any, dtype: pl.DataType | None, decimal: str | None) -> str | None:
    """A cell as the source would spell it in a text file."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        if cell.is_integer() and abs(cell) < 2**53:
            return str(int(cell))
        digits = repr(cell) if dtype and dtype.is_float() else f"{cell:.15g}"
        if decimal and dtype and dtype.is_numeric():
            return digits.replace(".", decimal)
        is_doubted = _TWO_WAYS.fullmatch(digits) and dtype and dtype.is_integer()
        return digits + "0" if is_doubted else digits
    if isinstance(cell, (date, time)):
        return cell.isoformat()
    if cell is _UNCALCULATED:
        return None
    return cell.value if isinstance(cell, CellError) else str(cell).lower()
