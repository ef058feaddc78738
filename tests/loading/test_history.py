"""A dimension's versions come out the same, whenever its records arrive."""

import datetime as dt
import itertools

import pandera.polars as pa
import pytest

from tests.harness import source
from warehouse import Dimension, Fact, Reference, Source

CUSTOMERS = "presentation.dim_customer WHERE customer_key > 0"
SALES = "presentation.fact_sales JOIN presentation.dim_customer USING (customer_key)"


def declare(site, columns="id, city text?, at time", sources=None, **settings):
    settings = {"changed_at": "at", "type2": ["city"]} | settings
    customer = Dimension(
        "customer", source("customers", columns, **sources or {}), key="id", **settings
    )
    sales = source("sales", "sale, customer, sold time")
    fact = Fact(
        "sales", sales, key="sale", date="sold", references=[Reference(customer, "customer")]
    )
    site.declare([customer], [fact])


def declare_snapshots(site, columns="id, city", **settings):
    declare(site, columns, **{"changed_at": None, "snapshot": True} | settings)


def test_h1_a_tie_in_key_and_time_keeps_the_first(site):
    declare(site)
    site.load(customers="C1,Oslo,2025-03-01 / C1,Rome,2025-03-01")
    site.expect(
        CUSTOMERS,
        """
        city  is_current
        Oslo  yes
    """,
    )
    assert site.events() == [(3, "KeyDuplicate")]
    site.load(customers="C1,Lima,2025-03-02")
    assert "Rome" in site.value("SELECT record FROM quality.quarantine")


def test_h2_changes_on_one_day_are_versions_in_time_order(site):
    declare(site)
    site.load(
        customers=[
            "C1,gold,2025-03-01 15:00",
            "C1,bronze,2025-03-01 09:00",
            "C1,silver,2025-03-01 12:00",
        ],
        sales="S1,C1,2025-03-01 13:00",
    )
    site.expect(
        CUSTOMERS,
        """
        city    valid_from   valid_to     is_current
        bronze  -            03-01T12:00  no
        silver  03-01T12:00  03-01T15:00  no
        gold    03-01T15:00  -            yes
    """,
    )
    assert site.value(f"SELECT city FROM {SALES}") == "silver"


def test_h3_a_late_change_splits_a_version_and_moves_its_facts(site):
    declare(site)
    site.load(
        customers="C1,Oslo,2025-03-01 / C1,Rome,2025-03-20",
        sales="S1,C1,2025-03-15 / S2,C1,2025-03-02",
    )
    site.expect(
        CUSTOMERS,
        """
        customer_key  city  valid_from  valid_to
        1             Oslo  -           03-20
        2             Rome  03-20       -
    """,
    )
    site.load(customers="C1,Lima,2025-03-10")
    site.expect(
        CUSTOMERS,
        """
        customer_key  city  valid_from  valid_to
        1             Oslo  -           03-10
        3             Lima  03-10       03-20
        2             Rome  03-20       -
    """,
    )
    site.expect(
        SALES,
        """
        sale  city
        S1    Lima
        S2    Oslo
    """,
    )
    site.expect(
        "history.fact_sales",
        """
        sale  customer_key  retired_batch_id  retired_reason
        S1    1             2                 moved
    """,
    )


@pytest.mark.parametrize("cities", [["basic", "pro", "basic"], ["", "Ines", ""]], ids=["h4", "h5"])
def test_a_value_that_returns_is_a_new_version(site, cities):
    declare(site)
    for month, city in enumerate(cities, 1):
        site.load(customers=f"C1,{city},2025-0{month}-01")
    found = site.rows(f"SELECT customer_key, city FROM {CUSTOMERS} ORDER BY valid_from")
    assert found == [(key, city or None) for key, city in enumerate(cities, 1)]


def test_h6_values_are_never_compared_by_gluing_them_together(site):
    pairs = Dimension("pair", source("pairs", "a, b"), key=["a", "b"])
    columns = source("customers", "id, a, b")
    site.declare([pairs, Dimension("customer", columns, key="id", type2=["a", "b"])])
    site.load(customers="C2,n-,7", pairs="n-,7 / n|,7")
    site.load(customers="C2,n,-7", pairs="n,-7 / n,|7")
    assert site.value(f"SELECT count(*) FROM {CUSTOMERS}") == 2
    assert site.value("SELECT count(*) FROM presentation.dim_pair WHERE pair_key > 0") == 4


