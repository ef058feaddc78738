"""Take a person who has been found out of the record log, and out of the tables made from it."""

from dataclasses import replace

from warehouse import sql
from warehouse.log import erased, store
from warehouse.log.corrections import CORRECTIONS, FIX
from warehouse.log.erased import Person
from warehouse.log.relation import Relation, is_in, together
from warehouse.pipeline.erasure import arrivals, mentions, personal, records, tables
from warehouse.pipeline.erasure.finding import Found, person_of
from warehouse.pipeline.erasure.traces import Traces
from warehouse.quality.batch import Batch
from warehouse.records import LOGGED, REJECT


def take_out(batch: Batch, every: list[Traces], found: Found, spared: dict[str, bool]) -> Relation:
    """`every` has the traces of the key, then those of each other identifier.

    Returns the person's records, those that have no readable key included.
    """
    traces, lookups = every[0], dict[str, str]()
    for other in every[1:] if found.versions else ():
        lookups |= _other_identifier(batch, other, found.versions)
    unreadable = _unreadable(batch, traces, found)
    people = [replace(person, spared=person.spared | spared) for person in found.people]
    _erase(batch, traces, people, found.earlier, lookups)
    _undeclared_logs(batch, traces, found.keys)
    tables.clear_copies(batch, traces, found.values)
    personal.clear(batch, traces)
    listed = batch.listed({"_record": "BIGINT"}, [[record] for record in unreadable])
    return batch.materialize("theirs", together([found.records, listed]))


def _erase(
    batch: Batch,
    traces: Traces,
    people: list[Person],
    earlier: list[Person],
    lookups: dict[str, str],
) -> None:
    for person in people:
        erased.remember(batch, traces.dimension.table, traces.identifier, person)
    arrivals.note_keys(batch, traces)
    for place in traces.in_records:
        for log, layout in store.tables_of(batch.state, place[0].source):
            for rewrite in records.rewrites(traces, place, layout, people + earlier):
                batch.session.rewrite_log(log, layout, *rewrite)
    tables.clear_rows(batch, traces, people + earlier, lookups)


def _other_identifier(batch: Batch, traces: Traces, versions: Relation) -> dict[str, str]:
    """Each value that the member has had in these columns gets the same stand-in. Returns it."""
    query = f"SELECT DISTINCT {traces.text()} FROM {versions} AS r ORDER BY 1"
    versions_keys = [key for (key,) in batch.session.rows(query) if key is not None]
    if not versions_keys:
        return {}
    first = person_of(batch, traces, versions_keys[0])
    _erase(batch, traces, [replace(first, key=key) for key in versions_keys], [], {})
    parts = zip(traces.identifier, first.stand_ins, traces.types, strict=True)
    return {column: f"CAST({sql.literal(new)} AS {kind})" for column, new, kind in parts if new}


def _unreadable(batch: Batch, traces: Traces, found: Found) -> list[int]:
    """Blank the person's lines that could not be read, and those that a steward has since fixed."""
    words, every = [*found.keys, *filter(mentions.is_telling, found.values)], []
    for place in traces.in_records:
        for log, layout in store.tables_of(batch.state, source := place[0].source):
            rows = Relation(batch.session.read_log(log, layout), 1)
            rows = batch.materialize("rejected", rows.where(f"_severity >= {REJECT}"))
            theirs = records.naming(batch, rows.where(records.keyless(place, layout)), words)
            if fixed := rows.among(found.records):
                theirs += [n for (n,) in batch.session.rows(f"SELECT _record FROM {fixed} AS r")]
            if theirs:
                rewrite = records.unreadable(traces, source, layout, theirs)
                batch.session.rewrite_log(log, layout, *rewrite)
            every += theirs
            _before_fixes(batch, traces, found, source, log, layout)
    return every


def _before_fixes(
    batch: Batch, traces: Traces, found: Found, source: str, log: str, layout: sql.Columns
) -> None:
    """A record that passed the schema may have had another key until a steward fixed it."""
    fixes = batch.table(CORRECTIONS).where(f"action = '{FIX}' AND source = {sql.literal(source)}")
    if not (fixes := batch.materialize("fixes", fixes.among(found.records))):
        return
    _, blanks = records.unreadable(traces, source, layout, [])
    for (number,) in batch.session.rows(f"SELECT DISTINCT _batch FROM {fixes}"):
        is_replaced = f"_batch < {number} AND {is_in(fixes.where(f'_batch = {number}'))}"
        batch.session.rewrite_log(log, layout, is_replaced, blanks)


def _undeclared_logs(batch: Batch, traces: Traces, keys: list[str]) -> None:
    """No table reads these records, and nothing says which of their columns are personal."""
    named = {column for _, columns in traces.in_tables for column in columns}
    for source in batch.state.logs.keys() - {source.name for source in batch.star.sources}:
        for log, layout in store.tables_of(batch.state, source):
            own = [column for column in layout if column not in LOGGED]
            texts = sql.qualified(c for c in own if layout[c] == "VARCHAR" or c in named)
            tests = (f"CAST({column} AS VARCHAR) IN ({sql.literals(keys)})" for column in texts)
            batch.session.rewrite_log(log, layout, sql.either(tests), records.blanks(layout, own))
