"""A project's own asset checks read the batch through `staged`, and a blocking one stops it."""

import dagster as dg
import pytest

from tests.orchestration.dagster_view import PUBLISHING, View
from warehouse.orchestration.launch import Location, run_job
from warehouse.quality.batch import Options

TOTAL = "SELECT sum(amount) AS total FROM fact_sales"


def at_most(limit, asset="fact_sales", query=TOTAL, blocking=True):
    @dg.asset_check(asset=asset, blocking=blocking)
    def small(staged: dg.ResourceParam[object]):
        total = int(staged.sql(query)["total"][0] or 0)
        return dg.AssetCheckResult(passed=total <= limit, metadata={"total": total})

    return dg.Definitions(asset_checks=[small])


@pytest.mark.parametrize(
    ("asset", "selection"),
    [("stg_sales", None), ("fact_sales", None), ("error_events", None), ("fact_sales", PUBLISHING)],
)
def test_a_blocking_check_stops_the_publish_wherever_it_stands(shop, asset, selection):
    view = View(shop, at_most(10, asset))
    assert view.run(selection).success
    before = shop.snapshot()
    shop.deliver("sales", "S4,C1,2025-03-04,40")
    assert not view.run(selection).success
    assert shop.snapshot() == before
    assert view.check(asset, "small").metadata["total"].value == 43
    assert f"The check small on {asset} has failed." in view.status()["blocked"][0][2]
    view.assert_true()


def test_a_check_reads_a_sources_new_records_or_the_published_star(shop):
    @dg.asset_check(asset="stg_sales", required_resource_keys={"staged"})
    def look(context):
        new = context.resources.staged.sql("SELECT sale FROM stg_sales ORDER BY 1;")
        late = context.resources.staged.sql("SELECT id FROM dim_customer WHERE is_placeholder")
        seen.append((new["sale"].to_list(), late["id"].to_list()))
        return dg.AssetCheckResult(passed=False)

    seen, view = [], View(shop, dg.Definitions(asset_checks=[look]))
    assert view.run().success and view.run().success
    assert seen == [(["S1", "S2"], ["C2"]), ([], ["C2"])]
    view.assert_true()


@pytest.mark.parametrize("dry_run", [True, False])
def test_the_command_line_runs_the_checks_too(shop, dry_run, monkeypatch):
    monkeypatch.delenv("DAGSTER_HOME", raising=False)
    definitions = View(shop, at_most(2)).definitions
    [(graph, _)] = shop.star.defined.values()
    location = Location(graph, shop.project, "assets", definitions)
    outcome = run_job(location, Options(dry_run=dry_run), print)
    assert outcome.reasons == ["The check small on fact_sales has failed."]
    assert not any(shop.snapshot().values())
