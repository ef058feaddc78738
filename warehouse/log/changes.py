"""Change sets: a batch only ever adds rows and retires rows, and retired rows are kept.

That one habit gives the change trail and rollback.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from warehouse import sql
from warehouse.engines.base import NUMBERS, Session
from warehouse.layout import CHANGED, FORMAT_VERSION, TRAIL, trail_of
from warehouse.log.relation import MANY, Relation, is_in, together
from warehouse.log.state import State
from warehouse.records import delivery_of, line_of

_ROWS_IN_SQL = 200


class Changes:
    def __init__(
        self,
        session: Session,
        state: State,
        batch_id: int,
        folder: Path,
        now: datetime | None = None,
    ) -> None:
        self.session, self.state, self.id, self.folder = session, state, batch_id, folder
        self.now = now or datetime.now(UTC).replace(tzinfo=None)
        self._last_instant: datetime | None = None
        self.added: Counter[str] = Counter()
        self.retired: Counter[str] = Counter()
        self._sizes: dict[str, int] = {}

    @property
    def timezone(self) -> str:
        return self.state.timezone or "UTC"

    @property
    def today(self) -> date:
        return self.day_of(self.now)

    def place_of(self, record: int) -> str:
        """The file and line of a record, in words."""
        delivery, line = delivery_of(record), line_of(record)
        [(source, file)] = self.session.rows(
            f"SELECT source, source_file FROM ledger.delivery WHERE delivery_id = {delivery}"
        )
        return f"{source}/{file}" + f" line {line}" * bool(line) if file else f"a row of {source}"

    def next_instant(self) -> datetime:
        """The time of the batch's next delivery, which is later than that of any other."""
        if self._last_instant is None:
            # No rollback forgets a move, so a wrong clock must not last through one.
            last = self.session.value(
                "SELECT max(instant) FROM ledger.delivery WHERE same_as IS NULL"
            )
            self._last_instant = last or datetime.min
        self._last_instant = max(self.now, self._last_instant + timedelta(milliseconds=1))
        return self._last_instant

    def day_of(self, instant: datetime) -> date:
        return instant.replace(tzinfo=UTC).astimezone(ZoneInfo(self.timezone)).date()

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

    def reshape(self, table: str, columns: sql.Columns) -> None:
        """Keep only these of a table's columns, with these types."""
        if (stored := self.state.layouts[table]) != columns:
            self.session.reshape(table, stored, columns)
            self.state.layouts[table] = dict(columns)

    def drop(self, table: str) -> None:
        self.session.drop(table)
        self.state.layouts.pop(table, None)
        self.forget(table)

    def forget(self, table: str) -> None:
        """Count a table's rows anew, after they have been replaced as a whole."""
        for known in (self._sizes, self.added, self.retired):
            known.pop(table, None)

    def stage(self, label: str, folder: Path | None, columns: sql.Columns, count: int) -> Relation:
        """A folder of Parquet files as a relation."""
        if folder is None:
            return Relation()
        self.session.stage(name := self.name(label), folder, columns)
        return Relation(f"work.{name}", count)

    def new_folder(self, label: str) -> Path:
        (folder := self.folder / self.name(label)).mkdir()
        return folder

    def listed(self, columns: sql.Columns, rows: Sequence[Sequence[object]]) -> Relation:
        """Rows of bookkeeping as a relation."""
        if len(rows) <= _ROWS_IN_SQL:
            return Relation(sql.values(columns, rows), len(rows))
        import polars as pl

        from warehouse.declarations.columns import stored_dtype

        folder, schema = self.new_folder("listed"), {c: stored_dtype(t) for c, t in columns.items()}
        with (folder / "rows.parquet").open("wb") as file:
            pl.DataFrame(rows, schema, orient="row").write_parquet(file)
        return self.stage("listed", folder, columns, len(rows))

    def name(self, label: str) -> str:
        """A name for a scratch table that no other has."""
        return f"{label}_{next(NUMBERS)}"

    def scratch(self, label: str, query: str) -> Relation:
        name = self.name(label)
        return Relation(f"work.{name}", self.session.scratch(name, query))

    def repeated(self, rows: Relation, hashed: str) -> Relation:
        """Each value `hashed` that this expression gives for several of the rows."""
        name = self.name("repeated")
        count = self.session.repeated(name, f"SELECT {hashed} AS hashed FROM {rows} AS r")
        return Relation(f"work.{name}", count)

    def one_each(self, rows: Relation, key: str, columns: list[str]) -> Relation:
        """One row for each value of an integer column, with the least of each other column.

        Most values have one row as it is, and grouping text is slow, so only the rest are grouped.
        """
        if not (several := self.repeated(rows, key)):
            return rows
        has_several = f"{key} IN (SELECT hashed FROM {several})"
        least = sql.selecting({column: f"min({sql.quote(column)})" for column in columns})
        merged = f"(SELECT {key}, {least} FROM {rows.where(has_several)} AS r GROUP BY {key})"
        single = rows.where(f"NOT {has_several}")
        return together([single, Relation(merged, several.count)], [key, *columns])

    def differing(self, old: Relation, new: Relation, columns: Sequence[str]) -> Relation:
        """The `_record` of each row that is not in both relations with the same values."""
        sides = [
            rows.select(f"_record, {sql.hashed(columns, 'r')} AS content") for rows in (old, new)
        ]
        if not all(sides):
            return self.materialize("differing", together(sides), ["_record"])
        return self.scratch(
            "differing",
            f"""
            SELECT coalesce(a._record, b._record) AS _record
            FROM {sides[0]} AS a FULL JOIN {sides[1]} AS b ON a._record = b._record
            WHERE a.content IS DISTINCT FROM b.content
            """,
        )

    def picking(self, rows: Relation, picked: Relation) -> str:
        """The condition for those of the `rows` whose `_record` is picked.

        If that is most of them it lists the rest, as a long list takes the memory of the statement.
        """
        if picked.count < max(MANY, rows.count // 2):
            return is_in(picked)
        rest = self.materialize("rest", rows.without(picked), ["_record"])
        return f"NOT {is_in(rest)}" if rest else "TRUE"

    def materialize(self, label: str, work: Relation, columns: Iterable[str] = ()) -> Relation:
        """Store a relation as it is now in a scratch table, which gives it an exact count."""
        query = f"SELECT {sql.names(columns) or '*'} FROM {work} AS r"
        return self.scratch(label, query) if work else Relation()

    def count(self, work: Relation) -> int:
        return int(self.session.value(f"SELECT count(*) FROM {work} AS r")) if work else 0

    def size_before(self, table: str) -> int:
        """How many rows a table had when the batch began."""
        if table not in self._sizes:
            self._sizes[table] = self.session.value(f"SELECT count(*) FROM {table}")
        return self._sizes[table]

    def table(self, table: str) -> Relation:
        return Relation(table, self.size_before(table) + self.added[table] - self.retired[table])

    def added_to(self, table: str) -> Relation:
        return Relation(table, self.added[table]).where(f"r._batch = {self.id}")

    def retired_from(self, table: str) -> Relation:
        return Relation(trail_of(table), self.retired[table]).where(
            f"r.retired_batch_id = {self.id}"
        )

    def add(self, table: str, expressions: Mapping[str, str], origin: str) -> int:
        """Add the rows of `SELECT <expressions> FROM <origin>`."""
        self.size_before(table)
        if "_batch" in self.state.layouts[table]:
            expressions = {"_batch": str(self.id), **expressions}
        query = f"SELECT {sql.selecting(expressions)} FROM {origin}"
        added = self.session.append(table, list(expressions), query)
        self.added[table] += added
        return added

    def copy(self, table: str, rows: Relation, columns: Iterable[str], **others: str) -> int:
        """Add rows that already have the table's columns."""
        own = {column: f"r.{sql.quote(column)}" for column in columns}
        return self.add(table, own | others, f"{rows} AS r") if rows else 0

    def write(self, table: str, rows: Sequence[Mapping[str, object]]) -> None:
        """Add a few rows of bookkeeping."""
        if rows:
            columns = {name: self.state.layouts[table][name] for name in rows[0]}
            self.copy(
                table, self.listed(columns, [[row[c] for c in columns] for row in rows]), columns
            )

    def overwrite(
        self,
        table: str,
        condition: str,
        values: Mapping[str, str],
        layout: sql.Columns | None = None,
    ) -> None:
        """Give some rows other values, and keep no trail of that."""
        types = layout or self.state.layouts.get(table) or {}
        columns = {
            c: f"CAST({values[c]} AS {kind})" if c in values else sql.quote(c)
            for c, kind in types.items()
        }
        query = f"SELECT {sql.selecting(columns)} FROM {table} WHERE {condition}"
        if columns and (rows := self.scratch("rows", query)):
            self.session.remove(table, condition)
            self.session.append(table, list(columns), f"SELECT {sql.names(columns)} FROM {rows}")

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
