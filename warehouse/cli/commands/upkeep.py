"""The commands that undo and tidy: rollback, skip and prune."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from warehouse.cli import here, in_dagster
from warehouse.cli.output import count_of, say
from warehouse.problems import WrongCall
from warehouse.project import Project


@click.command()
@click.option("--reason", help="Why; it is kept with the batch.")
def rollback(reason: str | None) -> None:
    """Undo the last published batch.

    Its files are set aside: no load takes them until they change, or until `warehouse skip --undo`.
    """
    from warehouse.pipeline import upkeep

    project = here.project()
    batch, files = upkeep.rollback(project, here.engine_of(project), reason)
    say(f"Rolled back batch {batch}.", colour="green", bold=True)
    if files:
        say(f"{count_of(len(files), 'file')} set aside, until changed or `warehouse skip --undo`:")
    for name in files[:10]:
        say(f"  {name}")
    in_dagster.record("rollback")


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--reason", help="Why; `warehouse status` shows it.")
@click.option("--undo", is_flag=True, help="Bring back a file that was skipped or rolled back.")
def skip(files: tuple[str, ...], reason: str | None, undo: bool) -> None:
    """Set files aside, so that the other files can load.

    Name each file with its source, as in claims/2.csv. It comes back when its contents change.
    """
    from warehouse.pipeline import upkeep

    project = here.project()
    for source, name in [_locate(project, file) for file in files]:
        if undo:
            upkeep.bring_back(project, here.engine_of(project), source, name, reason)
            say(f"{source}/{name} is pending again.")
        else:
            upkeep.skip(project, here.engine_of(project), source, name, reason)
            say(f"{source}/{name} is set aside until it changes, or until `warehouse skip --undo`.")
    in_dagster.record("skip")


@click.command()
@click.option(
    "--older-than",
    metavar="DAYS",
    type=click.IntRange(0, 36500),
    required=True,
    help="Prune the batches that are older than this. 0 prunes all.",
)
def prune(older_than: int) -> None:
    """Delete the old values that old batches have left behind.

    These are their rows in the schema `history`, their error events, the text of their quarantined
    records, and values in the record log that later records have replaced. No published row
    changes. Those batches can then no longer be rolled back.
    """
    from warehouse.pipeline import upkeep
    from warehouse.pipeline.erasure.superseded import prune_log

    project = (star := here.declared_star()).project
    here.published().close()
    before = datetime.now(UTC) - timedelta(days=older_than)
    pruned = upkeep.prune(project, here.engine_of(project), before.replace(tzinfo=None))
    say(
        f"Pruned {count_of(pruned.trail, 'row')} of the trail, {count_of(pruned.events, 'event')} "
        f"and {count_of(pruned.texts, 'quarantined record')}."
    )
    log = prune_log(star, project, here.engine_of(project))
    if log.records:
        say(f"Pruned the superseded values of {count_of(log.records, 'record')} in the log.")
    if log.left:
        say(
            f"The log of {', '.join(log.left)} keeps its superseded values, as a table would "
            "change without them. If `warehouse plan` shows a change, apply it and prune again."
        )
    if (kept := project.data / "warehouse.before-rebuild.duckdb").exists():
        say(f"data/{kept.name}, from release 0.1, is not pruned. Delete it once you can spare it.")
    in_dagster.record("prune")


def _locate(project: Project, file: str) -> tuple[str, str]:
    """The source and name of a file, given from here, from `landing/`, or by its name alone."""
    given = Path(os.path.normpath(Path.cwd() / file))
    parts = (
        given.relative_to(project.landing) if given.is_relative_to(project.landing) else Path(file)
    ).parts
    if len(parts) == 1:
        folders = project.landing.iterdir() if project.landing.is_dir() else ()
        sources = [folder.name for folder in folders if (folder / parts[0]).exists()]
        parts = (*sources, *parts) if len(sources) == 1 else parts
    if len(parts) < 2 or parts[0] in ("..", "/"):
        raise WrongCall(f"Name {file!r} with its source, as in claims/2.csv.")
    return parts[0], "/".join(parts[1:])
