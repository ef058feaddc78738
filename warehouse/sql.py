"""The only way that a name or a value gets into SQL, and a few phrases that recur.

All SQL is written in DuckDB's dialect; an engine that speaks another translates it.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal

from warehouse.records import PER_DELIVERY, PER_LINE, record_of

Columns = Mapping[str, str]
"""Column names with their SQL types."""


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return "TRUE" if value else "FALSE"
        case int() | Decimal():
            return str(value)
        case float():
            return f"CAST('{value!r}' AS DOUBLE)" if math.isfinite(value) else "NULL"
        case datetime():
            return f"CAST('{value.isoformat(' ')}' AS TIMESTAMP)"
        case date():
            return f"CAST('{value}' AS DATE)"
    text = str(value).replace("\0", "\ufffd").encode(errors="replace").decode()
    return "'" + text.replace("'", "''") + "'"


def literals(values: Iterable[object]) -> str:
    """The inside of an `IN (...)`."""
    return ", ".join(map(literal, values)) or "NULL"


def qualified(columns: Iterable[str], alias: str = "") -> list[str]:
    return [f"{alias}.{quote(column)}" if alias else quote(column) for column in columns]


def names(columns: Iterable[str], alias: str = "") -> str:
    return ", ".join(qualified(columns, alias))


def selecting(expressions: Mapping[str, str]) -> str:
    """A select list, from each column's name and expression."""
    return ", ".join(f"{sql} AS {quote(column)}" for column, sql in expressions.items())


def nulls(columns: Columns) -> dict[str, str]:
    return {column: f"CAST(NULL AS {kind})" for column, kind in columns.items()}


def rewritten(columns: Iterable[str], condition: str, new: Mapping[str, str]) -> dict[str, str]:
    """Each column, with its `new` value if it has one and the row meets the condition."""
    own = {column: quote(column) for column in columns}
    return own | {c: f"CASE WHEN {condition} THEN {v} ELSE {own[c]} END" for c, v in new.items()}


def values(columns: Columns, rows: Iterable[Sequence[object]]) -> str:
    """A relation of a few rows of bookkeeping. Records never travel this way."""
    typed = selecting({name: f"CAST({quote(name)} AS {kind})" for name, kind in columns.items()})
    listed = ", ".join(f"({literals(row)})" for row in rows)
    if not listed:
        return f"(SELECT {selecting(nulls(columns))} WHERE FALSE)"
    return f"(SELECT {typed} FROM (VALUES {listed}) AS listed ({names(columns)}))"


def equal(left: str, right: str, columns: Iterable[str], others: Iterable[str] = ()) -> str:
    """Two rows agree on these columns. `others` names them on the right, if it differs."""
    columns = list(columns)
    pairs = zip(qualified(columns, left), qualified(others or columns, right), strict=True)
    return " AND ".join(f"{one} = {other}" for one, other in pairs) or "TRUE"


def alike(left: str, right: str, columns: Iterable[str]) -> str:
    """Like `equal`, but NULL agrees with NULL."""
    agree = (f"{left}.{name} IS NOT DISTINCT FROM {right}.{name}" for name in qualified(columns))
    return " AND ".join(agree) or "TRUE"


def any_null(columns: Iterable[str], alias: str = "") -> str:
    return either(f"{column} IS NULL" for column in qualified(columns, alias))


def either(conditions: Iterable[str]) -> str:
    return "(" + (" OR ".join(conditions) or "FALSE") + ")"


def mapped(
    expression: str, choices: Iterable[tuple[object, object]], otherwise: str = "NULL"
) -> str:
    cases = " ".join(f"WHEN {literal(old)} THEN {literal(new)}" for old, new in choices)
    return f"CASE {expression} {cases} ELSE {otherwise} END"


def union(relations: Iterable[object], columns: Iterable[str] = ()) -> str:
    listed = names(columns) or "*"
    selects = (f"SELECT {listed} FROM {relation} AS part" for relation in relations if relation)
    return "(" + " UNION ALL ".join(selects) + ")"


def steps(named: Mapping[str, str], result: str) -> str:
    """One statement, as common table expressions that are named for their roles."""
    listed = ", ".join(f"{name} AS ({query.rstrip()}\n)" for name, query in named.items())
    return f"WITH {listed}\n{result}"


def hashed(columns: Iterable[str], alias: str = "") -> str:
    """One integer for several values. It may differ between engines, so it is never stored."""
    return f"hash({names(columns, alias)})"


def as_text(columns: Sequence[str], alias: str = "") -> str:
    """A key as one text. Different keys give different texts; a NULL part gives NULL."""
    return joined_as_text(qualified(columns, alias))


def joined_as_text(expressions: Sequence[str]) -> str:
    parts = [f"CAST({expression} AS VARCHAR)" for expression in expressions]
    if len(parts) > 1:
        parts = [f"replace(replace({part}, '\\', '\\\\'), '|', '\\|')" for part in parts]
    return "(" + (" || '|' || ".join(parts) or "CAST(NULL AS VARCHAR)") + ")"


def text_parts(text: str) -> list[str]:
    """The parts of a composite key's text, still escaped."""
    return re.findall(r"((?:[^\\|]|\\.)*)\|", f"{text}|", re.DOTALL)


def as_json(columns: Iterable[str], alias: str) -> str:
    pairs = (f"{literal(name)}, CAST({alias}.{quote(name)} AS VARCHAR)" for name in columns)
    return f"CAST(json_object({', '.join(pairs)}) AS VARCHAR)"


def delivery_of(alias: str, column: str = "_record") -> str:
    return f"({alias}.{column} // {PER_DELIVERY})"


def in_deliveries(deliveries: Iterable[int], alias: str = "r") -> str:
    """Whether a record is of one of these deliveries. The range lets an engine skip whole files."""
    if not (listed := sorted(deliveries)):
        return "FALSE"
    first, last = record_of(listed[0]), record_of(listed[-1] + 1) - 1
    within = f"{alias}._record BETWEEN {first} AND {last}"
    if len(listed) == listed[-1] - listed[0] + 1:
        return f"({within})"
    return f"({within} AND {delivery_of(alias)} IN ({literals(listed)}))"


def line_of(alias: str, column: str = "_record") -> str:
    return f"(({alias}.{column} % {PER_DELIVERY}) // {PER_LINE})"


def source_line(alias: str) -> str:
    """The line of a failure, or NULL for that of a whole file, a day or the star."""
    return f"CASE WHEN {alias}._record > 0 THEN nullif({line_of(alias)}, 0) END"


def origin_of(alias: str) -> str:
    """The source record from which a Query derived this one."""
    return f"({alias}._record - {alias}._record % {PER_LINE})"


def in_zone(stamp: str, zone: str, own_zone: str) -> str:
    """A clock time of `own_zone`, as the clocks of `zone` show it."""
    return f"timezone({literal(zone)}, timezone({literal(own_zone)}, {stamp}))"
