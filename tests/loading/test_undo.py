"""Rollback, replay, skip, prune and rebuild."""

from datetime import datetime

import pandera.polars as pa
import pytest

from tests.harness import source
from warehouse import Dimension, Fact, Mart, Query, Reference, Source
from warehouse.pipeline import upkeep
from warehouse.problems import Problem, WrongCall

SALES = "presentation.fact_sales"


def declare_star(site):
    customers = source("customers", "id, city, changed date")
    customer = Dimension("customer", customers, key="id", changed_at="changed", type2=["city"])
    sales = Fact(
        "sales",
        source("sales", "sale, customer, day date, amount int"),
        key="sale",
        date="day",
        references=[Reference(customer, "customer", not_found="suspend")],
    )
    total = Mart("total", "SELECT sum(amount) AS amount FROM fact_sales")
    site.declare([customer], [sales], marts=[total])


def declare_sales(site, least=0, through_query=False, **settings):
    columns = {"sale": pa.Column(str), "amount": pa.Column(int, pa.Check.ge(least))}
    sales = Source("sales", pa.DataFrameSchema(columns), **{"error_limit": None} | settings)
    if through_query:
        sales = Query("same", "SELECT * FROM sales", sources=[sales])
    site.declare(facts=[Fact("sales", sales, key="sale")])


def everything(site):
    waiting = ("quality.quarantine", "quality.suspense")
    return site.snapshot(), [sorted(site.rows(f"SELECT * FROM {table}")) for table in waiting]


def test_rollback_steps_back_through_every_batch(site):
    declare_star(site)
    site.load(
        customers="C1,Oslo,2025-01-01",
        sales="S1,C1,2025-03-05,10 / S2,C2,2025-03-05,20 / S3,C1,2025-03-05,x",
    )
    first = everything(site)
    site.load(customers="C1,Rome,2025-03-01 / C2,Lima,2025-01-01", sales="S3,C1,2025-03-06,30")
    second = everything(site)
    site.load(customers="C1,Oslo,2025-03-01", sales="S1,C1,2026-01-01,11 / S4,C9,2025-03-05,1")
    assert site.rollback() == (3, ["customers/5.csv", "sales/6.csv"])
    assert everything(site) == second
    site.rollback()
    assert everything(site) == first
    assert site.attempt().status == "nothing new"
    site.rollback()
    site.expect(SALES, "sale")
    site.expect(
        "quality.batch", "batch_id status \n 1 rolled_back \n 2 rolled_back \n 3 rolled_back"
    )
    reasons = sorted(reason for (reason,) in site.events("error_reason"))
    assert reasons == ["Correction", "KeyNotFound", "KeyNotFound", "WrongType"]
    with pytest.raises(Problem, match="No published batch"):
        site.rollback()


def test_a_rolled_back_file_loads_once_it_changes_and_no_key_is_reused(site):
    declare_star(site)
    site.load(customers="C1,Oslo,2025-01-01")
    site.load(customers="C2,Rome,2025-01-01 / C1,Lima,2025-01-01")
    site.rollback()
    site.deliver("customers", "C3,Rome,2025-01-01 / C1,Bern,2025-01-01", "2.csv")
    site.load()
    members = "presentation.dim_customer WHERE customer_key > 0"
    site.expect(members, "customer_key id city \n 1 C1 Bern \n 3 C3 Rome")
    site.rollback()
    site.expect(members, "customer_key id city \n 1 C1 Oslo")


def test_a_file_put_back_after_its_rewrite_was_rolled_back_is_not_pending(site):
    declare_sales(site)
    site.load(sales="S1,10")
    site.deliver("sales", "S1,20", "1.csv")
    site.load()
    site.rollback()
    site.deliver("sales", "S1,10", "1.csv")
    assert site.attempt().status == "nothing new"
    site.expect(SALES, "sale amount \n S1 10")


@pytest.mark.parametrize("through_query", [False, True])
@pytest.mark.parametrize("is_gone", [False, True])
def test_replay_loads_what_a_mended_screen_accepts(site, is_gone, through_query):
    declare_sales(site, through_query=through_query)
    path = site.deliver("sales", "S1,10 / S2,-5 / S3,-50 / S4,-1")
    site.load()
    site.load(sales="S4,4")
    if is_gone:
        path.unlink()
    declare_sales(site, least=-10, through_query=through_query)
    site.load({"replay": ()})
    site.expect(SALES, "sale amount \n S1 10 \n S2 -5 \n S4 4")
    site.expect("quality.quarantine", "source_file source_line \n 1.csv 4")
    site.rollback()
    site.expect(SALES, "sale amount \n S1 10 \n S4 4")
    site.expect("quality.quarantine", "source_line \n 3 \n 4")


def test_replay_reports_a_record_again_only_if_it_fails_for_another_reason(site):
    site.declare(facts=[Fact("sales", source("sales", "sale, amount int"), key="sale")])
    site.load(sales="A,1 / A, / B,x")
    site.declare(facts=[Fact("sales", source("sales", "sale, amount int?"), key="sale")])
    assert site.load({"replay": ()}).counts["fact_sales"].rejected == 2
    assert site.events() == [(3, "Missing"), (4, "WrongType"), (3, "KeyDuplicate")]
    site.expect("quality.quarantine", "source_line \n 3 \n 4")
    site.expect("history.quarantine", "source_line retired_reason \n 3 replayed")


