"""One Dagster run's load, as far as one process has it.

In a single process every step shares one open batch. Where each step has a process of its own,
the batch is stored as a draft after each step, and resumed by the next.
"""

import pickle
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import dagster as dg
from dagster_duckdb import DuckDBResource

from warehouse.declarations.source import Source
from warehouse.engines import choose_engine
from warehouse.log.state import State
from warehouse.orchestration.connections import connected
from warehouse.orchestration.display.published import Published
from warehouse.orchestration.failures import describe, guarded
from warehouse.orchestration.graph import Graph
from warehouse.orchestration.upstream import value_in_step
from warehouse.pipeline.load import Load
from warehouse.problems import Problem
from warehouse.project import Project
from warehouse.quality.batch import Options

Result = TypeVar("Result")


@dataclass
class Recorded:
    """What Dagster has been told about one batch."""

    since: float = field(default_factory=time.time)
    assets: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each asset's figures."""
    checks: dict[str, int] = field(default_factory=dict)
    """How many failures each check had in this batch."""


class NotedLoad(Load):
    recorded: Recorded


class Run:
    def __init__(
        self, graph: Graph, project: Project, options: Options, say: Callable[[str], None]
    ) -> None:
        self.graph, self.project, self.options, self._say = graph, project, options, say
        memory = DuckDBResource(database=":memory:")
        self.engine = choose_engine(project.engine_url, project.database, lambda: connected(memory))
        self.error: BaseException | None = None
        """The first error, whole. It is for the terminal, and Dagster never sees it."""
        self.run_id: str | None = None
        self.is_settled = False
        """Whether the batch has ended, and Dagster has been told how."""
        self.steps_served = 0
        self.value_of: Callable[[dg.AssetKey], object] = value_in_step
        self._load: NotedLoad | None = None
        self._published: Published | None = None

    @property
    def has_begun(self) -> bool:
        return self._load is not None

    @property
    def has_ended(self) -> bool:
        outcome = self._load and self._load.outcome
        return bool(outcome and outcome.status != "ready")

    @property
    def load(self) -> NotedLoad:
        """The batch. It begins, or is resumed, when it is first asked for."""
        if self._load is None:
            self._load = self._new_load()
            try:
                if self.run_id:
                    self._load.resume(self.graph.name(self.run_id))
            except Problem as problem:
                self._say(f"The batch begins again. {describe(problem)}")
                self.close()
                self._load = self._new_load()
            self._load.begin()
        return self._load

    @property
    def is_preview(self) -> bool:
        return self.options.dry_run

    @property
    def is_open(self) -> bool:
        """Whether there is a batch, which is neither published nor blocked."""
        return not self.has_ended and bool(self.load.begin())

    @contextmanager
    def published(self) -> Iterator[Published]:
        """The star as readers have it now."""
        reader = self.engine.read()
        with reader or ExitStack():
            yield Published(self.graph.star, reader, State.read(reader))

    @contextmanager
    def earlier(self) -> Iterator[Published]:
        """The same, for the results of checks. An open batch has them too, and is quicker."""
        if not self.is_open:
            with self.published() as star:
                yield star
            return
        batch = self.load.batch
        self._published = self._published or Published(batch.star, batch.session, batch.state)
        yield self._published

    def do(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Run `work`, so that Dagster is told of an error without its message."""

        def keep(error: BaseException) -> None:
            self.error = self.error or error

        return guarded(lambda: work(*arguments), keep)

    def suspend(self) -> None:
        try:
            self.load.suspend(self.graph.name(str(self.run_id)))
        except (Problem, OSError, TypeError, pickle.PicklingError) as error:
            self._say(f"The batch could not be stored, so it begins again. {describe(error)}")

    def settle(self) -> None:
        """Assets downstream of the star need not keep other loads waiting."""
        self.is_settled = True
        self.close()

    def close(self) -> None:
        """Give up the project's lock, and whatever has not been published or stored."""
        if self._load:
            self._load.__exit__(None, None, None)

    def _new_load(self) -> NotedLoad:
        def on_wait() -> None:
            self._say("Waiting for another load to finish.")

        def frame_of(source: Source) -> object:
            return self.value_of(dg.AssetKey(source.asset))

        star = self.graph.star
        load = NotedLoad(star, self.project, self.engine, self.options, on_wait, frame_of)
        load.recorded = Recorded()
        return load
