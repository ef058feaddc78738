"""A source: where records come from, how they are written, and what a good one looks like."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any, Literal

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaInitError

from warehouse.declarations.base import HasColumns, suggest
from warehouse.declarations.columns import TIMES, name_fault, sql_type
from warehouse.declarations.date_formats import format_fault, is_path_format
from warehouse.declarations.schemas import schema_faults, unique_groups
from warehouse.declarations.sources.control import ControlTotals
from warehouse.declarations.sources.databases import Database
from warehouse.declarations.sources.layout import layout_faults
from warehouse.project import Landing
from warehouse.records import GRADES, Action


@dataclass(frozen=True, eq=False)
class Source(HasColumns):
    """The files in `landing/<name>/`, or a database table, screened by a Pandera schema."""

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
    """Texts that mean "this column did not change", such as Debezium's
    `__debezium_unavailable_value`. NULL then clears a column, even in a `partial` table."""
    # Files
    order: str | None = None
    """Which of two files is later: the form of the date in their paths, such as `"%d-%m-%Y"`, or
    `"name"`, or `"arrival"`. Unset, a year-first date in the paths decides, and then the load."""
    overlap: Literal["drop", "keep"] | None = None
    """For a fact without `key`, whether records that another file also has are the same events
    (`"drop"`) or further ones (`"keep"`). Unset, a file that repeats a whole day is blocked."""
    files: str | None = None
    rewritten: Literal["replace", "append"] | None = None
    from_path: Mapping[str, str] = field(default_factory=dict)
    rename: Mapping[str, str] = field(default_factory=dict)
    """`{header: column}`. In JSON, a name with dots is a path, as in `{"after.id": "id"}`. If
    several paths lead to one column, the first that has a value gives it."""
    sheet: str | None = None
    location: str | os.PathLike[str] | None = field(default=None, repr=False)
    """Where the files are, in place of `landing/<name>/`: a folder, or an fsspec URL such as
    `s3://bucket/prefix` or `sftp://user@host/outbox`. Nothing there is ever changed."""
    widths: Mapping[str, int] = field(default_factory=dict)
    """For fixed-width text, each column's number of characters, from the start of the line. A name
    that the schema does not have marks characters to pass over."""
    reader: Callable[[Path], Any] | None = None
    """A function that reads one file of any format. It gets a local path, and returns a Polars,
    pandas or Arrow frame, or yields several in turn. Their rows are screened like any others."""
    footer: int = 0
    """How many lines at the end of each file, not counting blank ones, are no records."""
    control: ControlTotals | None = None
    """Where each file states its number of records and its sums."""
    database: Database | None = None
    """A table or a query to read in place of files."""
    deps: Sequence[Any] = ()
    """The keys of the Dagster assets that land this source's files. A run waits for them."""
    asset: Any = None
    """The key of a Dagster asset whose value is the source's delivery: a Polars, pandas or Arrow
    frame. Each load takes the latest value, as a new version of one file."""
    # Text
    nulls: Sequence[str] = ()
    date_format: str | Mapping[str, str] | None = None
    decimal: Literal[".", ","] | None = None
    round: Sequence[str] = ()
    encoding: str = "utf-8"
    separator: str | None = None
    """What stands between fields: one character or several. Unset, it is whichever of `,` `;` tab
    and `|` fits the declared columns."""
    header: bool = True
    timezone: str | None = None

    def __post_init__(self) -> None:
        self._check_name(self.name)
        self._as_tuple("not_future", "zero_or_blank", "nulls", "round")
        is_list = type(self.deps) in (list, tuple, set)  # Dagster's key is a kind of tuple.
        self._set("deps", tuple(map(self._asset_key, self.deps if is_list else [self.deps])))
        if self.asset is not None:
            self._set("asset", self._asset_key(self.asset))
            if self.database or self.location or self.reader:
                self._refuse(
                    "asset= is its origin, so it takes no database=, location= or reader=."
                )
        self._check_mappings("on_error", "from_path", "rename", "widths")
        self._set("system", self.system or self.name)
        self._check_schema()
        self._check_screens()
        self._check_files()
        self._check_records()
        self._check_text()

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

    def _check_schema(self) -> None:
        if isinstance(self.schema, type) and issubclass(self.schema, pa.DataFrameModel):
            try:
                self._set("schema", self.schema.to_schema())
            except (SchemaInitError, AttributeError, TypeError, ValueError) as error:
                self._refuse(f"Pandera cannot read the schema: {error}")
        if not isinstance(self.schema, pa.DataFrameSchema) or not self.schema.columns:
            self._refuse("schema must be a pandera.polars model or DataFrameSchema, with columns.")
        if fault := next(schema_faults(self.schema), None):
            self._refuse(fault)
        for name in self.schema.columns:
            if sql_type(self.dtypes[name]) is None:
                self._refuse(
                    f"column {name!r} has type {self.dtypes[name]}, which a star cannot store. "
                    "Use text, a number, a boolean, a date, a time or a timestamp."
                )
        if fault := name_fault(list(self.schema.columns)):
            self._refuse(f"{fault}. Choose another, and map the header to it with rename=.")

    def _check_screens(self) -> None:
        owners = [self.schema, *self.schema.columns.values()]
        checks = [check.name for owner in owners for check in owner.checks if check.name]
        valid = [*self.columns, *checks, "unique", "not_future", "not_nullable"]
        for name, action in self.on_error.items():
            if name not in valid:
                self._refuse(
                    f"on_error names {name!r}, not a column or check. {suggest(name, valid)}"
                )
            self._check_choice(f"on_error[{name!r}]", action, GRADES)
        for setting in ("not_future", "zero_or_blank", "round"):
            self._check_columns(setting, getattr(self, setting), self.columns)
        for name in self.not_future:
            if self.columns[name] not in TIMES:
                self._refuse(f"not_future names {name!r}, which is not a date or a timestamp.")
        for name in self.zero_or_blank:
            if not (self.dtypes[name].is_numeric() or self.dtypes[name] == pl.String):
                self._refuse(f"zero_or_blank names {name!r}, which is neither a number nor text.")
        for name in self.columns:
            self._check_default(name)
        limit: Any = self.error_limit
        is_count, is_share = (
            type(limit) is int and limit >= 0,
            type(limit) is float and 0 <= limit <= 1,
        )
        if not (is_count or is_share or limit in (None, "default")):
            self._refuse(
                f"error_limit cannot be {limit!r}. Give a count, a share up to 1, or None."
            )

    def _check_default(self, name: str) -> None:
        try:
            if (default := self.default(name)) is None:
                return
            pl.DataFrame(schema=self.dtypes).select(default.cast(self.dtypes[name]))
        except (pl.exceptions.PolarsError, TypeError):
            self._refuse(f"the default of column {name!r} is not a {self.dtypes[name]}.")
        if not default.meta.is_row_separable(schema=self.dtypes):
            self._refuse(
                f"the default of column {name!r} depends on other records, and a file is read in "
                "parts. Give a constant, or an expression over the record's own columns."
            )

    def _check_records(self) -> None:
        self._as_tuple("changed_at", "unchanged", *["key"] * (self.key is not None))
        self._check_mappings("deleted_when")
        self._check_kind("unchanged", self.unchanged, str)
        for setting in ("key", "changed_at"):
            self._check_columns(setting, getattr(self, setting) or (), self.columns)
        self.check_deletions(self.deleted_when)
        for marker in self.unchanged:
            if not marker.strip() or marker in self.nulls:
                self._refuse(
                    f"unchanged cannot be {marker!r}, which means NULL. If NULL means unchanged, "
                    "set partial=True on the table instead."
                )
        if not self.key and (self.changed_at or self.deleted_when):
            self._refuse("changed_at and deleted_when need key=.")
        self._check_choice("overlap", self.overlap, [None, "drop", "keep"])
        self._check_kind("order", [self.order or ""], str)
        if self.order not in (None, "name", "arrival") and not is_path_format(self.order or ""):
            self._refuse(
                f"order cannot be {self.order!r}. Give 'name', 'arrival', or the form of the date "
                "in each path, with its year, such as '%d-%m-%Y'."
            )

    def _check_files(self) -> None:
        self._check_choice("rewritten", self.rewritten, [None, "replace", "append"])
        self._check_columns("rename", self.rename.values(), self.columns)
        self._check_columns("from_path", self.from_path, self.columns)
        self._check_kind("files", [self.files or ""], str)
        if self.files and PurePath(self.files).anchor:
            self._refuse(f"files is a pattern below landing/{self.name}/, not an absolute path.")
        self._check_kind("database", filter(None, [self.database]), Database)
        self._check_kind("control", filter(None, [self.control]), ControlTotals)
        for name, pattern in self.from_path.items():
            try:
                re.compile(pattern)
            except (re.error, TypeError) as error:
                self._refuse(f"from_path[{name!r}] is not a regular expression: {error}.")

    def _check_date_formats(self) -> None:
        if self.date_format is None:
            return
        forms: Any = {None: self.date_format}
        if isinstance(self.date_format, Mapping):
            forms = self.date_format
            self._check_columns("date_format", forms, self.columns)
        self._check_kind("date_format", forms.values(), str)
        for name, form in forms.items():
            if name and self.columns[name] not in (*TIMES, "TIME"):
                self._refuse(f"date_format names {name!r}, which is not a date or a time.")
            if fault := format_fault(form, time_of_day=self.columns.get(name) == "TIME"):
                self._refuse(f"date_format {form!r} {fault}.")

    def _check_text(self) -> None:
        self._check_choice("decimal", self.decimal, [None, ".", ","])
        self._check_choice("header", self.header, [True, False])
        self._check_kind("nulls", self.nulls, str)
        self._check_date_formats()
        if self.timezone:
            self._check_timezone(self.timezone)
        if fault := next(layout_faults(self), None):
            self._refuse(fault)
