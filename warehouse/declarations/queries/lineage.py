"""What is known of a Query's SQL: whose records become its rows, and what they are joined to."""

from dataclasses import dataclass, field

TRACED = {"_record": "BIGINT", "_severity": "TINYINT", "__as_of": "TIMESTAMP"}
"""The columns that traced SQL passes on from each record to the rows made of it."""


@dataclass
class JoinedSource:
    """One use of a source that the records are joined to, or that a subquery reads."""

    source: str
    columns: tuple[str, ...] = ()
    """Its side of the equalities that tie its rows to a `supplier`, or to a `parent`."""
    supplier: str | None = None
    parent: int | None = None
    """Another joined source, by its number."""
    other_columns: tuple[str, ...] = ()
    picked_by: tuple[str, ...] = ()
    """If it is joined row by row: its columns that must equal a value of the other side."""
    looked_up_by: tuple[str, ...] = ()
    """The same, if nothing else narrows its rows."""
    is_joined: bool = False
    """Whether each of its rows that matches makes a row of the result."""
    feeds: set[str] = field(default_factory=set)
    """The Query's columns that are computed from it."""


@dataclass
class Lineage:
    """SQL in which each row comes from one record of one source, its *supplier*.

    The SQL reads `__records_<source>` and `__lookup_<n>`, which the loader defines. After the
    user's columns it returns those of `TRACED`, and the union's `__branch`.
    """

    sql: str = ""
    joined: str | None = None
    """If a join can drop a record: the SQL, less the conditions of WHERE on joined rows."""
    eligible: str | None = None
    """The same, with every join made a LEFT JOIN."""
    suppliers: list[str] = field(default_factory=list)
    lookups: list[JoinedSource] = field(default_factory=list)
    passed_on: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each supplier, the Query's columns that are its own unchanged, with their names there."""
    conditions: dict[str, str] = field(default_factory=dict)
    """For some suppliers, a condition that the record `r` must meet to make a row."""
    constants: dict[str, str] = field(default_factory=dict)
    """If it has one branch: the supplier's columns that WHERE fixes, each with its condition."""
    supplier_leads: bool = True
    """Whether the records enter each SELECT after FROM, and not after JOIN."""
    branches: int = 0
    filters: bool = False
    has_joins: bool = False
    expands: bool = False
    multiplies: bool = False
    """Whether the keys of the sources say that a join may find several rows for one record."""
    is_distinct: bool = False
