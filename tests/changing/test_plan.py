"""A plan says what a rebuild or a load then does, and changes nothing."""

from datetime import datetime

import pytest

from tests.harness import source
from warehouse import Dimension, Fact, Mart, Query, Reference
from warehouse.problems import WrongCall

SALES = source("sales", "sale, customer, units int, price money")
DELIVERY = "S1,C1,1,10 / S2,C1,2,10 / S3,C2,0,5"
TOTALS = Mart("totals", "SELECT customer, sum(revenue) AS revenue FROM fact_sales GROUP BY 1")


def declare(site, revenue="units * price", where="TRUE", key="sale", **settings):
    query = f"SELECT sale, customer, {revenue} AS revenue FROM sales WHERE {where}"
    fact = Fact("sales", Query("priced", query, sources=[SALES]), key=key)
    site.declare(facts=[fact, *settings.pop("facts", ())], **settings)


def counts(differences):
    return {name: (d.added, d.changed, d.removed) for name, d in differences.items()}


def files(site):
    return {p: (p.stat().st_mtime_ns, p.stat().st_size) for p in site.project.data.rglob("*")}


@pytest.mark.parametrize(
    ("change", "expected", "revenue"),
    [
        ({"revenue": "units * price * 2"}, (0, 2, 0), 60),
        ({"where": "units < 2"}, (0, 0, 1), 10),
        ({"revenue": "CAST(units * price / 4 AS INTEGER)"}, (0, 2, 0), 7),
        ({"key": ["sale", "customer"], "revenue": "price * 1"}, (0, 2, 0), 25),
        ({"key": (), "where": "units > 0"}, (0, 0, 1), 30),
    ],
)
def test_a_rebuild_does_what_the_plan_said(site, change, expected, revenue):
    declare(site)
    site.load(sales=DELIVERY)
    declare(site, **change)
    before, stamps = site.snapshot(), files(site)
    plan = site.plan()
    assert files(site) == stamps
    assert plan.is_rebuild
    assert counts(plan.tables) == {"fact_sales": expected}
    assert plan.tables["fact_sales"].sums == {"revenue": (30, revenue)}
    assert str(plan.tables["fact_sales"]) in site.blocked()
    assert counts(site.load({"rebuild": True}).differences) == counts(plan.tables)
    assert site.value("SELECT sum(revenue) FROM presentation.fact_sales") == revenue
    assert not site.plan().tables
    site.rollback()
    assert site.snapshot() == before


def test_a_change_to_most_rows_leaves_the_rest_alone(site, monkeypatch):
    monkeypatch.setattr("warehouse.log.changes.MANY", 1)
    declare(site)
    site.load(sales=DELIVERY)
    declare(site, revenue="units * price + units", where="sale <> 'S1'")
    site.load({"rebuild": True}, sales="S4,C1,1,1")
    site.expect("presentation.fact_sales", "sale revenue _batch \n S2 22 2 \n S3 0 1 \n S4 2 2")
    site.expect("history.fact_sales", "sale revenue \n S1 10 \n S2 20")


def test_a_plan_covers_pending_files_and_marts_while_a_load_holds_the_lock(site):
    declare(site, marts=[TOTALS])
    site.deliver("sales", DELIVERY)
    assert counts(site.plan().tables) == {"fact_sales": (3, 0, 0), "mart_totals": (2, 0, 0)}
    site.load()
    site.deliver("sales", "S1,C1,5,10 / S4,C3,1,1")
    with site.project.writing():
        plan = site.plan()
    assert (plan.is_rebuild, plan.files) == (False, 1)
    assert counts(plan.tables) == {"fact_sales": (1, 1, 0), "mart_totals": (1, 1, 0)}
    assert plan.tables["mart_totals"].sums == {"revenue": (30, 71)}


