"""The columns whose value is part of a file's name."""

import re

import polars as pl

from warehouse.declarations.columns import stored_dtype
from warehouse.declarations.source import Source
from warehouse.records import RECORD
from warehouse.screening.types.values import Typing
from warehouse.sources.chunks import UnreadableFile


def from_path_values(source: Source, name: str) -> dict[str, str | None]:
    """What each pattern finds in the name: its first group, or else all that it matches."""
    matches = {column: re.search(pattern, name) for column, pattern in source.from_path.items()}
    return {column: match and match[min(match.re.groups, 1)] for column, match in matches.items()}


def path_columns(source: Source, name: str) -> list[pl.Expr]:
    """The values as columns of text."""
    values = from_path_values(source, name)
    return [pl.lit(value, pl.String).alias(column) for column, value in values.items()]


def check_name(source: Source, name: str) -> None:
    """Refuse a file whose name lacks a value."""
    for column, pattern in source.from_path.items():
        if not re.search(pattern, name):
            raise UnreadableFile(
                f"The name {name!r} does not match from_path[{column!r}], which is '{pattern}'. "
                "Rename the file, mend the pattern, or leave the file out with files=.",
                reason="Missing",
                column=column,
            )


def value_in_name(source: Source, name: str, column: str, timezone: str) -> object:
    """What a file's name gives to a column, in its type, even if the file has no record."""
    raw = pl.DataFrame({RECORD: [0]}).with_columns(path_columns(source, name))
    values = Typing(source, timezone).read(raw)[0][column]
    return values.cast(stored_dtype(source.columns[column])).item()
