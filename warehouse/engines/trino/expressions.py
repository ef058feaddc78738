"""Expressions that SQLGlot leaves untranslated, or translates to something that differs."""

from collections.abc import Callable

from sqlglot import ErrorLevel, exp

from warehouse.engines.trino import text
from warehouse.engines.trino.vocabulary import refusal

TypeOf = Callable[[exp.Expr], str | None]
"""An expression's type, where that is certain."""

_Type = exp.DataType.Type
_TYPES = {
    _Type.TINYINT: "integer",
    _Type.SMALLINT: "integer",
    _Type.TIMESTAMPNTZ: "timestamp(6)",
    _Type.TIME: "time(6)",
}
_UNITS = {unit: f"'1' {unit}" for unit in ("year", "month", "day", "hour", "minute", "second")}
_UNITS |= {"quarter": "'3' month", "week": "'7' day", "millisecond": "'0.001' second"}
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.In)


def written(node: exp.Expr) -> str:
    return node.sql("trino", identify=True, comments=False, unsupported_level=ErrorLevel.RAISE)


def verbatim(sql: str, kind: str | None = None) -> exp.Expr:
    """Trino's SQL as a node, which may know its type."""
    node = exp.Var(this=sql)
    node.meta["type"] = kind
    return node


def rewritten(node: exp.Expr, type_of: TypeOf) -> exp.Expr | None:
    """What must stand for a node whose children are done, if anything."""

    def as_text(value: exp.Expr) -> str:
        kind = type_of(value) or ""
        if kind.startswith(text.PLAIN) or isinstance(value, exp.Null):
            return f"CAST({written(value)} AS varchar)"
        return text.as_text(written(value))

    match node:
        case exp.Cast() if node.to.this == _Type.TEXT:
            return verbatim(as_text(node.this), "varchar")
        case exp.Cast() if kind := _TYPES.get(node.to.this):
            cast = "TRY_CAST" if isinstance(node, exp.TryCast) else "CAST"
            return verbatim(f"{cast}({written(node.this)} AS {kind})", kind)
        case exp.DPipe():
            return verbatim(f"({as_text(node.left)} || {as_text(node.right)})", "varchar")
        case exp.Concat():
            parts = (f"coalesce({as_text(part)}, '')" for part in node.expressions)
            return verbatim(f"({' || '.join(parts)})", "varchar")
        case exp.JSONObject():
            pairs = [(pair.name, written(pair.expression)) for pair in node.expressions]
            return verbatim(text.as_json(pairs), "varchar")
        case exp.IntDiv():  # Not by way of a double, which would round large numbers.
            return verbatim(f"({written(node.left)} / {written(node.right)})")
        case exp.Avg():  # Trino would round the mean of decimals to their scale.
            value = node.this.expressions[0] if isinstance(node.this, exp.Distinct) else node.this
            value.replace(verbatim(f"CAST({written(value)} AS double)"))
        case exp.Count() if not node.this:
            node.set("this", exp.Star())
        case exp.Contains():
            return verbatim(f"(strpos({written(node.this)}, {written(node.expression)}) > 0)")
        case exp.SplitPart():
            return verbatim(f"if({written(node.this)} IS NOT NULL, coalesce({written(node)}, ''))")
        case exp.Is() if isinstance(node.expression, exp.Boolean):
            return verbatim(f"coalesce(({written(node.this)}) = {written(node.expression)}, FALSE)")
        case exp.NullSafeEQ() | exp.NullSafeNEQ():
            # Hides it from Trino 434's dynamic filters, which lose rows if one side is all NULL.
            return verbatim(f"coalesce({written(node)}, FALSE)")
        case exp.Greatest() | exp.Least():
            return _extreme(node)
        case exp.Interval():
            return _interval(node)
        case exp.Add() | exp.Sub() if type_of(node.right) == "interval":
            _as_timestamp(node.left)
        case exp.Sub() if type_of(node.left) == type_of(node.right) == "date":
            return verbatim(f"date_diff('day', {written(node.right)}, {written(node.left)})")
        case exp.Add() | exp.Sub() if type_of(node.left) == "date" and node.right.is_int:
            days = node.right.to_py() * (1 if isinstance(node, exp.Add) else -1)
            return verbatim(f"date_add('day', {days}, {written(node.left)})", "date")
        case exp.DateTrunc() | exp.TimestampTrunc():
            _as_timestamp(node.this)
        case exp.Anonymous():
            return _function(node)
        case exp.Literal() if node.is_string and isinstance(node.parent, _COMPARISONS):
            other = node.parent.this
            if other is not node and (kind := type_of(other)) in ("date", "timestamp(6)"):
                return verbatim(f"CAST({written(node)} AS {kind})")
    return None


def _as_timestamp(value: exp.Expr) -> None:
    """Where DuckDB turns a date into a timestamp, and Trino would keep it a date."""
    value.replace(verbatim(f"CAST({written(value)} AS timestamp(6))"))


def _interval(node: exp.Interval) -> exp.Expr:
    unit = _UNITS.get(node.text("unit").lower().removesuffix("s"))
    if not unit:
        raise refusal(node)
    return verbatim(f"(CAST({written(node.this)} AS bigint) * INTERVAL {unit})", "interval")


def _extreme(node: exp.Expr) -> exp.Expr:
    """DuckDB's greatest and least pass over a NULL, where Trino's return it."""
    values = [written(value) for value in (node.this, *node.expressions)]
    filled = [f"coalesce({', '.join([*values[n:], *values[:n]])})" for n in range(len(values))]
    return verbatim(f"{node.key}({', '.join(filled)})" if len(values) > 1 else f"({values[0]})")


def _function(node: exp.Anonymous) -> exp.Expr | None:
    match node.name.lower(), node.expressions:
        case "hash", values:
            return verbatim(text.hashed([written(value) for value in values]), "bigint")
        case "isoyear", [day]:
            return verbatim(f"year_of_week({written(day)})", "bigint")
        case "timezone", [zone, exp.Anonymous(expressions=[own_zone, stamp])]:
            instant = f"with_timezone({written(stamp)}, {written(own_zone)})"
            return verbatim(f"CAST(at_timezone({instant}, {written(zone)}) AS timestamp(6))")
        case "timezone", [_, _] if isinstance(node.parent, exp.Anonymous):
            # What one alone does depends on the type of its argument; the outer takes both.
            if node.parent.name.lower() == "timezone":
                return None
    raise refusal(node)
