"""The tables of the version that a session is writing. Queries here are in Trino's own SQL."""

from collections import Counter
from dataclasses import replace

from warehouse.engines.trino.client import Client
from warehouse.engines.trino.manifest import (
    MARKS,
    Manifest,
    StoredTable,
    nothing,
    numbered,
    shown_types,
    stored_types,
)
from warehouse.engines.trino.upkeep import erasure
from warehouse.problems import Problem
from warehouse.sql import Columns, names, nulls, quote, selecting

_WORTH_DELETING = 100_000
"""Abandoned rows of one table. Fewer are left for the next compaction."""


class Draft:
    def __init__(self, client: Client, published: Manifest, version: int) -> None:
        self.client, self.published = client, published
        self.manifest = published.draft(version)
        self.tables, self.version = self.manifest.tables, version
        self._appended: Counter[str] = Counter()

    def rows(self, name: str) -> str:
        table = self._table(name)
        if not table.stored_as:
            return nothing(stored_types(table.columns))
        return self.manifest.rows(table, self._stored(name))

    def add_columns(self, name: str, columns: Columns) -> None:
        table = self._table(name)
        for column, kind in stored_types(columns).items() if table.stored_as else ():
            # An abandoned batch may have added it, with another type.
            for change in ("DROP COLUMN IF EXISTS {0}", "ADD COLUMN {0} {1}"):
                alteration = change.format(quote(column), kind)
                self.client.rows(f"ALTER TABLE {self._stored(name)} {alteration}")
        self.tables[name] = replace(table, columns=table.columns | shown_types(columns))

    def append(self, name: str, columns: list[str], query: str) -> int:
        table = self._table(name)
        kinds = stored_types(table.columns) | MARKS
        listed = nulls(kinds) | {"__born": f"BIGINT '{self.version}'"}
        listed |= {c: f"CAST({quote(c)} AS {kinds[c]})" for c in map(str.lower, columns)}
        query = f"SELECT {selecting(listed)} FROM ({query}) AS added ({names(columns)})"
        if table.stored_as:
            added = self.client.count(f"INSERT INTO {self._stored(name)} ({names(kinds)}) {query}")
            self._appended[table.stored_as] += added
            return added
        stored_as = numbered(name, self.version)
        stored = self.client.address.stored(stored_as)
        added = self.client.count(f"CREATE TABLE {stored} WITH (format_version = 2) AS {query}")
        self.tables[name] = replace(table, stored_as=stored_as)
        return added

    def remove(self, name: str, condition: str) -> int:
        if not self._table(name).stored_as:
            return 0
        return self.client.count(
            f"""
            UPDATE {self._stored(name)} SET __died = {self.version}
            WHERE {self.manifest.is_alive} AND ({condition})
            """
        )

    def replace(self, name: str, query: str) -> int:
        columns = shown_types(self.client.columns(query))
        # Columns with these names are the translation's own, or have been given no name.
        if any(column.startswith("_col") and column[4:].isdecimal() for column in columns):
            raise Problem("On Trino, each of its columns needs a name. Give it one with AS.")
        columns = {column: kind for column, kind in columns.items() if column[:2] != "__"}
        table = self.tables.get(name)
        if not table or list(table.columns.items()) != list(columns.items()):
            self.tables[name] = StoredTable(columns)
        elif table.stored_as:
            self.client.rows(erasure(self._stored(name), self.published))
            self.remove(name, "TRUE")
        return self.append(name, list(columns), f"SELECT {names(columns)} FROM ({query})")

    def move_tables(self) -> None:
        """Copy the rows of this version, and no others, into new tables."""
        statements = []
        for name, table in self.tables.items():
            if table.stored_as:
                stored_as = numbered(f"{name}_", self.version)
                marks = f"BIGINT '{self.version}' AS __born, CAST(NULL AS bigint) AS __died"
                statements.append(
                    f"""
                    CREATE TABLE {self.client.address.stored(stored_as)} WITH (format_version = 2)
                    AS SELECT r.*, {marks} FROM ({self.rows(name)}) AS r
                    """
                )
                self.tables[name] = replace(table, stored_as=stored_as)
        self.client.together(statements)

    def discard(self) -> None:
        """Give back the room of a large batch that will never be published."""
        self.client.together(
            f"DELETE FROM {self.client.address.stored(stored)} WHERE __born = {self.version}"
            for stored, added in self._appended.items()
            if added >= _WORTH_DELETING and stored in self.published.stored
        )

    def _table(self, name: str) -> StoredTable:
        if name not in self.tables:
            raise Problem(f"There is no table named {name}.")
        return self.tables[name]

    def _stored(self, name: str) -> str:
        return self.client.address.stored(self.tables[name].stored_as or "")
