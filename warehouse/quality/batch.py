"""One attempt to change the star: its changes, and what the screens have found against them."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from warehouse.declarations.errors import ErrorConfiguration
from warehouse.declarations.star import Star
from warehouse.engines.base import Session
from warehouse.log.changes import Changes
from warehouse.log.relation import Relation
from warehouse.log.state import State
from warehouse.quality.findings import Findings, Place
from warehouse.quality.outcome import Counts
from warehouse.quality.quarantine import Correction
from warehouse.star.references.lookup import Lookup
from warehouse.star.references.resolution import Resolution
from warehouse.star.target import Target


@dataclass(frozen=True)
class Options:
    accept: str | None = None
    """Why limits, the deletion guard and halting rules and audits are overridden."""
    errors: ErrorConfiguration | None = None
    settle: float = 0
    """Leave files that changed less than this many seconds ago for a later load."""
    watch: bool = False
    """Also judge the days up to yesterday on which nothing came."""
    dry_run: bool = False
    replay: tuple[str, ...] | None = None
    """Take no new file, but screen the quarantine of these sources again (of all, if empty)."""
    resolve: Resolution | None = None
    """Take no new file, but settle a placeholder."""
    correction: Correction | None = None
    """Take no new file, but fix or dismiss quarantined records."""
    rebuild: bool = False
    """Derive every row again, under today's declarations."""
    tables: tuple[str, ...] = ()
    """For a rebuild: only these tables, and those that refer to them."""
    may_lose_rows: bool = True
    """For a rebuild: whether to go on if it removes rows."""
    compare: bool = False
    """Work out how each table differs from the published one, as a rebuild always does."""
    reason: str | None = None
    """For a rebuild: why, for `quality.decision`."""
    now: datetime | None = None
    """In UTC. By default, the moment when the batch has had its turn and taken its files."""

    @property
    def command(self) -> str:
        if self.correction:
            return self.correction.action
        asked = {
            "replay": self.replay is not None,
            "resolve": self.resolve,
            "rebuild": self.rebuild,
        }
        return next((command for command, is_asked in asked.items() if is_asked), "load")

    def replays(self, source: str) -> bool:
        return self.replay is not None and (not self.replay or source in self.replay)


class Batch(Changes):
    def __init__(
        self, star: Star, options: Options, session: Session, state: State, folder: Path
    ) -> None:
        super().__init__(session, state, state.take("batch"), folder, options.now)
        self.star, self.options = star, options
        self.findings = Findings(self, options.errors, star.errors)
        self.counts: dict[str, Counts] = {}
        self.mart_rows: dict[str, int] = {}
        self.files: list[dict[str, object]] = []
        """What became of each file's records."""
        self.corrected = 0
        """How many records it fixes or dismisses."""
        self.rejected: list[Relation] = []
        """The records that this batch newly rejects, which the error limits judge."""


def place_of(target: Target, lookup: Lookup | None = None) -> Place:
    """Where a target's failures are booked, or those of one of its references."""
    errors = (lookup.reference.errors,) if lookup else ()
    errors += (target.table.errors,) if target.table else ()  # type: ignore[assignment]
    return Place(target.booked_to, target.source.sources[0].name, target.source.system, errors)
