"""A target takes records: it is a dimension, a fact, or a source that only Queries read."""

from dataclasses import dataclass

from warehouse import sql
from warehouse.declarations.grain import Grain
from warehouse.declarations.queries.query import Query
from warehouse.declarations.source import Source
from warehouse.declarations.table import Table
from warehouse.log.relation import Relation


@dataclass(frozen=True)
class Target:
    name: str
    source: Source | Query
    grain: Grain
    table: Table | None
    booked_to: str
    """The table that error events name as its `target_table`."""
    booked_if: tuple[tuple[str, str], ...] = ()
    """Other tables, each with the condition on a record `r` under which it is named instead."""

    @classmethod
    def of(cls, table: Table) -> "Target":
        return cls(table.table, table.source, table.grain, table, table.table)

    @property
    def key(self) -> tuple[str, ...]:
        return self.grain.key

    @property
    def columns(self) -> dict[str, str]:
        return self.source.columns

    @property
    def presented(self) -> str:
        return f"presentation.{self.name}"

    @property
    def result(self) -> str:
        """The rows of its Query, as last derived."""
        return f"ledger.result_{self.name}"

    @property
    def rejoined(self) -> str:
        """The rows of its Query at each time that a joined row changed."""
        return f"ledger.rejoined_{self.name}"

    @property
    def aliases(self) -> str:
        """The keys that `resolve` has merged into a member, or expired."""
        return f"ledger.aliases_{self.name}"

    @property
    def key_map(self) -> str:
        """The surrogate keys of the versions that are no longer rows."""
        return f"ledger.keys_{self.name}"

    @property
    def own(self) -> str:
        """Picks its rows from a table that all targets share."""
        return f"_holder = {sql.literal(self.name)}"

    @property
    def booking(self) -> str:
        """The table that the record `r` would have fed."""
        cases = [f"WHEN {test} THEN {sql.literal(table)}" for table, test in self.booked_if]
        default = sql.literal(self.booked_to)
        return f"CASE {' '.join(cases)} ELSE {default} END" if cases else default

    def by_booking(self, failures: Relation, records: Relation) -> list[tuple[str, Relation]]:
        """The failures of some of the records, for each table to which they are booked."""
        if not self.booked_if:
            return [(self.booked_to, failures)]
        return [
            (table, failures.among(records.where(f"{self.booking} = {sql.literal(table)}")))
            for table in dict.fromkeys([self.booked_to, *dict(self.booked_if)])
        ]

    def screen(self, check: str) -> str:
        return f"{self.name}.{check}"

    def naming(self, alias: str) -> str:
        """The first columns of a relation of failures."""
        return f"{alias}._record, {sql.as_text(self.key, alias)} AS record_id"
