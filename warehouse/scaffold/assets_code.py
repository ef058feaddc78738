"""The text of a proposed project's assets/ package."""

import re
from collections.abc import Sequence
from functools import cache

import duckdb

from warehouse.scaffold import names
from warehouse.scaffold.checks_code import model_names
from warehouse.scaffold.proposal import Column, Link, Proposal
from warehouse.scaffold.python_text import (
    Code,
    assignment,
    call,
    importing,
    listed,
    literal,
    module,
)
from warehouse.sql import quote


def assets_files(tables: Sequence[Proposal]) -> dict[str, str]:
    dimensions = sorted((table for table in tables if table.is_dimension), key=_depth)
    facts = [table for table in tables if not table.is_dimension]
    queries: dict[Proposal, str] = {}
    for table in (table for table in tables if table.header or table.cut_from):
        taken = {*(each.source for each in tables), *queries.values()}
        queries[table] = names.free(f"{table.name}_{'joined' if table.header else 'list'}", taken)
    return {
        "assets/__init__.py": _star(dimensions, facts),
        "assets/staging.py": _staging(tables, queries),
        "assets/dimensions.py": _dimensions(dimensions, queries),
        "assets/facts.py": _facts(facts, queries),
        "assets/presentation.py": module(
            "Tables for readers: declare each as a Mart, and list it in the star's marts=.", []
        ),
    }


def _star(dimensions: list[Proposal], facts: list[Proposal]) -> str:
    groups = {"dimensions": [t.name for t in dimensions], "facts": [t.name for t in facts]}
    imports = [importing(f"assets.{group}", members) for group, members in groups.items()]
    star = call("Warehouse", **{group: listed(members) for group, members in groups.items()})
    return module(
        "The star.",
        [*imports, "from warehouse import Warehouse"],
        assignment("star", star) + "\ndefs = star.definitions()",
    )


def _staging(tables: Sequence[Proposal], queries: dict[Proposal, str]) -> str:
    sources = []
    for table, model in model_names(tables).items():
        settings = table.file_settings() | table.value_settings()
        given = {setting: literal(value) for setting, value in settings.items()}
        source = call("Source", literal(table.source), f"schemas.{model}", **given)
        sources.append(assignment(table.source, source))
    imports = importing("warehouse", ["Source", *["Query"] * bool(queries)])
    return module(
        "Where records come from. Each source reads the files in landing/<name>/.",
        ["from checks import schemas", imports],
        "\n".join(sources),
        *(_query(name, table) for table, name in queries.items()),
    )


def _query(name: str, table: Proposal) -> str:
    origin = table.cut_from or table
    if table.header:
        header, pairs = (
            table.header.target,
            zip(table.header.columns, table.header.target.key, strict=True),
        )
        sources = [origin.source, header.source]
        lines = [
            f"SELECT l.*, {', '.join(f'h.{_sql(column.name)}' for column in table.borrowed)}",
            f"FROM {_sql(origin.source)} AS l",
            f"LEFT JOIN {_sql(header.source)} AS h ON "
            + " AND ".join(f"h.{_sql(key.name)} = l.{_sql(ours.name)}" for ours, key in pairs),
        ]
    else:
        sources = [origin.source]
        lines = [
            f"SELECT {', '.join(_sql(column.name) for column in table.columns)}",
            f"FROM {_sql(origin.source)} WHERE {_sql(table.key[0].name)} IS NOT NULL",
        ]
    text = "\n    ".join(['"""', *lines, '"""'])
    return assignment(name, call("Query", literal(name), text, sources=listed(sources)))


def _dimensions(dimensions: list[Proposal], queries: dict[Proposal, str]) -> str:
    declared = (
        _table(
            "Dimension",
            table,
            queries.get(table, table.source),
            type2=literal([column.name for column in table.type2]),
            duplicates=literal("last") if table.cut_from else None,
        )
        for table in dimensions
    )
    return module("Who and what the facts are about.", _imports("Dimension", dimensions), *declared)


def _facts(facts: list[Proposal], queries: dict[Proposal, str]) -> str:
    targets = (link.target.name for table in facts for link in table.links)
    rules = ["from checks import rules"] * any(table.is_steady for table in facts)
    declared = (
        _table(
            "Fact",
            table,
            queries.get(table, table.source),
            date=_named([table.date] if table.date else []),
            dates=literal({role: column.name for role, column in table.dates.items()}),
            rules=f"rules.{table.name}_rules" if table.is_steady else None,
        )
        for table in facts
    )
    imports = _imports("Fact", facts, importing("assets.dimensions", targets), *rules)
    return module("What is measured.", imports, *declared)


def _imports(kind: str, tables: list[Proposal], *others: str) -> list[str]:
    kinds = [kind, *["Reference"] * any(table.links for table in tables)]
    return ["from assets import staging", *others, importing("warehouse", kinds)] if tables else []


def _table(kind: str, table: Proposal, source: str, **settings: Code | None) -> str:
    declaration = call(
        kind,
        literal(table.name),
        f"staging.{source}",
        key=_named(table.key),
        changed_at=_named([table.changed_at] if table.changed_at else []),
        **settings,
        references=listed(_reference(table, link) for link in table.links),
    )
    return assignment(table.name, declaration)


def _reference(table: Proposal, link: Link) -> Code:
    target = literal("self") if link.target is table else link.target.name
    role = literal(link.role) if link.role != link.target.name else None
    return call("Reference", target, _named(link.columns), role=role)


def _named(columns: list[Column]) -> Code:
    return literal(columns[0].name if len(columns) == 1 else [column.name for column in columns])


def _depth(table: Proposal) -> int:
    return 1 + max((_depth(k.target) for k in table.links if k.target is not table), default=0)


def _sql(name: str) -> str:
    return name if re.fullmatch(r"[a-z0-9_]+", name) and name not in _keywords() else quote(name)


@cache
def _keywords() -> set[str]:
    with duckdb.connect() as connection:
        found = connection.execute("SELECT keyword_name FROM duckdb_keywords()").fetchall()
    return {word for (word,) in found}
