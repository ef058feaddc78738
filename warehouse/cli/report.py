"""`warehouse report`: write the quality report."""

from pathlib import Path

import click

from warehouse.cli import here
from warehouse.cli.output import say
from warehouse.problems import WrongCall
from warehouse.report import write_report


@click.command()
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to write it. Default: data/report.html.",
)
def report(output: Path | None) -> None:
    """Write the quality report: one HTML page that needs no network."""
    project = here.project()
    target = output or project.report
    real = target.resolve()
    is_data = real == project.database.resolve() or real.is_relative_to(project.landing.resolve())
    if is_data or (target.exists() and not target.is_file()):
        raise WrongCall(f"The report cannot be written to {target}. Name another file.")
    with here.published() as reader:
        write_report(reader, target)
    say(f"Wrote {target}")
