"""Write the reference pages of declarations and commands, from their docstrings and their help.

Run it after changing either. A test fails if the pages are out of date.
"""

import inspect
from pathlib import Path

import click
from docstring_parser import google

from warehouse import api, cli

FOLDER = Path(__file__).with_name("reference")
FIRST = [
    "Warehouse",
    "Source",
    "Query",
    "Dimension",
    "Fact",
    "Bridge",
    "Reference",
    "Mart",
    "Audit",
]
DECLARATIONS = """# Declarations

Import these names from `warehouse`. Wherever a list of columns is asked for, one name will do.
A mistake raises `DeclarationError` as soon as the declaration is made.
[Concepts](../concepts.md) explains the terms. This page is written from the docstrings.
"""
COMMANDS = """# Commands

Run each command in the project's folder. Its exit status is 0 if it did its work or had nothing to
do, 1 if it was blocked or failed, and 2 if the call or a declaration is wrong.
This page is written from `--help`.
"""


def table(header: list[str], rows: list[list[str]]) -> str:
    cells = (
        [" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in [header, *rows]
    )
    first, *lines = (f"| {' | '.join(row)} |\n" for row in cells)
    return f"\n{first}|{'---|' * len(header)}\n{''.join(lines)}" if rows else ""


def default_of(parameter: inspect.Parameter) -> str:
    if parameter.default is parameter.empty:
        return "required"
    is_shown = isinstance(parameter.default, str | int | float) and parameter.default != "default"
    return f"`{parameter.default!r}`".replace("'", '"') if is_shown else ""


def declaration(name: str) -> str:
    declared = getattr(api, name)
    parsed = google.parse(declared.__doc__)
    settings = inspect.signature(getattr(declared, "__dict__", {}).get("__init__", declared))
    rows = [
        [f"`{one.arg_name}`", default_of(settings.parameters[one.arg_name]), one.description]
        for one in parsed.params
    ]
    text = "\n\n".join(filter(None, [parsed.short_description, parsed.long_description]))
    return f"\n## {name}\n\n{text}\n{table(['Setting', 'Default', 'Meaning'], rows)}"


def command(declared: click.Command, name: str) -> str:
    context = click.Context(declared, info_name=name)
    options = [p.get_help_record(context) for p in declared.params if isinstance(p, click.Option)]
    usage = " ".join([name, *declared.collect_usage_pieces(context)])
    listed = table(
        ["Option", "Meaning"], [[f"`{words}`", meaning] for words, meaning in filter(None, options)]
    )
    return f"\n## {name}\n\n`{usage}`\n\n{inspect.cleandoc(declared.help)}\n{listed}"


def pages() -> dict[Path, str]:
    names = [*FIRST, *(name for name in api.__all__ if name not in [*FIRST, "DeclarationError"])]
    commands = {f"warehouse {name}": one for name, one in cli.warehouse.commands.items()}
    commands = {"warehouse": cli.warehouse} | commands
    return {
        FOLDER / "declarations.md": DECLARATIONS + "".join(map(declaration, names)),
        FOLDER / "commands.md": COMMANDS + "".join(command(c, n) for n, c in commands.items()),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
