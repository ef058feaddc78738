"""Relations of records, and the few ways in which steps narrow them."""

from dataclasses import dataclass

from warehouse import sql

MANY = 500_000
"""So many rows that a further statement pays, if it spares each of them some work."""


@dataclass(frozen=True)
class Relation:
    """Something to select from. It is false when known to be empty, so that steps can skip it."""

    sql: str = ""
    count: int = 0
    """The most rows that it can have. For a scratch table that is exact."""

    def __bool__(self) -> bool:
        return self.count > 0

    def __str__(self) -> str:
        return self.sql

    def where(self, condition: str) -> "Relation":
        """The rows that meet a condition on the alias `r`."""
        return (
            Relation(f"(SELECT * FROM {self} AS r WHERE {condition})", self.count) if self else self
        )

    def select(self, columns: str) -> "Relation":
        """The same rows, with this select list on the alias `r`."""
        return Relation(f"(SELECT {columns} FROM {self} AS r)", self.count) if self else self

    def without(self, *others: "Relation") -> "Relation":
        """The rows whose `_record` is in none of the others."""
        return self.unmatched(together(list(others), ["_record"]), ["_record"])

    def among(self, *others: "Relation") -> "Relation":
        """The rows whose `_record` is in any of the others."""
        return self.matching(together(list(others), ["_record"]), ["_record"])

    def matching(self, other: "Relation", columns: tuple[str, ...] | list[str]) -> "Relation":
        """The rows that agree with some row of the other on these columns."""
        if not (self and other):
            return Relation()
        rows = self
        if self.count > MANY and other.sql.startswith("work."):
            rows = self.within(other, columns[0])
        return rows._joined("SEMI", other, columns)

    def within(self, other: "Relation", column: str) -> "Relation":
        """The rows in the other's range of a column. Where it rises with time, few are read."""
        name = sql.quote(column)
        low, high = (f"(SELECT {end}({name}) FROM {other} AS o)" for end in ("min", "max"))
        return self.where(f"r.{name} BETWEEN {low} AND {high}")

    def unmatched(self, other: "Relation", columns: tuple[str, ...] | list[str]) -> "Relation":
        """The rows that agree with no row of the other on these columns."""
        return self._joined("ANTI", other, columns) if self and other else self

    def first_of_each(self, columns: tuple[str, ...], order: str) -> "Relation":
        """Of the rows that agree on these columns, the first in this order."""
        place = f"row_number() OVER (PARTITION BY {sql.names(columns)} ORDER BY {order})"
        return Relation(f"(SELECT * FROM {self} AS r QUALIFY {place} = 1)", self.count)

    def _joined(
        self, kind: str, other: "Relation", columns: tuple[str, ...] | list[str]
    ) -> "Relation":
        """A join, because DuckDB may answer EXISTS by first grouping every row on the left."""
        on = sql.equal("o", "r", columns)
        return Relation(
            f"(SELECT r.* FROM {self} AS r {kind} JOIN {other} AS o ON {on})", self.count
        )


def together(works: list[Relation], columns: list[str] | tuple[str, ...] = ()) -> Relation:
    count = sum(work.count for work in works)
    return Relation(sql.union(works, columns), count) if count else Relation()


def is_in(*works: Relation) -> str:
    """The condition by which a table's rows are picked for retirement."""
    return f"_record IN (SELECT _record FROM {sql.union(works, ['_record'])} AS picked)"
