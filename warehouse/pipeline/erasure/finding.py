"""Find a person in the warehouse, and choose what is to stand in for their key."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from warehouse import sql
from warehouse.layout import trail_of
from warehouse.log import erased, store
from warehouse.log.changes import Changes
from warehouse.log.erased import Person
from warehouse.log.relation import Relation, together
from warehouse.pipeline.erasure import records
from warehouse.pipeline.erasure.traces import Key, Traces
from warehouse.problems import WrongCall
from warehouse.records import REJECT
from warehouse.star.target import Target

_NEIGHBOURS = 200


@dataclass(frozen=True)
class Found:
    people: list[Person]
    """One for the member's key, and one for each key that `resolve` has merged into it."""
    earlier: list[Person]
    """Those of them who have been erased before, with their stand-in for a key."""
    records: Relation
    """The `_record` of each entry of the log that has one of these keys."""
    versions: Relation
    values: list[str]
    """The text that is to be cleared, and that nobody else has in the same column."""

    @property
    def keys(self) -> list[str]:
        return [person.key for person in self.people]


def find(changes: Changes, traces: Traces, key: Sequence[str]) -> Found:
    dimension, session = Target.of(traces.dimension), changes.session
    text = session.value(f"SELECT {traces.text(map(sql.literal, key))}")
    keys = [text, *_aliases(changes, traces, text)] if text is not None else []
    earlier = [replace(p, key=p.erased_key) for p in _known(changes, traces, keys)]
    wanted = [*keys, *(person.key for person in earlier)]
    entries = [_matching(changes, traces, place, wanted) for place in traces.in_records]
    theirs = changes.materialize("theirs", together(entries, ["_record"]))
    is_theirs = f"{traces.text()} IN ({sql.literals(wanted)})"
    versions = changes.materialize("versions", changes.table(dimension.presented).where(is_theirs))
    if not (earlier or theirs or versions or _has_left_traces(changes, traces, keys)):
        hint = _nearest(changes, traces, "|".join(key))
        raise WrongCall(f"{dimension.name} has no member {', '.join(key)!r}.{hint}")
    people = [person_of(changes, traces, one) for one in keys]
    return Found(people, earlier, theirs, versions, _own_values(changes, traces, keys, theirs))


def person_of(changes: Changes, traces: Traces, key: str) -> Person:
    """The person as they were erased before, or else with stand-ins that no member has."""
    for known in _known(changes, traces, [key]):
        return known
    members, tried = changes.table(Target.of(traces.dimension).presented), []
    while True:
        number = changes.state.take("erasure")
        person = Person(key, number, _stand_ins(changes, traces, key, number))
        if not any(person.stand_ins) or person.stand_ins in tried:
            raise WrongCall(
                f"Nothing was erased, as no value can stand in for a key of {traces.dimension}. "
                "Give it a key of text, whole numbers or dates, which its Query passes on."
            )
        if not changes.count(members.where(f"{traces.text()} = {sql.literal(person.erased_key)}")):
            return person
        tried.append(person.stand_ins)


def _stand_ins(changes: Changes, traces: Traces, key: str, number: int) -> list[str | None]:
    def stand_in(kind: str) -> str:
        return records.stand_in(number, kind, traces.all_types) or "NULL"

    values, inputs = [stand_in(kind) for kind in traces.types], {"__one": "1"}
    # Where SQL computes the key, the stand-in is what that SQL makes of a record's stand-in.
    for place in traces.in_records:
        is_computed = not all(value.is_plain for value in place)
        if is_computed and changes.count(_matching(changes, traces, place, [key])):
            types = traces.columns_of(place[0].source)
            inputs = {c: stand_in(types[c]) for value in place for c in value.columns}
            values = [value.sql for value in place]
            break
    listed = (
        f"CAST(TRY_CAST({'NULL' if part in traces.shared_parts else value} AS {kind}) AS VARCHAR)"
        for part, (value, kind) in enumerate(zip(values, traces.types, strict=True))
    )
    query = f"SELECT {', '.join(listed)} FROM (SELECT {sql.selecting(inputs)}) AS r"
    return list(changes.session.rows(query)[0])


