"""What is published, what waits, and which landed files are pending."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from warehouse.engines.base import Reader
from warehouse.log.deliveries.ledger import Ledger

Rows = list[tuple[Any, ...]]


class Question(NamedTuple):
    table: str
    """Until it exists, the answer is empty."""
    sql: str


_BATCHES = "SELECT batch_id, finished_at, reason FROM quality.batch"
_QUESTIONS = {
    "published": Question(
        "quality.batch", f"{_BATCHES} WHERE status = 'published' ORDER BY 1 DESC LIMIT 1"
    ),
    "blocked": Question(
        "quality.batch",
        f"""
        {_BATCHES} WHERE status = 'blocked' AND batch_id = (SELECT max(batch_id) FROM quality.batch)
        """,
    ),
    "late_members": Question(
        "quality.late_members",
        """
        SELECT dimension, target_table, waiting_as, members, records, since
        FROM quality.late_members ORDER BY 1, 2, 3
        """,
    ),
    "quarantine": Question(
        "quality.quarantine",
        "SELECT source, count(*), min(since) FROM quality.quarantine GROUP BY 1 ORDER BY 1",
    ),
    "suspense": Question(
        "quality.suspense",
        "SELECT source, count(*), min(since) FROM quality.suspense GROUP BY 1 ORDER BY 1",
    ),
}
COLUMNS = {
    "published": ["batch_id", "at", "reason"],
    "blocked": ["batch_id", "at", "reason"],
    "tables": ["table", "rows"],
    "late_members": ["dimension", "table", "as", "members", "rows", "since"],
    "quarantine": ["source", "records", "since"],
    "suspense": ["source", "records", "since"],
    "set_aside": ["file", "reason", "since"],
}


@dataclass(frozen=True)
class Status:
    parts: dict[str, Rows]
    """The rows of each part that `COLUMNS` describes."""
    pending: list[str]

    @classmethod
    def read(
        cls, reader: Reader | None, ledger: Ledger, patterns: Mapping[str, str | None]
    ) -> Self:
        """`patterns` say which files are each source's."""
        parts: dict[str, Rows] = {part: [] for part in COLUMNS}
        parts |= _stored(reader, ledger) if reader else {}
        pending, parts["set_aside"] = landed(reader, ledger, patterns)
        return cls(parts, pending)


def landed(
    reader: Reader | None, ledger: Ledger, patterns: Mapping[str, str | None]
) -> tuple[list[str], Rows]:
    """The landed files that are pending, and those that are set aside, with why and since when."""
    listed = "SELECT source, source_file, content, reason, since FROM ledger.set_aside"
    aside = {row[:3]: row[3:] for row in reader.rows(listed)} if reader and ledger.set_aside else {}
    pending, set_aside = [], []
    for folder in [ledger.folder(source, files) for source, files in patterns.items()]:
        for file in folder.files.values():
            name, known = f"{folder.source}/{file.name}", (file.name, folder.content(file))
            if folder.is_pending(file):
                pending.append(name)
            elif not folder.is_unchanged(*known) and (old := folder.origin(file)):
                known = old.name, old.content
            if why := aside.get((folder.source, *known)):
                set_aside.append((name, *why))
    return pending, set_aside


def _stored(reader: Reader, ledger: Ledger) -> dict[str, Rows]:
    present = reader.tables()
    parts = {part: reader.rows(q.sql) for part, q in _QUESTIONS.items() if q.table in present}
    names = [name for name in ledger.state.shapes if not name.startswith("stg_")]
    names += [name for name, _ in ledger.state.marts]
    sizes = [(name, reader.value(f"SELECT count(*) FROM presentation.{name}")) for name in names]
    return parts | {"tables": sizes}
