"""Take erased people out of a source's records, in the log or on their way there."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby

from warehouse import sql
from warehouse.declarations.columns import family
from warehouse.log.changes import Changes
from warehouse.log.erased import Person
from warehouse.log.relation import Relation
from warehouse.pipeline.erasure.traces import Key, Traces
from warehouse.records import LOGGED, REJECT

ERASED_TEXT = "Erased."
FIELD = r"[^,;|\t\"\\]+"
"""What may be one field of a line that could not be read, once that is kept as JSON."""

Rewrite = tuple[str, dict[str, str]]
"""A condition on a row, and new values for those that meet it."""


def stand_in(number: int, kind: str, types: Collection[str]) -> str | None:
    """What replaces a value of one `kind` for this person. It fits each of the `types`."""
    if kind in ("DATE", "TIMESTAMP"):
        return f"CAST(CAST('9000-01-01' AS DATE) + INTERVAL '{number}' DAY AS {kind})"
    if family(kind) not in ("text", "number"):
        return None
    return f"CAST('{number - 10 ** min(map(_digits, types))}' AS {kind})"


def replacing(text: str, people: Sequence[Person], values: Sequence[str], kind: str) -> str:
    """Each person's value, chosen by the `text` of their key."""
    cases = " ".join(
        f"WHEN {sql.literal(person.key)} THEN {value}"
        for person, value in zip(people, values, strict=True)
    )
    return f"CAST(CASE {text} {cases} END AS {kind})"


def rewrites(
    traces: Traces, key: Key, layout: sql.Columns, people: Sequence[Person]
) -> Iterator[Rewrite]:
    """How to erase some people from records that may have their key at this place."""
    source, declared = key[0].source, traces.columns_of(key[0].source)
    if not all(column in layout for value in key for column in value.columns):
        return
    text = traces.text(value.sql for value in key)
    for spared, group in groupby(people, lambda person: person.spared):
        some = list(group)
        # Nothing says any more what a column that is no longer declared was for.
        cleared = traces.in_records[key] & layout.keys() | layout.keys() - {*declared, *LOGGED}
        values = blanks(layout, cleared - {c for c in cleared if f"{source}.{c}" in spared})
        for column in cleared:
            if spared.get(f"{source}.{column}"):
                own = [str(stand_in(p.number, layout[column], traces.all_types)) for p in some]
                chosen = replacing(text, some, own, layout[column])
                values[column] = f"CASE WHEN {sql.quote(column)} IS NOT NULL THEN {chosen} END"
        for part, value in enumerate(key):
            for column in value.columns if some[0].stand_ins[part] else ():
                own = [
                    sql.literal(p.stand_ins[part])
                    if value.is_plain
                    else stand_in(p.number, layout[column], traces.all_types) or sql.quote(column)
                    for p in some
                ]
                values[column] = replacing(text, some, own, layout[column])
        yield f"{text} IN ({sql.literals(person.key for person in some)})", values


def blanks(layout: sql.Columns, columns: Collection[str]) -> dict[str, str]:
    """NULL for these columns, and for the text of a rejected record, whose reason may quote it."""
    values = sql.nulls({column: layout[column] for column in (*columns, "__text")})
    return values | {"__reason": f"CASE WHEN __reason IS NOT NULL THEN '{ERASED_TEXT}' END"}


def keyless(key: Key, layout: sql.Columns) -> str:
    """Whether a record was rejected, and has its key only somewhere in its text, if at all."""
    columns = [column for value in key for column in value.columns if column in layout]
    return f"_severity >= {REJECT} AND __text IS NOT NULL AND {sql.any_null(columns)}"


def naming(changes: Changes, rows: Relation, words: Collection[str]) -> list[int]:
    """Each `_record` of these rows that has one of the words as a field of its text."""
    texts = rows.where(sql.either(f"contains(__text, {sql.literal(word)})" for word in words))
    found = changes.session.rows(f"SELECT _record, __text FROM {texts} AS r") if texts else []
    is_field = re.compile(
        rf"(?:^|[,;|\":\s]|\\t)(?:{'|'.join(map(re.escape, words))})(?=$|[,;|\"\\\s])"
    )
    return [record for record, text in found if is_field.search(text)]


def unreadable(
    traces: Traces, source: str, layout: Mapping[str, str], records: list[int]
) -> Rewrite:
    """How to erase rejected records that are a person's, but do not have their key."""
    cleared = {value.columns[0] for value in traces.cleared() if value.source == source}
    cleared |= layout.keys() - {*traces.columns_of(source), *LOGGED}
    condition = f"_severity >= {REJECT} AND _record IN ({sql.literals(records)})"
    return condition, blanks(layout, cleared & layout.keys())


def _digits(kind: str) -> int:
    if found := re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", kind):
        return min(int(found[1]) - int(found[2]), 9)
    return {"TINYINT": 2, "SMALLINT": 4, "FLOAT": 6}.get(kind, 9)
