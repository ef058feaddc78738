"""Match a file's headers to the declared columns, and find the row that holds them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache

from warehouse.declarations.source import Source
from warehouse.sources import limits
from warehouse.sources.chunks import UnreadableFile

FIGURE = " *[-+]?[0-9]"
"""How a number or a time begins."""


@dataclass(frozen=True)
class Header:
    cells: Sequence[str]
    """As the file spells them."""
    positions: dict[str, int]
    """Where each declared column is, if the file has it."""
    figures: frozenset[int]
    """Where the numbers and times are. They help to tell a record from other text."""

    @property
    def extra(self) -> tuple[str, ...]:
        taken = set(self.positions.values())
        others = (cell.strip() for at, cell in enumerate(self.cells) if at not in taken)
        return tuple(dict.fromkeys(filter(None, others)))


def expected(source: Source) -> list[str]:
    """The columns of a file that has them all, in the schema's order."""
    return [name for name in source.columns if name not in source.from_path]


def required(source: Source) -> list[str]:
    """The columns that a file must have."""
    columns, filled = source.schema.columns, source.schema.add_missing_columns
    return [
        name
        for name in expected(source)
        if columns[name].required
        and not (filled and (columns[name].nullable or columns[name].default is not None))
    ]


def meanings(cells: Sequence[str], source: Source) -> list[str | None]:
    """The declared column that each header stands for. An exact spelling comes first."""
    exact = {name: name for name in source.columns} | dict(source.rename)
    loose = {fold(header): name for header, name in exact.items()}
    return [
        source.rename.get(label) or exact.get(cell) or loose.get(fold(cell))
        for cell, label in zip(cells, labels(cells), strict=True)
    ]


def labels(cells: Sequence[str]) -> list[str]:
    """What `rename` calls each header: the second `amount` in a row is `amount#2`."""
    seen: Counter[str] = Counter()
    found = []
    for cell in cells:
        seen[cell] += 1
        found.append(f"{cell}#{seen[cell]}" if seen[cell] > 1 else cell)
    return found


def match(
    cells: Sequence[str],
    source: Source,
    needed: Iterable[str],
    line: int | None = None,
    *,
    has_order: bool = True,
) -> Header:
    """Place the declared columns; refuse a header that lacks a needed one or has one twice."""
    limits.check_columns(len(cells), line)
    positions: dict[str, int] = {}
    for at, name in enumerate(meanings(cells, source)):
        if name and positions.setdefault(name, at) != at:
            raise UnreadableFile(
                f"The headers {cells[positions[name]]!r} and {cells[at]!r} both mean the column "
                f"{name!r}. Remove one, or give it a column of its own with rename=.",
                reason="SchemaDrift",
                line=line,
                column=name,
            )
    kinds = {at: source.dtypes[name] for name, at in positions.items()}
    figures = (at for at, kind in kinds.items() if kind.is_numeric() or kind.is_temporal())
    header = Header(cells, positions, frozenset(figures))
    if missing := [name for name in needed if name not in positions]:
        raise _lacking(missing, header, line)
    if has_order and source.schema.ordered:
        _check_order(header, source, line)
    return header


def positional(source: Source) -> Header:
    """What stands for the header of a file that has none."""
    return match(expected(source), source, ())


def best_row(rows: Iterable[Sequence[str]], source: Source) -> tuple[int, int]:
    """The first of the rows that name most declared columns: how many it names, and its index."""
    best, everything = (0, 0), set(expected(source))
    for index, cells in enumerate(rows):
        named = set(meanings(cells[: limits.COLUMNS], source)) - {None}
        if len(named) > best[0]:
            best = len(named), index
        if named >= everything:
            break
    return best


def match_row(rows: Sequence[Sequence[str]], index: int, source: Source) -> Header:
    """The header in `rows[index]`, provided that what is above it is a title and not records."""
    header = match(rows[index], source, required(source), index + 1)
    if not header.positions:
        raise _lacking(expected(source), header, index + 1)
    if has_records(rows[:index], header, source):
        raise UnreadableFile(
            "There are records above the header. Move the header to the top, or split the file; "
            "if they are a title, remove it.",
            line=index + 1,
        )
    return header


@lru_cache(maxsize=4096)
def fold(header: str) -> str:
    """What is left of a header once case, spacing and punctuation are set aside."""
    return re.sub(r"[\s_.\-\ufeff]", "", unicodedata.normalize("NFKC", header).casefold())


def has_records(above: Sequence[Sequence[str]], header: Header, source: Source) -> bool:
    """One row that looks like a record may be a title, if other rows part it from the header."""
    filled = [row for row in above if "".join(row).strip()]
    is_record = [_is_record(row, header, source) for row in above]
    return (
        sum(is_record) > 1
        or any(is_record[-1:])
        or any(is_like(row, header) for row in filled[:-1])  # That of an earlier table.
    )


def is_like(cells: Sequence[str], header: Header) -> bool:
    """Whether most of a row's cells, and at least two, are among the header's."""
    shared = set(map(fold, cells)) & set(map(fold, header.cells)) - {""}
    return len(shared) > max(1, sum(map(bool, cells)) / 2)


def _is_record(cells: Sequence[str], header: Header, source: Source) -> bool:
    """Whether a row has a value wherever one is needed, and figures wherever they belong."""
    if len(cells) != len(header.cells) or sum(map(bool, cells)) < 2 or cells[0].endswith(":"):
        return False
    return all(
        at not in header.figures or re.match(FIGURE, cells[at])
        if cells[at]
        else source.may_be_null(name)
        for name, at in header.positions.items()
    )


def _check_order(header: Header, source: Source, line: int | None) -> None:
    declared = [name for name in expected(source) if name in header.positions]
    found = sorted(declared, key=header.positions.__getitem__)
    if found != declared:
        raise UnreadableFile(
            f"Its columns come as {', '.join(found)}, and the schema's ordered=True asks for "
            f"{', '.join(declared)}. Put them in that order, or remove ordered=True.",
            reason="SchemaDrift",
            line=line,
        )


def _lacking(missing: list[str], header: Header, line: int | None) -> UnreadableFile:
    """A row that names no declared column may be a record, so nothing of it is quoted."""
    if line and not header.positions:
        found = "No row names any declared column"
        remedy = (
            f"If it has another name, set rename={{'<header>': {missing[0]!r}}}. "
            "If the file has no header, set header=False; for an unusual separator, separator=."
        )
    else:
        cells = ", ".join(repr(cell[:40]) for cell in header.cells[:20]) or "none"
        near = get_close_matches(missing[0], header.extra, n=1) or ["<header>"]
        found = f"The headers are {cells}"
        remedy = f"If it has another name, set rename={{{near[0]!r}: {missing[0]!r}}}."
    return UnreadableFile(
        f"A required column is missing: {', '.join(map(repr, missing))}. {found}. {remedy}",
        reason="SchemaDrift",
        line=line,
        column=missing[0],
    )
