"""Tell what the `quality` schema holds: as a status, a search for failures, and an HTML page."""

import os
import shutil
from contextlib import ExitStack
from datetime import date
from pathlib import Path

import xxhash

from warehouse.engines import choose_engine
from warehouse.project import Project
from warehouse.sources.landing import landed_files


def refresh_report(project: Project, patterns: dict[str, str | None] | None = None) -> None:
    """Write the project's report again, unless it is of today, and nothing has changed since."""
    version = choose_engine(project.engine_url, project.database).version()
    landed = [(file.name, file.stamp) for file in landed_files(project.landing)]
    stamp = {"seen": xxhash.xxh3_64_hexdigest(ascii((version, landed, date.today())).encode())}
    if version and (stamp != project.recall("report") or not project.report.exists()):
        write_report(project, patterns)
        project.remember("report", stamp)


def write_report(
    project: Project, patterns: dict[str, str | None] | None = None, target: Path | None = None
) -> None:
    """Replace the report in one step, so that whoever opens it never sees half a page.

    `patterns` say which files are each source's. By default they are those of the last load.
    """
    # Not at the top: a search needs no templates.
    from warehouse.report.answers import answers
    from warehouse.report.page import templates
    from warehouse.report.reading import Reading

    reader = choose_engine(project.engine_url, project.database).read()
    with reader or ExitStack():
        reading = Reading(reader)
        found = answers(reading, project, patterns or reading.state.sources)
    page = templates().get_template("overview.html").render(found, now=reading.now, url=None)
    target = (target or project.report).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
