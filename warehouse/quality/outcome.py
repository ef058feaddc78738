"""What became of a batch, and of each table's records."""

from dataclasses import dataclass, field
from typing import NamedTuple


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

    @property
    def accounted_for(self) -> int:
        return self.loaded + self.unchanged + self.superseded + self.rejected + self.suspended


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
    differences: dict[str, str] = field(default_factory=dict)
    """For a rebuild: how each table that it changes differs, in words."""
    corrected: int = 0
    """How many records were fixed or dismissed."""
    events: int = 0
    rows: dict[str, int] = field(default_factory=dict)
    """How many rows each presented table has."""
