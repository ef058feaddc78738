"""The commands that run a batch through the gate: load, replay, resolve and rebuild."""

import signal
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import click

from warehouse import progress
from warehouse.cli import here, in_dagster
from warehouse.cli.output import one_line, say
from warehouse.cli.summary import summarize
from warehouse.problems import WrongCall
from warehouse.project import Project
from warehouse.sources.contents import Contents
from warehouse.sources.landing import landed_files

_WORTH_HASHING_AHEAD = 16 << 20
_RESPONSE = click.Choice(["ignore", "report", "stop"])


def _not_blank(_context: click.Context, _option: click.Parameter, reason: str | None) -> str | None:
    if reason is not None and not reason.strip():
        raise click.BadParameter("give a reason; it is kept with the batch.")
    return reason


accept_option = click.option(
    "--accept",
    metavar="REASON",
    callback=_not_blank,
    help="Publish even if too many records are rejected, too many rows are deleted, or a daily "
    "rule or an audit fails. The reason is kept.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.command()
@accept_option
@click.option("--dry-run", is_flag=True, help="Show what would happen, but keep nothing.")
@json_option
@click.option(
    "--key-not-found", type=_RESPONSE, help="For this run, what to do if no member has a key."
)
@click.option(
    "--key-duplicate", type=_RESPONSE, help="For this run, what to do if a key is repeated."
)
@click.option(
    "--null-key-not-allowed",
    type=_RESPONSE,
    help="For this run, what to do if a NULL key is refused.",
)
@click.option(
    "--null-key-converted-to-unknown",
    type=_RESPONSE,
    help="For this run, what to do if a NULL key goes to the unknown member.",
)
@click.option(
    "--key-error-limit",
    type=click.IntRange(-1),
    help="For this run, how many key errors may be reported; -1 for no limit.",
)
@click.option(
    "--limit-action",
    type=click.Choice(["stop_processing", "stop_logging"]),
    help="At that limit, block the batch or stop recording events.",
)
def load(accept: str | None, dry_run: bool, as_json: bool, **errors: Any) -> None:
    """Load every new or changed file.

    The files are checked, and published together as one batch. If the batch is blocked, nothing of
    it is published.
    """
    with _hashing(Project(here.root())):
        here.warn_of_unread_files(project := here.declared_star().project)
    from warehouse.declarations.errors import ErrorConfiguration

    run_batch(as_json, accept=accept, dry_run=dry_run, errors=ErrorConfiguration(**errors))
    if sources := [name for name, landing in project.landings.items() if landing.sidecar]:
        from warehouse.log.deliveries.ledger import Ledger

        with here.engine_of(project).read() or nullcontext() as reader:
            here.warn_of_waiting_files(Ledger.read(project, reader), sources)


@click.command()
@click.argument("sources", nargs=-1)
@accept_option
@json_option
def replay(sources: tuple[str, ...], accept: str | None, as_json: bool) -> None:
    """Check rejected records again, after you have changed a check.

    It takes the quarantined records of SOURCES, or of all sources. It loads no new file.
    """
    run_batch(as_json, replay=sources, accept=accept)


@click.command()
@click.argument("dimension")
@click.argument("key", nargs=-1, required=True)
@click.option(
    "--into", multiple=True, metavar="KEY", help="The real member (once for each key column)."
)
@click.option("--expire", is_flag=True, help="Send its rows to the unknown member instead.")
@click.option(
    "--reason", required=True, callback=_not_blank, help="Why; it is kept in quality.decision."
)
@accept_option
@json_option
def resolve(
    dimension: str,
    key: tuple[str, ...],
    into: tuple[str, ...],
    expire: bool,
    reason: str,
    accept: str | None,
    as_json: bool,
) -> None:
    """Move the facts of a key that will never be delivered.

    If facts name a KEY that DIMENSION lacks, such as a mistyped customer, they point at a
    placeholder. This moves them to a real member, or to the unknown member. Later facts with that
    key go there too, until a real member with the key arrives.
    """
    if bool(into) == expire:
        raise WrongCall("Give either --into KEY or --expire.")
    from warehouse.star.references.resolution import Resolution

    names = [one.name for one in here.declared_star().dimensions]
    name = dimension if dimension in names else dimension.removeprefix("dim_")
    run_batch(as_json, resolve=Resolution(name, key, into or None, reason), accept=accept)


@click.command()
@click.argument("tables", nargs=-1)
@click.option("--yes", is_flag=True, help="Go on even if rows would be removed.")
@click.option("--dry-run", is_flag=True, help="Derive and judge the new star, but keep the old.")
@click.option("--reason", help="Why; it is kept in quality.decision.")
@accept_option
@json_option
def rebuild(yes: bool, as_json: bool, **options: Any) -> None:
    """Apply your changed code to all rows, old ones included.

    It computes TABLES, or all tables, again from the record log, which keeps every record that was
    delivered. `warehouse plan` shows the effect beforehand, and `warehouse rollback` undoes it.
    """
    run_batch(as_json, rebuild=True, may_lose_rows=yes, **options)


@click.command()
def verify() -> None:
    """Check that the star agrees with the records it was made from.

    It computes the whole star again from the record log, and lists the rows that differ. It changes
    nothing, and exits with 1 if any row differs.
    """
    from warehouse.pipeline import rederiving

    star = here.declared_star()
    found = rederiving.verify(star, star.project, here.engine_of(star.project))
    if not found.differences and not found.obstacles:
        say("The published star is what the record log gives.", colour="green", bold=True)
        return
    say("The published star is not what the record log gives.", colour="red", bold=True)
    for line in (
        *found.obstacles,
        *(f"{name}: {rows}" for name, rows in found.differences.items()),
    ):
        say(f"  - {one_line(line)}")
    if found.differences:
        say("Nothing was changed. `warehouse rebuild` would make these changes.")
    sys.exit(1)


def run_batch(as_json: bool, **settings: Any) -> None:
    from warehouse.orchestration.launch import run_job
    from warehouse.quality.batch import Options

    location, options = in_dagster.location(), Options(**settings)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A load may be cut off at any moment.
    with progress.step(f"warehouse {options.command}"):
        outcome = run_job(location, options, partial(say, err=True))
    summarize(outcome, as_json=as_json, dry_run=options.dry_run)
    if outcome.status == "blocked":
        sys.exit(1)


@contextmanager
def _hashing(project: Project) -> Iterator[None]:
    """Hash large new files on a second core, which importing the project leaves idle."""
    contents = Contents(project.recall("contents"), readers=1)
    large = [file for file in landed_files(project.landing) if file.size > _WORTH_HASHING_AHEAD]
    with ThreadPoolExecutor(1) as pool:
        for file in large:
            pool.submit(contents.of, file)
        try:
            yield
        finally:
            pool.shutdown(cancel_futures=True)
    if contents.seen.keys() - contents.known.keys():
        project.remember("contents", contents.known | contents.seen)
