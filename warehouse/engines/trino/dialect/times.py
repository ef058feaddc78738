"""Dates, timestamps and intervals, with DuckDB's results and types."""

from sqlglot import exp

from warehouse.engines.trino.dialect.formats import formatted
from warehouse.engines.trino.dialect.nodes import TypeOf, operand, refused_if, written
from warehouse.engines.trino.dialect.results import WHOLE
from warehouse.engines.trino.dialect.vocabulary import refusal

_UNITS = {unit: f"'1' {unit}" for unit in ("year", "month", "day", "hour", "minute", "second")}
_UNITS |= {"quarter": "'3' month", "week": "'7' day", "millisecond": "'0.001' second"}
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.In)


def sql_for(node: exp.Expr, type_of: TypeOf) -> str | None:
    match node:
        case exp.Interval():
            return f"({_count(node, type_of)} * INTERVAL {_UNITS[_unit(node)]})"
        case exp.Mul() if type_of(node) == "interval":
            span, factor = sorted((node.left, node.right), key=lambda n: type_of(n) != "interval")
            return f"({_whole(factor, node, type_of)} * {operand(span)})"
        case exp.Add() | exp.Sub():
            return _sum(node, type_of)
        case exp.DateTrunc() | exp.TimestampTrunc():
            return f"date_trunc('{_unit(node)}', {_stamp(node.this)})"
        case exp.DateDiff():
            return _difference(node)
        case exp.TimeToStr():
            if text := formatted(_stamp(node.this), node.text("format")):
                return text
            raise refusal(node)
        case exp.Anonymous():
            return _function(node)
        case exp.Literal() if node.is_string and isinstance(node.parent, _COMPARISONS):
            other = node.parent.this
            if other is not node and (kind := type_of(other)) in ("date", "timestamp(6)"):
                return f"CAST({written(node)} AS {kind})"
    return None


def _stamp(value: exp.Expr) -> str:
    """Where DuckDB turns a date into a timestamp, and Trino would keep it a date."""
    return f"CAST({written(value)} AS timestamp(6))"


def _unit(node: exp.Expr) -> str:
    unit = node.text("unit").lower().removesuffix("s")
    if unit not in _UNITS:
        raise refusal(node)
    return unit


def _count(node: exp.Interval, type_of: TypeOf) -> str:
    """DuckDB drops a fraction, except of seconds, which it keeps more finely than Trino can."""
    count = node.this
    if count.is_string and not count.name.strip().lstrip("+-").isdecimal():
        raise refusal(node)
    if count.is_string or type_of(count) in WHOLE:
        return f"CAST({written(count)} AS bigint)"
    if _unit(node).endswith("second"):
        return _whole(count, node, type_of)
    return f"CAST(truncate(CAST({written(count)} AS double)) AS bigint)"


def _whole(number: exp.Expr, within: exp.Expr, type_of: TypeOf) -> str:
    if (kind := type_of(number)) in WHOLE:
        return operand(number)
    if kind:
        raise refusal(within)
    is_other = f"typeof({written(number)}) NOT IN ('integer', 'bigint')"
    return refused_if(is_other, within, f"CAST({written(number)} AS bigint)")


def _sum(node: exp.Add | exp.Sub, type_of: TypeOf) -> str | None:
    left, right, sign = node.left, node.right, "+" if isinstance(node, exp.Add) else "-"
    if sign == "+" and (type_of(left) == "interval" or type_of(right) == "date"):
        left, right = right, left
    first, second = type_of(left), type_of(right)
    if second == "interval" and first not in ("interval", "time(6)"):
        moved = f"({_stamp(left)} {sign} {operand(right)})"
        if first:
            return moved
        # Trino would put a time of day on today's date.
        return refused_if(f"starts_with(typeof({written(left)}), 'time(')", node, moved)
    if first == second == "date" and sign == "-":
        return f"date_diff('day', {written(right)}, {written(left)})"
    if first == "date" and second in WHOLE:
        return f"date_add('day', {sign}({written(right)}), {written(left)})"
    return None


def _difference(node: exp.DateDiff) -> str:
    """DuckDB counts the boundaries crossed, but for weeks, whole spans of seven days."""
    unit = _unit(node)
    step = "day" if unit == "week" else unit
    start, end = (f"date_trunc('{step}', {_stamp(one)})" for one in (node.expression, node.this))
    steps = f"date_diff('{step}', {start}, {end})"
    return f"({steps} / 7)" if unit == "week" else steps


def _function(node: exp.Anonymous) -> str | None:
    match node.name.lower(), node.expressions:
        case "isoyear", [day]:
            return f"year_of_week({written(day)})"
        case "timezone", [zone, exp.Anonymous(expressions=[own_zone, stamp])]:
            instant = f"with_timezone({written(stamp)}, {written(own_zone)})"
            return f"CAST(at_timezone({instant}, {written(zone)}) AS timestamp(6))"
        case "timezone", [_, _] if isinstance(node.parent, exp.Anonymous):
            # What one alone does depends on the type of its argument; the outer takes both.
            if node.parent.name.lower() == "timezone":
                return None
    raise refusal(node)
