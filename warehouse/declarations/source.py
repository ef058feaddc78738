"""A source: where records come from, how they are written, and what a good one looks like."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaInitError

from warehouse.declarations.base import HasColumns
from warehouse.declarations.columns import TIMES, sql_type
from warehouse.declarations.sources.control import ControlTotals
from warehouse.declarations.sources.databases import Database
from warehouse.declarations.sources.mistakes import SourceCheck
from warehouse.declarations.validation.schemas import unique_groups
from warehouse.project import Landing
from warehouse.records import Action


@dataclass(frozen=True, eq=False)
class Source(HasColumns):
    """Where some records come from, and what a good record looks like.

    By default a source reads every file in `landing/<name>/` and in the folders below it.

    Args:
        name: The name of the source, and of its folder in `landing/`.
        schema: A `pandera.polars` model or `DataFrameSchema`. Columns that it does not declare are
            not stored.
        system: The system that delivers the records. Error events name it. By default it is `name`.
        on_error: What to do with a record that fails, as `{column or check name: action}`. The
            action is `"note"`, `"flag"`, `"reject"` (the default) or `"halt"`.
        not_future: Date and timestamp columns whose values must not lie in the future.
        zero_or_blank: Columns in which NULL becomes 0 or the empty text.
        error_limit: How many of a file's records may be rejected before the batch is blocked: a
            count, a share such as `0.1`, or `None` for no limit. By default a file blocks the batch
            if more than half of its records are rejected, or more than 5% and more than ten.
        key: For Queries, the columns that identify a record. A Query then reads only the latest
            record of each key. `[]` says that every record is an event of its own. By default it is
            the key of the tables that the source feeds directly, or else its one `unique` column.
        changed_at: With `key`, the column that says which record of a key is the latest.
        deleted_when: With `key`, what marks a record as a deletion, such as `{"op": "D"}`.
        unchanged: Texts that mean that a column did not change, such as Debezium's
            `__debezium_unavailable_value`. NULL then clears a column, even in a `partial` table.
        order: Which of two files is the later: the form of the date in their paths, such as
            `"%d-%m-%Y"`, or `"name"`, or `"arrival"`. By default a year-first date in the paths
            decides, and otherwise the later load.
        overlap: For a fact without `key`, whether records that another file also has are the same
            events (`"drop"`) or further ones (`"keep"`). If it is not set, a file that repeats a
            whole day of another file blocks the batch.
        files: A glob, such as `"**/*.csv"`, that chooses among the files of the folder.
            `"*.zip/*.csv"` chooses among the members of archives.
        rewritten: What it means when a published file comes again without some of its records. With
            `"replace"` they are withdrawn, and with `"append"` they stay.
        from_path: Columns to take from the file's path, as `{column: regex}`. The value is the
            pattern's first group, or else all that it matches.
        rename: Headers that differ from the schema, as `{header: column}`. In JSON, a name with
            dots is a path, as in `{"after.id": "id"}`. If several paths lead to one column, the
            first that has a value gives it.
        sheet: The sheet of a workbook to read. By default it is the one visible sheet that holds
            data.
        location: Where the files are, in place of `landing/<name>/`: a folder, or an fsspec URL
            such as `s3://bucket/prefix` or `sftp://user@host/outbox`. Nothing there is ever
            changed.
        widths: For fixed-width text, each column's number of characters, from the start of the
            line. A name that the schema does not have marks characters to pass over.
        reader: A function that reads one file of any format. It gets a local path, and returns a
            Polars, pandas or Arrow frame, or yields several in turn. Their rows are screened like
            any others.
        footer: How many lines at the end of each file are not records. Blank lines do not count.
        control: The `ControlTotals` with which each file states its number of records and its sums.
        database: A `Database` or `Postgres` table or query, to read in place of files.
        deps: The keys of the Dagster assets that land this source's files. A run waits for them.
        asset: The key of a Dagster asset whose value is the delivery: a Polars, pandas or Arrow
            frame. Each load takes the latest value, as a new version of one file.
        nulls: Further spellings of NULL, such as `["-", "-999"]`. They apply to every column.
        date_format: How dates are written, for all columns or as `{column: format}`. It is a format
            such as `"%d/%m/%Y"`, or `"excel"`, `"epoch_s"`, `"epoch_ms"` or `"epoch_us"`.
        decimal: The decimal mark, `"."` or `","`. It is needed where a number has two readings, as
            `1,500` has.
        round: Columns whose values are rounded if they have more digits than their type. In other
            columns such a value fails.
        encoding: The encoding of text files that have no byte order mark. It is never guessed.
        separator: What stands between fields: one character or several. By default it is the comma,
            semicolon, tab or vertical bar, whichever fits the declared columns.
        header: `False` if a text file or a sheet has no header. Its columns must then be in the
            schema's order.
        timezone: The time zone of timestamps that have no offset. By default it is the warehouse's.
    """

    name: str
    schema: Any
    _: KW_ONLY
    # Screens
    system: str | None = None
    on_error: Mapping[str, Action] = field(default_factory=dict)
    not_future: Sequence[str] = ()
    zero_or_blank: Sequence[str] = ()
    error_limit: int | float | Literal["default"] | None = "default"
    # Records
    key: Sequence[str] | None = None
    changed_at: str | Sequence[str] | None = None
    deleted_when: Mapping[str, object] = field(default_factory=dict)
    unchanged: Sequence[str] = ()
    # Files
    order: str | None = None
    overlap: Literal["drop", "keep"] | None = None
    files: str | None = None
    rewritten: Literal["replace", "append"] | None = None
    from_path: Mapping[str, str] = field(default_factory=dict)
    rename: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    location: str | os.PathLike[str] | None = field(default=None, repr=False)
    widths: Mapping[str, int] = field(default_factory=dict)
    reader: Callable[[Path], Any] | None = None
    footer: int = 0
    control: ControlTotals | None = None
    database: Database | None = None
    deps: Sequence[Any] = ()
    asset: Any = None
    # Text
    nulls: Sequence[str] = ()
    date_format: str | Mapping[str, str] | None = None
    decimal: Literal[".", ","] | None = None
    round: Sequence[str] = ()
    encoding: str = "utf-8"
    separator: str | None = None
    header: bool = True
    timezone: str | None = None

    def __post_init__(self) -> None:
        self._check_name(self.name)
        self._as_tuple("not_future", "zero_or_blank", "nulls", "round")
        self._as_tuple("changed_at", "unchanged", *["key"] * (self.key is not None))
        is_list = type(self.deps) in (list, tuple, set)  # Dagster's key is a kind of tuple.
        self._set("deps", tuple(map(self._asset_key, self.deps if is_list else [self.deps])))
        if self.asset is not None:
            self._set("asset", self._asset_key(self.asset))
        self._check_mappings("on_error", "from_path", "rename", "widths", "deleted_when")
        self._set("system", self.system or self.name)
        if isinstance(self.schema, type) and issubclass(self.schema, pa.DataFrameModel):
            try:
                self._set("schema", self.schema.to_schema())
            except (SchemaInitError, AttributeError, TypeError, ValueError) as error:
                self._refuse(f"Pandera cannot read the schema: {error}")
        SourceCheck(str(self)).run(self)

    @cached_property
    def dtypes(self) -> dict[str, pl.DataType]:
        """Each column's Polars type, as declared."""
        columns, shared = self.schema.columns, self.schema.dtype
        declared = {name: (shared or column.dtype).type for name, column in columns.items()}
        return dict(pl.Schema(declared, check_dtypes=False).items()) | {
            name: dtype() for name, dtype in declared.items() if isinstance(dtype, type)
        }

    @cached_property
    def columns(self) -> dict[str, str]:
        """Each column's stored type."""
        return {name: str(sql_type(dtype)) for name, dtype in self.dtypes.items()}

    @cached_property
    def unique(self) -> list[tuple[str, ...]]:
        """The columns, alone or together, that the schema declares unique."""
        return unique_groups(self.schema)

    @property
    def sources(self) -> tuple["Source", ...]:
        """The sources behind this one: itself, so that it stands wherever a Query does."""
        return (self,)

    @property
    def is_extracted(self) -> bool:
        """Whether its origin has no files to list, so that each load takes an extract of it."""
        return self.database is not None or self.asset is not None

    @property
    def landing(self) -> Landing:
        """A `reader` gets a zip archive as it is, since its format may be one."""
        location = os.fspath(self.location) if self.location else None
        return Landing(location, self.control.sidecar if self.control else None, not self.reader)

    @property
    def footer_lines(self) -> int:
        """The lines at the end of a file that are no records, its control totals included."""
        return max(self.footer, int(bool(self.control and not self.control.sidecar)))

    @property
    def upstream(self) -> tuple[tuple[str, ...], ...]:
        """The keys of the Dagster assets that come before this source."""
        return (*self.deps, *filter(None, [self.asset]))

    def is_nullable(self, column: str) -> bool:
        declared = self.schema.columns[column]
        return bool(declared.nullable or not declared.required)

    def may_be_null(self, column: str) -> bool:
        """Whether a record can get past the schema with no value in this column."""
        actions = {self.on_error.get(column), self.on_error.get("not_nullable")}
        return self.is_nullable(column) or bool(actions & {"note", "flag"})

    def default(self, column: str) -> pl.Expr | None:
        """What stands in for a missing value: the schema's default, or else zero or blank."""
        declared, dtype = self.schema.columns[column].default, self.dtypes[column]
        if declared is not None:
            return declared if isinstance(declared, pl.Expr) else pl.lit(declared).cast(dtype)
        if column in self.zero_or_blank:
            return pl.lit("" if dtype == pl.String else 0).cast(dtype)
        return None

    def format_of(self, column: str) -> str | None:
        """A column's `date_format`. One given for all columns is not meant for a time of day."""
        if isinstance(self.date_format, Mapping):
            return self.date_format.get(column)
        return self.date_format if self.columns[column] in TIMES else None

    def _asset_key(self, asset: Any) -> tuple[str, ...]:
        """The parts of the key of an asset that is given by name, by key or by its definition."""
        key = getattr(asset, "key", asset)
        path = key.split("/") if isinstance(key, str) else getattr(key, "path", key)
        if not isinstance(path, list | tuple) or not all(isinstance(p, str) and p for p in path):
            self._refuse(
                f"{asset!r} is not the key of a Dagster asset. Give a name, such as 'a/b'."
            )
        return tuple(path)
