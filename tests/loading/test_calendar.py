"""A Calendar says which days and columns dim_date has."""

import datetime as dt

import pytest

from tests.harness import source
from warehouse import Calendar, DeclarationError, Fact, Mart
from warehouse.testing import Sandbox

DAYS = "SELECT min(date), max(date), count(date) FROM presentation.dim_date"


def declare(site, marts=(), **settings):
    calendar = settings and Calendar(**{"start": "2025-01-15", "end": "2025-12-20"} | settings)
    sales = Fact("sales", source("sales", "id, day date"), key="id", date="day")
    site.declare([], [sales], calendar=calendar or None, marts=marts)


def has_no_gaps(site):
    [(first, last, count)] = site.rows(DAYS)
    return count == (last - first).days + 1 and f"{first} {last}"


def test_a_fiscal_year_is_named_for_the_year_in_which_it_ends(site):
    some = "presentation.dim_date WHERE date_key IN (20250630, 20250701, 20251001)"
    declare(site, fiscal_year_starts=7)
    site.load(sales="S1,2025-02-01")
    assert has_no_gaps(site) == "2025-01-15 2025-12-20"
    july = """
        date   fiscal_year  fiscal_quarter  fiscal_month
        06-30  2025         4               12
        07-01  2026         1               1
        10-01  2026         2               4
    """
    site.expect(some, july)
    declare(site, fiscal_year_starts=1)
    assert site.plan().tables["dim_date"].changed == 340
    site.load()
    site.expect(
        some,
        """
        date   fiscal_year  fiscal_quarter  fiscal_month
        06-30  2025         2               6
        07-01  2025         3               7
        10-01  2025         4               10
        """,
    )
    site.rollback()
    site.expect(some, july)


def test_it_grows_to_reach_a_fact_but_fills_no_centuries(site):
    declare(site, fiscal_year_starts=7)
    site.load(sales="S1,2045-03-03")
    assert has_no_gaps(site) == "2025-01-15 2045-03-31"
    site.load(sales="S1,2025-01-02")
    assert has_no_gaps(site) == "2025-01-01 2025-12-20"
    site.load(sales="S1,1900-02-01")
    assert site.rows(DAYS) == [(dt.date(1900, 2, 1), dt.date(2025, 12, 20), 28 + 354)]


def test_own_columns_follow_their_source(site):
    holidays = source("holidays", "date date, d text, fiscal_month int?")
    marts = [Mart("free", "SELECT date, d FROM dim_date WHERE d IS NOT NULL")]
    declare(site, marts, source=holidays)
    site.load(holidays="2025-05-01,Labor,13 / someday,None,1", sales="S1,2025-05-01")
    assert site.events() == [(3, "WrongType")]
    first = site.snapshot()
    site.load(holidays="2025-05-01,Labour,13 / 2025-06-01,June,")
    site.expect(
        "presentation.dim_date WHERE date_key IN (20250501, 20250502, 20250601)",
        """
        date   d       fiscal_month  _batch
        05-01  Labour  13            2
        05-02  .       .             1
        06-01  June    .             2
        """,
    )
    site.rollback()
    assert site.snapshot() == first
    site.load({"rebuild": True})
    assert site.rows("SELECT d FROM presentation.mart_free") == [("Labor",)]
    with Sandbox(site.star) as box:
        box.land("holidays/1.csv", "date,d,fiscal_month\n2025-03-03,Mine,1\n")
        box.load()
        assert box.rows("SELECT d FROM mart_free") == [("Mine",)]


def test_a_calendar_can_be_added_and_taken_away_and_each_undone(site):
    declare(site)
    site.load(sales="S1,2025-02-01")
    without = site.snapshot()
    declare(site, source=source("holidays", "date date, holiday"))
    site.load(holidays="2025-05-01,Labour")
    with_one = site.snapshot()
    declare(site)
    site.load(sales="S2,2025-01-02")
    assert len(site.rows("SELECT * FROM presentation.dim_date WHERE date_key = 20250102")[0]) == 14
    for earlier in (with_one, without):
        site.rollback()
        assert site.snapshot() == earlier


def test_verify_finds_a_day_that_was_edited(site):
    declare(site, fiscal_year_starts=7)
    site.load(sales="S1,2025-02-01")
    with site.project.writing() as folder, site.engine.begin(folder) as session:
        session.remove("presentation.dim_date", "date_key = 20250303")
        session.publish()
    assert list(site.verify()) == ["dim_date"]
    site.load({"rebuild": True})


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"start": "15.1.2025"}, "start takes a date"),
        ({"end": "2024-01-01"}, "after end"),
        ({"end": dt.date.max}, "at most 500 years"),
        ({"fiscal_year_starts": 13}, "from 1 to 12"),
        ({"source": source("holidays", "date, holiday")}, "declared as a date"),
        ({"source": source("holidays", "date date, Year int")}, "'year' already"),
    ],
)
def test_a_calendar_that_cannot_work_is_refused(site, settings, fault):
    with pytest.raises(DeclarationError, match=fault):
        declare(site, **settings)
