"""The seven daily rules."""

import datetime as dt

import pytest

from tests.harness import source
from warehouse import (
    CountNearAverage,
    Dimension,
    Fact,
    HasRows,
    NullShare,
    SumJump,
    SumNearAverage,
    seven_rules,
)

MONDAY = dt.date(2025, 1, 6)
AUDITED = "presentation.fact_sales JOIN presentation.dim_audit USING (audit_key)"


def declare(site, *rules, **settings):
    sales = source("sales", "sale, day date, amount int?")
    site.declare(
        facts=[Fact("sales", sales, key="sale", date="day", rules=list(rules))], **settings
    )


def days(counts, first=0, amount=1):
    """So many sales on each day, from the `first` day after MONDAY."""
    dated = ((MONDAY + dt.timedelta(n), count) for n, count in enumerate(counts, first))
    return [f"{day}-{n},{day},{amount}" for day, count in dated for n in range(count)]


def failures(site):
    return site.events("source_record_id, error_reason")


def verdicts(site, rule):
    found = site.rows(f"SELECT day, verdict FROM quality.rule_band WHERE rule = '{rule}'")
    return {f"{day:%m-%d}": verdict for day, verdict in found}


def test_v1_weekends_pass_and_a_thin_monday_fails(site):
    declare(site, CountNearAverage())
    site.load(sales=days([1000, 1000, 1000, 1000, 1000, 200, 200] * 5))
    site.load(sales=days([200], first=35))
    assert failures(site) == [("2025-02-10", "CountNearAverage")]
    assert (
        "200, against a baseline of 1,000; the limits are 750 and 1,250"
        in site.events("message")[0][0]
    )
    assert site.rows(f"SELECT date_key, count(*) FROM {AUDITED} WHERE is_flagged GROUP BY 1") == [
        (20250210, 200)
    ]


def test_v2_a_spike_does_not_spoil_the_days_after_it(site):
    declare(site, *seven_rules("amount"))
    site.load(sales=days([100] * 35 + [1000] + [100] * 14))
    assert sorted(failures(site)) == [
        ("2025-02-10", rule) for rule in ("CountNearAverage", "SumJump", "SumNearAverage")
    ]


@pytest.mark.parametrize("loads", [[slice(0, 3)], [slice(0, 2), slice(2, 3)]])
def test_v3_an_empty_day_fails_has_rows_and_is_not_judged_by_shares(site, loads):
    declare(site, HasRows(), NullShare("amount"))
    for part in loads:
        site.load(sales=["A,2025-03-01,1", "B,2025-03-02,1", "C,2025-03-04,1"][part])
    assert failures(site) == [("2025-03-03", "HasRows")]
    assert verdicts(site, "null_share_amount")["03-03"] == "not judged"


def test_v4_a_feed_that_stops_is_noticed_with_no_new_file(site):
    declare(site, HasRows(), timezone="America/New_York")
    site.load({"now": dt.datetime(2025, 3, 2, 12)}, sales="A,2025-03-01,1")
    for _ in range(2):
        site.load({"now": dt.datetime(2025, 3, 6, 2), "watch": True})
    assert site.events("message") == [
        ("fact_sales has 0 rows from 2025-03-02 to 2025-03-04; every day should have at least 1.",)
    ]


def test_today_is_judged_only_once_it_is_over(site):
    declare(site, NullShare("amount"))
    site.load({"now": dt.datetime(2025, 3, 1, 12)}, sales="A,2025-03-01,")
    assert failures(site) == []
    site.load({"now": dt.datetime(2025, 3, 2, 12)}, sales="B,2025-03-02,1")
    assert failures(site) == [("2025-03-01", "NullShare")]


def test_too_little_history_is_not_a_pass(site):
    declare(site, CountNearAverage(baseline="trailing"))
    assert site.load(sales=days([5] * 7)).not_judged == ["fact_sales.count_near_average_trailing"]
    site.load(sales=days([5], first=7))
    assert list(verdicts(site, "count_near_average_trailing").values()).count("passed") == 1


def test_a_day_counts_published_rows_and_corrections(site):
    declare(site, SumJump("amount"))
    site.load(sales="A,2025-03-01,10 / B,2025-03-02,15")
    site.load(sales="B,2025-03-02,20")
    assert failures(site) == []
    site.load(sales="C,2025-03-02,1")
    assert site.events("error_reason, value") == [("SumJump", "21")]
    assert site.rows(f"SELECT sale FROM {AUDITED} WHERE is_flagged") == [("C",)]


