"""Functions of text, with DuckDB's results at the edges too."""

from sqlglot import exp

from warehouse.engines.trino.dialect import patterns, text
from warehouse.engines.trino.dialect.casts import as_text
from warehouse.engines.trino.dialect.nodes import TypeOf, is_at_least, operand, written
from warehouse.engines.trino.dialect.vocabulary import refusal
from warehouse.sql import literal

# DuckDB trims Unicode's spaces, but no tab or line break.
_SPACES = (0x20, 0xA0, 0x1680, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000)
_TRIMMED = "U&'" + "".join(rf"\{space:04X}" for space in _SPACES) + "'"


def sql_for(node: exp.Expr, type_of: TypeOf) -> str | None:
    match node:
        case exp.DPipe():
            return f"({as_text(node.left, type_of)} || {as_text(node.right, type_of)})"
        case exp.Concat():
            parts = (f"coalesce({as_text(part, type_of)}, '')" for part in node.expressions)
            return f"({' || '.join(parts)})"
        case exp.JSONObject():
            pairs = [(pair.name, _member(pair.expression, type_of)) for pair in node.expressions]
            return text.as_json(pairs)
        case exp.Contains() if type_of(node.this) == "array":
            return f"contains({written(node.this)}, {written(node.expression)})"
        case exp.Contains():
            return f"(strpos({written(node.this)}, {written(node.expression)}) > 0)"
        case exp.Length() if type_of(node.this) == "array":
            return f"cardinality({written(node.this)})"
        case exp.Left() if not is_at_least(node.expression, 0):
            value, count = written(node.this), operand(node.expression)
            return f"substr({value}, 1, if({count} < 0, length({value}) + {count}, {count}))"
        case exp.SHA2():
            return f"lower(to_hex(sha256(to_utf8({written(node.this)}))))"
        case exp.Substring():
            return _substring(node)
        case exp.Trim() if not node.expression:
            return f"trim({node.text('position') or 'BOTH'} {_TRIMMED} FROM {written(node.this)})"
        case exp.Replace() if not (node.expression.is_string and node.expression.name):
            unchanged = f"if({operand(node.args['replacement'])} IS NOT NULL, {written(node.this)})"
            return f"if({operand(node.expression)} = '', {unchanged}, {written(node)})"
        case exp.Split() if not node.expression.is_string:
            value = operand(node.this)
            is_whole = f"{operand(node.expression)} IS NULL AND {value} IS NOT NULL"
            return f"if({is_whole}, ARRAY[{value}], {written(node)})"
        case exp.SplitPart():
            return _part(node)
        case exp.RegexpLike():
            if (pattern := patterns.for_trino(node.expression.name)) is None:
                raise refusal(node)
            return f"regexp_like({written(node.this)}, {literal(pattern)})"
    return None


def _member(value: exp.Expr, type_of: TypeOf) -> str:
    """JSON has no times, so they go in as text."""
    if (type_of(value) or "time").startswith("time"):
        is_time = f"starts_with(typeof({written(value)}), 'time')"
        spelled = text.of_time(written(value))
        return f"if({is_time}, CAST({spelled} AS json), CAST({written(value)} AS json))"
    return written(value)


def _substring(node: exp.Substring) -> str | None:
    """DuckDB cuts a range that may begin outside the text, or run backwards. Trino gives ''."""
    start, length = node.args.get("start") or exp.Literal.number(1), node.args.get("length")
    if is_at_least(start, 1) and (not length or is_at_least(length, 0)):
        return None
    value, at = written(node.this), operand(start)
    at = f"if({at} < 0, length({value}) + 1 + {at}, {at})"
    if not length:
        return f"substr({value}, greatest({at}, 1))"
    first = f"greatest({at} + least({written(length)}, 0), 1)"
    return f"substr({value}, {first}, {at} + greatest({written(length)}, 0) - {first})"


def _part(node: exp.SplitPart) -> str:
    """A part that is not there is '', and a negative number counts from the end."""
    given = (node.this, node.args["delimiter"], node.args["part_index"])
    value, delimiter, number = map(operand, given)
    part = written(node)
    if not is_at_least(given[2], 1):
        from_end = f"element_at(split({value}, {delimiter}), {number})"
        part = f"CASE WHEN {number} > 0 THEN {part} WHEN {number} < 0 THEN {from_end} END"
    tests = [f"{operand(one)} IS NOT NULL" for one in given if not isinstance(one, exp.Literal)]
    return f"if({' AND '.join(tests) or 'TRUE'}, coalesce({part}, ''))"
