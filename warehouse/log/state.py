"""What a warehouse remembers about itself: its format, its counters and its tables' shapes."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from warehouse import sql
from warehouse.engines.base import Reader, Session
from warehouse.layout import FORMAT_VERSION
from warehouse.problems import Problem


@dataclass
class State:
    format: int = FORMAT_VERSION
    counters: dict[str, int] = field(default_factory=dict)
    """The last key given out, of each kind. No rollback winds these back, so none is reused."""
    layouts: dict[str, dict[str, str]] = field(default_factory=dict)
    """Every table that exists, with its columns."""
    shapes: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each table, the settings by which its stored rows were derived."""
    timezone: str | None = None
    sources: dict[str, str | None] = field(default_factory=dict)
    """Each source of files, with its `files` pattern."""
    path_rules: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each source's `order` and `from_path`, for commands that do not import the declarations."""
    logs: dict[str, list[dict[str, str]]] = field(default_factory=dict)
    """For each source, the declared columns of each table of its log."""
    declarations: str | None = None
    """A hash of the declarations of the last published batch."""
    undo: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each batch that changed the declarations, what a rollback has to bring back."""
    views: dict[str, str] = field(default_factory=dict)
    marts: list[tuple[str, str]] = field(default_factory=list)
    undeclared_marts: list[tuple[str, str]] = field(default_factory=list)
    """The marts that are no longer kept up, until a rebuild drops them."""
    hash_key: str | None = None
    """The key of the hashes by which erased people are recognised."""
    erased_keys: dict[str, list[list[str]]] = field(default_factory=dict)
    """For each table, the columns that may hold the stand-in for an erased person's key."""
    pruned_through: int = 0
    """The last batch whose trail has been pruned."""
    pruned_columns: dict[str, list[str]] = field(default_factory=dict)
    """For each source, the columns whose values have been pruned from some records."""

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
        stored = json.loads(reader.value("SELECT state FROM ledger.state"))
        return cls(**stored | {"format": version})

    def write(self, session: Session) -> None:
        session.remove("ledger.state", "TRUE")
        session.append("ledger.state", ["state"], f"SELECT {sql.literal(json.dumps(asdict(self)))}")

    def take(self, kind: str, count: int = 1) -> int:
        """Reserve `count` keys, and return the first."""
        self.counters[kind] = self.counters.get(kind, 0) + count
        return self.counters[kind] - count + 1

    def last(self, kind: str) -> int:
        return self.counters.get(kind, 0)


class StoredReference(NamedTuple):
    table: str
    key: str
    dimension: str
    columns: list[str]


def stored_references(state: State) -> list[StoredReference]:
    """Every column of surrogate keys in the star, those of tables no longer declared included."""
    return [
        StoredReference(table, key, *target[:2])
        for table, shape in state.shapes.items()
        for key, target in (shape["references"] | shape.get("stale references", {})).items()
    ]
