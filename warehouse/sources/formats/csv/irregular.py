"""Sort an irregular block of delimited text into strict records and malformed lines.

This is the slow, forgiving path: it takes blank lines, spaces around quotes, quotes inside an
unquoted field (`5" pipe`), ragged records and quotes that never close.
"""

from dataclasses import dataclass

import polars as pl

from warehouse.sources import limits
from warehouse.sources.chunks import LINE
from warehouse.sources.formats.csv.dialect import Dialect
from warehouse.sources.formats.headers import FIGURE

SPARE_FIELDS = 10
"""How far past its width a record is followed over line breaks. The bound keeps the work linear."""

OPEN = r'"(?:[^"]|"")*'
TEXT = pl.col("text")


@dataclass(frozen=True)
class Mended:
    records: pl.DataFrame
    """`_line` and `text`, which has the right width, strict quoting and its line end."""
    malformed: pl.DataFrame
    unfinished: bytes
    """A record whose quote the next block may close."""
    lines: int


class Grammar:
    """Regular expressions for one dialect."""

    def __init__(self, dialect: Dialect) -> None:
        self.separator = separator = rf"\x{ord(dialect.separator):02x}"
        space = "" if dialect.separator == " " else " *"
        self.quoted = f'{space}{OPEN}"{space}'
        self.field = rf'(?:{self.quoted}|{space}(?:[^ "\n{separator}][^\n{separator}]*)?)'
        strict = rf'(?:{OPEN}"|[^"\n{separator}]*)'
        others = dialect.width - 1
        leading = f"(?:{self.field}{separator}){{0,{others + SPARE_FIELDS}}}"
        self.record = rf"{leading}{self.field}\n"
        self.unfinished = rf"{leading}{space}{OPEN}\z"
        self.strict = rf"^(?:{strict}{separator}){{{others}}}{strict}\n\z"
        self.well_quoted = rf"^(?:{self.field}{separator})*{self.field}\n\z"
        figures, bare = dialect.header.figures, rf"[^\n{separator}]*"
        line = separator.join(
            f"(?:{FIGURE}{bare})?" if at in figures else bare for at in range(dialect.width)
        )
        self.runaway = rf"^(?:{line}\n){{2,}}\z" if figures else None
        self.blank = rf'^(?:[\s{separator}]|"")*\z'


def mend(block: bytes, dialect: Dialect, first_line: int, ended: bool) -> Mended:
    grammar = Grammar(dialect)
    pieces, unfinished = _pieces(block.replace(b"\r\n", b"\n").decode(), grammar, ended)
    pieces = _without_runaways(pieces, grammar)
    breaks = pieces.str.count_matches("\n", literal=True).cast(pl.Int64)
    rows = pl.DataFrame({LINE: breaks.cum_sum() - breaks + first_line, "text": pieces})
    is_strict = pieces.str.contains(grammar.strict)
    others = rows.filter(~is_strict).filter(~TEXT.str.contains(grammar.blank))
    others = others.with_columns(fields=_count_fields(grammar, dialect))
    fits = pl.col("fields").eq_missing(dialect.width)
    requoted = others.filter(fits).select(LINE, _requote(grammar, dialect))
    malformed = others.filter(~fits).select(LINE, TEXT.str.head(-1), message=_message(dialect))
    records = rows.filter(is_strict).merge_sorted(requoted, LINE)
    return Mended(records, malformed, unfinished.encode(), int(breaks.sum()))


def _pieces(text: str, grammar: Grammar, ended: bool) -> tuple[pl.Series, str]:
    """Cut text into records. Where none starts, one line is cut off and the next gets its turn."""
    whole = pl.Series("text", [text])
    if '"' not in text:
        return whole.str.split("\n", inclusive=True).explode(empty_as_null=False), ""
    choices = [grammar.record, *([] if ended else [grammar.unfinished]), r".*\n"]
    pieces = whole.str.extract_all("|".join(choices)).explode()
    if ended or not pieces.tail(1).str.contains(f"^{grammar.unfinished}").item():
        return pieces, ""
    if len(pieces[-1]) <= limits.LINE_BYTES:
        return pieces.head(-1), pieces[-1]
    unclosed, rest = pieces[-1].split("\n", 1)
    later, unfinished = _pieces(rest, grammar, ended)
    return pl.concat([pieces.head(-1), pl.Series("text", [unclosed + "\n"]), later]), unfinished


def _without_runaways(pieces: pl.Series, grammar: Grammar) -> pl.Series:
    """Part lines that each look like a record: an unclosed quote has met a stray one."""
    if not grammar.runaway or not (is_runaway := pieces.str.contains(grammar.runaway)).any():
        return pieces
    parted = pl.when(is_runaway).then(TEXT.str.split("\n", inclusive=True))
    return pieces.to_frame().select(parted.otherwise(pl.concat_list(TEXT)).explode()).to_series()


def _count_fields(grammar: Grammar, dialect: Dialect) -> pl.Expr:
    """NULL where the quotes make no sense."""
    bare = TEXT.str.replace_all(f"(?:^|{grammar.separator}){grammar.quoted}", dialect.separator)
    added = TEXT.str.contains(f"^{grammar.quoted}")
    fields = bare.str.count_matches(dialect.separator, literal=True) + 1 - added
    return pl.when(TEXT.str.contains(grammar.well_quoted)).then(fields)


def _requote(grammar: Grammar, dialect: Dialect) -> pl.Expr:
    field = pl.element().str.head(-1)
    strict = (
        pl.when(field.str.contains('^ *"'))
        .then(field.str.strip_chars(" "))
        .otherwise('"' + field.str.replace_all('"', '""', literal=True) + '"')
    )
    fields = TEXT.str.extract_all(rf"{grammar.field}[{grammar.separator}\n]")
    return fields.list.eval(strict).list.join(dialect.separator) + "\n"


def _message(dialect: Dialect) -> pl.Expr:
    ragged = pl.format(
        "The record has {} fields where {} are expected. Mend the line; a value that holds "
        "the separator must be in double quotes.",
        "fields",
        pl.lit(dialect.width),
    )
    return ragged.fill_null(
        "A quote is not closed where its field ends. Close it, and double each quote inside."
    )
