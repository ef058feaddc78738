"""Find what identifies a record, and what changes where a key repeats.

A wrong key makes later records overwrite earlier ones, so being unique is not enough: a column
must also look like an identifier.
"""

from collections.abc import Sequence
from itertools import combinations, islice
from math import prod

import polars as pl

from warehouse.scaffold import names
from warehouse.scaffold.profiling.column_types import is_few
from warehouse.scaffold.profiling.store import FILE, Store
from warehouse.scaffold.proposal import Column, Proposal

_MOST_CANDIDATES = 8
_MOST_TRIALS = 30
_SAMPLE = 50_000
_CONVINCING = 100
"""With fewer records, columns that are not named as identifiers may be unique by chance."""


def find_own_key(table: Proposal, store: Store) -> None:
    """A key of one column, which may repeat over time or from file to file."""
    for column in table.columns:
        if column.can_identify:
            count = f'SELECT count(DISTINCT {column.slot}) FROM "{table.source}"'
            column.distinct = store.row(count)[0]
    first, usable = table.columns[0], [column for column in table.columns if column.distinct]
    own = [column for column in usable if table.is_named_for(column)]
    leads = first.is_identifier or first.dtype == pl.String or _is_calendar(table)
    stamps = [c for c in usable if c.is_time and not c.nullable and names.CHANGE.search(c.name)]
    for column in own or [first] * (leads and first in usable):
        stamp = None
        if not column.nullable:
            stamp = next(
                (c for c in stamps if _is_unique(table, [column.slot, c.slot], store)), None
            )
        if column.distinct == table.rows:
            table.key_reason = "unique in every record"
        elif stamp and (own or column.is_identifier):
            table.key_reason = f"it repeats, but never with the same {stamp.name}"
        elif own and not column.nullable and _is_unique(table, [column.slot, FILE], store):
            table.key_reason = "unique in each file; a later file's record replaces the earlier"
        elif own and is_few(table.rows - column.distinct, table.rows):
            table.strays = table.rows - column.distinct
            table.key_reason = f"missing or repeated in {table.strays:,}, which a load will reject"
        else:
            continue
        table.key, table.changed_at = [column], stamp if stamp is not column else None
        return


def find_dated_key(table: Proposal, store: Store) -> None:
    """The key of a list of members that repeats over a time whose name gives no hint."""
    own = [c for c in table.columns if c.distinct and not c.nullable and table.is_named_for(c)]
    times = [c for c in table.columns if c.is_time and c.distinct and not c.nullable]
    for time in times if own and not names.EVENT.search(table.subject) else ():
        if _is_unique(table, [own[0].slot, time.slot], store):
            table.key, table.changed_at = own[:1], time
            table.key_reason = f"it repeats, but never with the same {time.name}"
            return


def find_joint_key(table: Proposal, store: Store) -> None:
    """The fewest columns that are unique together, of those that could be part of a key."""
    linked = [column for link in table.links for column in link.columns]
    usable = [column for column in table.columns if column.distinct and not column.nullable]
    places = [column for column in usable if names.POSITION.search(column.name)]
    pool = [column for column in usable if column.is_identifier and column not in places]
    pool = [*pool[:1], *places, *pool[1:]]
    if table.rows >= _CONVINCING:
        pool += [
            c for c in usable if c in linked or (c is table.columns[0] and c.dtype == pl.String)
        ]
        pool += [column for column in usable if column.is_time]
    pool = list(dict.fromkeys(pool))[:_MOST_CANDIDATES]
    # Among sparse combinations, such as a customer and a timestamp, uniqueness is only luck.
    trials = (
        columns
        for size in (2, 3)
        for columns in combinations(pool, size)
        if prod(column.distinct for column in columns) >= table.rows
        and (set(columns) & set(places) or _leads(table, columns) or _is_grid(table, columns))
    )
    for columns in islice(trials, _MOST_TRIALS):
        if _is_unique(table, [column.slot for column in columns], store):
            table.key = sorted(columns, key=table.columns.index)
            table.key_reason = "unique together"
            return


def drop_restarting_key(fact: Proposal, store: Store) -> None:
    """Numbers that start again in each file would make a fact's records overwrite each other."""
    others = [fact.date] if fact.date else [c for c in fact.columns if c not in fact.key]
    if len(fact.key) != 1 or fact.changed_at or not others or fact.key[0].distinct == fact.rows:
        return
    differs = " AND ".join(f"min(hash({c.slot})) <> max(hash({c.slot}))" for c in others)
    [share] = store.row(
        f"""
        SELECT avg(CAST(differs AS INTEGER)) FROM (
            SELECT {differs} AS differs FROM "{fact.source}"
            GROUP BY {fact.key[0].slot} HAVING count(*) > 1
        )
        """
    )
    if share > 0.5:
        fact.notes.append(f"{fact.key[0].name} starts again in each file, so alone it is no key.")
        fact.key = []


def find_history(table: Proposal, store: Store) -> None:
    """A column that differs between the records of one member is kept as history."""
    others = [c for c in table.columns if c not in (*table.key, table.changed_at)]
    if not table.strays and table.key[0].distinct < table.rows:
        table.type2 = store.varying(table, table.key, others)


def _is_calendar(table: Proposal) -> bool:
    return table.columns[0].dtype == pl.Date and table.subject in ("date", "calendar")


def _leads(table: Proposal, columns: Sequence[Column]) -> bool:
    """Whether these are identifiers that the file begins with."""
    return all(c.is_identifier and c in table.columns[: len(columns)] for c in columns)


def _is_grid(table: Proposal, columns: Sequence[Column]) -> bool:
    """Whether the records fill so many of the combinations that chance would have repeated one."""
    return table.rows**2 > 20 * prod(column.distinct for column in columns)


def _is_unique(table: Proposal, slots: list[str], store: Store) -> bool:
    listed = ", ".join(slots)
    return not any(
        store.row(
            f'SELECT EXISTS (SELECT 1 FROM (SELECT {listed} FROM "{table.source}" {limit}) '
            f"GROUP BY {listed} HAVING count(*) > 1)"
        )[0]
        for limit in [f"LIMIT {_SAMPLE}"] * (table.rows > _SAMPLE) + [""]
    )
