"""Relations of records, and the few ways in which steps narrow them."""

from dataclasses import dataclass

from warehouse import sql

MANY = 500_000
"""So many rows that a further statement pays, if it spares each of them some work."""


@dataclass(frozen=True)
class Work:
    """Something to select from. It is false when known to be empty, so that steps can skip it."""

    sql: str = ""
    count: int = 0
    """Exact for a scratch table. Otherwise only 0 is certain, and 1 may stand for unknown."""

    def __bool__(self) -> bool:
        return self.count > 0

    def __str__(self) -> str:
        return self.sql

    def where(self, condition: str) -> "Work":
        """The rows that meet a condition on the alias `r`."""
        return Work(f"(SELECT * FROM {self} AS r WHERE {condition})", self.count) if self else self

    def select(self, columns: str) -> "Work":
        """The same rows, with this select list on the alias `r`."""
        return Work(f"(SELECT {columns} FROM {self} AS r)", self.count)

    def without(self, *others: "Work") -> "Work":
        """The rows whose `_record` is in none of the others."""
        return self.unmatched(together(list(others), ["_record"]), ["_record"])

    def among(self, *others: "Work") -> "Work":
        """The rows whose `_record` is in any of the others."""
        return self.matching(together(list(others), ["_record"]), ["_record"])

    def matching(self, other: "Work", columns: tuple[str, ...] | list[str]) -> "Work":
        """The rows that agree with some row of the other on these columns."""
        return self._joined("SEMI", other, columns) if self and other else Work()

    def unmatched(self, other: "Work", columns: tuple[str, ...] | list[str]) -> "Work":
        """The rows that agree with no row of the other on these columns."""
        return self._joined("ANTI", other, columns) if self and other else self

    def in_files_of(self, other: "Work") -> "Work":
        """The rows of each delivery that has a row of the other."""
        files = f"SELECT {sql.delivery_of('o')} FROM {other} AS o"
        return self.where(f"{sql.delivery_of('r')} IN ({files})")

    def first_of_each(self, columns: tuple[str, ...], order: str) -> "Work":
        """Of the rows that agree on these columns, the first in this order."""
        place = f"row_number() OVER (PARTITION BY {sql.names(columns)} ORDER BY {order})"
        return Work(f"(SELECT * FROM {self} AS r QUALIFY {place} = 1)", self.count)

    def origins(self) -> "Work":
        """The `_record` of the source record from which each was derived."""
        return self.select(f"{sql.origin_of('r')} AS _record")

    def _joined(self, kind: str, other: "Work", columns: tuple[str, ...] | list[str]) -> "Work":
        """A join, because DuckDB may answer EXISTS by first grouping every row on the left."""
        on = sql.equal("o", "r", columns)
        return Work(f"(SELECT r.* FROM {self} AS r {kind} JOIN {other} AS o ON {on})", self.count)


def together(works: list[Work], columns: list[str] | tuple[str, ...] = ()) -> Work:
    count = sum(work.count for work in works)
    return Work(sql.union(works, columns), count) if count else Work()


def is_in(*works: Work) -> str:
    """The condition by which a table's rows are picked for retirement."""
    return f"_record IN (SELECT _record FROM {sql.union(works, ['_record'])} AS picked)"
