"""Snapshots whose rows say when they changed. The newest is the truth from its date on."""

from tests.feeds.stars import MEMBERS, dimension, either_route, on, variants


def declare(site, route="direct"):
    dimension(site, "id, plan, at date", route, type2=["plan"], snapshot=True)


@either_route
def test_a_change_whose_time_has_not_advanced_dates_from_its_snapshot(site, route):
    declare(site, route)
    site.load(on("02-01"), feed="C1,basic,2025-01-01")
    site.load(on("03-01"), feed="C1,pro,2025-01-01")
    site.expect(MEMBERS, "plan valid_from \n basic - \n pro 03-01T12:00")


def test_an_overwritten_snapshot_that_drops_a_row_brings_back_the_one_before(site):
    declare(site)
    site.deliver("feed", "C1,basic,2025-01-01 / C1,pro,2025-02-01", "all.csv")
    site.load(on("03-01"))
    site.deliver("feed", "C1,basic,2025-01-01", "all.csv")
    site.load(on("04-01"))
    site.expect(MEMBERS, "plan valid_from \n basic - \n pro 02-01 \n basic 04-01T12:00")


def test_a_row_that_returns_to_older_values_is_current(site):
    declare(site)
    site.load(on("03-02"), feed="C1,Oslo,2025-03-01")
    site.load(on("04-02"), feed="C1,Rome,2025-04-01")
    site.load(on("05-02"), feed="C1,Oslo,2025-03-01")
    site.expect(
        MEMBERS,
        """
        plan  valid_from   is_current
        Oslo  -            no
        Rome  04-01        no
        Oslo  05-02T12:00  yes
    """,
    )


@variants("file", [None, "all.csv"])
def test_a_snapshot_withdraws_the_future_changes_that_it_lacks(site, file):
    declare(site)
    today = [f"C{n},basic,2025-01-01" for n in (1, 2, 3, 4)]
    pro, gold = "C{},pro,2025-09-01".format, "C{},gold,2025-10-01".format
    for day, planned in {
        "02-01": [pro(2)],
        "03-01": [pro(1), gold(1), pro(2), pro(3), pro(4), gold(4)],
        "04-01": [pro(2), "C3,gold,2025-08-01", gold(4)],
        "09-15": [pro(2), "C3,gold,2025-08-01", gold(4)],
    }.items():
        site.deliver("feed", [*today, *planned, f"X,{day},2025-{day}"], file)
        site.load(on(day))
    site.expect(
        f"{MEMBERS} AND id <> 'X'",
        """
        id  plan   valid_from  is_current
        C1  basic  -           yes
        C2  basic  -           no
        C2  pro    09-01       yes
        C3  basic  -           no
        C3  gold   08-01       yes
        C4  basic  -           yes
        C4  gold   10-01       no
    """,
    )


def test_the_date_of_a_snapshot_is_that_in_its_path(site):
    declare(site)
    steady = "C8,basic,2025-01-01 / C9,basic,2025-01-01"
    for day, records in {
        "02-01": "C1,basic,2025-01-01 / C2,basic,2025-01-01",
        "03-01": "C1,pro,2025-01-01",
        "04-01": "C1,gold,2025-03-20 / C2,basic,2025-03-25",
    }.items():
        site.deliver("feed", f"{records} / {steady}", f"2025-{day}.csv")
    site.load(on("12-01"))
    site.expect(
        f"{MEMBERS} AND id < 'C8'",
        """
        id  plan   valid_from  is_deleted
        C1  basic  -           no
        C1  pro    03-01       no
        C1  gold   03-20       no
        C2  basic  -           no
        C2  basic  03-01       yes
        C2  basic  03-25       no
    """,
    )
