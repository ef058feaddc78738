"""Run the job in this process, for the command line."""

from collections.abc import Callable

import dagster as dg

from warehouse.declarations.star import Star
from warehouse.loading.batch import Options
from warehouse.loading.load import Load
from warehouse.loading.outcome import Outcome
from warehouse.orchestration.definitions import JOB, build_definitions
from warehouse.orchestration.run import Run
from warehouse.problems import Problem
from warehouse.project import Project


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
        job = build_definitions(star, project).resolve_job_def(JOB)
        with dg.DagsterInstance.from_config(str(project.dagster_home())) as instance:
            if not run.batch.result() or options.dry_run:
                return run.submit("Judging the batch", Load.run).result()
            job.execute_in_process(
                instance=instance,
                resources={"load": run},
                run_config={"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
                tags={"warehouse/command": options.command},
                raise_on_error=False,
            )
        if run.problem:
            raise run.problem
        outcome = run.load.outcome
        if outcome is None or outcome.status == "ready":
            raise Problem("The Dagster run ended before it published. See it in `warehouse ui`.")
        return outcome
