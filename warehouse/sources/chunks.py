"""What every reader yields, and how it refuses a file."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

LINE = "_line"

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

    def map(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> "Chunk":
        """Apply one change to both the records and the malformed lines."""
        malformed = None if self.malformed is None else change(self.malformed)
        return Chunk(change(self.records), malformed, self.extra_columns)


class UnreadableFile(Exception):
    """The file as a whole cannot be trusted. The message gives the cause and the remedy."""

    def __init__(
        self, message: str, *, reason: str = "Malformed", line: int | None = None, column: str = ""
    ) -> None:
        super().__init__(message)
        self.reason, self.line, self.column = reason, line, column
