"""Bring each mirror to the published star. It does not matter how far behind one is, or why.

`tables.py` says what a mirror should hold, `rows.py` finds the rows that differ, and `update.py`
applies both in one transaction.
"""

from collections.abc import Callable

from warehouse import progress
from warehouse.declarations.star import Star
from warehouse.engines.base import Engine
from warehouse.problems import Problem
from warehouse.project import Project


class MirrorBehind(Problem):
    """The star is published, but a mirror does not show it."""


def catch_up(
    star: Star, project: Project, engine: Engine, on_wait: Callable[[], None] = lambda: None
) -> None:
    """Call this without the project's lock. A mirror that fails does not hold up the others."""
    if not star.mirrors:
        return
    from warehouse.mirrors.postgres import Refused
    from warehouse.mirrors.update import update

    failures = []
    with project.writing(on_wait) as folder:
        for mirror in star.mirrors:
            try:
                with progress.step(f"Updating the mirror {mirror.url_env}"):
                    update(mirror, star, project, engine, folder)
            except Refused as cause:
                failures.append(
                    f"The mirror {mirror.url_env} is behind the published star. {cause}"
                )
    if failures:
        failures.append("The next `warehouse load` catches up.")
        raise MirrorBehind(" ".join(failures), is_shareable=True)
