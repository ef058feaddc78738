"""`warehouse report`: write the quality report."""

from pathlib import Path
from typing import Any

import click

from warehouse.cli import here
from warehouse.cli.output import say
from warehouse.problems import Problem, WrongCall
from warehouse.report import refresh_report, write_report


@click.command()
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to write it. Default: data/report.html.",
)
def report(output: Path | None) -> None:
    """Write the quality report, as one HTML page."""
    project = here.project()
    target = output or project.report
    real = target.resolve()
    is_data = real == project.database.resolve() or real.is_relative_to(project.landing.resolve())
    if is_data or (target.exists() and not target.is_file()):
        raise WrongCall(f"The report cannot be written to {target}. Name another file.")
    here.published().close()
    write_report(project, here.file_patterns(), target)
    say(f"Wrote {target}")


def then_report(command: click.Command) -> click.Command:
    """Have the report and the mirrors follow a command, even if its batch is blocked."""
    work = command.callback
    assert work

    def run(**given: Any) -> None:
        try:
            work(**given)
        except SystemExit:
            _refresh(given)
            raise
        _refresh(given)

    command.callback = run
    return command


def _refresh(given: dict[str, Any]) -> None:
    """The command's own work is done, so a report that cannot be written does not fail it."""
    if given.get("dry_run"):
        return
    try:
        refresh_report(here.project(), here.file_patterns())
    except (Problem, OSError) as error:
        say(f"Warning: the report was not rewritten. {error}", colour="yellow", err=True)
    here.update_mirrors()
