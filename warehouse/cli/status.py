"""`warehouse status`: what is published, and what is waiting."""

from contextlib import ExitStack
from typing import Any

import click

from warehouse.cli import here
from warehouse.cli.output import count_of, say, say_json, say_table
from warehouse.engines.base import Reader
from warehouse.loading.ledger import Ledger

_MOST_FILES = 10
_BATCHES = "SELECT batch_id, finished_at, reason FROM quality.batch"
_QUERIES = {
    "published": (
        "quality.batch",
        f"{_BATCHES} WHERE status = 'published' ORDER BY 1 DESC LIMIT 1",
    ),
    "blocked": (
        "quality.batch",
        f"""
        {_BATCHES} WHERE status = 'blocked' AND batch_id = (SELECT max(batch_id) FROM quality.batch)
        """,
    ),
    "late_members": (
        "quality.late_members",
        """
        SELECT dimension, target_table, waiting_as, members, records, since
        FROM quality.late_members ORDER BY 1, 2, 3
        """,
    ),
    "quarantine": (
        "quality.quarantine",
        "SELECT source, count(*), min(since) FROM quality.quarantine GROUP BY 1 ORDER BY 1",
    ),
    "suspense": (
        "quality.suspense",
        "SELECT source, count(*), min(since) FROM quality.suspense GROUP BY 1 ORDER BY 1",
    ),
    "set_aside": (
        "ledger.set_aside",
        """
        SELECT source || '/' || source_file, reason, since, content FROM ledger.set_aside ORDER BY 1
        """,
    ),
}
_COLUMNS = {
    "published": ["batch_id", "at", "reason"],
    "blocked": ["batch_id", "at", "reason"],
    "tables": ["table", "rows"],
    "late_members": ["dimension", "table", "as", "members", "rows", "since"],
    "quarantine": ["source", "records", "since"],
    "suspense": ["source", "records", "since"],
    "set_aside": ["file", "reason", "since"],
}
_TITLES = {
    "late_members": "Waiting for late members",
    "suspense": "In suspense",
    "quarantine": "In quarantine",
    "set_aside": "Set aside",
}


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def status(as_json: bool) -> None:
    """Show what is published, what is pending, and what waits for late members."""
    project = here.project()
    reader = here.engine_of(project).read()
    with reader or ExitStack():
        ledger = Ledger.read(project, reader)
        found = _gather(reader, ledger)
    landed = [
        (s, file.name, content)
        for s, files in here.file_patterns().items()
        for file, content in ledger.landed(s, files)
    ]
    pending = [
        f"{source}/{name}"
        for source, name, content in landed
        if ledger.is_pending(source, name, content)
    ]
    present = {(f"{source}/{name}", content) for source, name, content in landed}
    found["set_aside"] = [row[:3] for row in found["set_aside"] if (row[0], row[3]) in present]
    if as_json:
        named: dict[str, Any] = {
            part: [dict(zip(_COLUMNS[part], row, strict=True)) for row in rows]
            for part, rows in found.items()
        }
        named |= {part: next(iter(named[part]), None) for part in ("published", "blocked")}
        say_json(named | {"pending": pending})
    else:
        _say(found, pending)


def _gather(reader: Reader | None, ledger: Ledger) -> dict[str, list[tuple[Any, ...]]]:
    found: dict[str, list[tuple[Any, ...]]] = {part: [] for part in _COLUMNS}
    if reader is None:
        return found
    present = reader.tables()
    found |= {
        part: reader.rows(query) for part, (table, query) in _QUERIES.items() if table in present
    }
    names = [name for name in ledger.state.shapes if not name.startswith("stg_")]
    names += [name for name, _ in ledger.state.marts]
    found["tables"] = [
        (name, reader.value(f"SELECT count(*) FROM presentation.{name}")) for name in names
    ]
    return found


def _say(found: dict[str, list[tuple[Any, ...]]], pending: list[str]) -> None:
    if not found["published"]:
        say("Nothing is published yet.", bold=True)
    for batch, at, _ in found["published"]:
        say(f"Published: batch {batch}, at {at:%Y-%m-%d %H:%M} UTC.", bold=True)
        say_table(_COLUMNS["tables"], found["tables"])
    for batch, at, reason in found["blocked"]:
        say(f"\nBlocked: batch {batch}, at {at:%Y-%m-%d %H:%M} UTC.", colour="red", bold=True)
        for line in reason.splitlines():
            say(f"  - {line}")
    for part, title in _TITLES.items():
        if found[part]:
            say(f"\n{title}:", bold=True)
            say_table(_COLUMNS[part], found[part])
    say(f"\nPending: {count_of(len(pending), 'file')}.", bold=bool(pending))
    for name in pending[:_MOST_FILES]:
        say(f"  {name}")
    if len(pending) > _MOST_FILES:
        say(f"  ... and {len(pending) - _MOST_FILES:,} more.")
