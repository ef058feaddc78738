"""`warehouse erase`: erase a person for good."""

import sys
from typing import TYPE_CHECKING

import click

from warehouse.cli import here, in_dagster
from warehouse.cli.output import count_of, one_line, say
from warehouse.problems import Problem, WrongCall

if TYPE_CHECKING:
    from warehouse.pipeline.erasure.erase import Erased


@click.command()
@click.argument("dimension")
@click.argument("key", nargs=-1, required=True)
@click.option("--reason", required=True, help="Why; it is kept in quality.decision.")
@click.option("--yes", is_flag=True, help="At a terminal, do not ask first.")
def erase(dimension: str, key: tuple[str, ...], reason: str, yes: bool) -> None:
    """Erase a person from all that the warehouse keeps.

    For example, `warehouse erase customer C1 --reason "Request 17"`. Facts keep their amounts.
    Records of that person that arrive later are erased too. It cannot be undone.
    """
    if not reason.strip():
        raise WrongCall("Give a --reason, such as the number of the request.")
    from warehouse.pipeline.erasure import erase

    star = here.declared_star()
    if not yes and sys.stdin.isatty() and sys.stdout.isatty():
        click.confirm("An erasure cannot be undone. Go on?", abort=True)
    given = star, star.project, here.engine_of(star.project), dimension, key, reason
    _tell(erase.erase(*given, lambda: say("Waiting for a load to finish.", err=True)), err=False)
    in_dagster.record("erase")


def finish_erasure() -> None:
    from warehouse.pipeline.erasure import erase

    star = here.declared_star()
    say("Finishing an erasure that was begun earlier.", err=True)
    if done := erase.finish(star, star.project, here.engine_of(star.project)):
        _tell(done, err=True)
        in_dagster.record("erase")
        try:
            here.update_mirrors()
        except Problem as problem:  # The command that was asked for has yet to run.
            say(f"Warning: {problem}", colour="yellow", err=True)


def _tell(done: "Erased", *, err: bool) -> None:
    counts = f"{count_of(done.versions, 'version')} and {count_of(done.records, 'record')}"
    say(
        f"Erased {counts} ({done.subject}). This cannot be undone.",
        colour="green",
        bold=True,
        err=err,
    )
    lists = {
        "These landed files hold the key. Delete them, or take the person out": done.landed,
        "These landed files are not loaded yet, and could not be searched": done.unsearched,
        "These columns keep their values in the record log, as other rows need them": done.kept,
        "These files showed the star as it was, and have been deleted": done.deleted,
        "The warehouse did not make these, and they may still hold the person": done.unknown_copies,
    }
    for title, names in lists.items():
        if names:
            say("\n  ".join([f"{title}:", *map(one_line, names)]), err=err)
