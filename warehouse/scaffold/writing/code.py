"""The Python files of a proposed project: templates filled in, then tidied by Ruff.

In a template, whatever came from the user's files is a name that `names` made, or goes through
the filter `python` or `comment`.
"""

import re
import subprocess
import sys
import textwrap
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from warehouse.scaffold import names
from warehouse.scaffold.profiling.column_types import MONEY
from warehouse.scaffold.proposal import Column, Proposal
from warehouse.scaffold.writing.examples import example_lines, example_name
from warehouse.sql import quote

_WIDTH = 100
_TIMES = {"date", "datetime", "time"}
_OURS_LAST = "lint.isort.known-first-party=['assets', 'checks', 'warehouse']"


def project_code(tables: Sequence[Proposal]) -> dict[str, str]:
    """The text of each file, by its path in the project."""
    models: dict[Proposal, str] = {}
    queries: dict[Proposal, str] = {}
    for table in tables:
        if table.files:
            name = table.source.title().replace("_", "")
            models[table] = names.free(name, {"Money", "Annotated", *models.values()})
        if table.header or table.cut_from:
            name = f"{table.name}_{'joined' if table.header else 'list'}"
            queries[table] = names.free(name, {*(t.source for t in tables), *queries.values()})
    columns = [column for table in tables for column in table.columns]
    templates = Environment(loader=PackageLoader(__package__), undefined=StrictUndefined)
    templates.trim_blocks = templates.lstrip_blocks = True
    templates.filters |= {"python": _python, "comment": _comment, "sql": _sql, "type": _type}
    templates.filters |= {"example_name": example_name, "example_lines": example_lines}
    templates.globals |= {
        "zip": zip,
        "models": models,
        "queries": queries,
        "dimensions": sorted((table for table in tables if table.is_dimension), key=_depth),
        "facts": [table for table in tables if not table.is_dimension],
        "has_money": any(column.dtype == MONEY for column in columns),
        # A field called `date` would hide the type of that name.
        "prefix": "dt." * any(column.name in _TIMES for column in columns),
    }
    paths = templates.list_templates(filter_func=lambda path: path.endswith(".py.jinja"))
    return _tidied({p.removesuffix(".jinja"): templates.get_template(p).render() for p in paths})


def _tidied(files: dict[str, str]) -> dict[str, str]:
    """Drop the imports that are not needed, sort the others, and format."""
    with TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text, encoding="utf-8")
        for step in (["check", "--fix-only", "--select=I,F401"], ["format"]):
            options = ["--isolated", "--no-cache", "--quiet", f"--line-length={_WIDTH}"]
            command = [sys.executable, "-m", "ruff", *step, *options, "--config", _OURS_LAST]
            subprocess.run([*command, *files], cwd=folder, check=True)
        return {name: Path(folder, name).read_text(encoding="utf-8") for name in files}


def _python(value: object) -> str:
    """A literal. A column is written as its name."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_python(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_python, value))}]"
    return repr(value.name if isinstance(value, Column) else value)


def _comment(text: str) -> str:
    """Wrapping turns every kind of line end into a space, so the text stays a comment."""
    return textwrap.fill(text, _WIDTH, initial_indent="    # ", subsequent_indent="    # ")


def _type(column: Column, prefix: str) -> str:
    if isinstance(dtype := column.dtype, pl.Decimal):
        annotation = f"Annotated[pl.Decimal, {dtype.precision}, {dtype.scale}]"
        return "Money" if dtype == MONEY else annotation
    name = dtype.to_python().__name__
    return prefix * (name in _TIMES) + name


def _depth(table: Proposal) -> int:
    return 1 + max((_depth(k.target) for k in table.links if k.target is not table), default=0)


def _sql(named: str | Column) -> str:
    name = named.name if isinstance(named, Column) else named
    return name if re.fullmatch(r"[a-z0-9_]+", name) and name not in _keywords() else quote(name)


@cache
def _keywords() -> set[str]:
    with duckdb.connect() as connection:
        found = connection.execute("SELECT keyword_name FROM duckdb_keywords()").fetchall()
    return {word for (word,) in found}
