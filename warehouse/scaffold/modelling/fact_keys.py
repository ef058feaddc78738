"""Keep a fact's key only if the next file is sure to respect it.

With no key, a fact keeps every record. With a wrong one, it keeps one record for each value.
"""

from collections.abc import Sequence
from functools import partial
from math import prod

import polars as pl

from warehouse.scaffold import names
from warehouse.scaffold.modelling import keys
from warehouse.scaffold.profiling.store import FILE, Store
from warehouse.scaffold.proposal import Column, Proposal

_FULL = 0.8
"""The share of all combinations that a table of one record for each day and member has."""


def settle_key(fact: Proposal, tables: Sequence[Proposal], store: Store) -> None:
    if len(fact.key) == 1:
        if not (doubt := _doubt(fact, fact.key[0], tables, store)):
            return
        fact.notes.append(f"{fact.key[0].name} {doubt}, so it is not made the key.")
    fact.key, fact.changed_at, fact.key_faults = [], None, 0
    keys.find_joint_key(fact, store, partial(_is_grain, fact))


def _doubt(fact: Proposal, key: Column, tables: Sequence[Proposal], store: Store) -> str | None:
    stem, repeats = names.stem(key.name), fact.rows - key.distinct
    is_own = fact.is_named_for(key) and key.name != fact.subject
    is_event = names.EVENT.search(stem or fact.subject)
    if fact.changed_at:
        is_edited = names.EDIT.search(fact.changed_at.name) and (is_own or not repeats)
        if not is_edited:
            return f"may come again with another {fact.changed_at.name}"
    elif repeats and (key.nullable or not keys.is_unique(fact, [key.slot, FILE], store)):
        return f"is missing or repeated in {repeats:,} of the records"
    elif repeats and _restarts(fact, key, store):
        return "starts again in each file"
    referring = [t for t in tables if any(link.target is fact for link in t.links)]
    if referring and (is_own or is_event or any(t.key[1:] for t in referring)):
        return None
    is_named = is_own and (stem or key.name in ("id", "uuid", "guid"))
    if not (is_named or (stem and is_event and fact.rows >= keys.CONVINCING)):
        return "may be unique only by chance"
    if not stem and key.dtype == pl.Int64 and not fact.files[1:]:
        low, high = store.row(f'SELECT min({key.slot}), max({key.slot}) FROM "{fact.source}"')
        if low in (0, 1) and high - low + 1 == fact.rows:
            return "may only number the lines of its file"
    if not is_event and fact.date and fact.date.distinct <= len(fact.files):
        return f"may come again with another {fact.date.name}"
    return None


def _restarts(fact: Proposal, key: Column, store: Store) -> bool:
    """Whether most records that share a number are different events, and not corrections."""
    others = [fact.date] if fact.date else [c for c in fact.columns if c is not key]
    differs = " AND ".join(f"min(hash({c.slot})) <> max(hash({c.slot}))" for c in others)
    return store.row(f"""
        SELECT avg(CAST(differs AS INTEGER)) > 0.5 FROM (
            SELECT {differs or "FALSE"} AS differs FROM "{fact.source}"
            GROUP BY {key.slot} HAVING count(*) > 1
        )
    """)[0]


def _is_grain(fact: Proposal, columns: Sequence[Column]) -> bool:
    """Whether these number the lines of a document, or give each member a record a day."""
    if any(column.is_time for column in columns):
        counts = [column.distinct for column in columns]
        return min(counts) > 1 and fact.rows >= _FULL * prod(counts)
    headers = [c for link in fact.links if not link.target.is_dimension for c in link.columns]
    stems = {column: names.stem(column.name) for column in columns if column.is_identifier}
    return any(names.POSITION.search(column.name) for column in columns) and any(
        column in headers or names.EVENT.search(stem) or fact.subject.startswith(f"{stem}_")
        for column, stem in stems.items()
    )
