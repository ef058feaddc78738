"""Refuse a source whose settings cannot work, with the remedy."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import pandera.polars as pa
import polars as pl

from warehouse.declarations.base import Declaration
from warehouse.declarations.columns import TIMES, name_fault, sql_type
from warehouse.declarations.sources.control import ControlTotals
from warehouse.declarations.sources.databases import Database
from warehouse.declarations.sources.date_formats import format_fault, is_path_format
from warehouse.declarations.sources.layout import layout_faults
from warehouse.declarations.validation.schemas import schema_faults
from warehouse.problems import suggest
from warehouse.records import GRADES

if TYPE_CHECKING:
    from warehouse.declarations.source import Source


@dataclass(frozen=True)
class SourceCheck(Declaration):
    label: str
    """How a refusal names the source."""

    def __str__(self) -> str:
        return self.label

    def run(self, source: "Source") -> None:
        self._check_schema(source)
        self._check_screens(source)
        self._check_files(source)
        self._check_records(source)
        self._check_text(source)

    def _check_schema(self, source: "Source") -> None:
        if not isinstance(source.schema, pa.DataFrameSchema) or not source.schema.columns:
            self._refuse("schema must be a pandera.polars model or DataFrameSchema, with columns.")
        if fault := next(schema_faults(source.schema), None):
            self._refuse(fault)
        for name in source.schema.columns:
            if sql_type(source.dtypes[name]) is None:
                self._refuse(
                    f"column {name!r} has type {source.dtypes[name]}, which a star cannot store. "
                    "Use text, a number, a boolean, a date, a time or a timestamp."
                )
        if fault := name_fault(list(source.schema.columns)):
            self._refuse(f"{fault}. Choose another, and map the header to it with rename=.")

    def _check_screens(self, source: "Source") -> None:
        owners = [source.schema, *source.schema.columns.values()]
        checks = [check.name for owner in owners for check in owner.checks if check.name]
        valid = [*source.columns, *checks, "unique", "not_future", "not_nullable"]
        for name, action in source.on_error.items():
            if name not in valid:
                self._refuse(
                    f"on_error names {name!r}, not a column or check. {suggest(name, valid)}"
                )
            self._check_choice(f"on_error[{name!r}]", action, GRADES)
        for setting in ("not_future", "zero_or_blank", "round"):
            self._check_columns(setting, getattr(source, setting), source.columns)
        for name in source.not_future:
            if source.columns[name] not in TIMES:
                self._refuse(f"not_future names {name!r}, which is not a date or a timestamp.")
        for name in source.zero_or_blank:
            if not (source.dtypes[name].is_numeric() or source.dtypes[name] == pl.String):
                self._refuse(f"zero_or_blank names {name!r}, which is neither a number nor text.")
        for name in source.columns:
            self._check_default(source, name)
        limit: Any = source.error_limit
        is_count, is_share = (
            type(limit) is int and limit >= 0,
            type(limit) is float and 0 <= limit <= 1,
        )
        if not (is_count or is_share or limit in (None, "default")):
            self._refuse(
                f"error_limit cannot be {limit!r}. Give a count, a share up to 1, or None."
            )

    def _check_default(self, source: "Source", name: str) -> None:
        try:
            if (default := source.default(name)) is None:
                return
            pl.DataFrame(schema=source.dtypes).select(default.cast(source.dtypes[name]))
        except (pl.exceptions.PolarsError, TypeError):
            self._refuse(f"the default of column {name!r} is not a {source.dtypes[name]}.")
        if not default.meta.is_row_separable(schema=source.dtypes):
            self._refuse(
                f"the default of column {name!r} depends on other records, and a file is read in "
                "parts. Give a constant, or an expression over the record's own columns."
            )

    def _check_records(self, source: "Source") -> None:
        self._check_kind("unchanged", source.unchanged, str)
        for setting in ("key", "changed_at"):
            self._check_columns(setting, getattr(source, setting) or (), source.columns)
        source.check_deletions(source.deleted_when)
        for marker in source.unchanged:
            if not marker.strip() or marker in source.nulls:
                self._refuse(
                    f"unchanged cannot be {marker!r}, which means NULL. If NULL means unchanged, "
                    "set partial=True on the table instead."
                )
        if not source.key and (source.changed_at or source.deleted_when):
            self._refuse("changed_at and deleted_when need key=.")
        self._check_choice("overlap", source.overlap, [None, "drop", "keep"])
        self._check_kind("order", [source.order or ""], str)
        if source.order not in (None, "name", "arrival") and not is_path_format(source.order or ""):
            self._refuse(
                f"order cannot be {source.order!r}. Give 'name', 'arrival', or the form of the "
                "date in each path, with its year, such as '%d-%m-%Y'."
            )

    def _check_files(self, source: "Source") -> None:
        self._check_choice("rewritten", source.rewritten, [None, "replace", "append"])
        self._check_columns("rename", source.rename.values(), source.columns)
        self._check_columns("from_path", source.from_path, source.columns)
        self._check_kind("files", [source.files or ""], str)
        if source.files and PurePath(source.files).anchor:
            self._refuse(f"files is a pattern below landing/{source.name}/, not an absolute path.")
        self._check_kind("database", filter(None, [source.database]), Database)
        self._check_kind("control", filter(None, [source.control]), ControlTotals)
        for name, pattern in source.from_path.items():
            try:
                re.compile(pattern)
            except (re.error, TypeError) as error:
                self._refuse(f"from_path[{name!r}] is not a regular expression: {error}.")

    def _check_date_formats(self, source: "Source") -> None:
        if source.date_format is None:
            return
        forms: Any = {None: source.date_format}
        if isinstance(source.date_format, Mapping):
            forms = source.date_format
            self._check_columns("date_format", forms, source.columns)
        self._check_kind("date_format", forms.values(), str)
        for name, form in forms.items():
            if name and source.columns[name] not in (*TIMES, "TIME"):
                self._refuse(f"date_format names {name!r}, which is not a date or a time.")
            if fault := format_fault(form, time_of_day=source.columns.get(name) == "TIME"):
                self._refuse(f"date_format {form!r} {fault}.")

    def _check_text(self, source: "Source") -> None:
        self._check_choice("decimal", source.decimal, [None, ".", ","])
        self._check_choice("header", source.header, [True, False])
        self._check_kind("nulls", source.nulls, str)
        self._check_date_formats(source)
        if source.timezone:
            self._check_timezone(source.timezone)
        if fault := next(layout_faults(source), None):
            self._refuse(fault)
