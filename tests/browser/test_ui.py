"""Dagster's UI, as `warehouse ui` serves it."""

import os
import signal
import socket
import subprocess
import time
from contextlib import suppress

import pytest

GROUPS = ("staging", "dimensions", "placeholders", "facts", "quality", "presentation")
CLAIMS = """claim_id,patient_id,provider_id,service_date,units,billed,created_at
C90001,P0001,00101,2025-02-28,1,80.00,2025-02-28 09:00:00
C90002,P0002,00101,2025-02-28,1,90.00,2025-02-28 09:00:00
C90003,P0003,00101,2025-02-28,1,ninety,2025-02-28 09:00:00
"""


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.5)
    pytest.fail("Waited in vain.")


def ask(page, address, query):
    response = page.request.post(f"{address}/graphql", data={"query": query}, timeout=120_000)
    (answer,) = response.json()["data"].values()
    return answer


def runs(page, address):
    found = ask(page, address, "{ runsOrError { ... on Runs { results { status } } } }")
    return [run["status"] for run in found["results"]]


def stop_sensors(page, address):
    nodes = "nodes { sensors { sensorState { id status } } }"
    query = f"{{ repositoriesOrError {{ ... on RepositoryConnection {{ {nodes} }} }} }}"
    states = [sensor["sensorState"] for sensor in ask(page, address, query)["nodes"][0]["sensors"]]
    assert [state["status"] for state in states] == ["RUNNING", "RUNNING"]
    for state in states:
        ask(page, address, f'mutation {{ stopSensor(id: "{state["id"]}") {{ __typename }} }}')


@pytest.fixture
def address(sample):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = sample.start("ui", "--port", str(port), start_new_session=True)
    try:
        wait_until(lambda: is_listening(port) or server.poll() is not None)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(5)
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_the_star_is_shown_and_materialized_and_its_failures_are_explained(sample, address, page):
    page.route(lambda url: not url.startswith(address), lambda route: route.abort())
    page.add_init_script("""localStorage.communityNux = '"1"'""")  # Dagster's welcome dialog.

    page.goto(f"{address}/runs")
    page.get_by_text("warehouse/command: load").wait_for()

    page.locator("a[href='/asset-groups']").first.click()
    for group in GROUPS:
        page.get_by_role("button", name=f"asset_group {group}").wait_for()

    stop_sensors(page, address)  # Or one of them might take the file first.
    (sample.root / "landing" / "claims" / "2025-03.csv").write_text(CLAIMS)
    page.get_by_role("button", name="Materialize all").click()
    wait_until(lambda: sum(run in ("SUCCESS", "FAILURE") for run in runs(page, address)) == 2)
    assert runs(page, address) == ["SUCCESS", "SUCCESS"]

    page.goto(f"{address}/assets/stg_claims?view=checks&checkDetail=schema")
    row = page.get_by_role("row").filter(has_text="2025-03.csv").last
    cells = row.get_by_role("cell")
    cells.first.wait_for()
    assert {"2025-03.csv", "4", "billed", "WrongType", "reject"} <= set(cells.all_inner_texts())
    assert page.get_by_text("Failed", exact=True).count()

    page.goto(f"{address}/assets/fact_claims?view=checks&checkDetail=count_near_average")
    page.get_by_text("[Show Markdown]").click()
    plot = page.get_by_alt_text("Each day's value against its band")
    assert plot.evaluate("async image => (await image.decode(), image.naturalWidth)")
