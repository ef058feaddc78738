"""The origins that have no files to list. Each load writes what they have new to a work file."""

from pathlib import Path

from warehouse.declarations.source import Source
from warehouse.project import Project
from warehouse.sources.delivery import Extract


def extract_name(source: Source) -> str:
    """Each extract counts as a new version of a file with this name."""
    return "asset" if source.asset else "database"


def extract(source: Source, project: Project, mark: str | None, target: Path) -> Extract | None:
    """Write to `target` what the extract that gave `mark` lacked. None if there is nothing.

    Raises UnreadableFile with the cause, if the origin cannot be read completely.
    """
    from warehouse.sources import databases

    return databases.extract(source, project, mark, target)
