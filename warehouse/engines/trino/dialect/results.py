"""The type of an operator's or a function's result, from those of its arguments.

Only what a rewrite asks is exact. `bigint` stands for any whole number, `double` for any float,
`decimal` for one of any size, and `fraction` for either of the last two.
"""

from collections.abc import Iterable

from sqlglot import exp

from warehouse.engines.trino.dialect.nodes import TypeOf

WHOLE = ("tinyint", "smallint", "integer", "bigint")
FLOATS = ("real", "double")

_FIXED = {
    "varchar": """
        Concat DPipe GroupConcat JSONObject Left Lower Pad Replace SplitPart Substring TimeToStr
        SHA2 Trim Upper
    """,
    "bigint": """
        Count CountIf DateDiff Day DayOfWeek DayOfWeekIso DayOfYear DenseRank Extract Hour Length
        Minute Month Ntile Quarter Rank RowNumber Week Year
    """,
    "boolean": """
        And Between Boolean Contains EQ Exists GT GTE ILike In Is Like LogicalAnd LogicalOr LT LTE
        NEQ Not NullSafeEQ NullSafeNEQ Or RegexpLike StartsWith
    """,
    "double": "Avg Div Pow Sqrt Stddev StddevPop StddevSamp",
    "timestamp(6)": "DateTrunc TimestampTrunc",
    "date": "CurrentDate",
    "interval": "Interval",
    "array": "Split",
}
_OF_CLASS = {name: kind for kind, names in _FIXED.items() for name in names.split()}
_OF_NAME = {"hash": "bigint", "isoyear": "bigint", "timezone": "timestamp(6)"}
_PASS_ON = """
    Abs Alias ArgMax ArgMin Filter FirstValue IgnoreNulls Lag LastValue Lead Max Min Neg Nullif
    Paren Round Window
"""
_AS_FIRST = set(_PASS_ON.split())


def result_of(node: exp.Expr, type_of: TypeOf) -> str | None:
    name = type(node).__name__
    if name in _AS_FIRST:
        return type_of(node.this)
    match node:
        case exp.Literal() if node.is_string:
            return "varchar"
        case exp.Literal():
            return "bigint" if node.is_int else "double" if "e" in node.name.lower() else "decimal"
        case exp.Anonymous():
            return _OF_NAME.get(node.name.lower())
        case exp.Sum():
            return "bigint" if (kind := type_of(node.this)) == "boolean" else kind
        case exp.Floor() | exp.Ceil():
            return "double" if (kind := type_of(node.this)) in WHOLE else kind or "fraction"
        case exp.Add() | exp.Sub() | exp.Mul() | exp.Mod() | exp.IntDiv():
            return _of_arithmetic(node, type_of(node.left), type_of(node.right))
        case exp.Coalesce() if type_of(node.this) == "varchar":
            return "varchar"
    if choices := _choices(node):
        return common(type_of(one) for one in choices if one and not isinstance(one, exp.Null))
    return _OF_CLASS.get(name)


def common(kinds: Iterable[str | None]) -> str | None:
    """The type that holds values of all of these."""
    families = set(map(_family, found := set(kinds)))
    if len(found) == 1:
        return found.pop()
    widest_first = ("double", "fraction", "decimal", "bigint")
    if families and families <= set(widest_first):
        return next(kind for kind in widest_first if kind in families)
    return None


def is_exact(kind: str | None) -> bool:
    return _family(kind) in ("bigint", "decimal")


def _family(kind: str | None) -> str | None:
    if kind and kind.startswith("decimal"):
        return "decimal"
    return "bigint" if kind in WHOLE else "double" if kind in FLOATS else kind


def _choices(node: exp.Expr) -> list[exp.Expr | None]:
    """The arguments of which the result is one."""
    match node:
        case exp.Coalesce() | exp.Greatest() | exp.Least():
            return [node.this, *node.expressions]
        case exp.If():
            return [node.args["true"], node.args.get("false")]
        case exp.Case():
            return [*(branch.args["true"] for branch in node.args["ifs"]), node.args.get("default")]
    return []


def _of_arithmetic(node: exp.Expr, left: str | None, right: str | None) -> str | None:
    kinds = {_family(left), _family(right)}
    if isinstance(node, exp.IntDiv):  # Of anything but whole numbers, it is plain division.
        is_plain = kinds & {"decimal", "double", "fraction"}
        return "double" if is_plain else "bigint" if kinds == {"bigint"} else None
    if "interval" in kinds:
        if isinstance(node, exp.Mul) or left == right:
            return "interval"
        return "time(6)" if "time(6)" in kinds else "timestamp(6)"
    if "timestamp(6)" in kinds and isinstance(node, exp.Sub):
        return "interval" if right else None
    if kinds == {"date"}:
        return "bigint"
    return "date" if kinds == {"date", "bigint"} else common([left, right])
