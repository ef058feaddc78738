"""`warehouse init`: a new project, from the sample or from the user's files."""

import codecs
import shlex
import textwrap
from pathlib import Path

import click

from warehouse.cli.output import count_of, one_line, say
from warehouse.problems import WrongCall
from warehouse.scaffold import folder

_WIDTH = 100


def _known(_context: click.Context, _option: click.Parameter, encoding: str | None) -> str | None:
    try:
        return encoding and codecs.lookup(encoding).name
    except LookupError:
        raise click.BadParameter("try cp1252 or utf-16.") from None


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.argument(
    "files", metavar="[--from FILE...]", nargs=-1, type=click.Path(exists=True, path_type=Path)
)
@click.option("--from", "infers", is_flag=True, help="Infer a star from these files or folders.")
@click.option("--encoding", callback=_known, help="That of any text file which is not UTF-8.")
def init(directory: Path, files: tuple[Path, ...], infers: bool, encoding: str | None) -> None:
    """Start a project in DIR: a sample star, or a first star for your own files."""
    if infers != bool(files) or (encoding and not infers):
        raise WrongCall("Name the folder, then your files: warehouse init DIR --from FILE...")
    folder.check_room(directory)
    kept = folder.write(directory, _inferred(files, encoding) if infers else folder.sample())
    what = "a first star" if infers else "the sample star"
    say(f"Wrote {what} to {directory.absolute()}.", colour="green", bold=True)
    if kept:
        say(f"Left as they were: {', '.join(kept)}.")
    say("Check the guesses in assets/ and checks/, then:" if infers else "Next:")
    if directory.resolve() != Path.cwd():
        say(f"  cd {shlex.quote(str(directory))}")
    say("  warehouse load")


def _inferred(files: tuple[Path, ...], encoding: str | None) -> folder.Files:
    from warehouse.scaffold.inference import infer
    from warehouse.scaffold.profiling.sources import gather, landing
    from warehouse.scaffold.writing.account import guesses
    from warehouse.scaffold.writing.code import project_code

    sources, left_out = gather(files, encoding)
    tables = infer(sources, lambda doing: say(f"{doing} ...", err=True))
    say(err=True)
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
    landed = {name: path for table in sources for name, path in landing(table).items()}
    package = {name: path for name, path in folder.sample().items() if name == "checks/__init__.py"}
    return {**package, **project_code(tables), **landed}


def _say_items(items: list[str]) -> None:
    for item in items:
        say(textwrap.fill(one_line(item), _WIDTH, initial_indent="  - ", subsequent_indent="    "))
    say()
