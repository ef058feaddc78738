"""The origins that have no files to list. Each load writes what they have new to a work file."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from warehouse.declarations.source import Source
from warehouse.project import Project
from warehouse.sources import databases
from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.contents import hash_file
from warehouse.sources.delivery import Extract
from warehouse.sources.formats.frames import as_polars

FrameOf = Callable[[Source], object]
"""Gives the value of a source's `asset`, or None if it has none."""


def extract_name(source: Source) -> str:
    """Each extract counts as a new version of a file with this name."""
    return "asset" if source.asset else "database"


def extract(
    source: Source, project: Project, mark: str | None, frame_of: FrameOf, target: Path
) -> Extract | None:
    """Write to `target` what the extract that gave `mark` lacked. None if there is nothing.

    Raises UnreadableFile with the cause, if the origin cannot be read completely.
    """
    if source.database:
        return databases.extract(source, project, mark, target)
    return None if (frame := frame_of(source)) is None else _extract_frame(frame, target)


def _extract_frame(frame: object, target: Path) -> Extract:
    try:
        with target.open("wb") as file:
            as_polars(frame, "Its value is").rechunk().write_parquet(file)
    except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
        raise UnreadableFile(f"The asset's frame cannot be stored as Parquet: {error}") from None
    return Extract(hash_file(target))
