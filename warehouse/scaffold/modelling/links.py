"""Find the columns that hold another table's key."""

from collections.abc import Iterator, Sequence

import polars as pl

from warehouse.scaffold import names
from warehouse.scaffold.profiling.store import Store
from warehouse.scaffold.proposal import Column, Link, Proposal
from warehouse.sources.formats.headers import fold

_WITH_NAME, _WITHOUT_NAME = 0.3, 0.9
"""The share of records that must find a member, with and without a name to go by."""


def find_links(table: Proposal, targets: Sequence[Proposal], store: Store) -> None:
    """Give each column that is still free its likeliest target, never closing a circle."""
    found = [
        (is_named, Link(columns, target, share))
        for target in targets
        for columns, is_named in _candidates(table, target)
        if (share := _share(table, columns, target, store))
        >= (_WITH_NAME if is_named else _WITHOUT_NAME)
    ]
    for _, link in sorted(found, key=lambda each: _rank(*each)):
        taken = (other for other in table.links if set(other.columns) >= set(link.columns))
        if not any(taken) and (link.target is table or not _reaches(link.target, table)):
            table.links.append(link)
            if link.target is table and link.share < 1:
                link.nobody = _nobody(table, link.columns[0], store)
    table.links.sort(key=lambda link: table.columns.index(link.columns[0]))


def align_types(tables: Sequence[Proposal]) -> None:
    """Where a key is text on one side of a link and a number on the other, both become text."""
    pairs = [
        pair
        for table in tables
        for link in table.links
        for pair in zip(link.columns, link.target.key, strict=True)
    ]
    while odd := [
        c for a, b in pairs if a.dtype != b.dtype for c in (a, b) if c.dtype != pl.String
    ]:
        for column in odd:
            column.dtype, column.note = pl.String(), "Text, like the column that it is joined to."


def _rank(is_named: bool, link: Link) -> tuple[bool, bool, float]:
    return not is_named, not link.target.is_named_for(link.target.key[0]), -link.share


def _nobody(table: Proposal, parent: Column, store: Store) -> list[int]:
    """Which of 0 and -1 stand for no parent."""
    values = f"FILTER ({parent.slot} IN (0, -1) AND {parent.slot} < lowest)"
    lowest = f'SELECT *, min({table.key[0].slot}) OVER () AS lowest FROM "{table.source}"'
    query = f"SELECT list(DISTINCT {parent.slot}) {values} FROM ({lowest})"
    return sorted((parent.dtype == table.key[0].dtype == pl.Int64 and store.row(query)[0]) or [])


def _candidates(table: Proposal, target: Proposal) -> Iterator[tuple[list[Column], bool]]:
    """Columns that may hold the target's key, and whether their names say so."""
    usable = {column.name: column for column in table.columns if column.distinct}
    if len(target.key) > 1:
        columns = [usable[k.name] for k in target.key if _is_like(usable.get(k.name), k)]
        if target is not table and len(columns) == len(target.key):
            yield columns, True
        return
    key = target.key[0]
    for column in usable.values():
        if column is key or not _is_like(column, key):
            continue
        is_own_key = table.key == [column]
        if target is table:
            if names.PARENT.search(column.name):
                yield [column], True
        elif _is_named(column, target):
            if not (is_own_key and table.is_named_for(column)):
                yield [column], True
        elif is_own_key or column.dtype != key.dtype:
            continue
        elif (
            names.STAFF.search(target.subject) and names.STAFF_ROLE.search(names.stem(column.name))
        ) or (column.dtype != pl.Int64 and column.distinct > 1):
            yield [column], False


def _is_like(column: Column | None, key: Column) -> bool:
    either = (pl.String, pl.Int64)
    return column is not None and (
        column.dtype == key.dtype or (column.dtype in either and key.dtype in either)
    )


def _is_named(column: Column, target: Proposal) -> bool:
    key = target.key[0].name
    if not names.GENERIC.fullmatch(key) and f"_{column.name}".endswith(f"_{key}"):
        return True
    is_subject = f"_{names.stem(column.name)}".endswith(f"_{target.subject}")
    return is_subject or fold(column.name) == fold(target.subject + key)


def _share(table: Proposal, columns: list[Column], target: Proposal, store: Store) -> float:
    def listed(chosen: list[Column]) -> str:
        return ", ".join(f"CAST({c.slot} AS VARCHAR) AS k{n}" for n, c in enumerate(chosen))

    keys = [f"k{n}" for n in range(len(columns))]
    return store.row(f"""
        SELECT coalesce(sum(records) FILTER (is_member) / sum(records), 0)
        FROM (SELECT {listed(columns)}, count(*) AS records FROM "{table.source}" GROUP BY ALL)
        LEFT JOIN (SELECT DISTINCT {listed(target.key)}, TRUE AS is_member FROM "{target.source}")
        USING ({", ".join(keys)})
        WHERE {" AND ".join(f"{key} IS NOT NULL" for key in keys)}
    """)[0]


def _reaches(start: Proposal, goal: Proposal) -> bool:
    onward = (link.target for link in start.links if link.target is not start)
    return start is goal or any(_reaches(table, goal) for table in onward)
