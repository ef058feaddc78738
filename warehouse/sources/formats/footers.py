"""Find the notes below a table: lines of text that blank lines part from its last record."""

import re
from collections.abc import Iterable, Sequence

from warehouse.declarations.source import Source
from warehouse.sources.formats.headers import Header

MOST_ROWS = 100
_LABEL = re.compile(r"^\s*[#*]|:(?:\s|$)")
_WORDS = re.compile(r"^\D*$|\S\s+\S")
_FIELDS = re.compile(r"[^\s\d][,;|\t]\S|\S[;|\t]\S")
"""As in a record that is written with another separator than the file's."""


def count_notes(
    rows: Iterable[Sequence[str]], header: Header, source: Source, *, is_end: bool = True
) -> int:
    """How many of the last rows are notes, or blank. `rows` run from the last one upwards.

    Each paragraph of notes needs a row that cannot be a record, so that none is ever dropped.
    If these rows are not the file's end, the last paragraph may still get one.
    """
    count, is_empty, is_sure = 0, True, not is_end
    for number, cells in enumerate(rows, 1):
        if "".join(cells).strip():
            if not _is_text(cells, header):
                break
            is_empty, is_sure = False, is_sure or _is_no_record(cells, header, source)
        elif is_empty or is_sure:
            count, is_empty, is_sure = number, True, False
        else:
            break
    return count


def _is_text(cells: Sequence[str], header: Header) -> bool:
    """Whether a row is one sentence, or a label such as `Exported:` with its value."""
    first, *others = [cell for cell in cells if cell.strip()]
    if len(header.cells) < 2 or not any(map(str.isalpha, first)) or _FIELDS.search(first):
        return False
    if not others:
        return bool(_WORDS.search(first) or _LABEL.search(first))
    is_prose = len(cells) != len(header.cells) and all(cell[0] == " " for cell in others)
    is_labelled = first.rstrip().endswith(":") and len(others) == 1
    return is_labelled or (is_prose and " " in first.strip())


def _is_no_record(cells: Sequence[str], header: Header, source: Source) -> bool:
    if len(cells) != len(header.cells) or _LABEL.search("".join(cells[:1]) or " ".join(cells)):
        return True
    empty = [name for name, at in header.positions.items() if not cells[at].strip()]
    lacking = [n for n in empty if not source.is_nullable(n) and source.default(n) is None]
    # `on_error` may let a record pass without a value, but a row that lacks several is a note.
    return len(lacking) > 1 or not all(map(source.may_be_null, lacking))
