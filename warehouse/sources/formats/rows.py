"""Make a chunk of a grid of text, leaving out the rows that are not records.

Those are blank rows, totals, repeats of the header, and rows with values past the last column.
"""

import polars as pl

from warehouse.sources.chunks import LINE, Chunk, UnreadableFile
from warehouse.sources.formats import totals
from warehouse.sources.formats.headers import Header, fold, is_like

_TOTAL = r"(?:(?:grand|sub)[ -]?)?totals?|sum|summe|gesamt|totale|totaal|totalt"
_NUMBER = r"(?:-|[-+($€£ ]*\d[\d.,' ]*[)%€ ]*)"
_GAP = "\x1f"
_MOST_SUSPECTS = 1_000


def field_names(width: int) -> list[str]:
    """The grid's columns, beside `_line`."""
    return [str(at) for at in range(width)]


def to_chunk(
    grid: pl.DataFrame,
    header: Header,
    separator: str,
    malformed: pl.DataFrame | None,
    may_say_total: bool = True,
) -> Chunk:
    fields = field_names(grid.width - 1)
    beyond = fields[len(header.cells) :]
    # Most rows are cleared by their first field alone.
    titles = {header.cells[at].strip() for at in (0, *header.positions.values())}
    title = "|".join(map(pl.escape_regex, sorted(titles)))
    is_odd = grid["0"].str.contains(rf"(?i)^\s*(?:$|{_TOTAL}|\x{{feff}}?(?:{title})\s*$)")
    for name in beyond:
        is_odd |= grid[name].is_not_null()
    if is_odd.has_nulls() or is_odd.any():
        odd = grid.filter(is_odd.fill_null(True))
        _refuse_other_columns(odd, header)
        misfits = _malformed_lines(odd, header, fields, separator)
        grid = grid.filter(~pl.col(LINE).is_in(misfits[LINE].implode()))
        misfits = misfits.drop_nulls("message")
        malformed = misfits if malformed is None else malformed.merge_sorted(misfits, LINE)
    columns = [grid[str(at)].alias(name) for name, at in header.positions.items()]
    saying = _saying_total(grid, fields, separator) if may_say_total and header.figures else None
    return Chunk(pl.DataFrame([grid[LINE], *columns]), malformed, saying_total=saying)


def _saying_total(grid: pl.DataFrame, fields: list[str], separator: str) -> pl.DataFrame | None:
    saying = grid.filter(pl.any_horizontal(pl.col(fields).str.contains(totals.WORDS)))
    text = pl.concat_str(pl.col(fields).fill_null(""), separator=separator)
    return saying.select(LINE, text=text) if saying.height else None


def _refuse_other_columns(grid: pl.DataFrame, header: Header) -> None:
    """Below a header that differs from the first, values would land in the wrong columns."""
    fields = field_names(len(header.cells))
    titles = [cell.strip().lower() for cell in header.cells if cell.strip()]
    is_title = pl.col(fields).str.strip_chars(" \ufeff").str.to_lowercase().is_in(titles)
    suspects = grid.filter(pl.sum_horizontal(is_title) > 1)
    suspects = suspects.unique(fields, keep="first", maintain_order=True).head(_MOST_SUSPECTS)
    for line, *cells in suspects.select(LINE, pl.col(fields).fill_null("")).rows():
        if is_like(cells, header) and [*map(fold, cells)] != [*map(fold, header.cells)]:
            raise UnreadableFile(
                "This is a second header, with other columns or in another order. "
                "Split the file here.",
                reason="SchemaDrift",
                line=line,
            )


def _malformed_lines(
    grid: pl.DataFrame, header: Header, fields: list[str], separator: str
) -> pl.DataFrame:
    """The rows that are not records. A blank one has no message."""
    cells = pl.col(fields).fill_null("")
    row = pl.concat_str(cells.str.strip_chars().str.strip_prefix("\ufeff"), separator=_GAP)
    titles = _GAP.join(cell.strip() for cell in header.cells).rstrip(_GAP)
    total = rf"(?i)^{_GAP}*(?:{_TOTAL}) ?(?:\(.*\)|for [^{_GAP}]*)?:?(?:{_GAP}+{_NUMBER})+{_GAP}*$"
    width = len(header.cells)
    beyond = pl.col(fields[width:]).str.contains(r"\S")
    message = (
        pl.when(pl.col("row").str.contains(total))
        .then(pl.lit(totals.MESSAGE))
        .when(pl.col("row").str.strip_chars_end(_GAP).str.to_lowercase() == titles.lower())
        .then(pl.lit("This is a header, not a record. Remove it, or see header=."))
        .when(pl.any_horizontal(False, beyond))
        .then(pl.lit(f"The record has a value beyond its {width} columns. Mend the line."))
    )
    return (
        grid.with_columns(row=row)
        .with_columns(message=message)
        .filter(pl.col("message").is_not_null() | (pl.col("row").str.strip_chars(_GAP) == ""))
        .select(LINE, pl.concat_str(cells, separator=separator).alias("text"), "message")
    )
