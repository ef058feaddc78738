"""A deletion needs only its key and its place in the order."""

import datetime as dt

import pandera.polars as pa
import polars as pl

from tests.feeds.stars import (
    FACT,
    MEMBERS,
    ROUTES,
    dimension,
    either_route,
    every_route,
    fact,
    land,
    on,
    variants,
)
from tests.harness import source
from warehouse import Dimension, Fact, Query, Reference

SALES, CUSTOMERS = "op, id, amount int, at int", "op, id, city, at time"
DELETES = {"deleted_when": {"op": "D"}}


@variants("route", ROUTES[::-1], 3)
def test_a_bare_deletion_removes_a_row(site, route):
    fact(site, SALES, route, **DELETES)
    site.load(feed="I,S1,10,1 / I,S2,20,1")
    outcome = site.load(feed="D,S1,,2 / U,S2,,2")
    site.expect(FACT, "id amount \n S2 20")
    assert outcome.counts["fact_sales"].deleted == 1
    assert site.events() == [(3, "Missing")]


@every_route
def test_a_deleted_member_keeps_its_last_values(site, route):
    dimension(site, "op, id, name, city, at time", route, type2=["city"], **DELETES)
    site.load(feed="I,C1,Ann,Oslo,2025-01-01")
    site.load(feed="D,C1,,,2025-02-01")
    site.expect(
        MEMBERS,
        """
        name  city  valid_from  is_deleted
        Ann   Oslo  -           no
        Ann   Oslo  02-01       yes
    """,
    )
    assert site.events() == []


def test_no_check_or_default_applies_to_the_other_columns(site):
    schema = pa.DataFrameSchema(
        {
            "op": pa.Column(str),
            "id": pa.Column(str, pa.Check.str_startswith("C")),
            "credit": pa.Column(int, pa.Check.gt(0)),
            "tier": pa.Column(str, default="basic"),
            "email": pa.Column(str, pa.Check(lambda d: d.lazyframe.select(pl.col(d.key) != "x"))),
            "at": pa.Column(dt.date),
        },
        checks=pa.Check(lambda d: d.lazyframe.select(pl.col("credit").is_not_null())),
    )
    dimension(site, schema, sources={"on_error": {"credit": "halt"}}, **DELETES)
    site.load(feed="I,C1,5,gold,a,2025-01-01 / I,C2,6,gold,b,2025-01-01")
    site.load(feed="D,C1,0,,x,2025-02-01 / D,C2,lots,,,2025-02-01 / D,X3,,,,2025-02-01")
    site.expect(
        f"{MEMBERS} AND is_current",
        """
        id  credit  tier  email  is_deleted
        C1  5       gold  a      yes
        C2  6       gold  b      yes
    """,
    )
    assert site.events("source_line, column_name") == [(4, "id")]


@either_route
def test_a_deletion_without_its_key_or_time_is_rejected(site, route):
    fact(site, SALES, route, **DELETES)
    site.load(feed="I,S1,10,1 / D,,,2 / D,S1,, / D,S1,,soon / I,S2,20,1")
    site.expect(FACT, "id \n S1 \n S2")
    assert site.events("source_line, column_name, error_reason") == [
        (3, "id", "Missing"),
        (4, "at", "Missing"),
        (5, "at", "WrongType"),
    ]


@variants(
    ("name", "text"),
    [
        ("2.csv", "op,id,at / D,S1,2"),
        ("2.jsonl", '{"op": "D", "id": "S1", "at": 2} / null'),
        ("2.jsonl", 'null / {"op": "D", "id": "S1", "amount": null, "at": 2}'),
    ],
    2,
)
def test_a_file_of_deletions_needs_no_other_column(site, name, text):
    fact(site, SALES, **DELETES)
    site.load(feed="I,S1,10,1 / I,S2,20,1")
    land(site, name, text)
    site.load()
    site.expect(FACT, "id \n S2")
    assert site.events() == []


