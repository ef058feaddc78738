"""What has failed in the published batches: ranked by its cost, and counted over time."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta

from warehouse import sql
from warehouse.report import words
from warehouse.report.reading import Reading, Row

DAYS_SHOWN = 90
_MONTHS_SHOWN = 60
_WEEK = 7

_EVENTS = f"""
    AS e JOIN quality.batch AS b ON b.batch_id = e.batch_id
    LEFT JOIN (
        SELECT DISTINCT source, source_file, source_line, 'reject' AS action FROM quality.quarantine
        UNION ALL
        SELECT DISTINCT source, source_file, source_line, 'suspend' FROM quality.suspense
    ) AS w ON {sql.equal("w", "e", ["source_line", "source_file", "source", "action"])}
"""


def ranking(reading: Reading) -> tuple[list[Row], int]:
    """The kinds of failure, as `warehouse errors` counts them, those that cost records first.

    Also how many failures belong to batches that were blocked or rolled back.
    """
    found = reading.select(
        "b.status e.source_system e.source e.target_table e.screen_key e.action d.column_name "
        "d.error_reason",
        "quality.error_event",
        f"""{_EVENTS} JOIN quality.error_event_detail AS d ON d.error_event_key = e.error_event_key
        GROUP BY 1, 2, 3, 4, 5, 6, 7, 8""",
        failures="count(*)",
        open="count(w.action)",
    )
    screens = {screen.screen_key: screen.name for screen in reading.screens}
    kinds: dict[tuple[str | None, ...], Row] = {}
    for row in (row for row in found if row.status == "published"):
        column, screen = reading.declared.only(row.column_name), screens.get(row.screen_key, "")
        kind = Row(
            what=words.reason(row.error_reason, column, screen),
            where=row.source or row.target_table,
            system=row.source_system,
            action=row.action,
            failures=0,
            open=0,
        )
        kind = kinds.setdefault((row.action, screen, column, row.error_reason), kind)
        kind.failures, kind.open = kind.failures + row.failures, kind.open + row.open
    order = list(words.EFFECTS)
    ranked = sorted(kinds.values(), key=lambda k: (order.index(k.action), -k.failures, k.what))
    return ranked, sum(row.failures for row in found if row.status != "published")


@dataclass(frozen=True)
class Trend:
    """The records that published batches rejected, by day of loading."""

    today: date
    first: date | None
    """The first day of which all is known. None if no batch is."""
    is_pruned: bool
    open: Counter[date]
    closed: Counter[date]
    """Those that have left the quarantine: mended, fixed or dismissed."""

    def week(self, back: int) -> Row:
        days = [self.today - timedelta(back * _WEEK + n) for n in range(_WEEK)]
        still_open = sum(self.open[day] for day in days)
        return Row(rejected=still_open + sum(self.closed[day] for day in days), open=still_open)

    @property
    def can_compare(self) -> bool:
        """Loading began before this week, and nothing of the two weeks has been pruned."""
        days_needed = 2 * _WEEK - 1 if self.is_pruned else _WEEK
        return self.first is not None and (self.today - self.first).days >= days_needed

    @property
    def is_rising(self) -> bool:
        return self.can_compare and self.week(0).rejected > self.week(1).rejected

    @property
    def periods(self) -> dict[str, list[tuple[str, int, int]]]:
        """For a chart by day, and for a long history one by month: label, open and closed."""
        age = (self.today - (self.first or self.today)).days + 1
        spans = {"day": ("%b %d", min(max(age, 2 * _WEEK), DAYS_SHOWN))}
        spans |= {"month": ("%b %Y", min(age, _MONTHS_SHOWN * 30))} if age > DAYS_SHOWN else {}
        periods = {}
        for name, (form, count) in spans.items():
            sums: dict[str, list[int]] = {}
            for day in (self.today - timedelta(back) for back in reversed(range(count))):
                both = sums.setdefault(f"{day:{form}}", [0, 0])
                both[:] = both[0] + self.open[day], both[1] + self.closed[day]
            periods[name] = [(label, both[0], both[1]) for label, both in sums.items()]
        return periods


def trend(reading: Reading) -> Trend:
    pruned = reading.state.pruned_through
    first = None
    for row in reading.select(
        "",
        "quality.batch",
        "WHERE status = 'published'",
        began="min(started_at)",
        forgotten=f"max(CASE WHEN batch_id <= {pruned} THEN started_at END)",
    ):
        if row.forgotten:
            first = reading.day_of(row.forgotten) + timedelta(1)
        elif row.began:
            first = reading.day_of(row.began)
    found = Trend(reading.day_of(reading.now), first, bool(pruned), Counter(), Counter())
    for row in reading.select(
        "b.started_at",
        "quality.error_event",
        f"{_EVENTS} WHERE b.status = 'published' AND e.action = 'reject' GROUP BY 1",
        rejected="count(*)",
        open="count(w.action)",
    ):
        found.open[reading.day_of(row.started_at)] += row.open
        found.closed[reading.day_of(row.started_at)] += row.rejected - row.open
    return found
