"""Find what could identify a record, and what changes where a key repeats.

A wrong key makes later records overwrite earlier ones, so being unique is not enough. These are
candidates: `shape` keeps a dimension's key, and `fact_keys` a fact's, only on more evidence.
"""

from collections.abc import Callable, Sequence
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
CONVINCING = 100
"""With fewer records, columns that are not named as identifiers may be unique by chance."""
LIST_LENGTH = 20
"""The same, for the codes in a list that has no dates."""


def find_own_key(table: Proposal, store: Store) -> None:
    """A key of one column, which may repeat over time or from file to file."""
    for column in table.columns:
        if column.can_identify:
            count = f'SELECT count(DISTINCT {column.slot}) FROM "{table.source}"'
            column.distinct = store.row(count)[0]
    first, usable = table.columns[0], [column for column in table.columns if column.distinct]
    own = sorted(filter(table.is_named_for, usable), key=lambda c: not c.is_identifier)
    leads = first.is_identifier or first.dtype == pl.String or _is_calendar(table)
    stamps = [c for c in usable if c.is_time and not c.nullable and names.CHANGE.search(c.name)]
    others = [first] * (leads and first in usable)
    if table.rows >= LIST_LENGTH and not first.is_time:
        codes = [c for c in usable if c.distinct == table.rows and _is_code(table, c, store)]
        table.codes = codes
        others = others + codes if first.is_identifier else codes + others
    for column in own or others:
        stamp = None
        if not column.nullable:
            stamp = next(
                (c for c in stamps if is_unique(table, [column.slot, c.slot], store)), None
            )
        if column.distinct == table.rows:
            table.key_reason = "unique in every record"
        elif stamp and (own or column.is_identifier):
            table.key_reason = f"it repeats, but never with the same {stamp.name}"
        elif own and not column.nullable and is_unique(table, [column.slot, FILE], store):
            table.key_reason = "unique in each file; a later file's record replaces the earlier"
        elif own and column.is_identifier and is_few(table.rows - column.distinct, table.rows):
            slots = ", ".join(each.slot for each in table.columns)
            different = f'SELECT count(DISTINCT hash({slots})) FROM "{table.source}"'
            table.key_faults = store.row(different)[0] - column.distinct
            table.key_reason = f"missing or repeated in {table.rows - column.distinct:,}; " + (
                "the last counts" if table.key_faults else "a load rejects those exact copies"
            )
        else:
            continue
        table.key, table.changed_at = [column], stamp if stamp is not column else None
        return


def find_dated_key(table: Proposal, store: Store) -> None:
    """The key of a list of members that repeats over a time whose name gives no hint."""
    own = [c for c in table.columns if c.distinct and not c.nullable and table.is_named_for(c)]
    times = [c for c in table.columns if c.is_time and c.distinct and not c.nullable]
    for time in times if own and not names.EVENT.search(table.subject) else ():
        if is_unique(table, [own[0].slot, time.slot], store):
            table.key, table.changed_at = own[:1], time
            table.key_reason = f"it repeats, but never with the same {time.name}"
            return


def find_joint_key(
    table: Proposal, store: Store, is_allowed: Callable[[Sequence[Column]], bool] = bool
) -> None:
    """The fewest columns that are unique together, of those that could be part of a key."""
    linked = [column for link in table.links for column in link.columns]
    usable = [column for column in table.columns if column.distinct and not column.nullable]
    places = [column for column in usable if names.POSITION.search(column.name)]
    pool = [column for column in usable if column.is_identifier and column not in places]
    pool = [*pool[:1], *places, *pool[1:]]
    if table.rows >= CONVINCING:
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
        and is_allowed(columns)
        and (set(columns) & set(places) or _leads(table, columns) or _is_grid(table, columns))
    )
    for columns in islice(trials, _MOST_TRIALS):
        if is_unique(table, [column.slot for column in columns], store):
            table.key = sorted(columns, key=table.columns.index)
            table.key_reason = "unique together"
            return


def find_history(table: Proposal, store: Store) -> None:
    """A column that differs between the records of one member is kept as history."""
    others = [c for c in table.columns if c not in (*table.key, table.changed_at)]
    if not table.key_faults and table.key[0].distinct < table.rows:
        table.type2 = store.varying(table, table.key, others)


def _is_code(table: Proposal, column: Column, store: Store) -> bool:
    """Whether every value is in capitals, perhaps with digits, as `NOR` and `A-17` are."""
    fits = f"regexp_full_match({column.slot}, '[0-9]*[A-Z][A-Z0-9_-]{{0,11}}')"
    query = f'SELECT bool_and({fits}) FROM "{table.source}"'
    return column.dtype == pl.String and store.row(query)[0]


def _is_calendar(table: Proposal) -> bool:
    return table.columns[0].dtype == pl.Date and table.subject in ("date", "calendar")


def _leads(table: Proposal, columns: Sequence[Column]) -> bool:
    """Whether these are identifiers that the file begins with."""
    return all(c.is_identifier and c in table.columns[: len(columns)] for c in columns)


def _is_grid(table: Proposal, columns: Sequence[Column]) -> bool:
    """Whether the records fill so many of the combinations that chance would have repeated one."""
    return table.rows**2 > 20 * prod(column.distinct for column in columns)


def is_unique(table: Proposal, slots: list[str], store: Store) -> bool:
    listed = ", ".join(slots)
    return not any(
        store.row(
            f'SELECT EXISTS (SELECT 1 FROM (SELECT {listed} FROM "{table.source}" {limit}) '
            f"GROUP BY {listed} HAVING count(*) > 1)"
        )[0]
        for limit in [f"LIMIT {_SAMPLE}"] * (table.rows > _SAMPLE) + [""]
    )
