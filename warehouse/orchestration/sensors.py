"""Start a load when files have landed and stopped changing. A tick never waits for a load."""

from contextlib import ExitStack

import dagster as dg
import xxhash

from warehouse.declarations.star import Star
from warehouse.engines import choose_engine
from warehouse.engines.base import Engine, Reader
from warehouse.log.deliveries.ledger import Ledger
from warehouse.orchestration.failures import describe
from warehouse.pipeline.closing import attempt_of
from warehouse.pipeline.shapes import fingerprint
from warehouse.problems import Problem
from warehouse.project import Project
from warehouse.sources.landing import unsorted_files

SETTLE_SECONDS = 8.0
"""How long a file must have been still before it counts as complete."""

RETRY_SECONDS = 600
"""When files are still pending after a run that crashed, the wait for another. It doubles."""

DATABASE_RETRY_SECONDS = 30
"""The same after a database has blocked the batch. It doubles up to `RETRY_SECONDS`."""

_DESCRIPTIONS = {
    "late_dimensions": "Loads when a file arrives for a dimension that rows are waiting on.",
    "new_deliveries": "Loads when any other file arrives.",
}


def build_sensors(
    star: Star, project: Project, job_name: str, prefix: str = ""
) -> list[dg.SensorDefinition]:
    def build(name: str) -> dg.SensorDefinition:
        @dg.sensor(
            name=prefix + name,
            job_name=job_name,
            description=_DESCRIPTIONS[name],
            minimum_interval_seconds=5,
            default_status=dg.DefaultSensorStatus.RUNNING,
        )
        def sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
            try:
                engine = choose_engine(project.engine_url, project.database)
                stamp = _stamp(star, project, engine)
                seen, _, said = (context.cursor or "").partition(" ")
                if stamp == seen:
                    return dg.SkipReason(said)
                reader = engine.read()
                with reader or ExitStack():
                    answer = _tick(name, star, project, reader)
                if isinstance(answer, str):
                    config = {f"{prefix}load": {"config": {"settle": SETTLE_SECONDS}}}
                    return dg.RunRequest(run_key=answer, run_config={"resources": config})
                if stamp:
                    context.update_cursor(f"{stamp} {answer.skip_message}")
                return answer
            except Problem as problem:
                return dg.SkipReason(describe(problem))

        return sensor

    return list(map(build, _DESCRIPTIONS))


def _stamp(star: Star, project: Project, engine: Engine) -> str | None:
    """While this stays the same, so does a reason not to load. None if time alone may change it."""
    if any(source.location for source in star.sources):
        return None
    files = [file for s in star.sources for file in unsorted_files(project.landing / s.name)]
    if any(file.age < SETTLE_SECONDS for file in files):
        return None
    landed = "\0".join(f"{file.location}\0{file.stamp}" for file in files)
    found = ascii((fingerprint(star), project.engine_url, engine.version(), landed))
    return xxhash.xxh3_128_hexdigest(found.encode())


def _tick(sensor: str, star: Star, project: Project, reader: Reader | None) -> str | dg.SkipReason:
    """The key of the run to start, or why none is."""
    ledger = Ledger.read(project, reader)
    pending, ages = [], []
    for source in star.sources:
        folder = ledger.folder(source.name, source.files)
        for file in () if source.is_extracted else folder.pending(SETTLE_SECONDS):
            pending.append((source.name, file.name, folder.content(file)))
            ages.append(file.age)
        if folder.failure:
            return dg.SkipReason(f"{source.name}: {folder.failure}")
    ledger.remember_contents()
    if not pending:
        return dg.SkipReason("No complete file is pending.")
    attempt = attempt_of(pending, fingerprint(star))
    retry = int(min(ages) // RETRY_SECONDS).bit_length()
    run_key = f"{attempt} after batch {ledger.state.last('batch')}, try {retry + 1}"
    if reader and ledger.state.last("batch"):
        [(batch_id, last)] = reader.rows(
            "SELECT batch_id, _attempt FROM quality.batch ORDER BY batch_id DESC LIMIT 1"
        )
        if last and last.startswith(attempt):
            if not _may_pass_unchanged(star, reader, batch_id):
                return dg.SkipReason("The pending files are blocked, and have not changed since.")
            # This key names no batch, or each blocked try would start the next at once.
            retry = int(min(*ages, RETRY_SECONDS) // DATABASE_RETRY_SECONDS).bit_length()
            run_key = f"{attempt} blocked, try {retry + int(min(ages) // RETRY_SECONDS) + 1}"
    is_late = bool(_awaited(star, reader) & {source for source, _, _ in pending})
    if is_late != (sensor == "late_dimensions"):
        return dg.SkipReason("The other sensor takes the pending files.")
    return run_key


def _may_pass_unchanged(star: Star, reader: Reader, batch_id: int) -> bool:
    """A database or a location can come back, and a sidecar be mended, unseen. That is no help
    if a fault in a file halts the batch."""
    databases = {source.name for source in star.sources if source.database}
    sidecars = {source.name for source in star.sources if source.landing.sidecar}
    halts = reader.rows(
        f"""
        SELECT DISTINCT source, error_reason FROM quality.error
        WHERE batch_id = {batch_id} AND action = 'halt' AND source_file IS NOT NULL
        """
    )
    return bool(databases or halts) and all(
        source in databases
        or reason == "ConnectionLost"
        or (source in sidecars and reason == "ControlTotal")
        for source, reason in halts
    )


def _awaited(star: Star, reader: Reader | None) -> set[str]:
    """The sources of the dimensions that rows are waiting on."""
    if not reader or "quality.late_members" not in reader.tables():
        return set()
    late = {name for (name,) in reader.rows("SELECT DISTINCT dimension FROM quality.late_members")}
    return {s.name for d in star.dimensions if d.table in late for s in d.source.sources}
