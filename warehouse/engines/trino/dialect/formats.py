"""strftime, whose codes are not those of Trino's date_format."""

import re

from warehouse.sql import literal

_CODES = {f"%{code}": f"%{code}" for code in "YymdHjbapT%"} | {
    "%-d": "%e",
    "%-m": "%c",
    "%-H": "%k",
    "%-I": "%l",
    "%I": "%h",
    "%M": "%i",
    "%S": "%s",
    "%A": "%W",
    "%B": "%M",
    "%h": "%b",
    "%G": "%x",
    "%V": "%v",
    "%c": "%Y-%m-%d %T",
    "%x": "%Y-%m-%d",
    "%X": "%T",
}
_WEEK = "lpad(CAST((day_of_year({{0}}) + {}) / 7 AS varchar), 2, '0')"
_COMPUTED = {
    "%f": "substr(CAST({0} AS varchar), -6)",
    "%g": "substr(CAST({0} AS varchar), -6, 3)",
    "%u": "CAST(day_of_week({0}) AS varchar)",
    "%w": "CAST(day_of_week({0}) % 7 AS varchar)",
    "%U": _WEEK.format("6 - day_of_week({0}) % 7"),
    "%W": _WEEK.format("7 - day_of_week({0})"),
}


def formatted(stamp: str, form: str) -> str | None:
    """A timestamp(6) as text, or None if a code is not known to translate."""
    parts, run = [], ""
    # date_format rounds to milliseconds, which can carry into the next second, or year.
    seconds = f"date_trunc('second', {stamp})"
    for token in re.findall(r"%-?.?|[^%]+", form):
        if token in _COMPUTED:
            parts += [f"date_format({seconds}, {literal(run)})"] * bool(run)
            parts.append(_COMPUTED[token].format(stamp))
            run = ""
        elif token in _CODES or token[0] != "%":
            run += _CODES.get(token, token)
        else:
            return None
    if run or not parts:
        parts.append(f"date_format({seconds}, {literal(run)})")
    return f"({' || '.join(parts)})"
