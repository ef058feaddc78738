"""Run the `warehouse` command in a process of its own, forked from one that has imported it."""

import multiprocessing
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

PATIENCE = 300
"""Seconds after which a process counts as hung."""

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["tests.preload"])


class Command:
    """Each of `prepare` is called in the new process first, to wrap what a test wants wrapped."""

    def __init__(self, folder, *arguments, prepare=()):
        descriptor, self._log = tempfile.mkstemp()
        os.close(descriptor)
        self.process = PROCESSES.Process(
            target=_main, args=(folder.root, arguments, self._log, prepare), daemon=True
        )
        self.process.start()

    def wait(self):
        self.process.join(PATIENCE)
        self.status, self.output = self.process.exitcode, Path(self._log).read_text()
        self.process.kill()
        Path(self._log).unlink()
        assert self.status is not None, f"It hung: {self.output}"
        assert "Traceback" not in self.output, self.output
        return self


def run(folder, *arguments, status=0, prepare=()):
    """Run to the end, and return what it printed."""
    command = Command(folder, *arguments, prepare=prepare).wait()
    assert command.status == status, command.output
    return command.output


def without_dagster():
    """Run the same steps directly, which takes a third of the time."""
    from warehouse.engines import choose_engine
    from warehouse.orchestration import launch
    from warehouse.pipeline.load import Load

    def run_job(location, options, say):
        star, project = location.graph.star, location.project
        engine = choose_engine(None, project.database)
        on_wait = partial(say, "Waiting for another load to finish.")
        with Load(star, project, engine, options, on_wait) as load:
            return load.run()

    launch.run_job, launch.record_command = run_job, lambda *_: None


def _main(root, arguments, log, prepare):
    from warehouse.cli import main

    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    os.chdir(root)
    for name in ("DAGSTER_HOME", "WAREHOUSE_ENGINE"):
        os.environ.pop(name, None)
    tempfile.tempdir = str(root.parent)
    sys.argv = ["warehouse", *arguments]
    for step in prepare:
        step()
    main()
