"""`warehouse errors`: what failed, from a summary down to the record."""

import re
import sys
from itertools import chain
from typing import Any

import click

from warehouse.cli import here
from warehouse.cli.output import count_of, one_line, say, say_json, say_table
from warehouse.engines.base import Reader
from warehouse.problems import WrongCall, suggest
from warehouse.report import search
from warehouse.report.search import ACTIONS, SEVERITIES, BatchRow, FailureRow, Matches

_MOST_GROUPS, _MOST_CHARACTERS = 20, 400
_NAMED = {
    "source_system": "--system",
    "source": "--source",
    "target_table": "--table",
    "source_file": "--file",
    "screen": "--screen",
    "column_name": "--column",
    "error_reason": "--reason",
}
"""Filters with few enough values to suggest one."""


def _filter(option: str, column: str, help: str, kind: Any = None) -> Any:
    metavar = None if kind else "NAME"
    return click.option(option, column, multiple=True, type=kind, metavar=metavar, help=help)


@click.command()
@click.option("--batch", metavar="N|last|all", help="Default: the newest batch that has a match.")
@_filter("--system", "source_system", "A source system.")
@_filter("--source", "source", "A source, such as claims.")
@_filter("--table", "target_table", "A table, such as fact_claims.")
@_filter("--file", "source_file", "A file, such as 2.csv or claims/2.csv.")
@_filter("--line", "source_line", "The line on which a record starts.", click.INT)
@_filter("--record", "source_record_id", "A natural key. Looks in all batches.", click.STRING)
@_filter("--screen", "screen", "A screen, such as claims.schema.")
@_filter("--column", "column_name", "A column.")
@_filter("--reason", "error_reason", "A reason, such as WrongType.")
@_filter("--severity", "severity", "A severity.", click.Choice(SEVERITIES, case_sensitive=False))
@_filter(
    "--action", "action", "What was done about it.", click.Choice(ACTIONS, case_sensitive=False)
)
@click.option(
    "--limit",
    type=click.IntRange(0),
    metavar="N",
    help="List at most N failures; 0 lists all. Default: 10, in JSON 1,000, in CSV all.",
)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV that is safe in a spreadsheet.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def errors(
    batch: str | None, limit: int | None, as_csv: bool, as_json: bool, **given: tuple[Any, ...]
) -> None:
    """Show what failed, with its file, line and value. Each filter may be repeated."""
    if as_csv and as_json:
        raise WrongCall("Give --csv or --json, not both.")
    filters = _locate_files({column: values for column, values in given.items() if values})
    if limit is None:
        limit = 0 if as_csv else 1000 if as_json else 10
    with here.published() as reader:
        (last,) = search.batches(reader)
        shown = _choose_batch(reader, batch, last, filters)
        matches = Matches(reader, filters | ({"batch_id": (shown.batch_id,)} if shown else {}))
        is_older = not batch and shown not in (None, last)
        if is_older:
            what = "no such failure" if filters else "no failures"
            say(f"{_headline(last)} It has {what}; an earlier one has.\n", err=as_csv or as_json)
        if as_csv:
            _say_csv(matches, limit)
        elif as_json:
            say_json(
                {
                    "last_batch": last._asdict(),
                    "batch": shown and shown._asdict(),
                    "total": matches.total,
                    "summary": [group._asdict() for group in matches.groups],
                    "failures": [failure._asdict() for failure in matches.listed(limit)],
                }
            )
        else:
            _say_batch(shown)
            if matches.total:
                _say_matches(reader, matches, limit, filters, names_batch=not shown)
            else:
                _say_no_match(reader, filters, shown)


def _say_csv(matches: Matches, limit: int) -> None:
    from warehouse.report import spreadsheet  # It is slow to import.

    end = "\n" if sys.stdout.isatty() else "\r\n"
    rows = (spreadsheet.rows(frame, end) for frame in matches.frames(limit))
    for text in chain([spreadsheet.header(FailureRow._fields, end)], rows):
        if not sys.stdout.isatty():
            sys.stdout.buffer.write(text.encode())
        elif text:
            say(text.removesuffix(end))


