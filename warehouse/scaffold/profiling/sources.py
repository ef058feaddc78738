"""Gather the user's files into sources: those with the same columns are one."""

import os
import re
from collections import deque
from collections.abc import Sequence
from pathlib import Path

import pandera.polars as pa

from warehouse.problems import WrongCall
from warehouse.scaffold import names
from warehouse.scaffold.profiling.finding import find_files, shown
from warehouse.scaffold.proposal import Column, Hints, Proposal
from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.formats import files
from warehouse.sources.formats.blocks import Blocks
from warehouse.sources.formats.csv.dialect import SEPARATORS
from warehouse.sources.formats.headers import fold
from warehouse.sources.formats.outline import Outline, outlines
from warehouse.sources.landing import is_passed_over

_SERIAL = re.compile(
    r"[qw]?\d.*|part|export|final|copy|snappy|jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?"
    r"|july?|aug(ust)?|sep(tember)?|oct(ober)?|nov(ember)?|dec(ember)?"
)
"""A word that tells one delivery from the next, and not what is in it."""

_CLASS_NAMES = {"pa", "pl", "dt", "str", "int", "float", "bool", *dir(pa.DataFrameModel)}
"""A field with one of these names would hide something that its model needs."""


def gather(given: Sequence[Path], hints: Hints, work: Path) -> tuple[list[Proposal], list[str]]:
    """The sources, with every column as text; and why any file of a folder is left out."""
    groups: dict[object, Proposal] = {}
    tables, left_out = _tables(given, hints, work)
    for path, encoding, outline in tables:
        columns = _columns(outline)
        # Two lists of `id,name` are not one, unless their files are named alike.
        is_plain = all(names.GENERIC.fullmatch(column.name) for column in columns)
        group = (
            tuple(sorted(fold(column.header) for column in columns)),
            tuple(_words(path)) if is_plain or not outline.has_header else (),
            None
            if outline.has_header and outline.separator in (None, *SEPARATORS)
            else outline.separator,
            outline.sheet,
            encoding,
        )
        footer = hints.footer if outline.records else 0
        table = Proposal("", [], outline, encoding, columns, footer=footer)
        groups.setdefault((*group, footer), table).files.append(path)
    if not groups:
        raise WrongCall("\n".join(["There is no file to infer a star from.", *left_out]))
    taken = set(names.IN_MODULES)
    for table in groups.values():
        table.source = names.free(_name(table), taken)
        taken.add(table.source)
        if len(kinds := {tuple(_words(path)): path.name for path in table.files}) > 1:
            table.notes.append(
                f"{' and '.join([*kinds.values()][:2])} have the same columns, so they are one "
                "source. If they hold different things, give each a source of its own."
            )
        if not table.outline.has_header and hints.header is None:
            table.notes.append(
                "Nothing shows that the first line is a header, so it is a record and the columns "
                "are numbered. If it is a header, run init again with --header."
            )
    return list(groups.values()), left_out


def _tables(
    given: Sequence[Path], hints: Hints, work: Path
) -> tuple[list[tuple[Path, str, Outline]], list[str]]:
    """Each table with its file and encoding; and why anything is left out."""
    tables, left_out = [], []
    for path in find_files(given, work):
        try:
            encoding = hints.encoding if hints.encoding and not _is_utf8(path) else "utf-8"
            for outline in outlines(path, encoding, hints):
                if outline.is_notes:
                    left_out.append(f"{shown(path)}: The sheet {outline.sheet!r} holds only notes.")
                else:
                    tables.append((path, encoding, outline))
        except UnreadableFile as error:
            if path.resolve() in map(Path.resolve, given):
                raise WrongCall(refusal(path, error)) from None
            left_out.append(refusal(path, error))
    return tables, left_out


def refusal(path: Path, error: UnreadableFile) -> str:
    """The reader's message, in the terms of this command."""
    message = str(error).replace("Set encoding=", "Set --encoding")
    message = re.sub(
        r", (read it with reader=, )?or leave (it|the file) out with files=", "", message
    )
    return f"{shown(path)}: {message}"


def landed_names(table: Proposal) -> dict[str, Path]:
    """Each file by its path in `landing/<source>/`. Folders tell namesakes apart."""
    is_distinct = len({path.name.lower() for path in table.files}) == len(table.files)
    shared = os.path.commonpath([path.parent for path in table.files])
    placed: dict[str, Path] = {}
    for path in table.files:
        parts = [path.name] if is_distinct else path.relative_to(shared).parts
        placed["/".join(f"_{part}_" if is_passed_over(part) else part for part in parts)] = path
    return placed


def _is_utf8(path: Path) -> bool:
    """Whether a file needs no `encoding`: it is UTF-8 throughout, or is not text."""
    if files.reader_of(path) not in files.TEXT_READERS:
        return True
    try:
        with files.refusing():
            deque(Blocks(path, "utf-8"), maxlen=0)
    except UnreadableFile:
        return False
    return True


def _columns(outline: Outline) -> list[Column]:
    numbered = [f"column_{n}" for n in range(1, len(outline.cells) + 1)]
    headers = outline.cells if outline.has_header else numbered
    columns: list[Column] = []
    taken: set[str] = set()
    for position, header in enumerate(headers, 1):
        if header.strip():
            name = names.column_name(header, position)
            name = names.free(name + "_" * (name in _CLASS_NAMES), taken)
            taken.add(name)
            is_filled = bool(outline.records) and outline.is_filled(position - 1)
            columns.append(Column(header, name, f"c{position}", nullable=not is_filled))
    return columns


def _name(table: Proposal) -> str:
    """The sheet's name, or what the files' names share, or else their folder's name."""
    if table.outline.sheet and not re.fullmatch(r"Sheet ?\d+", table.outline.sheet):
        return names.table_name(table.outline.sheet, "sheet")
    first, *others = map(_words, table.files)
    shared = [word for word in first if all(word in words for words in others)]
    folders = (f.name.removesuffix(".zip") for f in table.files[0].parents if "=" not in f.name)
    folder = next(filter(None, (names.table_name(name, "") for name in folders)), "records")
    return "_".join(shared) or folder


def _words(path: Path) -> list[str]:
    stem = Path(re.sub(r"(?i)\.gz$", "", path.name)).stem
    words = names.table_name(re.sub("[0-9a-f]{8}-[0-9a-f-]{27}", "", stem), "").split("_")
    words = [re.sub(r"(?<=\D{3})\d+$", "", word) for word in words]
    return [word for word in words if word and not _SERIAL.fullmatch(word)]
