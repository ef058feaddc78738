"""Run the job in this process, for the command line."""

from collections.abc import Callable

import dagster as dg

from warehouse.declarations.star import Star
from warehouse.orchestration.definitions import JOB, build_definitions
from warehouse.orchestration.run import Run
from warehouse.pipeline.load import Load
from warehouse.problems import Problem
from warehouse.project import Project
from warehouse.quality.batch import Options
from warehouse.quality.outcome import Outcome

# Capturing the command's output would take the terminal, and its progress line, away from it.
_NO_CAPTURE = {
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
}


def run_job(
    star: Star,
    project: Project,
    options: Options,
    on_step: Callable[[str], None],
    on_wait: Callable[[], None],
) -> Outcome:
    """A dry run, and a load with nothing to do, leave no run behind."""
    with Run(star, project, options, on_wait, on_step) as run:
        run.start()
        ended = run.submit("Publishing", Load.run)  # This run is the whole graph, and no more.
        job = build_definitions(star, project).resolve_job_def(JOB)
        if not run.batch.result() or options.dry_run:
            return ended.result()
        from warehouse.orchestration.event_log import kept_open  # While the load works.

        try:
            home = str(project.dagster_home())
            with dg.DagsterInstance.local_temp(home, _NO_CAPTURE) as instance, kept_open(instance):
                job.execute_in_process(
                    instance=instance,
                    resources={"load": run},
                    run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
                    tags={"warehouse/command": options.command},
                    raise_on_error=False,
                )
        except Exception:
            if ended.cancel():  # Otherwise the batch has got further than Dagster's record of it.
                raise
        if ended.cancel():
            raise run.error or Problem("The run was stopped. The published star is unchanged.")
        return ended.result()
