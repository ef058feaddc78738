"""Write to a terminal or a pipe. Users' text stays text: control characters are spelled out."""

import json
import logging
import re
import sys
from collections.abc import Sequence
from datetime import datetime

import click

from warehouse.engines.statement_log import STATEMENTS

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return text.replace("\n", "\\n")


def say(
    text: str = "", *, colour: str | None = None, bold: bool = False, err: bool = False
) -> None:
    # While progress is drawn, `sys.stderr` writes above it. Click's own stream would write over it.
    click.secho(printable(text), sys.stderr if err else None, fg=colour, bold=bold or None)


def say_json(content: object) -> None:
    click.echo(json.dumps(content, indent=2, default=str))


def say_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Aligned columns, with numbers to the right."""
    cells = [[printable(one_line(_cell(value))) for value in row] for row in (header, *rows)]
    widths = [max(len(row[n]) for row in cells) for n in range(len(header))]
    is_number = [any(type(row[n]) is int for row in rows) for n in range(len(header))]
    for number, row in enumerate(cells):
        padded = (
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(row, widths, is_number, strict=True)
        )
        click.secho(("  " + "  ".join(padded)).rstrip(), dim=number == 0 or None)


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M} UTC"
    return "-" if value is None else f"{value:,}" if type(value) is int else str(value)


def show_statements() -> None:
    """Write each SQL statement to standard error."""

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            for line in record.getMessage().splitlines():
                say(line, err=True)

    STATEMENTS.addHandler(Handler())
    STATEMENTS.setLevel(logging.DEBUG)
    STATEMENTS.propagate = False
