"""Find the new files that only copy another. They are known by their records, not their bytes.

A file that is just moved, renamed or gzipped never gets this far: see `ledger.Folder.origin`.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from warehouse import sql
from warehouse.declarations.source import Source
from warehouse.engines.base import Session
from warehouse.log import store
from warehouse.log.changes import Changes
from warehouse.log.deliveries.arrivals import Arrival
from warehouse.log.deliveries.ledger import Entry, Folder
from warehouse.log.relation import Relation

SIGNATURES = "ledger.signature"
_PRIMES = (1_000_000_007, 998_244_353)


def mark_copies(
    session: Session,
    source: Source,
    folder: Folder,
    arrivals: Sequence[Arrival],
    readings: Sequence[Relation],
    fact_keys: Sequence[Sequence[str]],
) -> list[Entry]:
    """The arrivals' entries, with `same_as` set on copies.

    `readings` have the arrivals' records and the log's, both as they were delivered and as they
    have since been replayed or fixed. A file that equals any reading of another is its copy.

    `fact_keys` has the key of each fact that the source feeds. For dimensions alone, a file that
    repeats an older one says that its values have returned, unless it is that very file, moved.
    """
    rewritten = {arrival.entry.source_file for arrival in arrivals}
    originals = [
        entry
        for name, entry in folder.latest.items()
        # A rotated file is the copy of what another held until this very batch.
        if name not in rewritten or source.rewritten != "replace"
    ]
    originals += [a.entry for a in arrivals if a.entry.source_file in folder.latest]
    counts = {entry.delivery_id: entry.records for entry in folder.entries}
    counts |= {arrival.entry.delivery_id: arrival.entry.records for arrival in arrivals}
    by_count: dict[int, list[Entry]] = {}
    for entry in originals:
        by_count.setdefault(counts[entry.original], []).append(entry)

    suspects: dict[Entry, list[Entry]] = {}
    for arrival in arrivals:
        entry = arrival.entry
        if not arrival.file or not entry.records:
            continue
        if before := folder.latest.get(entry.source_file):
            # Without a key a rewrite would block, but one with the same records is only a copy.
            if (
                not (all(fact_keys) or source.rewritten)
                and counts[before.original] == entry.records
            ):
                suspects[entry] = [before]
            continue
        alike = by_count.setdefault(entry.records, [])
        moved = [old.entry for old in folder.forerunners(arrival.file) if old.entry]
        suspects[entry] = [old for old in moved if counts[old.original] == entry.records]
        suspects[entry] += alike if fact_keys else []
        alike.append(entry)

    involved = {old.original for new, olds in suspects.items() if olds for old in (new, *olds)}
    signatures = defaultdict(set)
    if involved:
        among = sql.in_deliveries(involved)
        queries = [_signatures(source.columns, rows.where(among)) for rows in readings if rows]
        if SIGNATURES in folder.ledger.state.layouts:
            numbers = sql.literals(involved)
            queries.append(f"SELECT * FROM {SIGNATURES} WHERE delivery_id IN ({numbers})")
        for query in queries:
            for delivery, *signature in session.rows(query):
                signatures[delivery].add(tuple(signature))
    copies: dict[Entry, Entry] = {}
    for new, olds in suspects.items():
        for old in olds:
            paths = old.source_file, new.source_file
            is_same = bool(signatures[old.original] & signatures[new.original])
            is_same |= old.content == new.content and folder.rules.gives_same_values(*paths)
            if is_same and not (all(fact_keys) and folder.rules.is_redated(*paths)):
                copies[new] = replace(new, same_as=copies.get(old, old).original, records=0)
                break
    return [copies.get(arrival.entry, arrival.entry) for arrival in arrivals]


def keep_signatures(changes: Changes, batches: str) -> None:
    """Before `prune` takes values out of the log, note how to know a copy of their deliveries."""
    layout = dict.fromkeys(["delivery_id", "sum_0", "sum_1"], "BIGINT")
    changes.ensure(SIGNATURES, layout)
    for source, layouts in changes.state.logs.items():
        for columns, table in zip(layouts, store.tables_of(changes.state, source), strict=True):
            rows = Relation(changes.session.read_log(*table), 1).where(batches)
            changes.session.append(SIGNATURES, list(layout), _signatures(columns, rows))


def _signatures(columns: sql.Columns, records: Relation) -> str:
    """For each delivery, numbers that depend on its records, but not on their order or verdicts.

    The text of a record counts only where some value could not be read from it.
    """

    def is_unread(column: str) -> str:
        name = json.dumps(column, ensure_ascii=False)
        empty = (sql.literal(f"{name}:{value}") for value in ("null", '""'))
        is_empty = sql.either(f"contains(r.__text, {field})" for field in empty)
        return f"r.{sql.quote(column)} IS NULL AND NOT ({is_empty})"

    text = f"CASE WHEN {sql.either(map(is_unread, columns))} THEN r.__text END"
    content = f"hash({sql.hashed(columns, 'r')}, {text})"
    sums = ", ".join(f"CAST(sum({content} % {prime}) AS BIGINT)" for prime in _PRIMES)
    return f"SELECT {sql.delivery_of('r')}, {sums} FROM {records} AS r GROUP BY 1, r._batch"
