"""The commands for whoever works the quarantine: fix, dismiss, and the page for both."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import click

from warehouse.cli import here, in_dagster
from warehouse.cli.commands import load
from warehouse.cli.output import say
from warehouse.problems import Problem, WrongCall


@click.command()
@click.option(
    "--port", default=3100, type=click.IntRange(0, 65535), help="Default: 3100; 0 for any."
)
def steward(port: int) -> None:
    """Review and mend rejected records in a browser.

    The page is served on 127.0.0.1. Open the address that the command prints.
    """
    from warehouse.orchestration.launch import run_job
    from warehouse.quality.batch import Options
    from warehouse.quality.outcome import Outcome
    from warehouse.steward.server import Server
    from warehouse.steward.visit import Steward

    star, has_changed = here.declared_star(), here.watch_code()
    location = in_dagster.location()

    def run(options: Options) -> Outcome:
        if has_changed():  # A batch would bring the old declarations back.
            raise Problem(
                "The project's code has changed since this page was started, so nothing was done. "
                "Ask whoever started it to run `warehouse steward` again."
            )
        return run_job(location, options, partial(say, err=True))

    server = Server(Steward(star, star.project, here.file_patterns(), run), port)
    say(f"The steward's page is at {server.address}", bold=True)
    say("Whoever has that address can see and change the data. Press Ctrl-C to stop.")
    sys.stdout.flush()
    with suppress(KeyboardInterrupt):
        server.run()


def _on_records(command: Callable[..., None]) -> click.Command:
    for option in (
        load.json_option,
        load.accept_option,
        click.option("--dry-run", is_flag=True, help="Show the effect, but keep nothing."),
        click.option(
            "--search", metavar="TEXT", help="Only records whose text or reason has this."
        ),
        click.option(
            "--all",
            "is_all",
            is_flag=True,
            help="Take all the rejected records of the file RECORD.",
        ),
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
    """Correct a rejected record, and check it again.

    RECORD is a file and a line, such as sales/1.csv:3. If the line could not be split into fields,
    set every column that should have a value.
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
    """Take a rejected record out of quarantine, without loading it.

    RECORD is a file and a line, such as sales/1.csv:3. Its error events stay.
    """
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
    load.run_batch(as_json, correction=Correction(selection, reason, values), **options)
