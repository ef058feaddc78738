"""Expressions that SQLGlot leaves untranslated, or translates to something that differs."""

from sqlglot import exp

from warehouse.engines.trino.dialect import aggregates, arithmetic, casts, strings, text, times
from warehouse.engines.trino.dialect.nodes import TypeOf, verbatim, written


def rewritten(node: exp.Expr, type_of: TypeOf) -> exp.Expr | None:
    """What must stand for a node whose children are done, if anything."""
    for rewrite in _REWRITES:
        if sql := rewrite(node, type_of):
            return verbatim(sql, type_of(node))
    return aggregates.rewritten(node, type_of)


def _of_any_type(node: exp.Expr, _: TypeOf) -> str | None:
    match node:
        case exp.Is() if isinstance(node.expression, exp.Boolean):
            return f"coalesce(({written(node.this)}) = {written(node.expression)}, FALSE)"
        case exp.NullSafeEQ() | exp.NullSafeNEQ():
            # Hides it from Trino 434's dynamic filters, which lose rows if one side is all NULL.
            return f"coalesce({written(node)}, FALSE)"
        case exp.Greatest() | exp.Least():
            return _extreme(node)
        case exp.TableFromRows():  # Only a QUALIFY that was spelled out makes one.
            column = node.meta["without"]
            return f"TABLE(exclude_columns(TABLE({written(node.this)}), DESCRIPTOR({column})))"
        case exp.Anonymous() if node.name.lower() == "hash":
            return text.hashed([written(value) for value in node.expressions])
    return None


def _extreme(node: exp.Expr) -> str:
    """DuckDB's greatest and least pass over a NULL, where Trino's return it."""
    values = [written(value) for value in (node.this, *node.expressions)]
    filled = [f"coalesce({', '.join([*values[n:], *values[:n]])})" for n in range(len(values))]
    return f"{node.key}({', '.join(filled)})" if len(values) > 1 else f"({values[0]})"


_REWRITES = (_of_any_type, casts.sql_for, strings.sql_for, times.sql_for, arithmetic.sql_for)
