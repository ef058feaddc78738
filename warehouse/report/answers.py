"""Everything that the report shows, and the first screen of the steward's page."""

from typing import Any

from warehouse.log.deliveries.ledger import Ledger
from warehouse.project import Project
from warehouse.report import batches, failures
from warehouse.report.bands import bands
from warehouse.report.freshness import WEEK, freshness
from warehouse.report.reading import Reading
from warehouse.report.status import landed

_BATCHES_SHOWN = _DECISIONS_SHOWN = 5


def answers(reading: Reading, project: Project, patterns: dict[str, str | None]) -> dict[str, Any]:
    """`patterns` say which files are each source's."""
    found = state_of_loading(reading, project, patterns)
    published = found["published"]
    tables = freshness(reading)
    ranked, unpublished = failures.ranking(reading)
    loads = "WHERE status = 'published' AND command = 'load' ORDER BY batch_id DESC LIMIT 1"
    last_load = next(iter(reading.select("started_at", "quality.batch", loads)), None)
    overdue = {s.source: s for table in tables for s in table.supplies if s.is_overdue}
    is_idle = last_load and overdue and reading.now - last_load.started_at > WEEK
    return found | {
        "tables": tables,
        "overdue": list(overdue.values()),
        "idle_since": last_load.started_at if last_load and is_idle else None,
        "accepted": batches.accepted(reading, published and published.batch_id),
        "rolled_back": batches.rolled_back(reading, published),
        "decisions": batches.decisions(reading, f"ORDER BY 1 DESC LIMIT {_DECISIONS_SHOWN}"),
        "ranked": ranked,
        "unpublished_failures": unpublished,
        "trend": failures.trend(reading),
        "bands": bands(reading),
        "late": reading.select(
            "dimension target_table role waiting_as members records since",
            "quality.late_members",
            "ORDER BY since, 1, 2, 3, 4",
        ),
        "quarantine": reading.select(
            "source",
            "quality.quarantine",
            "GROUP BY 1 ORDER BY 2 DESC, 1",
            records="count(*)",
            since="min(since)",
        ),
    }


def state_of_loading(
    reading: Reading, project: Project, patterns: dict[str, str | None]
) -> dict[str, Any]:
    """The last batches, and the files that are pending, set aside or blocked."""
    ledger = Ledger.read(project, reading.reader)
    pending, set_aside = landed(reading.reader, ledger, patterns)
    ledger.remember_contents()  # Or each look would read the pending files again.
    listed = [source for source in patterns if not ledger.folder(source).failure]
    newest = "WHERE status = 'published' ORDER BY batch_id DESC LIMIT 1"
    published = reading.select("batch_id finished_at", "quality.batch", newest)
    return {
        "batches": batches.batches(reading, _BATCHES_SHOWN),
        "published": next(iter(published), None),
        "blocked": batches.blockage(reading, pending, listed),
        "pending": pending,
        "set_aside": set_aside,
    }