@pytest.mark.parametrize("file", [None, "same.csv"])
def test_h7_a_member_leaves_a_snapshot_and_returns(site, file):
    declare_snapshots(site)
    site.deliver("sales", "S1,P1,2025-03-01")
    for members in ("P1,a / P2,b / P3,c", "P2,b / P3,c", "P2,b / P3,c", "P1,a / P2,b / P3,c"):
        site.deliver("customers", members, file)
        site.load()
    site.expect(
        CUSTOMERS,
        """
        id  city  is_deleted  is_current
        P1  a     no          no
        P1  a     yes         no
        P1  a     no          yes
        P2  b     no          yes
        P3  c     no          yes
    """,
    )
    assert site.rows(f"SELECT id, is_deleted FROM {SALES}") == [("P1", False)]


def test_h8_a_snapshot_that_deletes_most_members_needs_accepting(site):
    declare_snapshots(site)
    site.load(customers="P1,a / P2,b / P3,c")
    assert "would delete 3 of the 3 members" in site.blocked(customers="")
    site.load({"accept": "the shop closed"})
    assert site.value(f"SELECT count(*) FROM {CUSTOMERS} AND is_current AND is_deleted") == 3
    assert "the shop closed" in site.value("SELECT reason FROM quality.batch WHERE batch_id = 3")


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_h9_no_version_ends_before_it_starts(site, zone):
    declare_snapshots(site, "id, city, at time", changed_at="at", sources={"timezone": zone})
    site.load(
        {"now": dt.datetime(2025, 3, 1, 0, 30)}, customers="P1,a,2025-02-01 / P2,b,2025-02-01"
    )
    site.load(
        {"now": dt.datetime(2025, 3, 1, 3, 30)}, customers="P1,z,2025-03-01 12:00 / P2,b,2025-02-01"
    )
    site.load({"now": dt.datetime(2025, 3, 1, 4, 0)}, customers="P2,b,2025-02-01")
    found = site.rows(
        f"""
        SELECT city, is_deleted, valid_from < valid_to
        FROM {CUSTOMERS} AND id = 'P1' ORDER BY valid_from
        """
    )
    # In UTC its change to z was still to come when it left, and so is withdrawn.
    since = [("z", False, True), ("z", True, True)] if zone else [("a", True, True)]
    assert found == [("a", False, True), *since]


@pytest.mark.parametrize(
    ("zone", "day", "hour"),
    [
        ("America/Havana", "2024-11-03", 4),  # Midnight comes twice.
        ("America/Havana", "2024-03-10", 5),  # There is no midnight.
        ("America/Santiago", "2024-04-07", 4),  # The hour before it comes twice.
    ],
)
def test_a_change_on_a_date_holds_from_the_first_instant_of_that_day(site, zone, day, hour):
    customers = source("customers", "id, city, on date")
    customer = Dimension("customer", customers, key="id", changed_at="on", type2=["city"])
    site.declare([customer], timezone=zone)
    site.load(customers=f"C1,Oslo,2024-01-01 / C1,Rome,{day}")
    start = site.value(f"SELECT valid_from FROM {CUSTOMERS} AND city = 'Rome'")
    assert start == dt.datetime.fromisoformat(day).replace(hour=hour)


def test_a_snapshot_spares_rejected_members_and_deletes_nobody_past_an_unreadable_key(site):
    site.declare(
        [Dimension("customer", source("customers", "id int, city"), key="id", snapshot=True)]
    )
    site.load(customers="1,a / 2,b / 3,c")
    site.load(customers="1,a / 2, / 3,c")
    site.load(customers="1,a / 2,b / three,c")
    assert site.value(f"SELECT count(*) FROM {CUSTOMERS} AND is_deleted") == 0


