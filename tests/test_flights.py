"""Real data: the flights example gives the answers that are known for it."""

import shutil

import pytest

from tests.projects import REPOSITORY, Folder

EXAMPLE = REPOSITORY / "examples" / "flights"


@pytest.fixture(scope="module")
def flights(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("flights"), EXAMPLE, ["assets", "checks"])
    shutil.copy(EXAMPLE / "land.py", folder.root)
    folder.edit("assets/__init__.py", "Source, Warehouse", "Source, SumNearAverage, Warehouse")
    trailing = (
        'CountNearAverage(baseline="trailing"), SumNearAverage("distance", baseline="trailing")'
    )
    folder.edit("assets/__init__.py", "rules=[", f"rules=[{trailing}, ")
    folder.run("land")
    folder.warehouse("load")
    return folder


def failed_days(flights, check):
    query = f"SELECT source_record_id[6:] FROM quality.error WHERE screen = 'fact_flights.{check}'"
    return sorted(day for (day,) in flights.rows(query))


def test_every_flight_loads_on_its_plane_and_airports(flights):
    assert flights.rows(
        """
        SELECT count(*), sum(distance), count(*) FILTER (plane_key = -1),
               count(*) FILTER (is_placeholder), count(DISTINCT plane_key) FILTER (is_placeholder)
        FROM presentation.fact_flights JOIN presentation.dim_plane USING (plane_key)
        """
    ) == [(336_776, 350_217_607, 2_512, 50_094, 721)]
    placeholders = (
        "SELECT list(faa ORDER BY faa) FROM presentation.dim_airport WHERE is_placeholder"
    )
    assert flights.value(placeholders) == ["BQN", "PSE", "SJU", "STT"]


def test_the_rules_find_the_holidays_and_the_blizzard(flights):
    assert failed_days(flights, "count_near_average") == ["07-04", "11-28", "11-29"]
    assert failed_days(flights, "null_share_dep_time") == ["02-08", "02-09"]
    assert failed_days(flights, "sum_near_average_distance_trailing") == ["11-28", "12-07"]
    weekdays = flights.rows(
        """
        SELECT count(*), count(*) FILTER (dayname(day) = 'Saturday') FROM quality.rule_band
        WHERE rule = 'count_near_average_trailing' AND verdict = 'failed'
        """
    )
    assert weekdays == [(11, 9)]
