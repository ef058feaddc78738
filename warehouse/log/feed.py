"""What a source or a Query hands to a table: all of its records, and what this batch changed."""

from dataclasses import dataclass, field, replace

from warehouse import sql
from warehouse.log.changes import Changes
from warehouse.log.deliveries.order import Order
from warehouse.log.relation import Relation
from warehouse.records import LOGGED, REJECT, marker

DERIVED = {"__outcome": "VARCHAR", "__left_at": "TIMESTAMP"}
"""What a Query adds. `__left_at` is when a row that a dimension remembers left the result."""

FED = LOGGED | DERIVED

IS_QUERY_ROW = f"(_severity < {REJECT} OR __reason IS NOT NULL)"
"""In a Query's feed: a row that does not just stand in for a record that its source rejected."""


@dataclass(frozen=True)
class Feed:
    """Each relation has the `columns`, and those of `FED`."""

    columns: sql.Columns
    records: Relation
    order: Order
    earlier_order: Order
    """The order before this batch."""
    arriving: Relation = field(default_factory=Relation)
    """The records that are new in this batch, or screened or derived again. The count is exact."""
    departed: Relation = field(default_factory=Relation)
    """The older entries of those that are screened or derived again, and rows that have gone."""
    revisited: Relation = field(default_factory=Relation)
    """Records that are as they were, but whose `rejoined` rows are not."""
    omittable: tuple[str, ...] = ()
    """The columns that a record may say nothing about."""
    is_derived: bool = False
    """Whether any record can have an `__outcome` or a `__left_at`."""

    rejoined: Relation = field(default_factory=Relation)
    """A dimension's records again, from each time `__as_of` that a joined row changed."""

    @property
    def new_deliveries(self) -> list[int]:
        return [number for number in self.order.placed if number not in self.earlier_order.placed]

    def without(self, changes: Changes, condition: str) -> "Feed":
        """The feed of all other records than those that meet a condition."""
        records, arriving = (r.where(f"NOT ({condition})") for r in (self.records, self.arriving))
        arriving = replace(arriving, count=changes.count(arriving))
        return replace(self, records=records, arriving=arriving)

    def omits(self, column: str, alias: str = "r") -> str:
        """Whether a record says nothing about a column, as opposed to saying that it is NULL."""
        if column not in self.omittable:
            return "FALSE"
        return f"coalesce(contains({alias}.__omitted, {sql.literal(marker(column))}), FALSE)"
