"""A holder keeps accepted records: it is a dimension, a fact, or a source that a Query reads."""

from dataclasses import dataclass, field

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.query import Query
from warehouse.declarations.source import Source
from warehouse.declarations.table import Table
from warehouse.layout import LINEAGE
from warehouse.log.changes import Changes
from warehouse.log.work import Work, together
from warehouse.quality.findings import Place
from warehouse.records import PER_DELIVERY

ABSENT, RESTORED = PER_DELIVERY // 2, PER_DELIVERY // 4 * 3
"""Records that no line stands for are numbered in the upper half of their delivery's range."""
IS_IMPLIED = f"(r._record % {PER_DELIVERY} >= {ABSENT})"


@dataclass
class Holder:
    name: str
    source: Source | Query
    table: Table | None
    target_table: str
    named_by: tuple[str, ...]
    """The columns by which events and quarantine name a record."""
    timed_by: str | None
    columns: dict[str, str] = field(default_factory=dict)
    """All that it stores, those no longer declared included."""
    since: dict[str, int] = field(default_factory=dict)
    """For a column that was declared later, the first delivery that has it."""
    type2: list[str] = field(default_factory=list)
    roles: list[str] = field(default_factory=list)
    """Its columns of surrogate keys, those no longer declared included."""
    can_delete: bool = False
    """Whether some of its members may have a deleted version."""
    covered: int = 0
    """The last delivery that it has had the chance to take."""
    unfilled: list[str] = field(default_factory=list)
    """Key columns that its present rows have not been looked up for."""

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(self.table.key) if self.table else ()

    @property
    def identity(self) -> tuple[str, ...]:
        """Two records that agree on these are about the same thing, and the later corrects."""
        return (*self.key, self.timed_by) if self.key and self.timed_by else self.key

    @property
    def named_identity(self) -> tuple[str, ...]:
        """Like `identity`, but a source that a Query reads has one too."""
        return (*self.named_by, self.timed_by) if self.timed_by else self.named_by

    @property
    def suppliers(self) -> list[str]:
        """The sources whose files and lines its records have."""
        source = self.source
        return list(source.lineage.suppliers) if isinstance(source, Query) else [source.name]

    @property
    def replaces(self) -> bool:
        """Whether records that vanish from a rewritten file are withdrawn."""
        sources = self.source.sources
        return any(s.rewritten == "replace" for s in sources if s.name in self.suppliers)

    @property
    def is_window(self) -> bool:
        """Whether each delivery holds only what changed since the last, under the same name."""
        database = self.source.sources[0].database
        return bool(database and database.cursor)

    @property
    def is_absence(self) -> str:
        """Whether `r` says only that a snapshot or a rewritten file left its key out.

        That deletes a member, but makes none.
        """
        return f"(r._removed AND {IS_IMPLIED})" if self.can_delete else "FALSE"

    @property
    def keys(self) -> list[str]:
        """The declared columns that point into other dimensions."""
        references = [reference.key for reference in self.table.references] if self.table else []
        return [*references, *getattr(self.table, "date_keys", ())]

    @property
    def presented(self) -> str:
        return f"presentation.{self.name}"

    @property
    def records(self) -> str:
        """Its accepted records; for a fact, those that are not rows of the fact itself."""
        return f"ledger.records_{self.name}"

    @property
    def aliases(self) -> str:
        return f"ledger.aliases_{self.name}"

    @property
    def record_tables(self) -> list[str]:
        is_fact = self.table and not isinstance(self.table, Dimension)
        return [self.presented, self.records] if is_fact else [self.records]

    @property
    def record_columns(self) -> list[str]:
        return [*self.columns, *LINEAGE]

    @property
    def place(self) -> Place:
        errors = (self.table.errors,) if self.table else ()
        return Place(self.target_table, self.source.sources[0].name, self.source.system, errors)

    @property
    def own(self) -> str:
        """Picks its rows from a table that all holders share."""
        return f"_holder = {sql.literal(self.name)}"

    def stored(self, changes: Changes) -> Work:
        return together([changes.table(table) for table in self.record_tables], self.record_columns)

    def screen(self, check: str) -> str:
        return f"{self.name}.{check}"

    def naming(self, alias: str) -> str:
        """The first columns of a relation of failures."""
        time = sql.as_text([self.timed_by] if self.timed_by else [], alias)
        record_id = sql.as_text(self.named_by, alias)
        return f"{alias}._record, {record_id} AS record_id, {time} AS record_time"

    def is_deletion(self, alias: str) -> str:
        marks = self.table.deleted_when if self.table else {}
        tests = [
            f"{alias}.{sql.quote(name)} IN ({sql.literals(mark if type(mark) is list else [mark])})"
            for name, mark in marks.items()
        ]
        return f"coalesce({' AND '.join(tests)}, FALSE)" if tests else "FALSE"
