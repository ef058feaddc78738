"""When each table last had a delivery, and whether the next is overdue."""

from collections import defaultdict
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from warehouse.report.reading import Reading, Row

WEEK = timedelta(7)
_GAPS_JUDGED = 14


class Supply(NamedTuple):
    """One source of a table."""

    source: str
    last: datetime | None
    usual_days: float | None
    """The usual gap between the days of its deliveries, once there have been three."""
    is_overdue: bool


def freshness(reading: Reading) -> list[Row]:
    """Each table, facts first, with its `supplies`, its size, and a fact's `newest` day."""
    loads = defaultdict(list)
    delivered = "WHERE records > 0 AND same_as IS NULL GROUP BY source, _batch ORDER BY 2"
    for row in reading.select("source", "ledger.delivery", delivered, at="max(instant)"):
        loads[row.source].append(row.at)
    tables = reading.select("target_table records flagged share", "quality.flagged_share")
    for table in tables:
        shape = reading.state.shapes.get(table.target_table, {})
        table.is_fact = table.target_table.startswith("fact_")
        table.supplies = [
            _supply(reading, source, loads[source], is_regular=table.is_fact)
            for source in shape.get("sources", ())
        ]
        table.newest = None
        if "date_key" in shape.get("dates", ()):
            today = f"WHERE date_key BETWEEN 1 AND {reading.day_of(reading.now):%Y%m%d}"
            stored = f"presentation.{table.target_table}"
            for row in reading.select("", stored, today, day="max(date_key)"):
                table.newest = row.day and datetime.strptime(f"{row.day:08}", "%Y%m%d").date()
    return sorted(tables, key=lambda table: (not table.is_fact, table.target_table))


def _supply(reading: Reading, source: str, loads: list[datetime], *, is_regular: bool) -> Supply:
    """A source is overdue after twice its usual gap, and at least three days, for a weekend.

    Until its gap is known, that of a fact has a week, while a list of codes may never come again.
    """
    if not loads:
        return Supply(source, None, None, False)
    days = sorted({reading.day_of(at) for at in loads})
    gaps = [(later - earlier).days for earlier, later in pairwise(days)][-_GAPS_JUDGED:]
    usual = median(gaps) if len(gaps) > 1 else None
    limit = timedelta(max(2 * usual, 3.5)) if usual else WEEK if is_regular else timedelta.max
    return Supply(source, loads[-1], usual, reading.now - loads[-1] > limit)
