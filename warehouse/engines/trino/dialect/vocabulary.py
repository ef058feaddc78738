"""The SQL that is known to mean the same on Trino as on DuckDB, once translated.

SQLGlot passes what it does not know through, and some of what it knows differs at the edges, so
everything that is not listed here is refused.
"""

from sqlglot import exp

from warehouse.problems import Problem

_CLAUSES = """
    Alias CTE Column Distinct Except From Group Having Identifier Intersect Join Limit Offset Order
    Ordered Paren Qualify Select Star Subquery Table TableAlias Tuple Union Values Var Where With
    Window WindowSpec Filter IgnoreNulls Explode
"""
_OPERATORS = """
    Add And Between Boolean Case Cast DataType DataTypeParam Div DPipe EQ Escape Exists GT GTE If
    ILike In IntDiv Interval Is Like Literal LT LTE Mod Mul Neg NEQ Not Null NullSafeEQ NullSafeNEQ
    Or Sub TryCast
"""
_AGGREGATES = """
    ArgMax ArgMin Avg Count CountIf GroupConcat LogicalAnd LogicalOr Max Min Stddev StddevPop
    StddevSamp Sum DenseRank FirstValue Lag LastValue Lead Ntile Rank RowNumber
"""
_FUNCTIONS = """
    Abs Ceil Coalesce Floor Greatest Least Nullif Pow Round Sqrt
    Concat Contains JSONKeyValue JSONObject Left Length Lower Pad RegexpLike Replace Split SplitPart
    SHA2 StartsWith Substring Trim Upper
    CurrentDate DateDiff Day DayOfWeek DayOfWeekIso DayOfYear Extract Hour Minute Month Quarter
    DateTrunc TimestampTrunc TimeToStr Week Year
"""
_KNOWN = set(f"{_CLAUSES} {_OPERATORS} {_AGGREGATES} {_FUNCTIONS}".split())
_BY_NAME = {"hash", "isoyear", "timezone"}
_TYPES = "BIGINT BOOLEAN DATE DECIMAL DOUBLE FLOAT INT SMALLINT TEXT TIME TIMESTAMPNTZ TINYINT"

_UNKNOWN_OPTIONS: dict[type[exp.Expr], tuple[str, ...]] = {
    exp.Star: ("except_", "replace", "rename"),
    exp.Join: ("method",),
    exp.Union: ("by_name",),
    exp.With: ("recursive",),
    exp.Table: ("catalog",),
    exp.ArgMax: ("count", "include_nulls"),
    exp.ArgMin: ("count", "include_nulls"),
    exp.RegexpLike: ("flag", "full_match"),
}


def check(tree: exp.Expr) -> None:
    for node in tree.walk():
        if not _is_known(node):
            raise refusal(node)
        if _may_be_refused_later(node):
            node.meta["as written"] = node.sql("duckdb")


def refusal(node: exp.Expr) -> Problem:
    text = node.meta.get("as written") or node.sql("duckdb")
    return Problem(
        f"`{text[:80]}{'...' * (len(text) > 80)}` is not known to mean the same on Trino as on "
        "DuckDB. Write it in the SQL that docs/reference/trino-sql.md lists."
    )


def _may_be_refused_later(node: exp.Expr) -> bool:
    """By then its arguments are translated, and the user would not know them."""
    if isinstance(node, exp.Add | exp.Sub | exp.Mul):
        return any(isinstance(side, exp.Interval) for side in (node.left, node.right))
    return isinstance(
        node, exp.IntDiv | exp.Interval | exp.TimeToStr | exp.DateDiff | exp.RegexpLike
    )


def _is_known(node: exp.Expr) -> bool:
    match node:
        case exp.Anonymous():
            return node.name.lower() in _BY_NAME
        case exp.DataType() if node.is_type("timestampntz", "time") and node.expressions:
            return node.expressions[0].name == "6"
        case exp.RegexpLike() | exp.JSONKeyValue() | exp.TimeToStr() if not _is_spelled_out(node):
            return False
        case exp.DataType():
            return node.this.name in _TYPES.split()
        case exp.GroupConcat():
            return isinstance(node.this, exp.Order) and not _is_windowed(node)
        case exp.Join() if node.kind in ("SEMI", "ANTI"):
            return False
        case exp.Distinct() if node.args.get("on"):
            return False
        case exp.Extract():
            return node.name.lower() in (
                "year",
                "quarter",
                "month",
                "week",
                "day",
                "hour",
                "minute",
            )
    options = _UNKNOWN_OPTIONS.get(type(node), ())
    return type(node).__name__ in _KNOWN and not any(map(node.args.get, options))


def _is_windowed(node: exp.Expr) -> bool:
    call = node.parent if isinstance(node.parent, exp.Filter) else node
    return isinstance(call.parent, exp.Window) and call.arg_key == "this"


def _is_spelled_out(node: exp.Expr) -> bool:
    """A pattern, a format or a key is translated too, so it cannot come from a column."""
    part = {exp.RegexpLike: "expression", exp.TimeToStr: "format", exp.JSONKeyValue: "this"}
    return bool(node.args[part[type(node)]].is_string)
