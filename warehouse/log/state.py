"""What a warehouse remembers about itself: its format, its counters and its tables' shapes."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from warehouse import sql
from warehouse.engines.base import Reader, Session
from warehouse.layout import FORMAT_VERSION
from warehouse.problems import Problem


@dataclass
class State:
    counters: dict[str, int] = field(default_factory=dict)
    """The last key given out, of each kind. No rollback winds these back, so none is reused."""
    layouts: dict[str, dict[str, str]] = field(default_factory=dict)
    """Every table that exists, with its columns."""
    shapes: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each holder of records, the settings by which its stored rows are to be read."""
    timezone: str | None = None
    sources: dict[str, str | None] = field(default_factory=dict)
    """Each source of files, with its `files` pattern."""
    marts: list[tuple[str, str]] = field(default_factory=list)
    pruned_through: int = 0
    """The last batch whose trail has been pruned."""

    @classmethod
    def read(cls, reader: Reader | None) -> "State":
        if reader is None or "ledger.format" not in reader.tables():
            return cls()
        version = reader.value("SELECT max(version) FROM ledger.format")
        if version > FORMAT_VERSION:
            raise Problem(
                f"This warehouse has format {version}, and this star-warehouse reads up to "
                f"{FORMAT_VERSION}. Upgrade star-warehouse. Nothing was changed."
            )
        return cls(**json.loads(reader.value("SELECT state FROM ledger.state")))

    def write(self, session: Session) -> None:
        session.remove("ledger.state", "TRUE")
        session.append("ledger.state", ["state"], f"SELECT {sql.literal(json.dumps(asdict(self)))}")

    def take(self, kind: str, count: int = 1) -> int:
        """Reserve `count` keys, and return the first."""
        self.counters[kind] = self.counters.get(kind, 0) + count
        return self.counters[kind] - count + 1

    def last(self, kind: str) -> int:
        return self.counters.get(kind, 0)