def test_replay_leaves_pending_files_and_refuses_an_unknown_source(site):
    declare_sales(site)
    site.load(sales="S1,10 / S1,20")
    site.load({"replay": ("sales",)}, sales="S2,5")
    site.expect(SALES, "sale amount \n S1 10")
    site.expect("quality.quarantine", "source_line \n 3")
    assert len(site.events()) == 1
    with pytest.raises(WrongCall, match="Did you mean 'sales'"):
        site.attempt(replay=("sale",))
    site.load()
    site.expect(SALES, "sale amount \n S1 10 \n S2 5")


def test_a_skipped_file_lets_the_rest_load_and_can_be_brought_back(site):
    declare_sales(site, error_limit=0)
    site.load(sales="S1,10")
    assert "error_limit=0" in site.blocked(sales="S2,-1")
    upkeep.skip(site.project, site.engine, "sales", "2.csv", "asked the sender")
    site.load(sales="S3,30")
    site.expect(SALES, "sale \n S1 \n S3")
    with pytest.raises(WrongCall, match="not pending"):
        upkeep.skip(site.project, site.engine, "sales", "1.csv", "too late")
    upkeep.bring_back(site.project, site.engine, "sales", "2.csv")
    declare_sales(site, least=-1)
    site.load()
    site.expect(SALES, "sale \n S1 \n S2 \n S3")
    with pytest.raises(WrongCall, match="not set aside"):
        upkeep.bring_back(site.project, site.engine, "sales", "2.csv")


def test_a_file_is_skipped_once_even_before_the_first_load(site):
    declare_sales(site)
    site.deliver("sales", "S1,10")
    upkeep.skip(site.project, site.engine, "sales", "1.csv", "a test file")
    with pytest.raises(WrongCall, match="not pending"):
        upkeep.skip(site.project, site.engine, "sales", "1.csv", "again")
    site.load(sales="S2,20")
    site.expect(SALES, "sale \n S2")


def test_prune_erases_the_trail_events_and_quarantine_but_not_the_star(site):
    declare_sales(site)
    site.load(sales="S1,10 / S2,secret")
    site.load(sales="S1,20")
    star = site.snapshot()
    pruned = upkeep.prune(site.project, site.engine, datetime(9999, 1, 1))
    assert pruned == upkeep.Pruned(trail=1, events=1, texts=1)
    assert site.snapshot() == star
    assert "secret" not in repr(site.snapshot("quality", "history", "ledger"))
    with pytest.raises(Problem, match="pruned"):
        site.rollback()
    site.deliver("sales", "S1,10 / S2,2", "1.csv")
    site.load()
    site.expect(SALES, "sale amount \n S1 20 \n S2 2")


def test_rebuild_loads_the_landed_files_anew_but_not_those_set_aside(site):
    declare_sales(site)
    site.load(sales="S1,10 / S2,-5")
    site.load(sales="S3,30")
    site.rollback()
    site.declare(facts=[Fact("sales", source("sales", "sale, amount float"), key="sale")])
    site.load({"rebuild": True})
    site.expect(SALES, "sale amount \n S1 10.0 \n S2 -5.0")
    assert site.attempt().status == "nothing new"
    site.load(sales="S1,1.5")
    site.rollback()
    site.expect(SALES, "sale amount \n S1 10.0 \n S2 -5.0")


def test_a_blocked_rebuild_leaves_the_star_as_it_was(site):
    declare_sales(site)
    site.load(sales="S1,10 / S2,20")
    star = site.snapshot()
    declare_sales(site, error_limit=0)
    site.deliver("sales", "S3,-1")
    assert site.attempt(rebuild=True).status == "blocked"
    assert site.snapshot() == star


def test_prune_forgets_the_record_that_a_blocked_batch_quotes(site):
    site.declare(facts=[Fact("sales", source("sales", "n int", on_error={"n": "halt"}))])
    assert "private" in site.blocked(sales="private")
    upkeep.prune(site.project, site.engine, datetime.max)
    assert site.rows("SELECT status, reason FROM quality.batch") == [("blocked", "Pruned.")]


def test_a_file_is_set_aside_only_until_it_changes(site):
    site.declare(facts=[Fact("f", source("f", "id, n int"), key="id")])
    for n in (10, 20, "rollback", 30, 20):
        if n == "rollback":
            site.rollback()
        else:
            site.deliver("f", f"S1,{n}", "sales.csv")
            site.load()
    assert site.value("SELECT sum(n) FROM presentation.fact_f") == 20


def test_a_rebuild_keeps_the_order_in_which_files_came(site):
    site.declare(facts=[Fact("f", source("f", "id, n int"), key="id")])
    site.deliver("f", "S1,10", "sales.csv")
    site.load()
    site.deliver("f", "S1,20", "corrections.csv")
    site.load()
    site.load({"rebuild": True})
    assert site.value("SELECT sum(n) FROM presentation.fact_f") == 20
