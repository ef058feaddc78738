"""Tell dimensions from facts, and give each fact its dates, its header and its rules."""

from collections.abc import Sequence

import polars as pl

from warehouse.scaffold import names
from warehouse.scaffold.modelling.keys import LIST_LENGTH
from warehouse.scaffold.profiling.column_types import is_few
from warehouse.scaffold.profiling.store import Store
from warehouse.scaffold.proposal import Column, Proposal

_STEADY_RECORDS, _STEADY_DAYS = 10, 0.9
"""Volume rules suit a fact with this many records a day, on this share of its days."""


def classify(tables: Sequence[Proposal]) -> None:
    for table in tables:
        table.is_dimension, table.kind_reason = _kind(table, tables)
    for table in tables:
        if not table.is_dimension:
            table.date = next(iter(_event_times(table)), None)


def join_headers(tables: Sequence[Proposal]) -> None:
    """Lines take the date and the references that they lack from their header."""
    own = {table: [link for link in table.links if link.target.is_dimension] for table in tables}
    for table in tables:
        headers = [
            link
            for link in table.links
            if link.target is not table and not link.target.is_dimension and link.target.key
        ]
        table.links = list(own[table])
        for link in [] if table.is_dimension else headers:
            header, taken = link.target, {column.name for column in table.columns}
            if header.key[0].distinct < header.rows:
                continue
            known = [each.target for each in table.links]
            links = [
                each
                for each in own[header]
                if each.target not in known and not taken & {c.name for c in each.columns}
            ]
            times = [] if table.date else [c for c in _event_times(header) if c.name not in taken]
            borrowed = [*(column for each in links for column in each.columns), *times[:1]]
            if borrowed:
                table.header, table.borrowed = link, list(dict.fromkeys(borrowed))
                table.links += links
                table.date = table.date or next(iter(times), None)
                break


def judge_flow(table: Proposal, store: Store) -> None:
    if not table.date or table.date in table.borrowed:
        return
    day = f"CAST({table.date.slot} AS DATE)"
    query = f'SELECT count(DISTINCT {day}), max({day}) - min({day}) + 1 FROM "{table.source}"'
    days, span = store.row(query)
    table.is_steady = days > 1 and span * _STEADY_DAYS <= days <= table.rows / _STEADY_RECORDS


def _kind(table: Proposal, tables: Sequence[Proposal]) -> tuple[bool, str]:
    if not table.key:
        return False, "nothing identifies a member"
    referring = [t for t in tables if t is not table and any(k.target is table for k in t.links)]
    key, is_event = table.key[0], names.EVENT.search(table.subject)
    is_own = not table.key[1:] and table.is_named_for(key)
    is_list = names.MEMBER.search(table.subject) or any(k.target is table for k in table.links)
    is_dated = _event_times(table) or any(column.may_be == "date" for column in table.columns)
    if is_dated and (is_event or (table.numbers and not (is_own or is_list))):
        return False, "its records are dated events"
    for other in referring if is_dated else ():
        link = next(link for link in other.links if link.target is table)
        is_numbered = any(names.POSITION.search(column.name) for column in other.key)
        if is_numbered and set(link.columns) < set(other.key) and not _event_times(other):
            return False, f"it is dated, and {other.source} holds its lines"
    if referring and (is_own or is_list or not _may_be_foreign(table, key)):
        return True, f"referred to by {', '.join(other.source for other in referring)}"
    is_named = is_own and (is_list or names.stem(key.name))
    adds_up = any(names.ADDITIVE.search(column.name) for column in table.numbers)
    if is_event or (adds_up and (is_dated or not is_named)):
        return False, "its records are events or measurements"
    signs_of_fact = sum(map(bool, (table.numbers, is_dated, table.links)))
    if table.key[1:] or (not is_list and (signs_of_fact > 1 or (is_dated and not is_named))):
        return False, "nothing refers to it"
    if is_own:  # A bare `id` may only number the lines of each file.
        is_sure = is_named or key.dtype == pl.String or (_has_names(table) and not table.numbers)
    else:
        is_code = key in table.codes or (key.is_identifier and table.rows >= LIST_LENGTH)
        is_foreign = any(key in link.columns for link in table.links)
        is_sure = is_code and not is_foreign and (is_list or _has_names(table))
    if not is_sure:
        return False, "nothing is sure to identify a member"
    return True, "a list of members, though nothing refers to it"


def _has_names(table: Proposal) -> bool:
    """Whether a column names each record, as a list of members has and a list of events has not."""
    return any(
        (names.NAME.search(column.name) or column.name == table.subject)
        and not is_few(column.distinct, table.rows)
        for column in table.columns
        if column.dtype == pl.String and column not in table.key
    )


def _may_be_foreign(table: Proposal, key: Column) -> bool:
    """Whether the key may belong to another table, as `customer_id` does in a few reviews."""
    stem = names.stem(key.name)
    is_alike = stem.startswith(names.LIST.sub("", table.subject))
    is_long = table.rows >= LIST_LENGTH or table.key[1:]
    return bool(key.is_identifier and stem and not (is_alike or is_long or _has_names(table)))


def _event_times(table: Proposal) -> list[Column]:
    """The times that could date a fact, the likeliest first."""
    times = [
        column
        for column in table.columns
        if column.is_time
        and column is not table.changed_at
        and table.key != [column]
        and not names.ASIDE.search(column.name)
    ]
    return sorted(times, key=lambda c: (c.nullable, bool(names.CHANGE.search(c.name))))
