"""Bring a warehouse of an earlier format up to today's, in the session that next writes to it."""

from pathlib import Path

from warehouse.engines.base import Session
from warehouse.layout import FORMAT_VERSION
from warehouse.log.state import State


def migrated(session: Session, folder: Path) -> State:
    """The session's state. If the session is published, so is the migration, in the same step."""
    state = State.read(session)
    if state.format < FORMAT_VERSION:
        from warehouse.pipeline.migration.format_1 import migrate

        migrate(session, state, folder)
    return state
