"""Casts, which round, and read and write text, as DuckDB's do."""

from sqlglot import exp

from warehouse.engines.trino.dialect import text
from warehouse.engines.trino.dialect.nodes import TypeOf, refused_if, written
from warehouse.engines.trino.dialect.results import FLOATS, WHOLE
from warehouse.engines.trino.dialect.vocabulary import refusal

_Type = exp.DataType.Type
_TYPES = {_Type.TIMESTAMPNTZ: "timestamp(6)", _Type.TIME: "time(6)"}
_NARROW = ("tinyint", "smallint")
_DAY = r"^(\d+)[-/ ](\d\d?)[-/ ](\d\d?)"
_CLOCK = r"(?:[T ]\s*(\d\d?:\d\d?(?::\d\d?(?:\.\d{1,6})?)?)\d*(?:Z| UTC|[+-]\d\d(?::?\d\d)?)?)?$"


def sql_for(node: exp.Expr, type_of: TypeOf) -> str | None:
    if not isinstance(node, exp.Cast):
        return None
    if node.to.this == _Type.TEXT:
        return as_text(node.this, type_of)
    value, given = written(node.this), type_of(node.this)
    kind = _TYPES.get(node.to.this) or written(node.to).lower()
    if isinstance(node, exp.TryCast):
        cast = _converted("TRY_CAST", value, given, node.to, kind)
        if given in (None, "varchar"):
            cast = _leniently(cast, value, kind)
        return f"CAST({cast} AS integer)" if kind in _NARROW else cast
    kind = "integer" if kind in _NARROW else kind
    if isinstance(node.this, exp.Null):
        return f"CAST(NULL AS {kind})"
    return _converted("CAST", value, given, node.to, kind)


def as_text(value: exp.Expr, type_of: TypeOf) -> str:
    kind = type_of(value) or ""
    if kind == "interval":
        raise refusal(value.parent or value)
    if kind.startswith(text.PLAIN) or isinstance(value, exp.Null):
        return f"CAST({written(value)} AS varchar)"
    if kind.startswith("time"):
        return text.of_time(written(value))
    spelled = (text.of_float if kind in FLOATS else text.as_text)(written(value))
    if not kind and isinstance(value.unnest(), exp.Sub):
        return refused_if(f"starts_with(typeof({written(value)}), 'interval')", value, spelled)
    return spelled


def _converted(cast: str, value: str, given: str | None, to: exp.DataType, kind: str) -> str:
    plain = f"{cast}({value} AS {kind})"
    if kind == "time(6)" and given in (None, "timestamp(6)"):
        # Trino loses a second from a timestamp before 1970 that has a fraction.
        return rf"{cast}(regexp_replace(CAST({value} AS varchar), '^\S+-\d\d ') AS {kind})"
    number = f"CAST({value} AS double)"
    if kind in WHOLE:  # A half goes to the even neighbour.
        rounded = f"if(abs({number} % 2) = 0.5, truncate({number}), {number})"
    elif to.this == _Type.DECIMAL:  # DuckDB scales the float; Trino rounds its shortest text.
        scale = f"1e{to.expressions[1].name if to.expressions[1:] else 0}"
        rounded = f"round({number} * {scale}) / {scale}"
    else:
        return plain
    from_float = f"{cast}({rounded} AS {kind})"
    if given in (None, "fraction"):
        return f"if(typeof({value}) IN ('double', 'real'), {from_float}, {plain})"
    return from_float if given in FLOATS else plain


def _leniently(cast: str, value: str, kind: str) -> str:
    """DuckDB reads spellings that Trino does not, and for which TRY_CAST would give NULL."""
    spelled = f"trim(CAST({value} AS varchar))"
    digits = rf"regexp_replace({spelled}, '(?<=\d)_(?=\d)')"
    if kind in WHOLE:
        other = f"TRY_CAST({digits} AS decimal(38, 18))"
    elif kind.startswith("decimal"):
        other = digits
    elif kind in FLOATS:
        # Java takes 12D and 3F for numbers.
        cast = rf"if(NOT regexp_like({spelled}, '[\d.][dDfF]$'), {cast})"
        other = rf"""CASE WHEN regexp_like({spelled}, '(?i)^[+-]?nan$') THEN 'NaN'
            WHEN NOT regexp_like({spelled}, '[\d.][dDfF]$')
            THEN regexp_replace({digits}, '(?i)inf(inity)?$', 'Infinity') END"""
    elif kind == "boolean":
        other = f"""CASE WHEN lower({spelled}) IN ('y', 'yes') THEN TRUE
            WHEN lower({spelled}) IN ('n', 'no') THEN FALSE END"""
    elif kind == "time(6)":
        other = f"regexp_replace({spelled}, '{_DAY}{_CLOCK}', '$4')"
    else:
        other = f"trim(regexp_replace({spelled}, '{_DAY}{_CLOCK}', '$1-$2-$3 $4'))"
        other = f"TRY_CAST({other} AS timestamp(6))"
    return f"coalesce({cast}, TRY_CAST({other} AS {kind}))"
