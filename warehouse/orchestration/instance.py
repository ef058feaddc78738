"""Dagster's instance, as the command line writes to it."""

import json
from typing import Any

import dagster as dg

from warehouse.project import Project

# Capturing the command's output would take the terminal, and its progress line, away from it.
_NO_CAPTURE = {
    "module": "dagster.core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}


class CommandInstance(dg.DagsterInstance):
    """Its runs name their code location, without which the UI cannot re-execute them."""

    module = "assets"

    def create_run_for_job(self, job_def: dg.JobDefinition, *args: Any, **settings: Any) -> Any:
        settings["remote_job_origin"] = self._origin(job_def.name)
        return super().create_run_for_job(job_def, *args, **settings)

    def _origin(self, job: str) -> Any:
        """The location of the job's sensors, or if no daemon has run, the module's default one."""
        sensor = job.removesuffix("load") + "new_deliveries"
        states = [state for state in self.all_instigator_state() if state.name == sensor]
        if states:
            return states[-1].origin.repository_origin.get_job_origin(job)
        location = {"__class__": "RegisteredRepositoryLocationOrigin", "location_name": self.module}
        repository = {
            "__class__": "ExternalRepositoryOrigin",
            "repository_location_origin": location,
            "repository_name": "__repository__",
        }
        stored = {"__class__": "ExternalPipelineOrigin", "pipeline_name": job}
        return dg.deserialize_value(json.dumps(stored | {"external_repository_origin": repository}))


def open_instance(project: Project, module: str) -> dg.DagsterInstance:
    home = str(project.dagster_home())
    instance = dg.DagsterInstance.local_temp(home, {"compute_logs": _NO_CAPTURE})
    # Dagster's factories make its own class, whichever class they are called on.
    instance.__class__, vars(instance)["module"] = CommandInstance, module
    return instance
