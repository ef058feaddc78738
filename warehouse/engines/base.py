"""The seam between the load and an engine.

SQL comes in DuckDB's dialect. A table is `schema.name`, in `presentation`, `quality`, `history`
or `ledger`; a bare name means `presentation`, and `work` holds a session's scratch tables. An
engine reports whatever goes wrong as a `Problem`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from warehouse.sql import Columns, names, quote, selecting

if TYPE_CHECKING:
    import polars as pl

SCHEMAS = ("presentation", "quality", "history", "ledger")

NUMBERS = count(1)
"""Gives each scratch table a name that no other has."""


class Reader(ABC):
    """Queries on the published star."""

    @abstractmethod
    def rows(self, sql: str) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def tables(self) -> set[str]:
        """Every table and view, as `schema.name` in lower case."""

    @abstractmethod
    def close(self) -> None:
        """Let go of everything. A session that was not published is abandoned."""

    def check_log(self, *, thoroughly: bool = False) -> None:  # noqa: B027
        """Raise a Problem if the record log is kept apart from the star, and has been damaged."""

    def read_log(self, log: str, columns: Columns) -> str:
        """A relation of the rows of one table of the record log."""
        return f"ledger.{log}"

    def value(self, sql: str) -> Any:
        return self.rows(sql)[0][0]

    def frame(self, sql: str, columns: Sequence[str]) -> "pl.DataFrame":
        """Like `rows`, for too many to handle one by one."""
        import polars as pl

        return pl.DataFrame(self.rows(sql), columns, orient="row", infer_schema_length=None)

    @abstractmethod
    def result(self, sql: str) -> "pl.DataFrame":
        """A user's query as a frame, with the query's own column names."""

    def column_types(self, table: str) -> dict[str, str]:
        """The columns of a published table or view, with the engine's names for their types."""
        raise NotImplementedError

    def export(self, sql: str, folder: Path) -> int:
        """Write a query's result into a folder as Parquet files, and count its rows.

        This and `column_types` serve mirrors, so a session need not have them.
        """
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Session(Reader):
    """One writer's private view of the star. Readers see none of it until `publish`."""

    @abstractmethod
    def stage(self, name: str, folder: Path, columns: Columns) -> None:
        """Make a folder of Parquet files readable as `work.<name>`."""

    @abstractmethod
    def scratch(self, name: str, sql: str) -> int:
        """Keep a query's result as `work.<name>`, and count its rows."""

    @contextmanager
    def streaming(self) -> Iterator[None]:
        """A hint that in the joins to come, the rows on the left outnumber those on the right."""
        yield

    def repeated(self, name: str, hashes: str) -> int:
        """Keep as `work.<name>` each value of the column `hashed` that a query returns twice."""
        counted = f"SELECT hashed FROM ({hashes}) AS h GROUP BY hashed HAVING count(*) > 1"
        return self.scratch(name, counted)

    @abstractmethod
    def create(self, table: str, columns: Columns) -> None:
        """Make a table that does not exist yet."""

    @abstractmethod
    def drop(self, name: str) -> None:
        """Remove a table or a view, if there is one."""

    @abstractmethod
    def add_columns(self, table: str, columns: Columns) -> None: ...

    def reshape(self, table: str, old: Columns, new: Columns) -> None:
        """Keep only the `new` columns. A number that does not fit its new type becomes NULL."""
        casts = {column: f"TRY_CAST({quote(column)} AS {kind})" for column, kind in new.items()}
        self.scratch(rows := f"reshaped_{next(NUMBERS)}", f"SELECT {selecting(casts)} FROM {table}")
        self.drop(table)
        self.create(table, new)
        self.append(table, list(new), f"SELECT {names(new)} FROM work.{rows}")

    @abstractmethod
    def define_view(self, view: str, sql: str) -> None:
        """Create or replace a view for readers. The load itself reads only tables."""

    @abstractmethod
    def comment(self, table: str, comments: Mapping[str, str]) -> None:
        """Give comments to some of a table's columns, and to the table itself under ""."""

    @abstractmethod
    def replace(self, table: str, sql: str) -> int:
        """Make a table hold exactly a query's result, whatever columns it had before."""

    @abstractmethod
    def append(self, table: str, columns: list[str], sql: str) -> int:
        """Add a query's rows, by position, and count them. Other columns are NULL."""

    @abstractmethod
    def remove(self, table: str, condition: str) -> int:
        """Remove the rows that meet a condition on unqualified columns, and count them."""

    def read_log(self, log: str, columns: Columns) -> str:
        """A relation of the rows of one table of the record log. Here it is an ordinary table."""
        if f"ledger.{log}" not in self.tables():
            self.create(f"ledger.{log}", columns)
        return f"ledger.{log}"

    def append_log(self, log: str, columns: Columns, rows: str, folder: Path | None = None) -> None:
        """Add rows to the log. If a staged `folder` holds exactly these, its files may be taken."""
        query = f"SELECT {names(columns)} FROM {rows} AS r"
        self.append(self.read_log(log, columns), list(columns), query)

    def rewrite_log(
        self, log: str, columns: Columns, condition: str, values: Mapping[str, str] | None = None
    ) -> None:
        """Give the log's rows that meet a condition new `values`, or with None remove them."""
        table, kept = self.read_log(log, columns), f"rewritten_{next(NUMBERS)}"
        listed = selecting({column: quote(column) for column in columns} | dict(values or {}))
        stay = values and self.scratch(kept, f"SELECT {listed} FROM {table} WHERE {condition}")
        self.remove(table, condition)
        if stay:
            self.append_log(log, columns, f"work.{kept}")

    @abstractmethod
    def start_over(self) -> None:
        """Undo every change of this session, but keep its scratch tables."""

    @abstractmethod
    def suspend(self) -> None:
        """Let go of the session, but keep its work. It can then be pickled."""

    @abstractmethod
    def resume(self, engine: Any) -> None:
        """Go on with a suspended session, in any process. Raises a Problem if it is out of date."""

    @abstractmethod
    def publish(self, *, compact: bool = False) -> None:
        """Show readers all changes at once. `compact` also gives back what removed rows took."""

    def publish_and_purge(self) -> None:
        """Publish, and leave no stored copy of what this or any earlier session has removed."""
        self.publish(compact=True)


class Engine(ABC):
    @abstractmethod
    def read(self) -> Reader | None:
        """The published star, or None if there is none yet. Never waits for a writer."""

    @abstractmethod
    def version(self) -> object:
        """Something cheap to find that differs after each publish."""

    @abstractmethod
    def begin(self, folder: Path) -> Session:
        """Start changing the star. `folder` is for work files, and is cleared for it.

        A caller that is going to publish holds the project's lock.
        """

    @abstractmethod
    def rehearse(self, folder: Path) -> Session:
        """Like `begin`, for changes that are never published.

        It writes nothing outside `folder`, and no writer waits for it.
        """
