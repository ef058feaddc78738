"""What is proposed for the user's files. Each step of the inference fills in its part."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandera.polars as pa
import polars as pl

from warehouse.declarations.source import Source
from warehouse.scaffold import names
from warehouse.sources.formats.headers import fold, labels
from warehouse.sources.formats.outline import Outline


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
    date_format: str | None = None
    distinct: int = 0
    note: str = ""

    @property
    def is_time(self) -> bool:
        return self.dtype in (pl.Date, pl.Datetime)

    @property
    def is_identifier(self) -> bool:
        return bool(names.IDENTIFIER.search(self.name))

    @property
    def can_identify(self) -> bool:
        return self.dtype in (pl.String, pl.Int64, pl.Date, pl.Datetime) and not self.is_dirty


@dataclass(eq=False)
class Link:
    """Columns that hold the key of another table."""

    columns: list[Column]
    target: "Proposal"
    share: float
    """Of the records that have a value, those whose value is a key of the target."""
    role: str = ""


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
    notes: list[str] = field(default_factory=list)

    key: list[Column] = field(default_factory=list)
    key_reason: str = ""
    strays: int = 0
    """The records whose key is missing or repeated."""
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
            if column.dtype.is_numeric()
            and not (
                column in taken or column.is_identifier or names.CALENDAR.fullmatch(column.name)
            )
        ]

    @property
    def measure(self) -> Column | None:
        """A number whose name says that its sum means something."""
        hints = (names.MONEY, names.QUANTITY)
        return next((c for hint in hints for c in self.numbers if hint.search(c.name)), None)

    def is_named_for(self, column: Column) -> bool:
        """Whether the column is this table's own identifier, to judge by the names."""
        stem = names.stem(column.name)
        is_own = fold(column.name) == fold(f"{self.subject}id")
        return is_own or (
            column.is_identifier and f"_{self.subject}".endswith(f"_{stem}".rstrip("_"))
        )

    def _file_settings(self) -> dict[str, Any]:
        """The settings with which a Source finds these columns in the files."""
        headers = [column.header for column in self.columns]
        folded = [fold(header) for header in headers]
        meant = [fold(column.name) for column in self.columns]
        rename = {
            label: column.name
            for label, column, plain in zip(labels(headers), self.columns, folded, strict=True)
            if label != column.name
            and (plain != fold(column.name) or folded.count(plain) + meant.count(plain) > 2)
        }
        settings: dict[str, Any] = {"rename": rename} if rename else {}
        settings |= {"sheet": self.outline.sheet} if self.outline.sheet else {}
        settings |= {} if self.outline.has_header else {"header": False}
        return settings | ({"encoding": self.encoding} if self.encoding != "utf-8" else {})

    def settings(self) -> dict[str, Any]:
        """The settings of its Source."""
        settings = {
            "decimal": self.decimal,
            "date_format": {c.name: c.date_format for c in self.columns if c.date_format},
            "on_error": {c.name: "flag" for c in self.columns if c.is_dirty},
        }
        return self._file_settings() | {
            setting: value for setting, value in settings.items() if value
        }

    def as_source(self) -> Source:
        """A source that reads the files as proposed so far."""
        schema = pa.DataFrameSchema(
            {c.name: pa.Column(c.dtype, nullable=True) for c in self.columns}
        )
        return Source(self.source, schema, **self.settings())