def test_a_corrected_outlier_leaves_no_trace_in_its_days_sum(site):
    sales = source("sales", "sale, day date, amount float")
    site.declare(facts=[Fact("sales", sales, key="sale", date="day", rules=[SumJump("amount")])])
    totals = "SELECT records, total FROM quality.daily_figure WHERE column_name = 'amount'"
    site.load(sales="A,2025-03-01,10.5 / B,2025-03-01,1e20")
    site.load(sales="B,2025-03-01,2")
    assert site.rows(totals) == [(2, 12.5)]
    site.rollback()
    assert site.rows(totals) == [(2, 1e20)]


def test_a_sum_too_large_for_a_float_can_be_corrected(site):
    sales = source("sales", "sale, day date, amount float")
    site.declare(facts=[Fact("sales", sales, key="sale", date="day", rules=[SumJump("amount")])])
    site.load(sales="A,2025-03-01,1.7e308 / B,2025-03-01,1.7e308")
    site.load(sales="A,2025-03-01,1 / B,2025-03-01,2")
    site.expect("quality.daily_figure WHERE column_name = 'amount'", "records total \n 2 3.0")


def test_a_snapshots_record_counts_once_on_the_day_of_its_change(site):
    shops = source("shops", "id, changed date")
    site.declare([Dimension("shop", shops, key="id", changed_at="changed", snapshot=True)])
    site.deliver("shops", "A,2025-03-01")
    site.load(shops="A,2025-03-01 / B,2025-03-01")
    site.load(shops="A,2025-03-01 / B,2025-03-02")
    site.expect("quality.daily_figure", "day records \n 03-01 2 \n 03-02 1")


def test_a_rule_added_later_has_the_whole_history(site):
    declare(site)
    site.load(sales=days([2] * 28))
    declare(site, SumNearAverage("amount"))
    site.load(sales=days([2], first=28, amount=5))
    assert failures(site) == [("2025-02-03", "SumNearAverage")]


def test_a_rule_judges_only_its_weekdays(site):
    declare(site, HasRows(days=["mon", "tue", "wed", "thu", "fri"]))
    site.load(sales=days([1, 1, 1, 1, 1, 0, 0, 1, 1, 1, 1, 1, 0, 0, 0, 1]))
    assert failures(site) == [("2025-01-20", "HasRows")]


def test_a_halting_rule_can_be_accepted_and_its_event_stands_once(site):
    declare(site, NullShare("amount", action="halt"))
    assert "share of amount" in site.blocked(sales="A,2025-03-01,0")
    site.load({"accept": "a free day"})
    assert site.events("batch_id, error_reason") == [(2, "NullShare")]


def test_stray_dates_flood_neither_the_events_nor_the_calendar(site):
    declare(site, *seven_rules("amount"))
    site.load(sales=[*days([3] * 40), "old,1900-01-01,1", "new,2099-01-01,1"])
    assert sorted(failures(site)) == [("1900-01-02", "HasRows"), ("new", "FutureTimestamp")]
    assert site.value("SELECT count(*) FROM presentation.dim_date") < 200


def test_the_record_rules_flag_repeats_and_the_future_across_time_zones(site):
    sales = source("sales", "sold time, amount int", timezone="Pacific/Auckland")
    site.declare(facts=[Fact("sales", sales, date="sold", rules=seven_rules("amount"))])
    records = "2025-03-02 00:30,1 / 2025-03-02 00:30,1 / 2025-03-02 01:30,2"
    site.load({"now": dt.datetime(2025, 3, 1, 12)}, sales=records)
    assert site.events() == [(3, "KeyDuplicate"), (4, "FutureTimestamp")]
    assert site.value(f"SELECT count(*) FROM {AUDITED} WHERE is_flagged") == 2


def test_rules_judge_a_dimensions_records_by_their_time_of_change(site):
    customers = source("customers", "id, city text?, at date")
    rules = [HasRows(), NullShare("city")]
    site.declare([Dimension("customer", customers, key="id", changed_at="at", rules=rules)])
    site.load(customers="C1,Oslo,2025-03-01 / C2,,2025-03-03")
    assert failures(site) == [("2025-03-02", "HasRows"), ("2025-03-03", "NullShare")]
