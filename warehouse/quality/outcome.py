"""What became of a batch, and of each table's records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple


class Cause(NamedTuple):
    """What blocks a batch, without the message, which may quote delivered values."""

    screen: str
    reason: str
    file: str | None = None
    line: int | None = None
    column: str | None = None
    failures: int = 1


@dataclass
class Counts:
    """What became of one table's records. The first six must balance."""

    read: int = 0
    loaded: int = 0
    unchanged: int = 0
    superseded: int = 0
    rejected: int = 0
    suspended: int = 0
    flagged: int = 0
    released: int = 0
    moved: int = 0
    deleted: int = 0
    placeholders: int = 0
    revised: int = 0
    """Rows that were added or changed, though no record of their own arrived."""
    corrected: int = 0
    """Records of a change feed that tie with an earlier one, and replace its values."""

    @property
    def accounted_for(self) -> int:
        return self.loaded + self.unchanged + self.superseded + self.rejected + self.suspended


class Example(NamedTuple):
    """One row that is `added`, `changed` or `removed`, with its values before and after."""

    kind: str
    name: str
    """Its key, or else its file and line."""
    old: Mapping[str, Any]
    new: Mapping[str, Any]


@dataclass(frozen=True)
class Difference:
    """How a table differs from the published one."""

    added: int = 0
    changed: int = 0
    removed: int = 0
    examples: Sequence[Example] = ()
    sums: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)
    """Each measure's sum before and after. Before, it is None if the column is new."""
    lost: Mapping[str, list[str]] = field(default_factory=dict)
    """If they were asked for: the names of all removed rows, by cause."""

    def __bool__(self) -> bool:
        return bool(self.added or self.changed or self.removed)

    def __str__(self) -> str:
        counted = {"added": self.added, "changed": self.changed, "removed": self.removed}
        told = []
        for kind, count in counted.items():
            names = [example.name for example in self.examples if example.kind == kind]
            lead = ", such as " if count > len(names) else ": "
            told += [f"{count:,} {kind}{lead * bool(names)}{', '.join(names)}"] * bool(count)
        told += [
            f"sum of {column} {number(before)} -> {number(after)}"
            for column, (before, after) in self.sums.items()
            if number(before) != number(after)
        ]
        return "; ".join(told)


def number(value: float | Decimal | None) -> str:
    """A sum for people to read. A float's last digits depend on the order of the additions."""
    if value is None:
        return "none"
    return f"{value:,.12g}" if isinstance(value, float) else f"{value:,}"


@dataclass
class Outcome:
    status: str
    """`nothing new`, `blocked`, `ready` (past the gate) or `published`."""
    batch_id: int | None = None
    files: int = 0
    counts: dict[str, Counts] = field(default_factory=dict)
    failed: dict[tuple[str, str, str], int] = field(default_factory=dict)
    """Failures by screen, reason and action."""
    reasons: list[str] = field(default_factory=list)
    """Why it is blocked."""
    can_accept: bool = False
    accepted: list[str] = field(default_factory=list)
    """What would have blocked it."""
    causes: list[Cause] = field(default_factory=list)
    """The `reasons`, or else what was `accepted`, in the form that Dagster may keep."""
    not_judged: list[str] = field(default_factory=list)
    """Volume rules that had days before them, and too little history for any."""
    differences: dict[str, Difference] = field(default_factory=dict)
    """For a rebuild or a plan: how each table that it changes differs."""
    corrected: int = 0
    """How many records were fixed or dismissed."""
    events: int = 0
    rows: dict[str, int] = field(default_factory=dict)
    """How many rows each presented table has."""