def test_mending_an_old_snapshot_does_not_undo_a_newer_one(site):
    declare_snapshots(site)
    site.deliver("customers", "P1,a / P2,", "1.csv")
    site.load()
    site.deliver("customers", "P1,z / P3,c", "2.csv")
    site.load()
    site.deliver("customers", "P1,a / P2,b", "1.csv")
    site.load()
    site.expect(
        f"{CUSTOMERS} AND is_current",
        """
        id  city  is_deleted
        P1  z     no
        P2  b     yes
        P3  c     no
    """,
    )


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_dated_snapshots_give_one_history_in_any_order(site, order):
    declare(site, "id, city, at date", {"from_path": {"at": r"(.*)\.csv"}}, snapshot=True)
    files = ["P1,Oslo / P2,b / P3,c", "P1,Rome / P3,c / P4,d", "P1,Oslo / P2,b / P3,c"]
    for day in order:
        site.deliver("customers", files[day], f"2025-03-0{day + 1}.csv")
        site.load()
    site.expect(
        CUSTOMERS,
        """
        id  city  is_deleted  valid_from  valid_to
        P1  Oslo  no          -           03-02
        P1  Rome  no          03-02       03-03
        P1  Oslo  no          03-03       -
        P2  b     no          -           03-02
        P2  b     yes         03-02       03-03
        P2  b     no          03-03       -
        P3  c     no          -           -
        P4  d     no          -           03-03
        P4  d     yes         03-03       -
    """,
    )


def test_type_1_shows_the_latest_and_type_0_the_first(site):
    declare(site, "id, city, name, joined, at time", type0=["joined"])
    site.load(customers="C1,Rome,Ana,second,2025-02-01")
    site.load(customers="C1,Oslo,Anna,first,2025-01-01 / C1,Rome,Anne,third,2025-03-01")
    site.expect(
        CUSTOMERS,
        """
        customer_key  city  name  joined  valid_from  valid_to
        2             Oslo  Anne  first   -           02-01
        1             Rome  Anne  first   02-01       -
    """,
    )


def test_a_correction_that_removes_a_version_moves_its_facts(site):
    declare(site)
    site.load(
        customers="C1,Oslo,2025-01-01 / C1,Rome,2025-02-01 / C1,Oslo,2025-03-01",
        sales="S1,C1,2025-02-02 / S2,C1,2025-03-03",
    )
    site.load(customers="C1,Oslo,2025-02-01")
    site.expect(
        SALES,
        """
        sale  customer_key  valid_from  valid_to
        S1    1             -           -
        S2    1             -           -
    """,
    )


def test_a_placeholder_filled_by_several_versions_keeps_its_key_on_the_earliest(site):
    declare(site)
    site.load(sales="S1,C1,2025-01-15 / S2,C1,2025-02-15")
    site.load(customers="C1,Rome,2025-02-01 / C1,Oslo,2025-01-01")
    site.expect(
        SALES,
        """
        sale  customer_key  city
        S1    1             Oslo
        S2    2             Rome
    """,
    )


def test_a_change_feed_with_partial_records_and_deletions(site):
    declare(site, "id, city text?, name text?, op, at time", partial=True, deleted_when={"op": "D"})
    site.load(customers="C1,,,D,2025-03-01 / C1,Rome,,U,2025-02-01")
    site.load(customers="C1,Oslo,Ana,I,2025-01-01")
    site.expect(
        CUSTOMERS,
        """
        city  name  is_deleted  valid_from  valid_to
        Oslo  Ana   no          -           02-01
        Rome  Ana   no          02-01       03-01
        Rome  Ana   yes         03-01       -
    """,
    )


def test_without_changed_at_each_file_of_a_batch_is_a_later_instant(site):
    declare(site, "id, city", changed_at=None)
    for name, city in (("9.csv", "Rome"), ("10.csv", "Lima"), ("2.csv", "Oslo")):
        site.deliver("customers", f"C1,{city}", name)
    site.load()
    assert site.rows(f"SELECT city FROM {CUSTOMERS} ORDER BY valid_from") == [
        ("Oslo",),
        ("Rome",),
        ("Lima",),
    ]


def test_a_member_that_vanishes_from_a_replaced_file_is_deleted(site):
    declare(site, "id, city", {"rewritten": "replace"}, changed_at=None)
    for members in ("C1,Oslo / C2,Rome", "C1,Lima"):
        site.deliver("customers", members, "all.csv")
        site.load()
    site.expect(
        CUSTOMERS,
        """
        id  city  is_deleted  is_current
        C1  Oslo  no          no
        C1  Lima  no          yes
        C2  Rome  no          no
        C2  Rome  yes         yes
    """,
    )


