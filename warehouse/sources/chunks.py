"""What every reader yields, and how it refuses a file."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Listing files needs `UnreadableFile`, and Polars is slow to import.
    import polars as pl

LINE = "_line"

POINT_OR_THOUSANDS = r"[1-9][0-9]{0,2}\.[0-9]{3}"
"""`2.000` is two in London, and two thousand in Berlin. Where a typed format leaves no doubt,
such a number is spelled with one more zero."""

SEMICOLONS = "__semicolons"
"""A column beside the records of a file that semicolons separate, as they do where the decimal
mark is a comma. Only its presence counts. It must stay with text that is to be screened again."""

CHUNK_BYTES = 24 << 20
"""About how much input one chunk holds."""

EMPTY = "It is empty. A delivery of no records needs at least its header."


@dataclass(frozen=True)
class Chunk:
    """Some consecutive records of one file."""

    records: pl.DataFrame
    """`_line` (Int64, ascending), and each declared column that the file has, by its declared
    name. A column is text exactly as delivered (an empty field is NULL or ""), or keeps the type
    that a typed format gave it."""

    malformed: pl.DataFrame | None = None
    """Lines that are not records: `_line`, `text` and `message`."""

    extra_columns: tuple[str, ...] = ()
    """The file's undeclared columns, on its first chunk only."""

    saying_total: pl.DataFrame | None = None
    """`_line` and `text` of the records that have a word such as "total" in any field."""

    is_excerpt: bool = False
    """Whether these are only some of a file's records, as when rejected ones are tried again."""

    text_bytes: int = 0
    """How much text the records have, where they may share it and so look small."""


class UnreadableFile(Exception):
    """The file as a whole cannot be trusted. The message gives the cause and the remedy."""

    def __init__(
        self, message: str, *, reason: str = "Malformed", line: int | None = None, column: str = ""
    ) -> None:
        super().__init__(message)
        self.reason, self.line, self.column = reason, line, column
