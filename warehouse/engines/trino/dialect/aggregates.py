"""Aggregates with DuckDB's results. They stay nodes, for FILTER and OVER to attach to."""

from sqlglot import exp

from warehouse.engines.trino.dialect.casts import as_text
from warehouse.engines.trino.dialect.nodes import TypeOf, operand, refused_if, verbatim, written
from warehouse.engines.trino.dialect.results import WHOLE, common
from warehouse.engines.trino.dialect.vocabulary import refusal


def rewritten(node: exp.Expr, type_of: TypeOf) -> exp.Expr | None:
    match node:
        case exp.Avg():  # Trino would round the mean of decimals to their scale.
            _wrap(node.this, "CAST({} AS double)", "double")
        case exp.Count() if not node.this:
            node.set("this", exp.Star())
        case exp.CountIf():  # Of no values it is NULL, as a sum is.
            _wrap(node.this, "CAST(CAST({} AS boolean) AS integer)", "integer")
            return exp.Sum(this=node.this)
        case exp.Sum() if type_of(_argument(node.this)) == "boolean":
            _wrap(node.this, "CAST({} AS integer)", "integer")
        case exp.ArgMax() | exp.ArgMin():  # DuckDB passes over a row whose value is NULL.
            _only_where(f"{operand(_argument(node.this))} IS NOT NULL", node.expression, type_of)
        case exp.GroupConcat() if type_of(value := _argument(node.this)) != "varchar":
            if not isinstance(value.parent, exp.Distinct):  # Its ORDER BY must name the value.
                value.replace(verbatim(as_text(value, type_of), "varchar"))
        case exp.Lag() | exp.Lead() if default := node.args.get("default"):
            _check_default(node, default, type_of)
        case exp.Filter() if isinstance(node.parent, exp.Window):  # Trino has none for windows.
            aggregate: exp.Expr = node.this
            if isinstance(aggregate.this, exp.Star):
                aggregate.set("this", exp.Literal.number(1))
            is_keyed = isinstance(aggregate, exp.ArgMax | exp.ArgMin)
            deciding = aggregate.expression if is_keyed else aggregate.this
            _only_where(written(node.expression.this), deciding, type_of)
            return aggregate
    return None


def _check_default(node: exp.Expr, default: exp.Expr, type_of: TypeOf) -> None:
    """DuckDB narrows a default to the value's type, where Trino widens the value."""
    kind, given = type_of(node.this), type_of(default)
    is_fraction = given not in WHOLE and common([given, "double"]) == "double"
    if default.is_number:
        is_fraction = default.to_py() % 1 != 0
    if (is_fraction and kind in WHOLE) or (kind, given) == ("date", "timestamp(6)"):
        raise refusal(node)
    if is_fraction and not kind:
        is_whole = f"typeof({written(node.this)}) IN ('integer', 'bigint')"
        default.replace(verbatim(refused_if(is_whole, node, written(default))))


def _argument(node: exp.Expr) -> exp.Expr:
    """The value within DISTINCT and ORDER BY."""
    if isinstance(node, exp.Order):
        return _argument(node.this)
    value: exp.Expr = node.expressions[0] if isinstance(node, exp.Distinct) else node
    return value


def _wrap(node: exp.Expr, template: str, kind: str) -> None:
    value = _argument(node)
    value.replace(verbatim(template.format(written(value)), kind))


def _only_where(condition: str, node: exp.Expr, type_of: TypeOf) -> None:
    value = _argument(node)
    value.replace(verbatim(f"if({condition}, {written(value)})", type_of(value)))
