"""When a version holds: not before its day, and not past its end."""

import dagster as dg

from tests.feeds.stars import FACT, MEMBERS, dimension, either_route, on
from tests.harness import source
from warehouse import Dimension, Fact, Reference

TODAY = "presentation.members_customer WHERE customer_key > 0"


@either_route
def test_a_future_version_waits_for_the_first_load_on_its_day(site, route):
    dimension(site, "id, team, name, at time", route, type2=["team"])
    site.load(on("05-01"), feed="E1,Sales,Ann,2025-01-01 / E1,Legal,Anne,2025-06-01 18:00")
    waiting = "team name is_current \n Sales Ann yes \n Legal Ann no"
    site.expect(MEMBERS, waiting)
    site.expect(TODAY, "team \n Sales")
    assert site.load(on("05-31")).status == "nothing new"
    assert site.load(on("06-01")).counts["dim_customer"].revised == 2
    site.expect(MEMBERS, "team name is_current \n Sales Anne no \n Legal Anne yes")
    site.expect(TODAY, "team \n Legal")
    assert site.load(on("06-02")).status == "nothing new"
    site.rollback()
    site.expect(MEMBERS, waiting)
    site.load(on("06-03"))
    site.expect(TODAY, "team \n Legal")


def test_the_daily_schedule_makes_a_version_current_with_no_new_file(site):
    dimension(site, "id, team, at date", type2=["team"])
    site.load(on("05-01"), feed="E1,Sales,2025-01-01 / E1,Legal,2025-06-01")
    defs = site.star.definitions()
    schedule = defs.resolve_schedule_def("daily_quality")
    [request] = schedule.evaluate_tick(dg.build_schedule_context()).run_requests
    assert defs.resolve_job_def(schedule.job_name).execute_in_process(request.run_config).success
    site.expect(TODAY, "team \n Legal")


def test_a_mistyped_year_hides_no_later_change(site):
    dimension(site, "id, team, at date")
    site.load(on("05-01"), feed="E1,Sales,2025-01-01 / E1,Legal,2052-02-01")
    site.load(on("05-02"), feed="E1,Audit,2025-03-01")
    site.expect(MEMBERS, "team \n Audit")


def test_a_row_without_a_date_takes_the_version_of_today(site):
    staff = source("staff", "id, team, at date")
    member = Dimension("customer", staff, key="id", changed_at="at", type2=["team"])
    sales = Fact("sales", source("sales", "sale, id"), references=[Reference(member, "id")])
    site.declare([member], [sales], timezone="Asia/Tokyo")
    site.load(on("05-01"), staff="E1,Sales,2025-01-01 / E1,Legal,2025-05-02", sales="S1,E1")
    site.load({"now": on("05-01")["now"].replace(hour=15)}, sales="S2,E1")
    joined = f"{FACT} JOIN presentation.dim_customer USING (customer_key)"
    site.expect(joined, "sale team \n S1 Sales \n S2 Legal")


@either_route
def test_a_member_is_deleted_after_its_end_and_in_a_gap(site, route):
    dimension(site, "id, plan, at date, until date?", route, type2=["plan"], ends_at="until")
    site.load(
        on("06-30"),
        feed=[
            "C1,trial,2025-01-01,2025-01-31",
            "C1,basic,2025-02-01,2025-02-28",
            "C1,pro,2025-04-01,2025-06-30",
            "C2,basic,2025-01-01,9999-12-31",
        ],
    )
    site.expect(
        f"{MEMBERS} AND id = 'C1'",
        """
        plan   valid_from  is_deleted  is_current
        trial  -           no          no
        basic  02-01       no          no
        basic  03-01       yes         no
        pro    04-01       no          yes
        pro    07-01       yes         no
    """,
    )
    assert site.load(on("07-01")).counts["dim_customer"].deleted == 1
    site.expect(f"{MEMBERS} AND is_current", "id is_deleted \n C1 yes \n C2 no")


def test_a_timestamp_ends_a_version_at_that_instant(site):
    dimension(site, "id, plan, at time, until time?", type2=["plan"], ends_at="until")
    site.load(feed="C1,basic,2025-01-01,")
    site.load(feed="C1,basic,2025-01-01,2025-02-01 / C1,pro,2025-02-01,2025-03-01 09:30")
    site.expect(
        MEMBERS,
        """
        plan   valid_from   is_deleted
        basic  -            no
        pro    02-01        no
        pro    03-01T09:30  yes
    """,
    )
    assert site.events() == []


@either_route
def test_an_end_before_its_start_is_rejected(site, route):
    dimension(site, "id, at date, until date", route, ends_at="until")
    site.load(on("03-01"), feed="C1,2025-03-01,2025-02-28 / C2,2025-03-01,2025-03-01")
    site.expect(f"{MEMBERS} AND is_current", "id is_deleted \n C2 no")
    [(line, message)] = site.events("source_line, message")
    assert (line, message) == (2, "until is before at, so the version would end before it begins.")
