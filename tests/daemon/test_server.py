"""Dagster's UI, sensors and schedule on the sample project. The tests share one server."""

import os
import threading
from contextlib import contextmanager
from itertools import count
from uuid import uuid4

import pytest

from tests.daemon.server import Server
from tests.sources.conftest import postgres_server, postgres_url  # noqa: F401
from tests.trino import cluster

every_case = pytest.mark.skipif(
    not os.environ.get("WAREHOUSE_TEST_UI"),
    reason="tests/orchestration has this without a server. Set WAREHOUSE_TEST_UI=all to run it.",
)

HEADER = "claim_id,patient_id,provider_id,service_date,units,billed,created_at\n"
PATIENTS = "patient_id,email,birth_date,state,plan,updated_at\n"
NUMBERS = count(90001)

# Before the sample's own declarations: a faster clock, and a way to kill a run.
HASTE = """
import os
from pathlib import Path

import dagster as dg

from warehouse.orchestration import sensors
from warehouse.pipeline.load import Load
from warehouse.problems import Problem

tick, schedule, publish = sensors._tick, dg.ScheduleDefinition, Load.publish


def impatient_tick(*arguments):
    sensors.RETRY_SECONDS = 5 if Path("impatient").exists() else 600
    answer = tick(*arguments)
    if Path("by hand").exists():
        raise Problem("The test's own run is to take the pending files.")
    return answer


def publish_or_die(load):
    if Path("crash").exists():
        Path("crash").unlink()
        os.kill(os.getpid(), 9)
    return publish(load)


each_minute = {"cron_schedule": "* * * * *", "default_status": dg.DefaultScheduleStatus.STOPPED}
dg.ScheduleDefinition = lambda **settings: schedule(**settings | each_minute)
sensors._tick, sensors.SETTLE_SECONDS, Load.publish = impatient_tick, 2.0, publish_or_die
"""
OTHER_STARS = """
import pandera.polars as pa
from warehouse import Fact, Postgres, Source

schema = pa.DataFrameSchema({"n": pa.Column(int)})
database = Postgres("ORDERS_URL", query="SELECT generate_series(1, 3) AS n")
orders = Fact("orders", Source("orders", schema, database=database), key="n")
others = [Warehouse(facts=[orders], root="postgres").definitions("postgres")]
if url := os.environ["TRINO_URL"]:
    orders = Fact("orders", Source("orders", schema))
    others.append(Warehouse(facts=[orders], root="trino", engine=url).definitions("trino"))
defs = dg.Definitions.merge(defs, *others, dg.Definitions(executor=dg.in_process_executor))
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory, postgres_url):  # noqa: F811
    server = Server(tmp_path_factory.mktemp("sample"))
    declarations = server.root / "assets" / "__init__.py"
    declarations.write_text(HASTE + declarations.read_text() + OTHER_STARS)
    for name in ("postgres", "trino/landing/orders"):
        (server.root / name).mkdir(parents=True)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("DAGSTER_HOME", "WAREHOUSE_ENGINE"):
            patch.delenv(name, raising=False)
        patch.setenv("ORDERS_URL", postgres_url)
        patch.setenv("TRINO_URL", f"{cluster.URL}?prefix=t{uuid4().hex[:8]}_" * bool(cluster.URL))
        server.land("claims/bad.csv", claims(1, "amount"))
        server.warehouse("load", status=1)
        with server.serving():
            [failed] = server.runs()  # No sensor tries a blocked batch again.
            with server.marked("by hand"):
                (server.root / "landing" / "claims" / "bad.csv").unlink()
                server.first_run = server.reexecute(failed, "ALL_STEPS")
            yield server


def claim(billed="80.00"):
    return f"C{next(NUMBERS)},P0001,00101,2025-02-28,1,{billed},2025-02-28 09:00:00\n"


def claims(good, billed="billed"):
    """A file of new claims. It is bad if its header has another name for `billed`."""
    return HEADER.replace("billed", billed) + "".join(claim() for _ in range(good))


def facts(server):
    return server.value("SELECT count(*) FROM presentation.fact_claims")


@contextmanager
def growing(path):
    """Keep adding whole records to a file, so that only its changing shows it incomplete."""
    done, written = threading.Event(), []

    def write():
        with path.open("a", buffering=1) as file:
            while not done.wait(0.2):
                written.append(file.write(claim()))

    path.write_text(HEADER)
    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield written
    finally:
        done.set()
        writer.join()


def test_a_failed_run_of_the_command_line_is_reexecuted_and_publishes(server):
    assert server.first_run["status"] == "SUCCESS"
    assert server.agrees_with_status()[0]["fact_claims"] >= 1058


def test_lineage_and_descriptions_are_true(server):
    assets = server.assets()
    mart = assets["presentation/mart_monthly_spend"]
    parents = {key["path"][-1] for key in mart["dependencyKeys"]}
    assert parents == {"fact_claims", "dim_date", "dim_patient"}
    assert "FROM fact_claims AS f" in mart["description"]
    checks = {
        f"{key}:{check['name']}": check
        for key, node in assets.items()
        for check in node["assetChecksOrError"]["checks"]
    }
    assert "`patient_id` (VARCHAR) may be empty.\n" in checks["stg_claims:schema"]["description"]
    assert checks["fact_claims:sum_jump_billed"]["description"] == (
        "A day's sum of `billed` is within 100% of the day before. A day that fails is loaded, and "
        "its rows are flagged in dim_audit."
    )
    assert checks["error_events:audit_overpaid"]["blocking"]


def test_sensors_load_complete_files_and_an_untouched_asset_keeps_its_result(server):
    before = facts(server)
    with growing(server.root / "landing" / "claims" / "growing.csv") as written:
        [(late,), *_] = server.rows(
            "SELECT patient_id FROM presentation.dim_patient WHERE is_placeholder"
        )
        patient = f"{PATIENTS}{late},a@b.c,1990-01-01,NY,gold,2025-01-01 00:00:00\n"
        _, checks = server.agrees_with_status()
        run = server.next_run(lambda: server.land("patients/late.csv", patient))
        assert run["tags"]["dagster/sensor_name"] == "late_dimensions"
        rows, now = server.agrees_with_status()
        assert (rows["fact_claims"], rows["stg_claims"]) == (before, 1063)
        assert now["stg_claims:schema"] == checks["stg_claims:schema"] == "FAILED"
        assert now["stg_patients:schema"] == "SUCCEEDED"
    run = server.next_run(lambda: None)
    assert run["tags"]["dagster/sensor_name"] == "new_deliveries"
    assert server.agrees_with_status()[0]["fact_claims"] == before + len(written)

    server.warehouse("rollback")
    undone, checks = server.agrees_with_status()
    assert checks == now
    assert undone == rows | {"error_events": undone["error_events"]}  # A rollback keeps events.


def test_a_sensors_failed_run_is_retried_at_once_and_publishes(server):
    before, checks = facts(server), server.agrees_with_status()[1]
    failed = server.next_run(lambda: server.land("claims/sensed.csv", claims(2, "amount")))
    assert failed["status"] == "FAILURE"
    report = server.root / "data" / "report.html"
    assert "Loading is blocked" in report.read_text()
    turned = {check for check, _ in server.agrees_with_status()[1].items() - checks.items()}
    assert turned <= {"stg_claims:structure", "stg_claims:schema", "error_events:gate"}
    with server.marked("by hand"):
        server.land("claims/sensed.csv", claims(2))
        assert server.reexecute(failed, "FROM_FAILURE")["status"] == "SUCCESS"
    rows, checks = server.agrees_with_status()
    assert rows["fact_claims"] == before + 2
    assert checks["stg_claims:structure"] == "SUCCEEDED"


def test_a_run_that_crashes_is_tried_again(server):
    before = facts(server)
    (server.root / "crash").touch()
    crashed = server.next_run(lambda: server.land("claims/crash.csv", claims(1)))
    assert (crashed["status"], facts(server)) == ("FAILURE", before)
    with server.marked("impatient"):
        server.until(lambda: server.runs()[0]["id"] != crashed["id"])
    assert server.agrees_with_status()[0]["fact_claims"] == before + 1


def test_the_schedule_ticks_reads_postgresql_and_writes_the_report(server):
    name = "postgres_daily_quality"
    with server.scheduling(name):
        server.until(lambda: server.runs()[0]["tags"].get("dagster/schedule_name") == name)
    run = server.ended(lambda run: run["tags"].get("dagster/schedule_name") == name)
    assert run["status"] == "SUCCESS"
    assert server.shown()[0]["postgres/presentation/fact_orders"]["dagster/row_count"] == 3
    assert "fact_orders" in (server.root / "postgres" / "data" / "report.html").read_text()


@cluster.needed
def test_a_sensor_loads_trino(server):
    file = server.root / "trino" / "landing" / "orders" / "1.csv"
    run = server.next_run(lambda: file.write_text("n\n1\n2\n"))
    assert (run["status"], run["tags"]["dagster/sensor_name"]) == (
        "SUCCESS",
        "trino_new_deliveries",
    )
    assert server.shown()[0]["trino/presentation/fact_orders"]["dagster/row_count"] == 2


@every_case
def test_with_nothing_pending_the_counts_and_results_stay(server):
    before = server.agrees_with_status()
    assert server.materialize()["status"] == "SUCCESS"
    assert server.agrees_with_status() == before
    checks = [check for check in before[1] if "/" not in check]
    assert server.materialize([], checks)["status"] == "SUCCESS"
    assert server.agrees_with_status() == before


@every_case
def test_a_preview_keeps_nothing_and_a_retry_makes_every_asset_true(server):
    rows, _ = server.agrees_with_status()
    batches = server.value("SELECT count(*) FROM quality.batch")
    with server.marked("by hand"):
        server.land("claims/by-hand.csv", claims(1))
        assert server.materialize(["fact_claims"])["status"] == "SUCCESS"
        assert server.shown()[0]["fact_claims"]["preview rows"] == rows["fact_claims"] + 1
        assert server.agrees_with_status()[0] == rows
        server.land("claims/by-hand.csv", claims(1, "amount"))
        assert server.materialize(["error_events"])["status"] == "FAILURE"
        assert server.value("SELECT count(*) FROM quality.batch") == batches
        failed = server.materialize()
        server.land("claims/by-hand.csv", claims(3))
        assert server.reexecute(failed, "FROM_ASSET_FAILURE")["status"] == "SUCCESS"
    now, checks = server.agrees_with_status()
    assert now["stg_claims"] == rows["stg_claims"] + 3
    assert checks["stg_claims:structure"] == "SUCCEEDED"


@every_case
def test_a_blank_reason_is_refused_and_a_partial_selection_records_every_table(server):
    before = facts(server)
    with server.marked("by hand"):
        server.land("claims/partial.csv", claims(1))
        assert server.materialize(accept=" ")["status"] == "FAILURE"
        assert facts(server) == before
        assert server.materialize(["error_events", "presentation/dim_date"])["status"] == "SUCCESS"
    assert server.agrees_with_status()[0]["presentation/fact_claims"] == before + 1