def _locate_files(filters: dict[str, tuple[Any, ...]]) -> dict[str, tuple[Any, ...]]:
    """A file may be named as the output names it, after its source's folder."""
    paths = [
        name.removeprefix("./").removeprefix("landing/") for name in filters.get("source_file", ())
    ]
    if not any("/" in path for path in paths):
        return filters
    project = here.project()
    known = {*project.landings, *(folder.name for folder in project.landing.glob("*/"))}
    parts = [path.partition("/") for path in paths]
    if not all(name and source in known for source, _, name in parts):
        return filters
    sources, _, names = zip(*parts, strict=True)
    return {"source": sources} | filters | {"source_file": names}


def _choose_batch(
    reader: Reader, asked: str | None, last: BatchRow, filters: search.Filters
) -> BatchRow | None:
    """None stands for all of them."""
    if asked == "all" or (not asked and "source_record_id" in filters):
        return None
    if asked == "last":
        return last
    if not asked:
        newest = search.newest_match(reader, filters)
        if newest is None:
            return None if filters else last
        asked = str(newest)
    if re.fullmatch("[0-9]{1,18}", asked) and (
        found := search.batches(reader, f"batch_id = {asked}")
    ):
        return found[0]
    raise WrongCall(
        f"There is no batch {asked!r}. Give a number up to {last.batch_id}, last or all."
    )


def _headline(batch: BatchRow) -> str:
    status = batch.status.replace("_", " ")
    return f"Batch {batch.batch_id}, of {batch.finished_at:%Y-%m-%d %H:%M} UTC, was {status}."


def _say_batch(batch: BatchRow | None) -> None:
    if batch is None:
        say("All batches.", bold=True)
        return
    say(_headline(batch), colour="red" if batch.status == "blocked" else None, bold=True)
    for line in (batch.reason or "").splitlines():
        say(f"  - {_short(line)}")


def _say_matches(
    reader: Reader, matches: Matches, limit: int, filters: search.Filters, names_batch: bool
) -> None:
    say(f"\n{count_of(matches.total, 'failure')}:", bold=True)
    header = ["severity", "action", "screen", "column", "reason", "failures"]
    say_table(header, matches.groups[:_MOST_GROUPS])
    if len(matches.groups) > _MOST_GROUPS:
        say(f"  ... and {len(matches.groups) - _MOST_GROUPS:,} more kinds.")
    is_cut = 0 < limit < matches.total
    say(f"\nThe worst {limit:,}:" if is_cut else "", bold=True)
    failures = list(matches.listed(limit))
    for failure in failures:
        _say_failure(failure, names_batch)
    if filters.keys() & {"source_record_id", "source_line"}:
        for failure in {failure.place: failure for failure in failures[:_MOST_GROUPS]}.values():
            if waiting := search.still_waiting(reader, failure):
                say(f"\n{one_line(failure.place)} is in {waiting[0]}:", bold=True)
                say(f"  {one_line(waiting[1] or '')}")
    if is_cut:
        say("\nNarrow with --column, --reason, --file, --record...; list all with --csv.")


def _say_failure(failure: FailureRow, names_batch: bool) -> None:
    value = None if failure.value is None else repr(failure.value)
    parts = [
        f"batch {failure.batch_id}" if names_batch else None,
        failure.place,
        failure.source_record_id,
        " = ".join(filter(None, [failure.column_name, value])),
        f"({failure.error_reason}, {failure.action})",
    ]
    colour = {"Fatal": "red", "Warning": "yellow"}.get(failure.severity)
    say("  " + "  ".join(_short(part) for part in parts if part), colour=colour)
    say(f"      {_short(failure.message)}")


def _say_no_match(reader: Reader, filters: search.Filters, batch: BatchRow | None) -> None:
    say("No failure matches." if filters else "No failures.")
    if batch and batch.status == "blocked" and not filters:
        say("A failure that a later batch found again is listed under that batch.")
    for column in (column for column in _NAMED if column in filters):
        known = search.values_of(reader, column)
        for value in filters[column]:
            if known and value not in known:
                say(f"No batch has one with {_NAMED[column]} {value!r}. {suggest(value, known)}")


def _short(text: str) -> str:
    return one_line(text[:_MOST_CHARACTERS]) + "..." * (len(text) > _MOST_CHARACTERS)
