"""What is proposed for the user's files. Each step of the inference fills in its part."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandera.polars as pa
import polars as pl

from warehouse.declarations.source import Source
from warehouse.scaffold import names
from warehouse.sources.formats.csv.dialect import SEPARATORS
from warehouse.sources.formats.headers import fold, labels
from warehouse.sources.formats.outline import Layout, Outline


@dataclass(frozen=True)
class Hints(Layout):
    """What the user says about the files, where they cannot tell it themselves."""

    encoding: str | None = None
    decimal: str | None = None
    date_formats: tuple[str, ...] = ()


@dataclass(eq=False)
class Column:
    header: str
    name: str
    slot: str
    """Its name in the work files, which stays when `name` changes."""
    dtype: pl.DataType = field(default_factory=pl.String)
    given: pl.DataType | None = None
    """The type that a typed format gave it."""
    nullable: bool = False
    is_dirty: bool = False
    """Whether a few of its values are not of its type."""
    may_be: str | None = None
    """`date` or `number`, for text that would be one if it had only one reading."""
    date_format: str | None = None
    distinct: int = 0
    note: str = ""

    @property
    def position(self) -> int:
        """Its place in the files' header, from 0."""
        return int(self.slot[1:]) - 1

    @property
    def is_time(self) -> bool:
        return self.dtype in (pl.Date, pl.Datetime)

    @property
    def is_identifier(self) -> bool:
        return bool(names.IDENTIFIER.search(self.name))

    @property
    def can_identify(self) -> bool:
        is_exact = self.dtype in (pl.String, pl.Int64, pl.Date, pl.Datetime)
        return is_exact and not (self.is_dirty or self.may_be)


@dataclass(eq=False)
class Link:
    """Columns that hold the key of another table."""

    columns: list[Column]
    target: "Proposal"
    share: float
    """Of the records that have a value, those whose value is a key of the target."""
    role: str = ""
    nobody: list[int] = field(default_factory=list)
    """In a hierarchy, what the top member has for a parent instead of NULL."""


@dataclass(eq=False)
class Proposal:
    """One source, and the dimension or fact that it feeds."""

    source: str
    files: list[Path]
    outline: Outline
    encoding: str
    columns: list[Column]
    rows: int = 0
    cut_from: "Proposal | None" = None
    """The fact that has these columns, for a dimension with no files of its own."""
    decimal: str | None = None
    footer: int = 0
    order: str | None = None
    """The form of the date in its files' names, where that is not year first."""
    notes: list[str] = field(default_factory=list)

    codes: list[Column] = field(default_factory=list)
    """The columns of unique codes, if there are too many records for that to be chance."""
    key: list[Column] = field(default_factory=list)
    key_reason: str = ""
    key_faults: int = 0
    """The records whose key is missing, or is that of a different record."""
    changed_at: Column | None = None
    type2: list[Column] = field(default_factory=list)

    name: str = ""
    is_dimension: bool = False
    kind_reason: str = ""
    links: list[Link] = field(default_factory=list)
    date: Column | None = None
    dates: dict[str, Column] = field(default_factory=dict)
    is_steady: bool = False
    """Whether it has enough records, on enough of its days, for volume rules to judge."""
    header: Link | None = None
    """The fact of which this one holds the lines."""
    borrowed: list[Column] = field(default_factory=list)
    """The columns that it takes from that fact."""

    @property
    def subject(self) -> str:
        """What one record is: `customer` for `dim_customers`."""
        return names.singular(self.source.removeprefix("dim_").removeprefix("fact_"))

    @property
    def numbers(self) -> list[Column]:
        """The columns that may measure something."""
        taken = [*self.key, *(column for link in self.links for column in link.columns)]
        return [
            column
            for column in self.columns
            if (column.dtype.is_numeric() or column.may_be == "number")
            and not (
                column in taken or column.is_identifier or names.CALENDAR.fullmatch(column.name)
            )
        ]

    @property
    def measure(self) -> Column | None:
        """A number whose name says that its sum means something."""
        hints = (names.MONEY, names.QUANTITY)
        typed = [column for column in self.numbers if not column.may_be]
        return next((c for hint in hints for c in typed if hint.search(c.name)), None)

    def is_named_for(self, column: Column) -> bool:
        """Whether the column is this table's own identifier, to judge by the names."""
        subject, stem = re.split("_(?:by|per)_", self.subject)[0], names.stem(column.name)
        if fold(column.name) in (fold(subject) * (column.dtype == pl.String), fold(f"{subject}id")):
            return True
        is_short = len(stem) > 2 and subject.startswith(stem) and names.MEMBER.fullmatch(subject)
        return column.is_identifier and bool(
            is_short or f"_{subject}".endswith(f"_{stem}".rstrip("_"))
        )

    def settings(self) -> dict[str, Any]:
        """The settings with which a Source reads these columns from the files."""
        headers = [column.header for column in self.columns]
        folded = [fold(header) for header in headers]
        meant = [fold(column.name) for column in self.columns]
        rename = {
            label: column.name
            for label, column, plain in zip(labels(headers), self.columns, folded, strict=True)
            if label != column.name
            and (plain != fold(column.name) or folded.count(plain) + meant.count(plain) > 2)
        }
        separator, has_header = self.outline.separator, self.outline.has_header
        settings = {
            "rename": rename,
            "order": self.order,
            "sheet": self.outline.sheet,
            "separator": None if has_header and separator in [*SEPARATORS] else separator,
            "widths": self._widths(),
            "footer": self.footer,
            "encoding": self.encoding != "utf-8" and self.encoding,
            "decimal": self.decimal,
            "date_format": {c.name: c.date_format for c in self.columns if c.date_format},
        }
        given = {name: value for name, value in settings.items() if value}
        return given if has_header else given | {"header": False}

    def _widths(self) -> dict[str, int]:
        named = {column.position: column.name for column in self.columns}
        return {named.get(at, f"unnamed {at + 1}"): n for at, n in enumerate(self.outline.widths)}

    def as_source(self, dtypes: Mapping[Column, pl.DataType] | None = None) -> Source:
        """A source that reads the files as proposed so far, or else with these types."""
        schema = {
            c.name: pa.Column((dtypes or {}).get(c, c.dtype), nullable=c.nullable)
            for c in self.columns
        }
        return Source(self.source, pa.DataFrameSchema(schema), **self.settings())
