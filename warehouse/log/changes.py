"""Change sets: a batch only ever adds rows and retires rows, and retired rows are kept.

That one habit gives the change trail and rollback.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import count

from warehouse import sql
from warehouse.engines.base import Session
from warehouse.layout import CHANGED, FORMAT_VERSION, TRAIL, trail_of
from warehouse.log.state import State
from warehouse.log.work import Work, together

_ROWS_AT_ONCE = 1000
_NUMBERS = count(1)


class Changes:
    def __init__(self, session: Session, state: State, batch_id: int) -> None:
        self.session, self.state, self.id = session, state, batch_id
        self.added: Counter[str] = Counter()
        self.retired: Counter[str] = Counter()
        self._sizes: dict[str, int] = {}

    def ensure(self, table: str, columns: sql.Columns, *, trailed: bool = False) -> None:
        """Create a table, or add the columns that it lacks. None is ever dropped."""
        layouts = self.state.layouts
        if table not in layouts:
            self.session.create(table, columns)
            self._sizes[table] = 0
            if table == "ledger.format":
                self.session.append(table, ["version"], f"SELECT {FORMAT_VERSION}")
        elif missing := {
            name: kind for name, kind in columns.items() if name not in layouts[table]
        }:
            self.session.add_columns(table, missing)
        layouts[table] = layouts.get(table, {}) | dict(columns)
        if trailed or table in CHANGED:
            self.ensure(trail_of(table), {**columns, **TRAIL})

    def name(self, label: str) -> str:
        """A name for a scratch table that no other has."""
        return f"{label}_{next(_NUMBERS)}"

    def scratch(self, label: str, query: str) -> Work:
        name = self.name(label)
        return Work(f"work.{name}", self.session.scratch(name, query))

    def repeated(self, rows: Work, hashed: str) -> Work:
        """Each value `hashed` that this expression gives for several of the rows."""
        name = self.name("repeated")
        count = self.session.repeated(name, f"SELECT {hashed} AS hashed FROM {rows} AS r")
        return Work(f"work.{name}", count)

    def one_each(self, rows: Work, key: str, columns: list[str]) -> Work:
        """One row for each value of an integer column, with the least of each other column.

        Most values have one row as it is, and grouping text is slow, so only the rest are grouped.
        """
        if not (several := self.repeated(rows, key)):
            return rows
        has_several = f"{key} IN (SELECT hashed FROM {several})"
        least = sql.selecting({column: f"min({sql.quote(column)})" for column in columns})
        merged = f"(SELECT {key}, {least} FROM {rows.where(has_several)} AS r GROUP BY {key})"
        single = rows.where(f"NOT {has_several}")
        return together([single, Work(merged, several.count)], [key, *columns])

    def keep(self, label: str, work: Work, columns: Iterable[str] = ()) -> Work:
        """A relation as it is now, with an exact count."""
        query = f"SELECT {sql.names(columns) or '*'} FROM {work} AS r"
        return self.scratch(label, query) if work else Work()

    def count(self, work: Work) -> int:
        return int(self.session.value(f"SELECT count(*) FROM {work} AS r")) if work else 0

    def size_before(self, table: str) -> int:
        """How many rows a table had when the batch began."""
        if table not in self._sizes:
            self._sizes[table] = self.session.value(f"SELECT count(*) FROM {table}")
        return self._sizes[table]

    def table(self, table: str) -> Work:
        return Work(table, self.size_before(table) + self.added[table] - self.retired[table])

    def added_to(self, table: str) -> Work:
        return Work(table, self.added[table]).where(f"r._batch = {self.id}")

    def retired_from(self, table: str) -> Work:
        return Work(trail_of(table), self.retired[table]).where(f"r.retired_batch_id = {self.id}")

    def add(self, table: str, expressions: Mapping[str, str], origin: str) -> int:
        """Add the rows of `SELECT <expressions> FROM <origin>`."""
        self.size_before(table)
        if "_batch" in self.state.layouts[table]:
            expressions = {"_batch": str(self.id), **expressions}
        query = f"SELECT {sql.selecting(expressions)} FROM {origin}"
        added = self.session.append(table, list(expressions), query)
        self.added[table] += added
        return added

    def copy(self, table: str, rows: Work, columns: Iterable[str], **others: str) -> int:
        """Add rows that already have the table's columns."""
        own = {column: f"r.{sql.quote(column)}" for column in columns}
        return self.add(table, own | others, f"{rows} AS r") if rows else 0

    def write(self, table: str, rows: Sequence[Mapping[str, object]]) -> None:
        """Add a few rows of bookkeeping."""
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = rows[start : start + _ROWS_AT_ONCE]
            columns = {name: self.state.layouts[table][name] for name in part[0]}
            listed = sql.values(columns, [[row[name] for name in columns] for row in part])
            self.copy(table, Work(listed, len(part)), columns)

    def retire(self, table: str, condition: str, reason: str) -> int:
        """Move the rows that meet a condition to the trail."""
        if not self.table(table):
            return 0
        trail, columns = trail_of(table), self.state.layouts[table]
        own = {column: sql.quote(column) for column in columns}
        marks = {"retired_batch_id": str(self.id), "retired_reason": sql.literal(reason)}
        if retired := self.add(trail, own | marks, f"{table} WHERE {condition}"):
            self.retired[table] += self.session.remove(table, condition)
        return retired
