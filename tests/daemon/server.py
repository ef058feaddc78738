"""The sample project under `warehouse ui`: Dagster's webserver and daemon, with the sensors on."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress

from tests.projects import Folder
from warehouse.engines import choose_engine
from warehouse.log.deliveries.ledger import Ledger
from warehouse.project import Project
from warehouse.report.status import Status

PATIENCE = 600
"""Seconds after which a wait counts as hung."""

_ENDED = ("SUCCESS", "FAILURE")
_WHERE = {"repositoryLocationName": "assets", "repositoryName": "__repository__"}
_ASSETS = """{ assetNodes {
    assetKey { path } description dependencyKeys { path }
    assetMaterializations(limit: 1) { runId metadataEntries {
        label ... on IntMetadataEntry { intValue } ... on TextMetadataEntry { text }
    } }
    assetChecksOrError { ... on AssetChecks { checks {
        name description blocking executionForLatestMaterialization { status }
    } } }
} }"""
_LAUNCHED = "{ ... on LaunchRunSuccess { run { id } } ... on Error { message } }"


class Server(Folder):
    @contextmanager
    def serving(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.address = f"http://127.0.0.1:{port}"
        with (self.root / "server.log").open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "warehouse", "ui", "--port", str(port)],
                cwd=self.root,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            self.until(self._is_up)
            yield self
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(20)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def ask(self, query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{self.address}/graphql", body, headers)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=PATIENCE) as response:
            (answer,) = json.load(response)["data"].values()
        return answer

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (met := condition()):
            assert time.monotonic() < deadline, (self.root / "server.log").read_text()[-5000:]
            time.sleep(1)
        return met

    def land(self, name, text):
        (self.root / "landing" / name).write_text(text)

    def runs(self):
        """Every run, the newest first."""
        query = "{ runsOrError { ... on Runs { results { id status tags { key value } } } } }"
        found = self.ask(query)["results"]
        return [run | {"tags": {t["key"]: t["value"] for t in run["tags"]}} for run in found]

    def ended(self, matches):
        """Wait for a run that matches to end, and return it."""
        return self.until(lambda: [r for r in self.runs() if matches(r) and r["status"] in _ENDED])[
            0
        ]

    def next_run(self, action):
        """Do something, and wait for a run that the daemon starts after it."""
        before = {run["id"] for run in self.runs()}
        action()
        return self.ended(lambda run: run["id"] not in before)

    def materialize(self, assets=None, checks=None, **config):
        """Launch a run as the UI's buttons do, and wait for it."""
        selector = _WHERE | {"jobName": "__ASSET_JOB"}
        chosen = [key for key in self.assets() if not key.startswith(("trino/", "postgres/"))]
        keys = chosen if assets is None else assets
        selector["assetSelection"] = [{"path": key.split("/")} for key in keys]
        if checks:
            named = (check.split(":") for check in checks)
            listed = [{"assetKey": {"path": key.split("/")}, "name": name} for key, name in named]
            selector["assetCheckSelection"] = listed
        settings = {"resources": {"load": {"config": config}}} if config else {}
        query = f"mutation($p: ExecutionParams!) {{ launchRun(executionParams: $p) {_LAUNCHED} }}"
        return self._awaited(self.ask(query, p={"selector": selector, "runConfigData": settings}))

    def reexecute(self, run, strategy):
        query = f"""mutation($p: ReexecutionParams) {{
            launchRunReexecution(reexecutionParams: $p) {_LAUNCHED}
        }}"""
        return self._awaited(self.ask(query, p={"parentRunId": run["id"], "strategy": strategy}))

    @contextmanager
    def scheduling(self, name):
        selector = _WHERE | {"scheduleName": name}
        state = "{ ... on ScheduleStateResult { scheduleState { id } } }"
        start = f"mutation($s: ScheduleSelector!) {{ startSchedule(scheduleSelector: $s) {state} }}"
        started = self.ask(start, s=selector)["scheduleState"]["id"]
        try:
            yield
        finally:
            stop = "mutation($id: String) { stopRunningSchedule(id: $id) { __typename } }"
            self.ask(stop, id=started)

    @contextmanager
    def marked(self, name):
        """Leave a file for the sample's sensors to find."""
        (self.root / name).touch()
        try:
            yield
        finally:
            (self.root / name).unlink()

    def assets(self):
        return {"/".join(node["assetKey"]["path"]): node for node in self.ask(_ASSETS)}

    def shown(self):
        """Each asset's latest metadata, and each check's status as the UI gives it."""
        metadata, checks = {}, {}
        for key, node in self.assets().items():
            for event in node["assetMaterializations"]:
                entries = event["metadataEntries"]
                metadata[key] = {e["label"]: e.get("intValue", e.get("text")) for e in entries}
            for check in node["assetChecksOrError"]["checks"] if key in metadata else ():
                execution = check["executionForLatestMaterialization"] or {}
                checks[f"{key}:{check['name']}"] = execution.get("status")
        return metadata, checks

    def agrees_with_status(self):
        """Assert that Dagster shows what `warehouse status` does. Return the counts and checks."""
        self.until(lambda: all(run["status"] in _ENDED for run in self.runs()))
        project = Project(self.root)
        with choose_engine(None, project.database).read() as reader:
            status = Status.read(reader, Ledger.read(project, reader), {}).parts
        metadata, checks = self.shown()
        rows = {key: one.get("dagster/row_count") for key, one in metadata.items()}
        for table, count in status["tables"]:
            assert rows[f"presentation/{table}"] == rows.get(table, count) == count, table
        assert rows["error_events"] == self.value("SELECT count(*) FROM quality.error_event")
        assert checks["error_events:gate"] == ("FAILED" if status["blocked"] else "SUCCEEDED")
        assert set(checks.values()) <= {"SUCCEEDED", "FAILED"}, checks
        return rows, checks

    def _awaited(self, answer):
        assert "run" in answer, answer
        return self.ended(lambda run: run["id"] == answer["run"]["id"])

    def _is_up(self):
        with suppress(OSError):
            return self.assets()
