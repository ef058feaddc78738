"""A made-up file of one record for each source, for the new project's test.

The user's own values stay out of the test, which goes into version control. Every column of a
type has the same value, so each reference finds its member.
"""

import json
import re
from datetime import datetime

import polars as pl

from warehouse.scaffold.proposal import Column, Proposal

_MOMENT = datetime(2025, 1, 31, 9, 30)
_ISO = {pl.Date: "%Y-%m-%d", pl.Datetime: "%Y-%m-%d %H:%M", pl.Time: "%H:%M"}


def example_name(table: Proposal) -> str:
    stem = _MOMENT.strftime(table.order) if table.order else "1"
    return stem + (".jsonl" if table.outline.widths else ".csv")


def example_lines(table: Proposal) -> list[str]:
    footer = ["End of file"] * table.footer
    if table.outline.widths:  # A made-up value may not fit its width.
        return [json.dumps({c.name: _value(table, c) for c in table.columns}), *footer]
    separator = table.settings().get("separator", ",")
    rows = [[_quoted(column.header) for column in table.columns]] * table.outline.has_header
    rows.append([_value(table, column) for column in table.columns])
    return [separator.join(row) for row in rows] + footer


def _quoted(cell: str) -> str:
    return cell if re.fullmatch(r"\w+( \w+)*", cell) else '"' + cell.replace('"', '""') + '"'


def _value(table: Proposal, column: Column) -> str:
    for link in table.links:
        if link.target is table and column in link.columns:  # It is the top of its hierarchy.
            return str(link.nobody[0]) if link.nobody else ""
    if column.dtype.is_temporal():
        return _formatted(column.date_format or _ISO[column.dtype.base_type()])
    return "1" if column.dtype.is_numeric() else "true" if column.dtype == pl.Boolean else "A1"


def _formatted(form: str) -> str:
    return _MOMENT.strftime(form) if "%" in form else "45000"  # A count of days or of seconds.
