"""What the reference model is given: the declarations, the deliveries and the decisions.

Nothing in this folder imports the product, and nothing in it remembers an earlier star.
"""

from dataclasses import dataclass, field
from datetime import date, datetime

UNSAID = "~"
"""The value of a column that a record says nothing about."""


@dataclass(frozen=True)
class Table:
    """A table and its one source. The columns' names say what they are for:

    id, basket     the key; a basket is a group of lines
    size           a number that is screened
    ref, day       the reference, and a fact's date
    changed, seq   when the record took effect, and what breaks a tie
    op, ends       "D" for a deletion, and the last day of a version
    note           a column that a file may leave out
    """

    name: str
    kind: str
    columns: tuple
    key: tuple = ("id",)
    naming: str = "numbers"
    rewritten: str | None = None
    duplicates: str = "reject"
    overlap: str | None = None
    snapshot: str | None = None
    partial: bool = False
    unchanged: bool = False
    type2: tuple = ()
    type0: tuple = ()
    keep_first: tuple = ()
    refers_to: str | None = None
    not_found: str = "placeholder"
    null: str = "unknown"
    reads: str | None = None
    """The table whose source it shares, if it has none of its own."""
    factor: int | None = None
    """With this the table has a Query, which adds the column `total = size * factor`."""
    without: int | None = None
    """The size that the Query's WHERE leaves out."""

    @property
    def source(self):
        return self.reads or self.name

    @property
    def is_merged(self):
        """Whether the records that tie in one file are merged in order."""
        return self.partial and self.duplicates != "first"

    @property
    def changed_at(self):
        return tuple(column for column in ("changed", "seq") if column in self.columns)

    @property
    def delivered(self):
        """The columns of a file. A dated snapshot has its `changed` in its path."""
        return tuple(c for c in self.columns if (c, self.snapshot) != ("changed", "dated"))

    @property
    def shown(self):
        return self.columns + ("total",) * bool(self.factor)


@dataclass(eq=False)
class Record:
    """One line of a delivery. A value that could not be read is None."""

    line: int
    text: str
    values: dict
    is_rejected: bool = False
    """The verdict of the screens when it arrived, or when it was last replayed."""

    @property
    def is_deletion(self):
        return self.values.get("op") == "D"


@dataclass(eq=False)
class Delivery:
    """One version of one file."""

    source: str
    file: int
    """Stays the same when the file is moved, renamed or compressed."""
    path: str
    text: str
    day: date
    """The date in its path, if the source's files are named for dates."""
    modified: int
    records: list
    copies: "Delivery | None" = None

    @property
    def header(self):
        return self.text.splitlines()[0].split(",")


@dataclass(eq=False)
class Batch:
    now: datetime
    deliveries: list = field(default_factory=list)
    rescreened: dict = field(default_factory=dict)
    """For a delivery and a line that was replayed or fixed, the record that it is now."""
    fixed: set = field(default_factory=set)
    dismissed: set = field(default_factory=set)
    resolved: dict = field(default_factory=dict)
    """For a dimension and a placeholder's key, the member that it means, or None for nobody."""
    is_pruned: bool = False


class Blocked(Exception):
    def __init__(self, reason, source):
        super().__init__(reason, source)
        self.reason, self.source = reason, source
