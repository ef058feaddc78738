"""One attempt to change the star: what its steps share."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from warehouse.declarations.errors import ErrorConfiguration
from warehouse.declarations.star import Star
from warehouse.engines.base import Session
from warehouse.log.changes import Changes
from warehouse.log.state import State
from warehouse.log.work import Work
from warehouse.pipeline.outcome import Counts
from warehouse.quality.findings import Findings


@dataclass(frozen=True)
class Resolution:
    """An operator's word on a placeholder: it is the member `into`, or with None nobody."""

    dimension: str
    key: tuple[str, ...]
    into: tuple[str, ...] | None
    reason: str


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
    rebuild: bool = False
    now: datetime | None = None
    """In UTC. By default, the moment when the batch has had its turn and taken its files."""

    @property
    def command(self) -> str:
        asked = {
            "replay": self.replay is not None,
            "resolve": self.resolve,
            "rebuild": self.rebuild,
        }
        return next((command for command, is_asked in asked.items() if is_asked), "load")


class Batch(Changes):
    def __init__(
        self, star: Star, options: Options, session: Session, state: State, folder: Path
    ) -> None:
        super().__init__(session, state, state.take("batch"))
        self.star, self.options, self.folder = star, options, folder
        self.now = options.now or datetime.now(UTC).replace(tzinfo=None)
        self.findings = Findings(self, options.errors, star.errors)
        self.counts: dict[str, Counts] = {}
        self.mart_rows: dict[str, int] = {}
        self.rejected: list[Work] = []
        """The records that this batch newly rejects, which the error limits judge."""
        self.displaced: dict[str, Work] = {}
        """For each dimension, the surrogate keys whose rows may have to point elsewhere now."""

    @property
    def today(self) -> date:
        return self.now.replace(tzinfo=UTC).astimezone(ZoneInfo(self.star.timezone)).date()
