"""Values as text, exactly as DuckDB writes them: keys are compared and shown in this form."""

import json

PLAIN = ("varchar", "boolean", "date", "decimal", "tinyint", "smallint", "integer", "bigint")
"""The types that both engines write alike."""

_ARGUMENTS_AT_ONCE = 100


def of_time(value: str) -> str:
    return rf"regexp_replace(CAST({value} AS varchar), '\.0+$|(\.\d*[1-9])0+$', '$1')"


def of_float(value: str) -> str:
    return f"element_at(transform(ARRAY[CAST({value} AS varchar)], __text -> {_FLOAT}), 1)"


def as_text(value: str) -> str:
    """For a value whose type only Trino knows."""
    return f"""CASE
        WHEN starts_with(typeof({value}), 'time') THEN {of_time(value)}
        WHEN typeof({value}) IN ('double', 'real') THEN {of_float(value)}
        ELSE CAST({value} AS varchar) END"""


# Trino writes 1.5E0 and 1.0E20, where DuckDB writes 1.5 and 1e+20.
_FLOAT = r"""CASE
    WHEN regexp_like(__text, 'E(-[1-4]|\d|1[0-5])$') THEN regexp_replace(
        CAST(CAST(CAST(__text AS double) AS decimal(38, 21)) AS varchar), '(\.\d+?)0*$', '$1')
    ELSE replace(replace(regexp_replace(lower(__text), '(?:\.0)?e(-?)(\d+)$',
        __parts -> 'e' || if(__parts[1] = '', '+', '-')
            || lpad(__parts[2], greatest(2, length(__parts[2])), '0')
    ), 'infinity', 'inf'), 'e+00', '.0') END"""


def as_json(pairs: list[tuple[str, str]]) -> str:
    """An object with its keys in this order, which Trino's own json_object does not keep."""
    members = [
        "'" + json.dumps(key, ensure_ascii=False).replace("'", "''") + f":' || {_json(value)}"
        for key, value in pairs
    ]
    return f"('{{' || {_joined(members)} || '}}')"


def hashed(values: list[str]) -> str:
    """Not DuckDB's hash, but the load compares hashes only with others of the same batch."""
    text = _joined([_json(f"CAST({value} AS varchar)") for value in values])
    return f"from_big_endian_64(xxhash64(to_utf8({text})))"


def _json(value: str) -> str:
    return f"coalesce(json_format(CAST({value} AS json)), 'null')"


def _joined(texts: list[str]) -> str:
    """Trino limits the number of a function's arguments."""
    if len(texts) > _ARGUMENTS_AT_ONCE:
        texts = [*texts[: _ARGUMENTS_AT_ONCE - 1], _joined(texts[_ARGUMENTS_AT_ONCE - 1 :])]
    return texts[0] if len(texts) == 1 else f"concat_ws(',', {', '.join(texts)})"
