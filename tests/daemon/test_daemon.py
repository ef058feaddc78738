"""Under a real Dagster daemon, files are loaded with no command typed."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
from dagster._core import remote_origin
from dagster._core.scheduler import instigation

from tests.durability.commands import run, without_dagster
from tests.durability.star import ASSETS, Folder

DEADLINE = 300
SUSPENDING = ASSETS.replace(
    "star = Warehouse([patient], [claims])",
    """
held = Fact(
    "held",
    claims.source,
    key="claim_id",
    references=[Reference(patient, "patient_id", not_found="suspend")],
)
star = Warehouse([patient], [claims, held])
""",
)


def schedule_since_yesterday():
    """The daily schedule has then missed one morning, which the daemon makes up for at once."""
    location = remote_origin.RegisteredCodeLocationOrigin("assets")
    repository = remote_origin.RemoteRepositoryOrigin(location, "__repository__")
    return instigation.InstigatorState(
        repository.get_instigator_origin("daily_quality"),
        instigation.InstigatorType.SCHEDULE,
        instigation.InstigatorStatus.DECLARED_IN_CODE,
        instigation.ScheduleInstigatorData("0 6 * * *", time.time() - 25 * 3600),
    )


@contextmanager
def daemon(folder):
    home = folder.data / "dagster"
    home.mkdir()
    (home / "dagster.yaml").write_text("telemetry:\n  enabled: false\n")
    variables = {k: v for k, v in os.environ.items() if not k.startswith("WAREHOUSE_")}
    program = Path(sys.executable).with_name("dagster-daemon")
    with dg.DagsterInstance.from_config(str(home)) as instance:
        instance.add_instigator_state(schedule_since_yesterday())
    with (
        dg.DagsterInstance.from_config(str(home)) as instance,
        (folder.root / "daemon.log").open("w") as log,
        subprocess.Popen(
            [program, "run", "--module-name", "assets"],
            cwd=folder.root,
            env=variables | {"DAGSTER_HOME": str(home)},
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield instance
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def copying(path):
    """Keep adding whole records to a file, so that only its changing shows it incomplete."""
    done, written = threading.Event(), []

    def write():
        with path.open("a", buffering=1) as file:
            while not done.wait(0.2):
                written.append(f"N{len(written)},P1,2025-01-07,1\n")
                file.write(written[-1])

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield written
    finally:
        done.set()
        writer.join()


def test_files_load_themselves(tmp_path):
    folder = Folder.new(tmp_path, SUSPENDING).land(1)
    run(folder, "load", prepare=[without_dagster])

    def value(query):
        return folder.rows(query)[0][0]

    def until(condition):
        started = time.monotonic()
        while not condition():
            assert time.monotonic() < started + DEADLINE, (tmp_path / "daemon.log").read_text()
            time.sleep(0.5)
        return time.monotonic() - started

    def ticks():
        """How often the sensor that has looked least often has looked."""
        states = [s for s in instance.all_instigator_state() if s.name != "daily_quality"]
        looked = (instance.get_ticks(s.instigator_origin_id, s.selector_id) for s in states)
        return min(map(len, looked)) if len(states) == 2 else 0

    def runs():
        started = (run.tags.get("dagster/sensor_name") for run in reversed(instance.get_runs()))
        return list(filter(None, started))

    late = "SELECT patient_key, plan FROM presentation.dim_patient WHERE patient_id = 'P3'"
    [(key, plan)] = folder.rows(late)
    assert (plan, value("SELECT count(*) FROM quality.suspense")) == (None, 1)

    report = folder.data / "report.html"
    report.unlink(missing_ok=True)
    with daemon(folder) as instance:
        until(report.exists)
        assert "Readers see batch" in report.read_text()
        [scheduled] = instance.get_runs()
        assert scheduled.tags["dagster/schedule_name"] == "daily_quality"
        until(ticks)
        with copying(folder.write("claims", "2.csv", [])) as written:
            folder.write("patients", "2.csv", ["P3,gold,2025-01-01"])
            seconds = until(lambda: folder.rows(late) == [(key, "gold")])
            print(f"The placeholder was filled {seconds:.1f} s after the file landed.")
            assert value("SELECT count(*) FROM quality.suspense") == 0
            assert (
                value("SELECT patient_key FROM presentation.fact_held WHERE claim_id = 'C2'") == key
            )
            assert value("SELECT count(*) FROM presentation.fact_claims") == 3
            assert runs() == ["late_dimensions"]
            folder.land("blocked")  # It waits for the file before it, and then blocks both.

        until(lambda: value("SELECT count(*) FROM quality.batch WHERE status = 'blocked'"))
        until(lambda: "Loading is blocked" in report.read_text())
        looked = ticks()
        until(lambda: ticks() >= looked + 3)
        assert runs() == ["late_dimensions", "new_deliveries"]

        (folder.root / "landing" / "claims" / "blocked.csv").unlink()
        until(lambda: value("SELECT count(*) FROM presentation.fact_claims") > 3)
        assert value("SELECT count(*) FROM presentation.fact_claims") == 3 + len(written)
        assert value("SELECT count(*) FROM ledger.delivery") == 4
