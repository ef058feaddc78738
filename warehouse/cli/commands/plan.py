"""`warehouse plan`: what a change would do, as text, Markdown or JSON."""

import math
import re
import sys
from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

import click

from warehouse import progress
from warehouse.cli import here
from warehouse.cli.output import count_of, one_line, say, say_json
from warehouse.engines import choose_engine
from warehouse.engines.base import Engine
from warehouse.problems import WrongCall
from warehouse.project import Project
from warehouse.quality.outcome import Difference, Example, number

if TYPE_CHECKING:
    from warehouse.pipeline.changing.plan import Plan

_LONGEST_VALUE = 60
_MOST_REASONS = 12


@click.command()
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option(
    "--against",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Plan on the data/ of the project in this folder.",
)
def plan(markdown: bool, as_json: bool, against: Path | None) -> None:
    """Show which rows your changed code would alter.

    The plan includes the files that are waiting to be loaded. Nothing is changed.
    """
    if markdown and as_json:
        raise WrongCall("Give either --markdown or --json.")
    from warehouse.pipeline.changing import plan

    star = here.declared_star(remember=False)
    engine = _engine_in(against) if against else here.engine_of(star.project)
    with progress.step("warehouse plan"):
        found = plan.plan(star, star.project, engine)
    if as_json:
        say_json(_as_json(found))
    else:
        say("\n".join(_as_markdown(found) if markdown else _as_text(found)))
    if found.blocked:
        sys.exit(1)


def _engine_in(folder: Path) -> Engine:
    database = Project(folder.absolute()).database
    if not database.is_file():
        raise WrongCall(
            f"There is no warehouse in {folder}: {database} is missing. Name the folder that holds "
            "data/. For a warehouse on Trino, set WAREHOUSE_ENGINE and leave out --against."
        )
    return choose_engine(None, database)


def _as_json(found: "Plan") -> dict[str, object]:
    tables = {
        name: {"added": one.added, "changed": one.changed, "removed": one.removed}
        | {"sums": {column: [*map(_json_number, sums)] for column, sums in one.sums.items()}}
        for name, one in found.tables.items()
    }
    return {"tables": tables} | ({"blocked": found.blocked} if found.blocked else {})


def _json_number(value: float | Decimal | None) -> float | None:
    if value is None or not math.isfinite(value):
        return None
    return int(value) if value == int(value) else float(value)


def _as_text(found: "Plan") -> Iterator[str]:
    yield _headline(found)
    for name in _names(found):
        yield ""
        yield f"{name}: {_counts(found.tables.get(name))}"
        yield from (f"  {one_line(line)}" for line in _details(found, name, str))
    if found.blocked:
        yield "\nThe batch would be blocked:"
        yield from (f"  - {one_line(reason)}" for reason in found.blocked[:_MOST_REASONS])


def _as_markdown(found: "Plan") -> Iterator[str]:
    yield f"### Warehouse plan\n\n{_headline(found)}"
    if found.tables:
        yield "\n| Table | Added | Changed | Removed |\n|---|--:|--:|--:|"
    for name, one in found.tables.items():
        yield f"| `{name}` | {one.added:,} | {one.changed:,} | {one.removed:,} |"
    for name in _names(found):
        yield f"\n#### `{name}`\n"
        yield from (f"- {line}" for line in _details(found, name, _code))
    if found.blocked:
        yield "\n#### The batch would be blocked\n"
        yield from (f"- {_code(reason)}" for reason in found.blocked[:_MOST_REASONS])


def _code(text: str) -> str:
    """A code span. Nothing in it is a link, a mention or HTML, and no text can close it."""
    text = one_line(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _headline(found: "Plan") -> str:
    if not (found.tables or found.redeclared or found.files or found.blocked):
        return "Nothing would change."
    is_rebuild = found.is_rebuild and (found.tables or found.narrows_type)
    command = "`warehouse rebuild`" if is_rebuild else "`warehouse load`"
    files = f" take {count_of(found.files, 'pending file')} and" if found.files else ""
    return f"{command} would{files} change the rows of {count_of(len(found.tables), 'table')}."


def _names(found: "Plan") -> list[str]:
    return list(dict.fromkeys([*found.tables, *found.redeclared]))


def _counts(one: Difference | None) -> str:
    if not one:
        return "no row changes"
    return f"{one.added:,} added, {one.changed:,} changed, {one.removed:,} removed"


def _details(found: "Plan", name: str, quoted: Callable[[str], str]) -> Iterator[str]:
    """`quoted` is given everything that a user or a delivery has written."""
    if change := found.redeclared.get(name):
        yield f"declaration: {quoted(change)}"
    one = found.tables.get(name, Difference())
    for column, (before, after) in one.sums.items():
        yield f"sum of {quoted(column)}: {number(before)} -> {number(after)}"
    for cause, rows in one.lost.items():
        yield f"{len(rows):,} removed, as {cause}"
    for example in one.examples:
        yield f"{example.kind} {quoted(f'{_short(example.name)}: {_values(example)}')}"


def _values(example: Example) -> str:
    old, new = example.old, example.new
    if old and new:
        differing = [column for column in new if old[column] != new[column]]
        return ", ".join(f"{c} {_short(old[c])} -> {_short(new[c])}" for c in differing)
    shown = {c: value for c, value in (old or new).items() if c not in ("_severity", "_flags")}
    return ", ".join(f"{column} {_short(value)}" for column, value in shown.items())


def _short(value: object) -> str:
    text = "NULL" if value is None else str(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
