"""The commands for whoever works the quarantine: fix and dismiss."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click

from warehouse.cli import load
from warehouse.problems import WrongCall


def _on_records(command: Callable[..., None]) -> click.Command:
    for option in (
        load.json_option,
        load.accept_option,
        click.option("--dry-run", is_flag=True, help="Show the effect, but keep nothing."),
        click.option(
            "--search", metavar="TEXT", help="Only records whose text or reason has this."
        ),
        click.option("--all", "is_all", is_flag=True, help="RECORD names a file, and not a line."),
        click.option("--reason", required=True, help="Why; it is kept in quality.decision."),
        click.argument("record"),
    ):
        command = option(command)
    return click.command()(command)


@_on_records
@click.option(
    "--set",
    "settings",
    multiple=True,
    required=True,
    metavar="COLUMN=VALUE",
    help="A new value, written as the source's files would write it. May be repeated.",
)
def fix(settings: tuple[str, ...], **given: Any) -> None:
    """Correct the quarantined RECORD, such as sales/1.csv:3, and screen it again.

    For a malformed line, set every column that has a value.
    """
    values: dict[str, str] = {}
    for setting in settings:
        column, equals, value = setting.partition("=")
        if not equals or column in values:
            raise WrongCall(f"--set {setting!r}: give each column once, as in --set amount=100.")
        values[column] = value
    _correct(values, **given)


@_on_records
def dismiss(**given: Any) -> None:
    """Take RECORD, such as sales/1.csv:3, out of quarantine for good. Its events stay."""
    _correct(None, **given)


def _correct(
    values: dict[str, str] | None,
    record: str,
    reason: str,
    is_all: bool,
    search: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    from warehouse.quality.quarantine import Correction, Selection

    selection = replace(Selection.at(record), search=search)
    if selection.line is None and not is_all:
        raise WrongCall(
            f"{record!r} names no line. Name one, as in sales/1.csv:3, or add --all for every "
            "quarantined record of that file."
        )
    load._run(as_json, correction=Correction(selection, reason, values), **options)