def test_a_file_with_any_other_record_needs_every_column(site):
    fact(site, SALES, **DELETES)
    land(site, "1.csv", "op,id,at / D,S1,2 / I,S2,2")
    assert "A required column is missing: 'amount'" in site.blocked()


def test_a_file_of_tombstones_says_nothing(site):
    fact(site, SALES, **DELETES)
    land(site, "1.jsonl", "null / null")
    assert site.load().counts["fact_sales"].read == 0


@every_route
def test_any_value_can_mark_a_deletion(site, route):
    fact(site, "id, amount int, gone time?, at int", route, deleted_when={"gone": ...})
    site.load(feed="S1,10,,1 / S2,20,,1 / S1,,2025-03-01,2")
    site.expect(FACT, "id \n S2")


@every_route
@variants("files", [["I,{0} / D,{0}"], ["D,{0} / I,{0}"], ["I,{0}", "D,{0}"]])
def test_a_deletion_that_ties_leaves_a_live_version(site, route, files):
    dimension(site, CUSTOMERS, route, type2=["city"], **DELETES)
    for records in files:
        site.load(on("04-01"), feed=records.format("C1,Oslo,2025-03-01"))
    site.expect(
        MEMBERS,
        """
        city  valid_from   is_deleted  is_current
        Oslo  -            no          no
        Oslo  04-01T12:00  yes         yes
    """,
    )


@every_route
def test_a_deletion_comes_after_the_record_that_it_ties_with(site, route):
    fact(site, SALES, route, **DELETES)
    site.load(feed="D,S1,,1 / I,S2,20,1 / D,S2,,1 / I,S3,30,1")
    site.load(feed="I,S1,10,1")
    site.expect(FACT, "id \n S3")


@every_route
def test_a_key_can_return_in_the_second_of_its_deletion(site, route):
    fact(site, f"{SALES}, lsn int", route, changed_at=["at", "lsn"], **DELETES)
    site.load(feed="I,S1,11,1,3 / D,S1,,1,2 / I,S1,10,1,1")
    site.expect(FACT, "id amount \n S1 11")


@variants("is_required", [True, False])
def test_a_deletion_waits_for_no_joined_row(site, is_required):
    feed = source("feed", f"op, id, shop text{'?' * (not is_required)}, at int")
    shops = source("shops", "shop, city", key="shop")
    sold = Query("sold", "SELECT * FROM feed JOIN shops USING (shop)", [feed, shops])
    site.declare(facts=[Fact("sales", sold, key="id", changed_at="at", **DELETES)])
    site.load(feed="I,S1,A,1 / I,S2,A,1", shops="A,Oslo")
    site.load(feed="D,S1,,2")
    site.expect(FACT, "id city \n S2 Oslo")
    assert site.rows("SELECT * FROM quality.suspense") == []


@either_route
def test_a_bare_deletion_names_no_member(site, route):
    feed = source("feed", "op, id, customer, at int")
    drawn = Query("buyers", "SELECT DISTINCT customer FROM feed", [feed])
    customer = Dimension(
        "customer", feed if route == "direct" else drawn, key="customer", duplicates="last"
    )
    references = [Reference(customer, "customer")]
    sales = Fact("sales", feed, key="id", changed_at="at", references=references, **DELETES)
    site.declare([customer], [sales])
    site.load(feed="I,S1,C1,1 / I,S2,C2,1 / D,S2,,2")
    site.load(feed="D,S1,,2")
    site.expect(FACT, "id")
    site.expect(MEMBERS, "customer \n C1 \n C2")
    assert site.events() == []


def test_a_table_that_reads_no_deletions_rejects_a_bare_one(site):
    feed = source("feed", SALES)
    sales = Fact("sales", feed, key="id", changed_at="at", **DELETES)
    site.declare(facts=[sales, Fact("ever", feed, key="id", changed_at="at")])
    site.load(feed="I,S1,10,1 / D,S1,,2")
    site.expect(FACT, "id")
    site.expect("presentation.fact_ever", "id amount \n S1 10")
    [(table, message)] = site.events("target_table, message")
    assert table == "fact_ever"
    assert "Set deleted_when= on that table too" in message
