"""What a steward can do. Each action is the same call that its command makes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import xxhash

from warehouse.log.deliveries.ledger import Ledger
from warehouse.pipeline import upkeep
from warehouse.problems import Problem, WrongCall
from warehouse.quality.batch import Options
from warehouse.quality.outcome import Outcome
from warehouse.quality.quarantine import Correction
from warehouse.report.status import landed
from warehouse.star.references.resolution import Resolution
from warehouse.steward.visit import Visit


@dataclass(frozen=True)
class Action:
    name: str
    back: str
    """The screen to return to."""
    perform: Callable[[str, bool], Outcome | None]
    """Takes the reason, and whether this is only a dry run."""
    values: dict[str, str] = field(default_factory=dict)
    """For a fix: the new text of each column that was edited."""


def asked_for(visit: Visit) -> Action:
    name = visit.given.get("action", "")
    if name not in _ACTIONS:
        raise WrongCall("There is no such action.")
    return _ACTIONS[name](visit, name)


def stamp_of_files(visit: Visit, pending: Sequence[str]) -> str:
    """Differs once another batch has run, or a pending file has come, changed or gone."""
    ledger, stamps = Ledger(visit.steward.project, visit.reading.state), []
    for source, _, name in (file.partition("/") for file in pending):
        file = ledger.folder(source, visit.steward.patterns[source]).files.get(name)
        stamps.append((source, name, file and file.stamp))
    return xxhash.xxh3_64_hexdigest(ascii((visit.reading.state.last("batch"), stamps)).encode())


def _correction(visit: Visit, name: str) -> Action:
    selection = replace(visit.selection, stamp=visit.given.get("stamp") or "none")
    values = {
        field.removeprefix("set."): text
        for field, text in visit.given.items()
        # A browser drops the line breaks from the text that it puts in a field.
        if field.startswith("set.") and text != _one_line(visit.given.get(f"was{field[3:]}", ""))
    }

    def perform(reason: str, dry_run: bool) -> Outcome:
        correction = Correction(selection, reason, values if name == "fix" else None)
        return visit.steward.run(Options(correction=correction, dry_run=dry_run))

    return Action(name, "/quarantine", perform, values if name == "fix" else {})


def _resolution(visit: Visit, name: str) -> Action:
    given = visit.given
    into = tuple(part.strip() for part in given.getlist("into")) if name == "merge" else None
    if into is not None and not (into and all(into)):
        raise WrongCall("Give the key of the real member to merge the placeholder into.")

    def perform(reason: str, dry_run: bool) -> Outcome:
        wanted = Resolution(given.get("dimension", ""), tuple(given.getlist("key")), into, reason)
        return visit.steward.run(Options(resolve=wanted, dry_run=dry_run))

    return Action(name, "/late", perform)


def _on_files(visit: Visit, name: str) -> Action:
    steward, reader = visit.steward, visit.reading.reader
    pending, _ = landed(reader, Ledger.read(steward.project, reader), steward.patterns)
    file = visit.given.get("file", "")
    is_unchanged = visit.given.get("stamp") == stamp_of_files(visit, pending)
    if not is_unchanged or (name == "skip" and file not in pending):
        raise Problem(
            "The pending files have changed since the page was drawn, so nothing was done. "
            "Look at them again."
        )

    def perform(reason: str, dry_run: bool) -> Outcome | None:
        if name == "accept":
            return steward.run(Options(accept=reason, dry_run=dry_run))
        if not dry_run:
            source, _, below = file.partition("/")
            upkeep.skip(steward.project, steward.engine, source, below, reason)
        return None

    return Action(name, "/files", perform)


def _one_line(text: str) -> str:
    return text.replace("\r", "").replace("\n", "")


_ACTIONS = {
    "fix": _correction,
    "dismiss": _correction,
    "merge": _resolution,
    "expire": _resolution,
    "skip": _on_files,
    "accept": _on_files,
}
