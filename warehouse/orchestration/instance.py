"""Dagster's instance, as the command line writes to it."""

import json
import os
import sqlite3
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

    module: str
    readers: dict[str, sqlite3.Connection]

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

    def handle_new_event(self, event: dg.EventLogEntry, **settings: Any) -> None:
        """Dagster connects to its SQLite files anew for each event.

        SQLite folds its write-ahead log into a file whenever the last connection to it closes,
        which takes longer than storing the event. An idle reader of each file spares it that.
        """
        super().handle_new_event(event, **settings)
        path_of = getattr(self.event_log_storage, "path_for_shard", None)
        for path in map(path_of, ["index", event.run_id]) if path_of else ():
            if path not in self.readers:
                self.readers[path] = sqlite3.connect(path, timeout=60, check_same_thread=False)
                self.readers[path].execute("PRAGMA schema_version").fetchall()
            os.utime(path)  # The UI watches this file for news, and not the write-ahead log.

    def dispose(self) -> None:
        for reader in self.readers.values():
            reader.close()
        super().dispose()


def open_instance(project: Project, module: str) -> dg.DagsterInstance:
    home = str(project.dagster_home())
    instance = dg.DagsterInstance.local_temp(home, {"compute_logs": _NO_CAPTURE})
    # Dagster's factories make its own class, whichever class they are called on.
    instance.__class__ = CommandInstance
    vars(instance).update(module=module, readers={})
    return instance
