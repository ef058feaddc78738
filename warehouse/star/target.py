"""A target takes records: it is a dimension, a fact, or a source that only Queries read."""

from dataclasses import dataclass

from warehouse import sql
from warehouse.declarations.grain import Grain
from warehouse.declarations.queries.query import Query
from warehouse.declarations.source import Source
from warehouse.declarations.table import Table


@dataclass(frozen=True)
class Target:
    name: str
    source: Source | Query
    grain: Grain
    table: Table | None
    booked_to: str
    """The table that error events name as its `target_table`."""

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

    def screen(self, check: str) -> str:
        return f"{self.name}.{check}"

    def naming(self, alias: str) -> str:
        """The first columns of a relation of failures."""
        return f"{alias}._record, {sql.as_text(self.key, alias)} AS record_id"
