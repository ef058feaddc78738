"""The `warehouse` command. It holds no load logic, and imports nothing heavy until it must."""

import atexit
import gc
import io
import logging
import os
import sys
from pathlib import Path

import click

from warehouse.cli.commands import (
    erase,
    errors,
    init,
    load,
    plan,
    report,
    status,
    steward,
    ui,
    upkeep,
)
from warehouse.cli.output import say, show_statements
from warehouse.problems import Problem
from warehouse.project import Project

_CHANGING = [
    "load",
    "replay",
    "resolve",
    "fix",
    "dismiss",
    "rebuild",
    "erase",
    "rollback",
    "skip",
    "prune",
]


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="star-warehouse")
@click.option("--verbose", is_flag=True, help="Log each SQL statement, with its time.")
@click.option(
    "-m",
    "--module",
    metavar="MODULE[:NAME]",
    help="The module that declares the star. By default it is `[tool.warehouse] module` in "
    "pyproject.toml, or else `assets`. NAME picks another variable than `star`.",
)
def warehouse(verbose: bool, module: str | None) -> None:
    """Load files and database tables into a star schema. Run it in the project's folder."""
    if verbose:
        show_statements()
    elif sys.stderr.isatty():
        from warehouse.cli.progress import show_progress

        show_progress()
    only_reads = click.get_current_context().invoked_subcommand in ("init", "plan")
    if Project(Path.cwd()).unfinished_erasure.exists() and not only_reads:
        erase.finish_erasure()


for command in (
    init.init,
    load.load,
    load.replay,
    load.resolve,
    steward.fix,
    steward.dismiss,
    load.rebuild,
    load.verify,
    plan.plan,
    status.status,
    errors.errors,
    report.report,
    steward.steward,
    ui.ui,
    upkeep.rollback,
    upkeep.skip,
    upkeep.prune,
    erase.erase,
):
    warehouse.add_command(report.then_report(command) if command.name in _CHANGING else command)


def main() -> None:
    statuses: list[int] = []
    atexit.register(_exit_at_once, statuses)  # It runs after those that the project registers.
    try:
        _run()
    except SystemExit as end:
        statuses += [end.code] if isinstance(end.code, int) else []
        raise


def _exit_at_once(statuses: list[int]) -> None:
    """Python would go on to free every module's objects, which takes a sixth of a small load."""
    if statuses:
        logging.shutdown()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(statuses[0])


def _run() -> None:
    # Imports make most of this process's objects, and collecting them would only cost time.
    gc.set_threshold(500_000)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a record's characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        warehouse(prog_name="warehouse")
    except Problem as problem:
        say(f"Error: {problem}", colour="red", err=True)
        sys.exit(problem.exit_status)
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        say(f"Error: {error.strerror or error}{where}.", colour="red", err=True)
        sys.exit(1)
