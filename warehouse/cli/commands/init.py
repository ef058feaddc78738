"""`warehouse init`: a new project, from the sample or from the user's files."""

import codecs
import re
import shlex
import textwrap
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from warehouse.cli.output import count_of, one_line, say
from warehouse.declarations.sources.date_formats import format_fault
from warehouse.problems import WrongCall
from warehouse.scaffold import folder

_BULLET = textwrap.TextWrapper(100, "  - ", "    ", break_long_words=False, break_on_hyphens=False)
"""It breaks no path."""


def _known(_context: click.Context, _option: click.Parameter, encoding: str | None) -> str | None:
    try:
        return encoding and codecs.lookup(encoding).name
    except LookupError:
        raise click.BadParameter("try cp1252 or utf-16.") from None


def _numbers(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> tuple[int, ...]:
    if text is not None and not re.fullmatch(r"[1-9][0-9]*(,[1-9][0-9]*)*", text):
        raise click.BadParameter("give each column's number of characters, as in 5,20,8.")
    return tuple(map(int, text.split(","))) if text else ()


def _separating(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r'[^"\r\n]+', text):
        raise click.BadParameter("give text with no quote or line break.")
    return text


def _readable(_context: click.Context, _option: click.Parameter, forms: list[str]) -> list[str]:
    for form in forms:
        if fault := format_fault(form):
            raise click.BadParameter(f"{form!r} {fault}.")
    return forms


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.argument(
    "files", metavar="[--from FILE...]", nargs=-1, type=click.Path(exists=True, path_type=Path)
)
@click.option("--from", "infers", is_flag=True, help="Infer a star from these files or folders.")
@click.option("--encoding", callback=_known, help="The encoding of text files that are not UTF-8.")
@click.option(
    "--separator",
    callback=_separating,
    help="The text between fields, if it is not , ; | or a tab.",
)
@click.option("--widths", callback=_numbers, help="The columns of fixed-width text, as in 5,20,8.")
@click.option(
    "--footer",
    type=click.IntRange(0, 100),
    default=0,
    metavar="N",
    help="The last N lines of every text file and sheet are not records.",
)
@click.option("--header/--no-header", default=None, help="Whether the files have a header line.")
@click.option(
    "--decimal",
    type=click.Choice([".", ","]),
    help="The decimal mark, where 1,234 could mean two numbers.",
)
@click.option(
    "--date-format",
    "date_formats",
    multiple=True,
    callback=_readable,
    help="How dates such as 03/04/25 are written, as in '%d/%m/%y'. Repeat it for several forms.",
)
def init(directory: Path, files: tuple[Path, ...], infers: bool, **hints: Any) -> None:
    """Start a project in DIR, from a sample or from your files."""
    if infers != bool(files) or (any(hints.values()) and not infers):
        raise WrongCall("Name the folder, then your files: warehouse init DIR --from FILE...")
    folder.check_room(directory)
    with TemporaryDirectory() as work:
        content = _inferred(files, hints, Path(work)) if infers else folder.sample()
        kept = folder.write(directory, content)
    what = "a first star" if infers else "the sample star"
    say(f"Wrote {what} to {directory.absolute()}.", colour="green", bold=True)
    if kept:
        say(f"Left as they were: {', '.join(kept)}.")
    say("Check the guesses in assets/ and checks/, then:" if infers else "Next:")
    if directory.resolve() != Path.cwd():
        say(f"  cd {shlex.quote(str(directory))}")
    say("  warehouse load")


def _inferred(files: tuple[Path, ...], options: dict[str, Any], work: Path) -> folder.Files:
    from warehouse.scaffold.inference import infer
    from warehouse.scaffold.profiling.sources import gather, landed_names
    from warehouse.scaffold.proposal import Hints
    from warehouse.scaffold.writing.account import guesses
    from warehouse.scaffold.writing.code import project_code

    hints = Hints(**options)
    sources, left_out = gather(files, hints, work)
    tables = infer(sources, hints)
    for table in sorted(tables, key=lambda table: not table.is_dimension):
        kind = "Dimension" if table.is_dimension else "Fact"
        size = f"{count_of(table.rows, 'record')} in {count_of(len(table.files), 'file')}"
        say(f"{kind} {table.name}: {table.kind_reason}.", bold=True)
        _say_items(
            [*[f"From landing/{table.source}/: {size}."] * bool(table.files), *guesses(table)]
        )
    if left_out:
        say("Left out:", colour="yellow", bold=True)
        _say_items(left_out)
    landed = {
        f"landing/{table.source}/{name}": path
        for table in tables
        if table.files
        for name, path in landed_names(table).items()
    }
    package = {name: path for name, path in folder.sample().items() if name == "checks/__init__.py"}
    return {**package, **project_code(tables), **landed}


def _say_items(items: list[str]) -> None:
    for item in items:
        say(_BULLET.fill(one_line(item)))
    say()
