"""An odd day fails alone, and a lasting change becomes the baseline."""

from datetime import date

import pytest

from warehouse import CountNearAverage, SumNearAverage
from warehouse.declarations.rules import Figures


@pytest.mark.parametrize(
    "rule", [CountNearAverage(baseline="trailing"), SumNearAverage("n", baseline="trailing")]
)
@pytest.mark.parametrize(
    ("after_a_week_of_100", "failing"),
    [
        ([1000, 100, 40], [8, 10]),
        ([0, 0, 0, 100, 100], [8, 9, 10]),
        ([55, 55, 55, 100], [8, 9, 10]),
        ([1000, 1000, 100, 1000, 100], [8, 9, 11]),
        ([1000] * 10, [8, 9, 10, 11]),
        ([10] * 10, [8, 9, 10, 11]),
        ([110, 120, 125, 130, 135, 140], []),
    ],
)
def test_the_days_that_fail(rule, after_a_week_of_100, failing):
    counts = [100] * 7 + after_a_week_of_100
    days = {date(2025, 1, n): Figures(count, total=count) for n, count in enumerate(counts, 1)}
    verdicts = {day.day: rule.judge(day, days[day], days.get).passed for day in days}
    assert [day for day, passed in verdicts.items() if passed is False] == failing
    assert [day for day, passed in verdicts.items() if passed is None] == [*range(1, 8)]
