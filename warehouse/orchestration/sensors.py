"""Start a load when files have landed and stopped changing. A tick only reads, and takes no lock."""

from contextlib import ExitStack
from itertools import takewhile

import dagster as dg

from warehouse.declarations.star import Star
from warehouse.engines import choose_engine
from warehouse.engines.base import Reader
from warehouse.loading.ledger import Ledger
from warehouse.loading.outcome import attempt_of
from warehouse.loading.shapes import fingerprint
from warehouse.problems import Problem
from warehouse.project import Project
from warehouse.reading.landing import landed_files

SETTLE_SECONDS = 8.0
"""How long a file must have been still before it counts as complete."""

_DESCRIPTIONS = {
    "late_dimensions": "Loads when a file arrives for a dimension that rows are waiting on.",
    "new_deliveries": "Loads when any other file arrives.",
}


def build_sensors(star: Star, project: Project, job_name: str) -> list[dg.SensorDefinition]:
    def build(name: str) -> dg.SensorDefinition:
        @dg.sensor(
            name=name,
            job_name=job_name,
            description=_DESCRIPTIONS[name],
            minimum_interval_seconds=5,
            default_status=dg.DefaultSensorStatus.RUNNING,
        )
        def sensor() -> dg.RunRequest | dg.SkipReason:
            try:
                reader = choose_engine(project.engine_url, project.database).read()
                with reader or ExitStack():
                    return _tick(name, star, project, reader)
            except Problem as problem:
                return dg.SkipReason(str(problem))

        return sensor

    return list(map(build, _DESCRIPTIONS))


def _tick(
    sensor: str, star: Star, project: Project, reader: Reader | None
) -> dg.RunRequest | dg.SkipReason:
    ledger = Ledger.read(project, reader)
    pending = []
    for source in star.sources:
        files = [] if source.database else landed_files(project.landing / source.name, source.files)
        waiting = (
            file
            for file in files
            if (file.age < SETTLE_SECONDS and file.stamp not in ledger.contents.known)
            or ledger.is_pending(source.name, file.name, ledger.contents.of(file))
        )
        settled = takewhile(lambda file: file.age >= SETTLE_SECONDS, waiting)
        pending += [(source.name, file.name, ledger.contents.of(file)) for file in settled]
    ledger.remember_contents()
    if not pending:
        return dg.SkipReason("No complete file is pending.")
    attempt = attempt_of(pending, fingerprint(star))
    if reader and ledger.state.last("batch"):
        last = reader.value("SELECT _attempt FROM quality.batch ORDER BY batch_id DESC LIMIT 1")
        if last and last.startswith(attempt):
            return dg.SkipReason("The pending files are blocked, and have not changed since.")
    is_late = bool(_awaited(star, reader) & {source for source, _, _ in pending})
    if is_late != (sensor == "late_dimensions"):
        return dg.SkipReason("The other sensor takes the pending files.")
    return dg.RunRequest(
        run_key=f"{attempt} after batch {ledger.state.last('batch')}",
        run_config={"resources": {"load": {"config": {"settle": SETTLE_SECONDS}}}},
    )


def _awaited(star: Star, reader: Reader | None) -> set[str]:
    """The sources of the dimensions that rows are waiting on."""
    if not reader or "quality.late_members" not in reader.tables():
        return set()
    late = {name for (name,) in reader.rows("SELECT DISTINCT dimension FROM quality.late_members")}
    return {s.name for d in star.dimensions if d.table in late for s in d.source.sources}
