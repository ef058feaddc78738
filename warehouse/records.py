"""How a record is identified and graded, at every stage from file to star.

One integer says where a record came from, and sorts records in the order of their delivery:
`delivery * PER_DELIVERY + line * PER_LINE + part`. The part is 0 unless a Query makes several
rows of one line. `sql.py` takes the number apart in SQL.
"""

from typing import TYPE_CHECKING, Literal, TypeVar

if TYPE_CHECKING:
    import polars as pl

_Number = TypeVar("_Number", int, "pl.Expr", "pl.Series")

RECORD = "_record"
PER_LINE = 1_000
PER_DELIVERY = 1_000_000_000_000


def record_of(delivery: int, line: int = 0) -> int:
    """The number of the record on a line of a delivery. Line 0 stands for the whole delivery."""
    return delivery * PER_DELIVERY + line * PER_LINE


def records_of(delivery: int, lines: "pl.Series") -> "pl.Series":
    return lines * PER_LINE + record_of(delivery)


def delivery_of(record: _Number) -> _Number:
    return record // PER_DELIVERY


def line_of(record: _Number) -> _Number:
    return record % PER_DELIVERY // PER_LINE


LOGGED = {
    "_record": "BIGINT",
    "_severity": "TINYINT",
    "_batch": "BIGINT",
    "__text": "VARCHAR",
    "__reason": "VARCHAR",
    "__omitted": "VARCHAR",
}
"""What the record log keeps of a record, beside its declared columns.

A rejected record has its `__text` as delivered, in JSON, and the `__reason`. `__omitted` lists the
columns that the record says nothing about, each as `marker` writes it.
"""


UNJOINED, LEFT_OUT, ABSENT = "unjoined", "left out", "absent"
"""The `__outcome` of a record that a join drops, that WHERE drops, or that a snapshot lacks."""

DELETED = "deleted"
"""That of a record which a Query is not given, since its source's `deleted_when` marks it."""


def marker(column: str) -> str:
    return f"[{column}]"


BARE = marker("")
"""Stands in the `__omitted` of a deletion that would be rejected if it were any other record."""


Action = Literal["note", "flag", "reject", "halt"]

SEVERITY = "_severity"
"""The column that holds the grade of a record's worst failure."""

CLEAN, NOTE, FLAG, REJECT, HALT = range(5)
GRADES: dict[str, int] = {"note": NOTE, "flag": FLAG, "reject": REJECT, "halt": HALT}
