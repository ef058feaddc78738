"""Change the published star outside a batch: lock it, migrate it, change it and publish."""

from collections.abc import Iterator
from contextlib import contextmanager

from warehouse.engines.base import Engine
from warehouse.layout import CHANGED, KEPT
from warehouse.log.changes import Changes
from warehouse.pipeline.migration import migrated
from warehouse.project import Project
from warehouse.quality import views


def prepare_quality(changes: Changes) -> None:
    """What a warehouse needs before its first batch is published."""
    if not changes.state.layouts:
        for table, columns in (KEPT | CHANGED).items():
            changes.ensure(table, columns)
        views.define_views(changes, views.EVENT_VIEWS | views.WAITING_VIEWS)


@contextmanager
def transaction(project: Project, engine: Engine, *, compact: bool = False) -> Iterator[Changes]:
    with project.writing() as folder, engine.begin(folder) as session:
        session.check_log()
        changes = Changes(session, migrated(session, folder), 0, folder)
        prepare_quality(changes)
        yield changes
        changes.state.write(session)
        session.publish(compact=compact)
