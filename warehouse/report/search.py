"""Find batches, and count and list the failures in `quality.error` that match some filters."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from datetime import datetime
from math import ceil
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from warehouse import sql
from warehouse.engines.base import Reader

if TYPE_CHECKING:
    import polars as pl

ACTIONS = ("halt", "reject", "suspend", "flag", "note")
SEVERITIES = ("Fatal", "Warning", "Informational")
"""Both from the worst down."""

_ROWS_AT_ONCE = 50_000

Page = TypeVar("Page", bound=Sized)
Filters = Mapping[str, Sequence[object]]
"""Columns of `quality.error`, each with the values that it may have."""


class BatchRow(NamedTuple):
    batch_id: int
    status: str
    command: str
    finished_at: datetime
    reason: str | None


class Group(NamedTuple):
    """Failures of one kind."""

    severity: str
    action: str
    screen: str
    column_name: str | None
    error_reason: str
    failures: int


class FailureRow(NamedTuple):
    error_event_key: int
    batch_id: int
    batch_status: str
    source_system: str | None
    source: str | None
    target_table: str
    source_file: str | None
    source_line: int | None
    source_record_id: str | None
    screen: str
    severity: str
    action: str
    column_name: str | None
    error_reason: str
    value: str | None
    message: str

    @property
    def place(self) -> str:
        if not self.source_file:
            return self.target_table
        line = f":{self.source_line}" if self.source_line else ""
        return f"{self.source}/{self.source_file}{line}"


def batches(reader: Reader, condition: str = "TRUE", most: int = 1) -> list[BatchRow]:
    """The newest first."""
    query = f"""
        SELECT {sql.names(BatchRow._fields)} FROM quality.batch WHERE {condition}
        ORDER BY batch_id DESC LIMIT {most}
    """
    return [BatchRow(*row) for row in reader.rows(query)]


def newest_match(reader: Reader, filters: Filters) -> int | None:
    """The last batch that has such a failure."""
    relation = "quality.error" if filters else "quality.error_event"
    newest: int | None = reader.value(f"SELECT max(batch_id) FROM {relation} {_where(filters)}")
    return newest


def values_of(reader: Reader, column: str) -> list[str]:
    query = f"SELECT DISTINCT {column} FROM quality.error WHERE {column} IS NOT NULL ORDER BY 1"
    return [value for (value,) in reader.rows(query)]


class Matches:
    """The failures that pass the filters: counted at once, and listed on demand."""

    def __init__(self, reader: Reader, filters: Filters) -> None:
        self._reader, self._where = reader, _where(filters)
        kind = sql.names(Group._fields[:-1])
        rows = reader.rows(
            f"""
            SELECT {kind}, count(*), min(error_event_key), max(error_event_key)
            FROM quality.error {self._where} GROUP BY {kind} ORDER BY count(*) DESC, {kind}
            """
        )
        self._keys = {Group(*row[:-2]): row[-2:] for row in rows}
        self.groups = sorted(self._keys, key=lambda group: ACTIONS.index(group.action))
        self.total = sum(group.failures for group in self.groups)

    def listed(self, most: int | None = None) -> Iterator[FailureRow]:
        """The worst first, and otherwise in the order in which they were found."""
        for rows in self._fetched(most, self._reader.rows):
            yield from map(FailureRow._make, rows)

    def frames(self, most: int | None = None) -> Iterator["pl.DataFrame"]:
        """The same, many at a time."""
        return self._fetched(most, lambda query: self._reader.frame(query, FailureRow._fields))

    def _fetched(self, most: int | None, fetch: Callable[[str], Page]) -> Iterator[Page]:
        left = min(most or self.total, self.total)
        for page in self._pages():
            if not left:
                return
            rows = fetch(
                f"""
                SELECT {sql.names(FailureRow._fields)} FROM quality.error {self._where} AND {page}
                ORDER BY error_event_key, column_name, error_reason LIMIT {left}
                """
            )
            left -= len(rows)
            yield rows

    def _pages(self) -> Iterator[str]:
        """Conditions that split the matches by key, so that no query sorts or returns them all."""
        for action in ACTIONS:
            groups = [group for group in self.groups if group.action == action]
            if not groups:
                continue
            keys = [key for group in groups for key in self._keys[group]]
            pages = ceil(sum(group.failures for group in groups) / _ROWS_AT_ONCE)
            span = range(min(keys), max(keys) + 1)
            step = ceil(len(span) / pages)
            for first in span[::step]:
                last = first + step - 1
                yield f"action = '{action}' AND error_event_key BETWEEN {first} AND {last}"


def still_waiting(reader: Reader, failure: FailureRow) -> tuple[str, str] | None:
    """Whether the record is in quarantine or suspense, and its text there."""
    columns = ("source", "source_file", "source_line")
    where = _where({column: [getattr(failure, column)] for column in columns})
    for place in ("quarantine", "suspense"):
        if rows := reader.rows(f"SELECT record FROM quality.{place} {where} LIMIT 1"):
            return place, rows[0][0]
    return None


def _where(filters: Filters) -> str:
    tests = [f"{column} IN ({sql.literals(values)})" for column, values in filters.items()]
    return f"WHERE {' AND '.join(tests) or 'TRUE'}"
