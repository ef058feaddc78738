"""Name what has landed but will never be loaded, such as a folder with a misspelled name."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from warehouse.problems import Problem
from warehouse.project import Landing, Project
from warehouse.sources.connectors.folders import is_chosen
from warehouse.sources.landing import in_name_order, unreadable_entries, unsorted_files

_MOST_NAMED = 10


def landing_warnings(project: Project, patterns: Mapping[str, str | None]) -> list[str]:
    """`patterns` has the `files` setting of each source that reads files."""
    warnings = sorted(unreadable_entries(project.landing))
    names = []
    with suppress(Problem):  # If it is a source's folder that cannot be listed, the load says so.
        names = unread_files(project, patterns)
    if names:
        more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
        warnings.append(
            f"No source reads {', '.join(names[:_MOST_NAMED])}{more}. A source reads those files "
            "in landing/<its name>/ that match its files= setting."
        )
    return warnings


def unread_files(project: Project, patterns: Mapping[str, str | None]) -> list[str]:
    """The paths, from `landing/` on, of the files there that no source reads."""
    readers = []
    for source, pattern in patterns.items():
        landing = project.landings.get(source, Landing())
        location = (landing.location or f"landing/{source}").removeprefix("file://")
        readers.append((f"{project.root / Path(location)}/", pattern, landing.sidecar or ()))

    def is_read(path: str) -> bool:
        return any(
            not pattern or path.endswith(sidecar) or is_chosen(path.removeprefix(folder), pattern)
            for folder, pattern, sidecar in readers
            if path.startswith(folder)
        )

    unread = (file for file in unsorted_files(project.landing) if not is_read(file.location))
    return [f"landing/{file.name}" for file in in_name_order(unread)]
