"""What the rewrites share: writing a node as Trino's SQL, and making a node of such SQL."""

from collections.abc import Callable

from sqlglot import ErrorLevel, exp

from warehouse.engines.trino.dialect.vocabulary import refusal
from warehouse.sql import literal

TypeOf = Callable[[exp.Expr], str | None]
"""An expression's type, where that is certain."""


def written(node: exp.Expr) -> str:
    return node.sql("trino", identify=True, comments=False, unsupported_level=ErrorLevel.RAISE)


def operand(node: exp.Expr) -> str:
    """Written so that it binds more tightly than any operator."""
    is_tight = isinstance(node, exp.Column | exp.Literal | exp.Paren | exp.Var)
    return written(node) if is_tight else f"({written(node)})"


def verbatim(sql: str, kind: str | None = None) -> exp.Expr:
    """Trino's SQL as a node, which may know its type. It must bind as tightly as a call does."""
    node = exp.Var(this=sql)
    node.meta["type"] = kind
    return node


def refused_if(condition: str, node: exp.Expr, otherwise: str) -> str:
    """A refusal that depends on a type which only Trino knows."""
    return f"if({condition}, fail({literal(str(refusal(node)))}), {otherwise})"


def is_at_least(node: exp.Expr, least: int) -> bool:
    """Whether this is a whole number, written out, and no smaller."""
    return node.is_int and int(node.to_py()) >= least
