"""Division and rounding, with DuckDB's results."""

from sqlglot import exp

from warehouse.engines.trino.dialect.nodes import TypeOf, is_at_least, operand, refused_if, written
from warehouse.engines.trino.dialect.results import WHOLE, is_exact


def sql_for(node: exp.Expr, type_of: TypeOf) -> str | None:
    match node:
        case exp.IntDiv() if type_of(node) != "double":
            # Not by way of a double, which would round large numbers.
            quotient = f"({operand(node.left)} / {operand(node.right)})"
            if type_of(node) in WHOLE:
                return quotient
            return refused_if(f"starts_with(typeof{quotient}, 'decimal')", node, quotient)
        case exp.Div() | exp.IntDiv():
            return f"(CAST({written(node.left)} AS double) / {operand(node.right)})"
        case exp.Floor() | exp.Ceil() if type_of(node.this) in WHOLE:
            return f"CAST({written(node.this)} AS double)"
        case exp.Round() if (places := node.args.get("decimals")) and not is_exact(type_of(node)):
            if is_at_least(places, 1) or not places.is_int:
                return _rounded(operand(node.this), operand(places))
    return None


def _rounded(value: str, places: str) -> str:
    """The double 2.675 is a little less than that. Trino scales it to 267.5, and so rounds up.

    Splitting it in two short halves gives the error of that scaling exactly. A false tie is then
    nudged towards zero, by arithmetic that leaves a value of another type in its type.
    """
    scale, high = f"power(10, {places})", "CAST(CAST(__x AS real) AS double)"
    error = f"({high} * {scale} - __x * {scale}) + (__x - {high}) * {scale}"
    is_false_tie = (
        f"any_match(ARRAY[abs(CAST({value} AS double))], "
        f"__x -> __x * {scale} % 1 = 0.5 AND {error} < 0)"
    )
    nudged = f"{value} - {value} / {2**51}"
    return f"round(if(typeof({value}) = 'double' AND {is_false_tie}, {nudged}, {value}), {places})"
