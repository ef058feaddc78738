"""Set landed files aside so that no load takes them, and bring them back."""

from dataclasses import asdict
from datetime import UTC, datetime

from warehouse import sql
from warehouse.engines.base import Engine
from warehouse.layout import KEPT
from warehouse.log.changes import Changes
from warehouse.log.deliveries.ledger import DELIVERIES, SET_ASIDE, Ledger
from warehouse.pipeline.upkeep.transactions import transaction
from warehouse.problems import WrongCall
from warehouse.project import Project
from warehouse.quality import decisions


def skip(project: Project, engine: Engine, source: str, name: str, reason: str | None) -> None:
    """Set a pending file aside until it changes."""
    with transaction(project, engine) as changes:
        changes.state.write(changes.session)  # Before the first batch there is none to read.
        ledger = Ledger.read(project, changes.session, changes.folder)
        folder = ledger.folder(source)
        if (file := folder.files.get(name)) is None:
            raise WrongCall(
                f"{source}/{name} is not a landed file. `warehouse status` lists those pending."
            )
        if not folder.is_pending(file):
            raise WrongCall(
                f"{source}/{name} is not pending: it is published or set aside already."
            )
        set_aside(changes, [(source, name, folder.content(file))], reason or "skipped")
        decisions.record(changes, "skip", f"{source}/{name}", reason)


def bring_back(
    project: Project, engine: Engine, source: str, name: str, reason: str | None = None
) -> None:
    """Make a file that was skipped or rolled back pending again."""
    with transaction(project, engine) as changes:
        changes.state.write(changes.session)
        folder, names = Ledger.read(project, changes.session).folder(source), [name]
        if file := folder.files.get(name):  # It may have been set aside under an earlier name.
            names += [old.name for old in folder.origins(file) if not old.entry]
        published = [folder.latest[one] for one in names if one in folder.latest]
        if published and name not in folder.latest and folder.has_left(published[0].source_file):
            moved = published[0].moved(changes.state.take("delivery"), name)
            changes.write(DELIVERIES, [asdict(moved)])  # It is still a rewrite of that file.
        if not sum(end_set_aside(changes, source, one) for one in names):
            raise WrongCall(
                f"{source}/{name} is not set aside. `warehouse status` lists those that are."
            )
        decisions.record(changes, "undo skip", f"{source}/{name}", reason)


def end_set_aside(changes: Changes, source: str, name: str) -> bool:
    """Return whether the file was set aside."""
    is_file = f"source = {sql.literal(source)} AND source_file = {sql.literal(name)}"
    return bool(changes.session.remove(SET_ASIDE, is_file))


def set_aside(changes: Changes, files: list[tuple[str, str, str]], reason: str) -> None:
    since = datetime.now(UTC).replace(tzinfo=None)
    rows = [(*file, reason, since) for file in files]
    changes.write(SET_ASIDE, [dict(zip(KEPT[SET_ASIDE], row, strict=True)) for row in rows])