@pytest.mark.parametrize("city", ["Oslo", "Rome"])
@pytest.mark.parametrize("listed", ["with the mended file", "later", "when it is rewritten"])
def test_the_newest_snapshot_brings_back_a_member_mended_in_an_old_one(site, listed, city):
    declare_snapshots(site)
    site.deliver("customers", "A,Lima / B, / C,Lima", "1.csv")
    site.deliver("customers", "A,Lima / C,Lima", "2.csv")
    site.load()
    site.deliver("customers", "A,Lima / B,Oslo / C,Lima", "1.csv")
    if listed == "when it is rewritten":
        site.deliver("customers", "A,Lima / C,Lima", "3.csv")
    if listed != "with the mended file":
        site.load()
    site.deliver("customers", f"A,Lima / B,{city} / C,Lima", "3.csv")
    site.load()
    site.expect(
        f"{CUSTOMERS} AND id = 'B' AND is_current",
        f"""
        city    is_deleted
        {city}  no
    """,
    )


@pytest.mark.parametrize("how", ["mended", "replayed", "replayed, dated"])
def test_an_old_snapshots_record_does_not_outlive_a_newer_snapshot(site, how):
    def declare(least):
        columns = {"id": pa.Column(str), "n": pa.Column(int, pa.Check.ge(least))}
        dated = "dated" in how
        columns |= {"day": pa.Column(dt.date)} if dated else {}
        path = {"from_path": {"day": r"\d{8}"}} if dated else {}
        rows = Source("c", pa.DataFrameSchema(columns), error_limit=None, **path)
        at = "day" if dated else None
        site.declare([Dimension("c", rows, key="id", snapshot=True, changed_at=at)])

    declare(0)
    site.deliver("c", "A,1 / B,-1 / C,1", "20250101.csv")
    site.load()
    site.deliver("c", "A,1 / C,1", "20250201.csv")
    site.load()
    if how == "mended":
        site.deliver("c", "A,1 / B,1 / C,1", "20250101.csv")
        site.load()
    else:
        declare(-5)
        site.load({"replay": ()})
    assert site.rows("SELECT id FROM presentation.members_c WHERE c_key > 0 ORDER BY 1") == [
        ("A",),
        ("C",),
    ]


def test_a_deletion_that_corrects_a_record_keeps_the_values_before_that(site):
    declare(site, "id, city text?, op, at time", deleted_when={"op": "D"})
    site.load(customers="C1,Oslo,U,2025-01-01 / C1,,U,2025-02-01")
    site.load(customers="C1,,D,2025-02-01")
    assert site.rows(f"SELECT city, is_deleted FROM {CUSTOMERS} AND is_current") == [("Oslo", True)]


def test_many_facts_find_their_versions_before_and_after_the_first_change(site, monkeypatch):
    monkeypatch.setattr("warehouse.star.references.lookup.MANY", 0)
    declare(site)
    site.load(customers="C1,Oslo,2025-03-01", sales="S1,C1,2025-01-01 / S2,C1,2025-05-01")
    site.expect(
        SALES,
        """
        sale  city
        S1    Oslo
        S2    Oslo
    """,
    )
    site.load(customers="C1,Rome,2025-04-01", sales="S3,C1,2025-03-31 / S4,C1,2025-04-01")
    site.expect(
        SALES,
        """
        sale  city
        S1    Oslo
        S2    Rome
        S3    Oslo
        S4    Rome
    """,
    )


def test_a_key_whose_name_has_a_dot_keeps_its_history(site):
    items = source("items", "stock.id, city, at date")
    site.declare([Dimension("item", items, key="stock.id", changed_at="at", type2=["city"])])
    site.load(items="A,Oslo,2025-01-01")
    site.load(items="A,Rome,2025-03-01")
    site.expect(
        "presentation.dim_item WHERE item_key > 0",
        """
        item_key  city  is_current
        1         Oslo  no
        2         Rome  yes
        """,
    )
