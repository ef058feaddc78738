"""After each kind of run, Dagster shows the counts and check results of the published star."""

import time

import dagster as dg
import pandera.polars as pa
import pytest

from tests.harness import source
from tests.orchestration.dagster_view import PUBLISHING, View
from warehouse import Audit, Fact, HasRows, Source
from warehouse.orchestration.launch import Location, record_command

FAILING = {"stg_sales:schema", "fact_sales:has_rows", "fact_sales:count_near_average"}


@pytest.fixture
def view(shop):
    view = View(shop)
    assert view.run().success
    return view


def test_a_run_with_nothing_new_and_an_untouched_asset_keep_their_results(shop, view):
    def shown():
        view.assert_true()
        schema = view.check("stg_sales", "schema")
        return view.rows("stg_sales"), view.failing(), schema.description, schema.metadata

    first = shown()
    assert first[:3] == (3, FAILING, "1 WrongType")
    assert view.run().success
    assert shown() == first
    shop.deliver("customers", "C3,Bergen")
    assert view.run().success
    assert shown() == first
    assert view.rows("stg_customers") == 2


def test_a_blocked_batch_leaves_the_published_counts(shop, view):
    shop.deliver("sales", "S4,C1,2025-03-04,x / S5,C1,2025-03-04,y / S6,C9,2025-03-04,6")
    assert not view.run().success
    view.assert_true()
    assert (view.rows("stg_sales"), view.metadata("placeholder_customer")["rows waiting"]) == (3, 1)
    assert {"stg_sales:structure", "error_events:gate"} <= view.failing()


def test_a_rollback_brings_back_the_earlier_counts_and_results(shop, view, monkeypatch):
    shop.deliver("sales", "S4,C1,2025-03-04,4")
    assert view.run().success
    assert "stg_sales:schema" not in view.failing()
    shop.rollback()
    monkeypatch.setenv("DAGSTER_HOME", str(shop.root / "home"))
    [(graph, definitions)] = shop.star.defined.values()
    record_command(Location(graph, shop.project, "assets", definitions), "rollback")
    with dg.DagsterInstance.get() as view.instance:
        view.assert_true()
        assert (view.rows("stg_sales"), view.failing()) == (3, FAILING)
        assert view.metadata("presentation/fact_sales")["command"] == "rollback"


def test_every_published_table_is_recorded_whichever_was_selected(shop):
    view = View(shop)
    assert view.run(PUBLISHING).success
    view.assert_true()
    assert view.failing() == FAILING


def test_a_preview_is_marked_and_writes_nothing(shop, view):
    before = shop.snapshot("presentation", "quality", "ledger")
    shop.deliver("sales", "S4,C1,2025-03-04,4")
    assert view.run(["fact_sales"]).success
    shown = view.metadata("fact_sales")
    assert (shown["dagster/row_count"], shown["preview rows"]) == (2, 3)
    assert view.check("fact_sales", "has_rows").description.startswith("Preview")
    shop.deliver("sales", "S5,C1,2025-03-04,x / S6,C1,2025-03-04,y")
    assert not view.run(["error_events"]).success
    assert "Preview" in view.metadata("error_events")["preview"]
    assert shop.snapshot("presentation", "quality", "ledger") == before
    assert not list(shop.project.data.glob(".draft-*"))


def test_a_rule_that_has_never_run_is_not_red_when_the_batch_is_blocked(site):
    sales = source("sales", "day date")
    site.declare(facts=[Fact("sales", sales, date="day", rules=[HasRows()])])
    site.deliver("sales", "").write_text("date\n2025-01-01\n")
    view = View(site)
    assert not view.run().success
    assert view.failing() == {"stg_sales:structure", "error_events:gate"}
    assert view.check("fact_sales", "has_rows").description.startswith("Not evaluated")


def test_a_halting_audit_blocks_until_it_is_accepted_with_a_reason(site):
    audit = Audit("negative", "SELECT n FROM fact_sales WHERE n < 0")
    site.declare(facts=[Fact("sales", source("sales", "n int"))], audits=[audit])
    site.deliver("sales", "-1")
    view = View(site)
    refused = view.run(accept=" ")
    assert "Give a reason" in refused.get_step_failure_events()[0].event_specific_data.error.message
    assert not view.run().success
    assert view.status()["blocked"]
    assert view.run(accept="It is a refund.").success
    assert view.run().success
    view.assert_true()
    assert view.failing() == {"error_events:audit_negative"}


def test_a_source_is_screened_during_its_own_step(site):
    screened = []

    def note(data):
        screened.append(time.time())
        return data.lazyframe.select(data.key).cast(bool)

    sales = Source("sales", pa.DataFrameSchema({"n": pa.Column(int, pa.Check(note))}))
    site.declare(facts=[Fact("idle", source("idle", "n int")), Fact("sales", sales)])
    site.deliver("sales", "1")
    view = View(site)
    screened.clear()
    steps = {one.step_key: one for one in view.instance.get_run_step_stats(view.run().run_id)}
    assert steps["stg_sales"].start_time < min(screened)
    assert max(screened) < steps["stg_sales"].end_time
