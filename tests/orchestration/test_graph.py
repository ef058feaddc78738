"""The Dagster graph, judged by its event log and by the tables."""

import datetime as dt

import dagster as dg
import pytest
from dagster_duckdb import DuckDBResource

STAGED = {"stg_customers", "stg_sales", "dim_customer", "placeholder_customer", "fact_sales"}
PRESENTED = {f"presentation/{t}" for t in ("dim_customer", "fact_sales", "dim_date", "dim_audit")}


def run(site, selection=None, **config):
    job = site.star.definitions().resolve_job_def("load")
    keys = [dg.AssetKey.from_user_string(key) for key in selection] if selection else None
    settings = {"resources": {"load": {"config": config}}}
    return job.execute_in_process(settings, asset_selection=keys, raise_on_error=False)


def materialized(result):
    events = result.get_asset_materialization_events()
    return {event.asset_key.to_user_string(): event.materialization.metadata for event in events}


def checks(result):
    return {
        (e.asset_key.to_user_string(), e.check_name): e
        for e in result.get_asset_check_evaluations()
    }


def test_the_graph_has_the_six_groups(shop):
    groups = {}
    for spec in shop.star.definitions().resolve_all_asset_specs():
        groups.setdefault(spec.group_name, set()).add(spec.key.to_user_string())
    assert groups == {
        "staging": {"stg_customers", "stg_sales"},
        "dimensions": {"dim_customer"},
        "placeholders": {"placeholder_customer"},
        "facts": {"fact_sales"},
        "quality": {"error_events"},
        "presentation": PRESENTED,
    }


def test_a_run_shows_counts_columns_samples_and_what_waits(shop):
    result = run(shop)
    assets, found = materialized(result), checks(result)
    assert result.success
    assert set(assets) == STAGED | PRESENTED | {"error_events"}
    assert assets["presentation/fact_sales"]["dagster/row_count"].value == 2
    assert assets["stg_sales"]["dagster/column_schema"].schema.columns[3].type == "BIGINT"
    assert assets["placeholder_customer"]["rows waiting"].value == 1
    [failure] = found["stg_sales", "schema"].metadata["sample"].records
    assert list(failure.data.values()) == ["2.csv", 4, "amount", "WrongType", "reject"]
    assert {check for (_, check), evaluation in found.items() if not evaluation.passed} == {
        "schema",
        "has_rows",
        "count_near_average",
    }
    assert found["fact_sales", "count_near_average"].description.startswith("Not judged")
    assert {"value", "low", "plot"} <= set(found["fact_sales", "has_rows"].metadata)
    assert {
        ("error_events", "gate"),
        ("fact_sales", "constraints"),
        ("dim_customer", "sound_history"),
    } <= set(found)


def test_a_blocked_run_records_events_and_publishes_nothing(shop):
    shop.load()
    before = shop.snapshot()
    shop.deliver("sales", "S4,C1,2025-03-04,x / S5,C1,2025-03-04,y")
    result = run(shop)
    assert not result.success
    assert set(materialized(result)) == STAGED | {"error_events"}
    assert not checks(result)["error_events", "gate"].passed
    assert not run(shop, PRESENTED).success
    assert shop.snapshot() == before
    assert run(shop, accept="both are known").success


def test_a_part_of_the_graph_is_a_whole_load_or_changes_nothing(shop):
    assert run(shop, ["fact_sales"]).success
    assert run(shop, ["error_events"]).success
    refused = run(shop, PRESENTED)
    assert (
        "gate has passed in the same run" in refused.failure_data_for_node("publish").error.message
    )
    assert shop.snapshot() == {}
    assert run(shop, ["error_events", "presentation/dim_date"]).success
    assert shop.value("SELECT sum(amount) FROM presentation.fact_sales") == 3


def test_run_config_sets_the_error_configuration(shop):
    assert not run(shop, errors={"key_not_found": "stop"}).success
    assert run(shop, errors={"key_not_found": "ignore"}).success


def test_the_schedule_notices_a_stopped_feed_and_writes_the_report(shop):
    shop.load()
    schedule = shop.star.definitions().resolve_schedule_def("daily_quality")
    tick = dg.build_schedule_context(scheduled_execution_time=dt.datetime.now(dt.UTC))
    [request] = schedule.evaluate_tick(tick).run_requests
    assert run(shop, **request.run_config["resources"]["load"]["config"]).success
    assert ("2025-03-04", "HasRows") in shop.events("source_record_id, error_reason")
    assert "fact_sales" in shop.project.report.read_text()


def test_a_users_own_asset_reads_what_the_same_run_published(shop):
    @dg.asset(deps=[dg.AssetKey(["presentation", "fact_sales"])])
    def total(duckdb: DuckDBResource) -> dg.MaterializeResult:
        with duckdb.get_connection() as connection:
            with pytest.raises(Exception, match="read-only"):
                connection.execute("DELETE FROM presentation.fact_sales")
            [(amount,)] = connection.execute(
                "SELECT sum(amount) FROM presentation.fact_sales"
            ).fetchall()
        return dg.MaterializeResult(metadata={"amount": amount})

    merged = dg.Definitions.merge(shop.star.definitions(), dg.Definitions(assets=[total]))
    result = merged.resolve_implicit_global_asset_job_def().execute_in_process()
    assert materialized(result)["total"]["amount"].value == 3