def _known(changes: Changes, traces: Traces, keys: list[str]) -> list[Person]:
    listed = sql.values({"key": "VARCHAR"}, [[key] for key in keys])
    return erased.recognise(changes, traces.dimension.table, traces.identifier, listed)


def _logs(changes: Changes, place: Key) -> Iterator[tuple[Relation, sql.Columns]]:
    """Each table of a source's log that has the columns of this key."""
    for log, layout in store.tables_of(changes.state, place[0].source):
        if all(column in layout for value in place for column in value.columns):
            yield Relation(changes.session.read_log(log, layout), 1), layout


def _matching(changes: Changes, traces: Traces, place: Key, keys: list[str]) -> Relation:
    is_theirs = f"{traces.text(value.sql for value in place)} IN ({sql.literals(keys)})"
    return together([rows.where(is_theirs) for rows, _ in _logs(changes, place)], ["_record"])


def _own_values(changes: Changes, traces: Traces, keys: list[str], theirs: Relation) -> list[str]:
    found: set[str] = set()
    for place, cleared in traces.in_records.items():
        text = traces.text(value.sql for value in place)
        is_theirs = f"coalesce({text} IN ({sql.literals(keys)}), FALSE)"
        columns = cleared - traces.others_keys(place[0].source)
        for rows, layout in _logs(changes, place) if columns else ():
            own = changes.materialize("own", rows.among(theirs).where(is_theirs))
            for column in sql.qualified(c for c in columns if own and layout.get(c) == "VARCHAR"):
                query = f"""
                    SELECT {column} FROM {rows} AS r WHERE {column} IN (SELECT {column} FROM {own})
                    GROUP BY 1 HAVING bool_and({is_theirs} OR _severity >= {REJECT})
                """
                found |= {value for (value,) in changes.session.rows(query)}
    return sorted(found)


def _has_left_traces(changes: Changes, traces: Traces, keys: list[str]) -> bool:
    """A record of a batch that was rolled back or blocked is in the trail or the events alone."""
    wanted, own = sql.literals(keys), sql.literal(traces.dimension.table)
    events = changes.table("quality.error_event")
    found = [events.where(f"target_table = {own} AND source_record_id IN ({wanted})")]
    for table, columns in traces.in_tables:
        trail = changes.table(trail_of(Target.of(table).presented))
        found.append(trail.where(f"{traces.text(sql.qualified(columns))} IN ({wanted})"))
    return any(map(changes.count, found))


def _aliases(changes: Changes, traces: Traces, key: str) -> list[str]:
    parts, aliases = range(len(traces.types)), Target.of(traces.dimension).aliases
    old, new = (traces.text([f"{side}_{n}" for n in parts]) for side in ("key", "into"))
    query = f"SELECT {old} FROM {aliases} WHERE {new} = {sql.literal(key)}"
    return [alias for (alias,) in changes.session.rows(query)]


def _nearest(changes: Changes, traces: Traces, wanted: str) -> str:
    """A sentence that offers the most similar of the keys that sort beside this one."""
    members = f"{Target.of(traces.dimension).presented} WHERE _record IS NOT NULL OR is_placeholder"
    queries = (
        f"""
        SELECT key FROM (SELECT DISTINCT {traces.text()} AS key FROM {members}) AS k
        WHERE lower(key) {side} lower({sql.literal(wanted)})
        ORDER BY lower(key) {order} LIMIT {_NEIGHBOURS}
        """
        for side, order in (("<", "DESC"), (">=", "ASC"))
    )
    keys = {key.lower(): key for query in queries for (key,) in changes.session.rows(query)}
    near = [repr(keys[key]) for key in get_close_matches(wanted.lower(), keys, cutoff=0.5)]
    return f" The nearest are {', '.join(near)}." if near else ""
