"""Rewrite a user's SQL so that its days and clock times are those of the warehouse's time zone."""

import re
from collections.abc import Collection, Mapping
from datetime import date

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope

from warehouse import sql
from warehouse.declarations.queries.instants import Rewriter, shifted
from warehouse.declarations.queries.origins import parsed

_OPAQUE = (exp.Dot, exp.Pivot, exp.Columns, exp.Lateral, exp.Unnest)


def in_zone(
    text: str,
    tables: Mapping[str, sql.Columns],
    outputs: sql.Columns,
    zone: str,
    *,
    today: date | None = None,
    clock_times: Collection[tuple[str, str]] = (),
) -> tuple[str, list[str]]:
    """The SQL, and those of its outputs that are instants. It may name its outputs otherwise.

    With `today` it is a mart's or an audit's, whose computed timestamps stay as they are computed.
    A Query's become instants. `clock_times` are the tables' timestamps that are no instants.
    """
    instants = {
        table.lower(): [c for c in _timestamps(columns) if (table, c) not in clock_times]
        for table, columns in tables.items()
    }
    rewriter = Rewriter(instants, zone, today)
    wanted = [] if today else _timestamps(outputs)
    try:
        root = parsed(text, tables)
        if not _is_opaque(root):
            return rewriter.rewrite(root, text, list(outputs), wanted)
    except SqlglotError:
        pass
    # Its columns cannot be followed, so all of them are local inside it.
    named = {
        sql.quote(table): f"""
            SELECT {_listed(columns, instants[table.lower()], zone, "UTC")}
            FROM {"presentation." * bool(today)}{sql.quote(table)}"""
        for table, columns in tables.items()
        if instants[table.lower()] and table.lower() in text.lower()
    }
    passed = {column for columns in instants.values() for column in columns}
    wanted = wanted or [column for column in _timestamps(outputs) if column in passed]
    listed = _listed(outputs, wanted, "UTC", zone)
    result = f"SELECT {listed} FROM ({_unqualified(text)}) AS q ({sql.names(outputs)})"
    return sql.steps(named, result) if named else result, wanted


def _listed(columns: sql.Columns, some: list[str], to: str, of: str) -> str:
    own = {column: sql.quote(column) for column in columns}
    return sql.selecting(own | {column: shifted(own[column], to, of) for column in some})


def _timestamps(columns: sql.Columns) -> list[str]:
    return [column for column, kind in columns.items() if kind.startswith("TIMESTAMP")]


def _unqualified(text: str) -> str:
    return re.sub(r"""('[^']*')|"?\bpresentation"?\.""", r"\1", text, flags=re.IGNORECASE)


def _is_opaque(root: Scope) -> bool:
    parts = [part for scope in root.traverse() for part in scope.set_operation_scopes]
    return not all(
        isinstance(part.expression, exp.Select | exp.SetOperation) for part in [root, *parts]
    ) or any(
        isinstance(node, _OPAQUE)
        or node.args.get("recursive")
        or node.args.get("by_name")
        or (isinstance(node, exp.Select) and node.is_star)
        for node in root.expression.walk()
    )