def test_reformatted_sql_and_a_wider_type_need_no_rebuild(site):
    declare(site)
    site.load(sales=DELIVERY)
    declare(site, revenue="units\n  *  price  /* net */")
    assert not site.plan().redeclared
    site.load(sales="S4,C1,1,1")
    declare(site, revenue="CAST(units * price AS DECIMAL(38, 4))")
    assert not site.plan().tables
    site.load(sales="S5,C1,1,1")
    assert site.value("SELECT sum(revenue) FROM presentation.fact_sales") == 32


def test_a_rollback_takes_away_the_columns_and_tables_that_a_rebuild_added(site):
    declare(site)
    site.load(sales=DELIVERY)
    before = site.snapshot()
    copies = Fact("copies", SALES, key="sale")
    declare(site, revenue="customer AS buyer, units * price + 0.001", facts=[copies])
    site.load({"rebuild": True})
    site.rollback()
    assert site.snapshot() == before
    declare(site)
    site.load(sales="S4,C1,1,1")


def test_a_row_that_is_derived_again_does_not_repeat_its_events(site):
    customer = Dimension("customer", source("customers", "id"), key="id")
    for formula in ("price", "price * 2"):
        query = Query("priced", f"SELECT customer, {formula} AS due FROM sales", sources=[SALES])
        references = [Reference(customer, "customer", not_found="unknown")]
        site.declare([customer], [Fact("sales", query, references=references)])
        site.load({"rebuild": True}, sales=f"S1,C{len(formula)},1,10")
    assert site.events("source_file, value") == [("1.csv", "C5"), ("2.csv", "C9")]


def test_a_new_time_zone_blocks_even_if_no_day_changes(site):
    facts = [Fact("calls", source("calls", "call, began time"), key="call", date="began")]
    site.declare(facts=facts)
    site.load(calls="A,2025-03-01 12:00")
    site.declare(facts=facts, timezone="Europe/Oslo")
    assert "fact_calls (timezone): 1 changed" in site.blocked()
    site.load({"rebuild": True})
    assert site.value("SELECT began FROM presentation.fact_calls") == datetime(2025, 3, 1, 11)


def test_a_rebuild_fills_a_new_column_from_the_files_that_have_it(site):
    site.declare(facts=[Fact("sales", source("sales", "sale"), key="sale")])
    site.deliver("sales", "S1")
    site.deliver("sales", "S2").write_text("sale,units\nS2,2\n")
    site.load()
    site.declare(facts=[Fact("sales", source("sales", "sale, units int"), key="sale")])
    site.load(sales="S3,3")
    assert counts(site.plan().tables) == {"fact_sales": (0, 1, 0)}
    site.load({"rebuild": True})
    site.expect("presentation.fact_sales", "sale units \n S1 . \n S2 2 \n S3 3")


def test_a_rebuild_lists_every_row_that_it_would_lose_with_its_cause(site):
    def customers(**settings):
        return [Dimension("customer", source("customers", "id, city"), key="id", **settings)]

    copies = Fact("copies", SALES, key="sale")
    declare(site, dimensions=customers(type2=["city"]), facts=[copies])
    site.load(sales=DELIVERY + "".join(f" / T{n},C1,0,1" for n in range(9)), customers="C1,Oslo")
    site.load(customers="C1,Rome")
    [customer] = customers()
    declare(site, where="sale LIKE 'S%'", dimensions=[customer])
    lost = {name: one.lost for name, one in site.plan().tables.items()}
    assert lost["dim_customer"] == {"this version is merged with another": ["'C1'"]}
    assert lost["fact_sales"] == {"the Query no longer returns it": [f"'T{n}'" for n in range(9)]}
    assert len(lost["fact_copies"]["the table is no longer declared"]) == 12
    with pytest.raises(WrongCall, match=r"(?s)'T8'.*fact_sales: 9 removed.*--yes"):
        site.attempt(rebuild=True, may_lose_rows=False)

    waits = [Reference(customer, "customer", not_found="suspend")]
    site.declare([customer], [Fact("copies", SALES, key="sale", references=waits)])
    assert site.plan().tables["fact_copies"].lost == {"its record now waits in suspense": ["'S3'"]}
    site.load({"rebuild": True})
    assert "presentation.fact_sales" not in site.snapshot()
