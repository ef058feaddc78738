"""One batch, from taking the project's lock to publishing.

    begin -> the steps of `steps.py` -> judge -> publish

Loading, replaying, resolving and rebuilding are all this. They differ in which keys are derived.
"""

from collections.abc import Callable
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo

from warehouse import sql
from warehouse.declarations.star import Star
from warehouse.engines.base import Engine, Reader, Session
from warehouse.log.changes import Changes
from warehouse.log.deliveries.arrivals import Taken, take
from warehouse.log.deliveries.ledger import DELIVERIES, Ledger
from warehouse.log.state import State
from warehouse.pipeline import rederiving, shapes
from warehouse.pipeline.closing import conclude
from warehouse.pipeline.migration import migrated
from warehouse.pipeline.steps import Steps, once
from warehouse.problems import Problem, WrongCall, suggest
from warehouse.project import Project
from warehouse.quality.batch import Batch, Options
from warehouse.quality.findings import Failure, Place
from warehouse.quality.outcome import Outcome
from warehouse.sources.connectors.extracts import FrameOf

_CLOCK_SLACK = timedelta(minutes=10)


class Load:
    """A context that holds the project's lock. Unless `publish` is reached, nothing changes."""

    def __init__(
        self,
        star: Star,
        project: Project,
        engine: Engine,
        options: Options,
        on_wait: Callable[[], None] = lambda: None,
        frame_of: FrameOf = lambda _: None,
    ) -> None:
        self.star, self.project, self.engine, self.options = star, project, engine, options
        self._on_wait, self._frame_of = on_wait, frame_of
        self.outcome: Outcome | None = None
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._cleanup.__exit__(*failure)

    def suspend(self, name: str) -> None:
        """Leave the unfinished batch on disk, as a draft that another process can `resume`."""
        from warehouse.pipeline import drafts

        if batch := self.begin():
            batch.session.suspend()
        drafts.store(self._folder, vars(self), self.star, self._own)
        self._folder.rename(self.project.draft(name))

    def resume(self, name: str) -> None:
        """Take the lock, and go on from the draft of this name if it is still there."""
        from warehouse.pipeline import drafts

        self._folder = self._lock(name)
        if stored := drafts.restore(self._folder, self.star, self._own):
            vars(self).update(stored)
            if batch := self.begin():
                self._cleanup.enter_context(batch.session).resume(self.engine)

    def run(self) -> Outcome:
        """Every step, without Dagster."""
        outcome = self.judge()
        return self.publish() if outcome.status == "ready" else outcome

    @once
    def begin(self) -> Batch | None:
        """Take the lock and what is pending. With nothing to do, there is no batch."""
        star, options = self.star, self.options
        self._check_options()
        folder = self._folder
        reader = self.engine.read()
        with reader or ExitStack():
            self.ledger = ledger = Ledger.read(self.project, reader, folder)
            last_load = rederiving.last_load(reader, ledger.state)
            is_due = bool(reader and last_load and self._is_due(reader, last_load))
            if reader:
                reader.check_log()
        ledger.state.path_rules = shapes.path_rules(star)
        takes_new = options.command in ("load", "rebuild")
        self.taken = {
            source: take(source, ledger, folder, options.settle, self._frame_of)
            if takes_new
            else Taken()
            for source in star.sources
        }
        ledger.remember_contents()
        arrivals = {source: taken.arrivals for source, taken in self.taken.items()}
        is_watching = options.watch and any(table.rules for table in star.tables)
        has_work = any(arrivals.values()) or is_due or is_watching or options.command != "load"
        has_work |= rederiving.is_redeclared(star, ledger.state)
        has_moves = any(taken.moves for taken in self.taken.values())
        if not has_work and (options.dry_run or not has_moves):
            return None

        session = self._cleanup.enter_context(self.engine.begin(folder))
        if State.read(session).last("batch") != ledger.state.last("batch"):
            raise Problem("Another machine has loaded this warehouse in the meantime. Load again.")
        if not has_work:
            changes = Changes(session, self._state(session, folder), 0, folder)
            self._note_moves(changes)
            changes.state.write(session)
            session.publish()
            return None
        now = options.now or datetime.now(UTC).replace(tzinfo=None)
        refusals = rederiving.refusals(star, self.project, session, folder, options)
        state = self._state(session, folder)
        self.batch = batch = Batch(star, replace(options, now=now), session, state, folder)
        if last_load and now < last_load - _CLOCK_SLACK:
            refusals.append(_clock_went_back(now, last_load))
        batch.findings.report(Place("warehouse"), refusals)
        self.published_shapes = deepcopy(state.shapes)
        rebuilt = rederiving.rebuilt_tables(star, options) if options.rebuild else None
        redeclared = rederiving.prepare(batch, ledger, rebuilt)
        self._note_moves(batch)
        last_day = last_load and batch.day_of(last_load)
        self.steps = Steps(batch, ledger, {} if refusals else arrivals, redeclared, last_day)
        return batch

    @once
    def judge(self) -> Outcome:
        """The gate. A blocked batch ends here, with its events published and nothing else."""
        if batch := self.begin():
            self.steps.check()
            differences = rederiving.rebuilt_differences(batch, self.published_shapes)
            self.outcome = conclude(batch, self.ledger, self.taken, differences)
        else:
            self.outcome = Outcome("nothing new")
        return self.outcome

    def block(self, failures: list[Failure]) -> Outcome:
        """End the batch for reasons that were found outside it, even if the gate has passed."""
        self.steps.check()
        self.batch.findings.report(Place("warehouse"), failures)
        self.outcome = conclude(self.batch, self.ledger, self.taken, {})
        return self.outcome

    @once
    def publish(self) -> Outcome:
        outcome = self.outcome or self.judge()
        if outcome.status == "blocked":
            raise Problem(f"The batch is blocked: {outcome.reasons[0]}")
        if outcome.status == "ready" and not self.options.dry_run:
            self.batch.session.publish()
            outcome.status = "published"
        return outcome

    @cached_property
    def _folder(self) -> Path:
        """The work folder. Asking for it takes the lock."""
        return self._lock(None)

    def _lock(self, draft: str | None) -> Path:
        if self.project.unfinished_erasure.exists() and not self.options.dry_run:
            from warehouse.pipeline.erasure import erase

            erase.finish(self.star, self.project, self.engine)
        return self._cleanup.enter_context(self.project.writing(self._on_wait, draft))

    @property
    def _own(self) -> list[object]:
        """What belongs to this process, and so is no part of a draft."""
        return [self, self.project, self.engine, self._on_wait, self._frame_of, self._cleanup]

    def _state(self, session: Session, folder: Path) -> State:
        """The session's state, in today's format, with the numbers that deliveries have taken."""
        state = migrated(session, folder)
        state.counters |= {"delivery": self.ledger.state.last("delivery")}
        return state

    def _note_moves(self, changes: Changes) -> None:
        """A move is no part of the batch that notices it, so no rollback of that forgets it."""
        for taken in self.taken.values():
            moves = [replace(entry, instant=changes.next_instant()) for entry in taken.moves]
            changes.write(DELIVERIES, [asdict(entry) for entry in moves])
            for entry in moves:
                self.ledger.note_move(entry)

    def _is_due(self, reader: Reader, last_load: datetime) -> bool:
        """Whether the day of a future version has come since the last load."""
        if "ledger.future" not in self.ledger.state.layouts:
            return False
        zone = ZoneInfo(self.star.timezone)
        now = self.options.now or datetime.now(UTC)
        first, last = (
            sql.literal(at.replace(tzinfo=UTC).astimezone(zone).date()) for at in (last_load, now)
        )
        due = f"SELECT count(*) FROM ledger.future WHERE day > {first} AND day <= {last}"
        return first != last and bool(reader.value(due))

    def _check_options(self) -> None:
        star, options = self.star, self.options
        if options.accept is not None and not options.accept.strip():
            raise WrongCall(
                "Give a reason to accept; it is kept with the batch.", is_shareable=True
            )
        asked = [("source", name, [s.name for s in star.sources]) for name in options.replay or ()]
        asked += [("table", name, [t.table for t in star.tables]) for name in options.tables]
        if options.resolve:
            asked.append(
                ("dimension", options.resolve.dimension, [d.name for d in star.dimensions])
            )
        for kind, name, names in asked:
            if name not in names:
                raise WrongCall(f"There is no {kind} named {name!r}. {suggest(name, names)}")


def _clock_went_back(now: datetime, last_load: datetime) -> Failure:
    message = (
        f"This machine's clock says {now:%Y-%m-%d %H:%M} UTC, but the last batch was loaded at "
        f"{last_load:%Y-%m-%d %H:%M} UTC. If the clock is wrong now, set it. If it was wrong then, "
        "undo that batch with `warehouse rollback`, and bring its files back with "
        "`warehouse skip --undo`."
    )
    return Failure("warehouse.clock", "ClockWentBack", "halt", message)
