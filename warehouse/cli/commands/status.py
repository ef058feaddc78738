"""`warehouse status`: what is published, and what is waiting."""

from contextlib import ExitStack
from typing import Any

import click

from warehouse.cli import here
from warehouse.cli.output import count_of, say, say_json, say_table
from warehouse.log.deliveries.ledger import Ledger
from warehouse.report.status import COLUMNS, Rows, Status

_MOST_FILES = 10
_TITLES = {
    "late_members": "Waiting for late members",
    "suspense": "In suspense",
    "quarantine": "In quarantine",
    "set_aside": "Set aside",
}


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def status(as_json: bool) -> None:
    """Show what is published, and which files and records wait."""
    project, patterns = here.project(), here.file_patterns()
    here.warn_of_unread_files(project)
    reader = here.engine_of(project).read()
    with reader or ExitStack():
        found = Status.read(reader, ledger := Ledger.read(project, reader), patterns)
    here.warn_of_waiting_files(ledger, patterns)
    stored = [name for name, _ in (*found.parts["tables"], *ledger.state.undeclared_marts)]
    undeclared = sorted({*stored} - {*here.declared_tables()})
    if as_json:
        say_json(_as_json(found) | {"undeclared": undeclared})
        return
    _say(found.parts, found.pending, project.engine_url or f"data/{project.database.name}")
    if undeclared:
        say(f"\nNo longer declared: {', '.join(undeclared)}. `warehouse rebuild` drops these.")


def _as_json(found: Status) -> dict[str, Any]:
    named: dict[str, Any] = {
        part: [dict(zip(COLUMNS[part], row, strict=True)) for row in rows]
        for part, rows in found.parts.items()
    }
    latest = {part: next(iter(named[part]), None) for part in ("published", "blocked")}
    return named | latest | {"pending": found.pending}


def _say(found: dict[str, Rows], pending: list[str], place: str) -> None:
    if not found["published"]:
        say(f"Nothing is published yet in {place}.", bold=True)
    for batch, at, _ in found["published"]:
        say(f"Published: batch {batch}, at {at:%Y-%m-%d %H:%M} UTC.", bold=True)
        say_table(COLUMNS["tables"], found["tables"])
    for batch, at, reason in found["blocked"]:
        say(f"\nBlocked: batch {batch}, at {at:%Y-%m-%d %H:%M} UTC.", colour="red", bold=True)
        for line in reason.splitlines():
            say(f"  - {line}")
    for part, title in _TITLES.items():
        if found[part]:
            say(f"\n{title}:", bold=True)
            say_table(COLUMNS[part], found[part])
    say(f"\nPending: {count_of(len(pending), 'file')}.", bold=bool(pending))
    for name in pending[:_MOST_FILES]:
        say(f"  {name}")
    if len(pending) > _MOST_FILES:
        say(f"  ... and {len(pending) - _MOST_FILES:,} more.")
