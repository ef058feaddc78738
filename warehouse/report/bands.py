"""How each volume rule has judged its table's latest days."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta

from warehouse.report import words
from warehouse.report.charts import JudgedDay
from warehouse.report.disclosure import DailySums
from warehouse.report.failures import DAYS_SHOWN
from warehouse.report.reading import Reading


@dataclass(frozen=True)
class Band:
    table: str
    title: str
    days: list[JudgedDay]

    @property
    def failed(self) -> list[JudgedDay]:
        return [day for day in self.days if day.verdict == "failed"]

    @property
    def judged(self) -> int:
        return sum(day.verdict != "not judged" for day in self.days)


def bands(reading: Reading) -> list[Band]:
    """Those that failed come first. A run of empty days, which is one verdict, is spread out."""
    if not reading.reader or "quality.rule_band" not in reading.present:
        return []
    rows = reading.reader.rows(
        f"""
        SELECT target_table, rule, latest, day, last_day, verdict, value, baseline, low, high
        FROM (
            SELECT b.*, max(last_day) OVER (PARTITION BY target_table) AS latest
            FROM quality.rule_band AS b
        ) AS b
        WHERE date_diff('day', last_day, latest) < {DAYS_SHOWN} ORDER BY target_table, rule, day
        """
    )
    rules: dict[tuple[str, str], dict[date, JudgedDay]] = defaultdict(dict)
    sums = {table: DailySums(reading.reader, table) for table in {row[0] for row in rows}}
    for table, rule, latest, first, last, verdict, *figures in rows:
        value, _, low, high = sums[table].shown(rule, *figures)
        for back in range((latest - last).days, min((latest - first).days + 1, DAYS_SHOWN)):
            day = latest - timedelta(back)
            rules[table, rule][day] = JudgedDay(day, verdict, value, low, high)
    titles = {screen.name: words.rule(screen.definition) for screen in reading.screens}
    found = [
        Band(table, titles.get(f"{table}.{rule}", rule), sorted(days.values()))
        for (table, rule), days in rules.items()
    ]
    return sorted(found, key=lambda band: not band.failed)
