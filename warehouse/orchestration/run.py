"""One Dagster run's load, which works ahead on a thread of its own while Dagster keeps its log.

`start` runs every step before the gate, so it keeps nothing, whichever assets the run selects.
"""

import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self, TypeVar

from dagster_duckdb import DuckDBResource

from warehouse.declarations.star import Star
from warehouse.engines import choose_engine
from warehouse.orchestration.connections import connected
from warehouse.orchestration.failures import guarded
from warehouse.orchestration.results import Report
from warehouse.orchestration.steps import Step, build_steps
from warehouse.pipeline.load import Load
from warehouse.project import Project
from warehouse.quality.batch import Options

Result = TypeVar("Result")


class Run:
    def __init__(
        self,
        star: Star,
        project: Project,
        options: Options,
        on_wait: Callable[[], None],
        on_step: Callable[[str], None] = lambda _: None,
    ) -> None:
        memory = DuckDBResource(database=":memory:")
        engine = choose_engine(project.engine_url, project.database, lambda: connected(memory))
        self.load = Load(star, project, engine, options, on_wait)
        self.error: BaseException | None = None
        """The first error, whole. It is for the terminal, and Dagster never sees it."""
        self._on_step = on_step
        self._worker = ThreadPoolExecutor(1)
        self._ahead: dict[str, Future[Report]] = {}

    def __enter__(self) -> Self:
        # The load needs the interpreter only briefly between statements, but needs it often.
        self._switch_interval = sys.getswitchinterval()
        sys.setswitchinterval(0.0002)
        return self

    def __exit__(self, *details: object) -> None:
        self._worker.shutdown(cancel_futures=True)
        self.load.__exit__(*details)
        sys.setswitchinterval(self._switch_interval)

    def start(self) -> None:
        self.batch = self.submit("Looking for new files", Load.begin)
        for step in build_steps(self.load.star):
            self._ahead[step.name] = self.submit(f"Loading {step.name}", step.run)

    def report(self, step: Step) -> Report:
        return self._wait(self._ahead[step.name])

    def do(self, doing: str, work: Callable[[Load], Result]) -> Result:
        return self._wait(self.submit(doing, work))

    def submit(self, doing: str, work: Callable[[Load], Result]) -> Future[Result]:
        def announced() -> Result:
            self._on_step(doing)
            return work(self.load)

        return self._worker.submit(announced)

    def _wait(self, future: Future[Result]) -> Result:
        def keep(error: BaseException) -> None:
            self.error = self.error or error

        return guarded(future.result, keep)
