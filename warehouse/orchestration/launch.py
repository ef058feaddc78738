"""What the command line does in Dagster: it runs the job, and records its other changes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import dagster as dg

from warehouse.disk import lack_of_room
from warehouse.orchestration import recording, user_checks
from warehouse.orchestration.definitions import JOB
from warehouse.orchestration.graph import Graph
from warehouse.orchestration.instance import open_instance
from warehouse.orchestration.mirrors import MIRRORS
from warehouse.orchestration.resources import serve
from warehouse.orchestration.run import Run
from warehouse.orchestration.upstream import stored_value
from warehouse.problems import Problem
from warehouse.project import Project
from warehouse.quality.batch import Options
from warehouse.quality.outcome import Outcome


@dataclass(frozen=True)
class Location:
    """A star, in the module whose definitions hold it."""

    graph: Graph
    project: Project
    module: str
    definitions: dg.Definitions


def run_job(location: Location, options: Options, say: Callable[[str], None]) -> Outcome:
    """A dry run, and a load with nothing to do, leave no run behind."""
    graph = location.graph
    run = Run(graph, location.project, options, say)
    run.value_of = partial(_stored_value, location)
    try:
        if not run.is_open:
            return run.load.run()
        job = location.definitions.resolve_job_def(graph.name(JOB))
        if options.dry_run:
            return _try(run, job)
        return _execute(run, job, location, say)
    finally:
        run.close()


def record_command(location: Location, command: str) -> None:
    """Show the published star in Dagster, after a command has changed it outside any run."""
    run = Run(location.graph, location.project, Options(), lambda _: None)
    with run.published() as star, open_instance(location.project, location.module) as instance:
        for record in recording.as_published(location.graph, star, {"command": command}):
            instance.report_runless_asset_event(record.event())


def _stored_value(location: Location, key: dg.AssetKey) -> object:
    with open_instance(location.project, location.module) as instance:
        load = partial(location.definitions.load_asset_value, instance=instance)
        return stored_value(key, instance, load)


def _try(run: Run, job: dg.JobDefinition) -> Outcome:
    known, outcome = job.asset_layer.asset_graph, run.load.run()
    keys = user_checks.blocking_keys(run.graph, map(known.get_check_spec, known.asset_check_keys))
    if keys and run.is_open:
        user_checks.block_on(run, user_checks.evaluate(run, job, keys, {}))
    return run.load.outcome or outcome


def _execute(
    run: Run, job: dg.JobDefinition, location: Location, say: Callable[[str], None]
) -> Outcome:
    def lend(context: dg.InitResourceContext) -> Any:
        yield from serve(run, context)

    failures: list[str] = []
    try:
        with open_instance(location.project, location.module) as instance:
            result = job.execute_in_process(
                instance=instance,
                resources={run.graph.name("load"): dg.ResourceDefinition(lend)},
                run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
                tags={"warehouse/command": run.options.command},
                raise_on_error=False,
            )
        failures = [
            _explain(event)
            for event in result.all_events
            if event.is_step_failure or event.is_resource_init_failure
            if event.step_key != run.graph.name(MIRRORS)  # The command tries again, and says why.
        ]
    except Exception as error:
        if not run.has_ended:  # Otherwise the batch has got further than Dagster's record of it.
            raise lack_of_room(error, location.project.data) or error from None
    if not run.has_ended:
        stopped = " ".join(["The run was stopped, and the published star is unchanged.", *failures])
        raise run.error or Problem(stopped)
    outcome = run.load.outcome
    assert outcome
    for failure in failures if outcome.status != "blocked" else ():
        say(f"Warning: {failure}")
    return outcome


def _explain(event: dg.DagsterEvent) -> str:
    error = event.event_specific_data.error  # type: ignore[union-attr]
    while error and error.cause:
        error = error.cause
    return f"The step {event.step_key} failed: {error.message.strip() if error else ''}"
