"""One load, as steps that can be asked for in any order: each runs once, after what it needs.

stage -> derive -> prepare -> place -> check -> judge -> publish
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import wraps
from typing import Any, Self, TypeVar, cast

from warehouse.declarations.base import suggest
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.query import Query
from warehouse.declarations.source import Source
from warehouse.declarations.star import Star
from warehouse.declarations.table import Table
from warehouse.engines.base import Engine
from warehouse.log.deliveries import take
from warehouse.log.ledger import Ledger
from warehouse.log.state import State
from warehouse.pipeline import shapes
from warehouse.pipeline.batch import Batch, Options
from warehouse.pipeline.closing import conclude
from warehouse.pipeline.intake import Intake
from warehouse.pipeline.outcome import Outcome
from warehouse.pipeline.staging import Staging
from warehouse.problems import Problem, WrongCall
from warehouse.project import Project
from warehouse.quality import gate
from warehouse.quality.constraints import check_constraints
from warehouse.star.calendar import extend_calendar
from warehouse.star.dimensions.dimensions import DimensionLoad
from warehouse.star.facts.facts import FactLoad
from warehouse.star.holder import Holder
from warehouse.star.queries.derivation import Derivation
from warehouse.star.references import members
from warehouse.star.references.lookup import Lookup

Step = TypeVar("Step", bound=Callable[..., Any])


def _once(step: Step) -> Step:
    @wraps(step)
    def run(self: "Load", *args: object) -> object:
        if self._failure:
            raise self._failure
        if (step, args) not in self._done:
            try:
                self._done[step, args] = step(self, *args)
            except Exception as error:
                self._failure = error  # Half a step has run, so no other may.
                raise
        return self._done[step, args]

    return cast(Step, run)


class Load:
    """A context that holds the project's lock. Unless `publish` is reached, nothing changes."""

    def __init__(
        self,
        star: Star,
        project: Project,
        engine: Engine,
        options: Options,
        on_wait: Callable[[], None] = lambda: None,
    ) -> None:
        self.star, self.project, self.engine, self.options = star, project, engine, options
        self._on_wait = on_wait
        self.holders = shapes.holders_of(star)
        self.outcome: Outcome | None = None
        self._done: dict[object, Any] = {}
        self._failure: Exception | None = None
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._cleanup.__exit__(*failure)

    def run(self) -> Outcome:
        """Every step, without Dagster."""
        outcome = self.judge()
        return self.publish() if outcome.status == "ready" else outcome

    @_once
    def begin(self) -> Batch | None:
        """Take the lock and what is pending. With nothing to do, there is no batch."""
        star, options = self.star, self.options
        self._check_options()
        folder = self._cleanup.enter_context(self.project.writing(self._on_wait))
        self.ledger = ledger = self._read_ledger()
        shapes.check_shapes(star, self.holders, ledger.state)
        self.taken = {
            source: take(
                source, ledger, options, folder, self._feeds_fact(source), self._covered(source)
            )
            for source in star.sources
        }
        ledger.remember_contents()
        self.declarations = f"declarations {shapes.fingerprint(star)}"
        is_redeclared = self.declarations not in ledger.maintained
        is_watching = options.watch and any(table.rules for table in star.tables)
        has_arrivals = any(taken.arrivals for taken in self.taken.values())
        if not (has_arrivals or is_redeclared or is_watching or options.command != "load"):
            return None
        session = self._cleanup.enter_context(self.engine.begin(folder, empty=options.rebuild))
        if not options.rebuild and State.read(session).last("batch") != ledger.state.last("batch"):
            raise Problem("Another machine has loaded this warehouse in the meantime. Load again.")
        self.batch = Batch(star, options, session, ledger.state, folder)
        self._set_up(is_redeclared)
        return self.batch

    @_once
    def stage(self, source: Source) -> Staging:
        for earlier in self.star.sources[: self.star.sources.index(source)]:
            self.stage(earlier)  # Files get their instants in one order, whatever the caller's is.
        return self._stagings[source].finish(self.ledger)

    @_once
    def keep(self, source: Source) -> Intake:
        """Store the records of a source that a Query reads."""
        holder = self.holders[f"stg_{source.name}"]
        intake = Intake(self.batch, holder, self.stage(source).feed(holder), [])
        tables = self._tables_of(source)
        intake.run(is_keyless=not (all(t.key for t in tables) if tables else holder.named_by))
        intake.counts.loaded += self.batch.copy(
            holder.records, intake.records, holder.record_columns
        )
        return intake

    @_once
    def derive(self, query: Query) -> Derivation:
        intakes = {source.name: self.keep(source) for source in query.sources}
        return Derivation(self.batch, query, intakes, self._holders_fed_by(query))

    @_once
    def prepare(self, table: Table) -> DimensionLoad | FactLoad:
        """Everything up to a table's placeholders."""
        for earlier in self.star.tables[: self.star.tables.index(table)]:
            self.place(earlier)
        holder, source = self.holders[table.table], table.source
        feeder = self.derive(source) if isinstance(source, Query) else self.stage(source)
        lookups = [
            Lookup(self.batch, holder, self.holders[r.dimension.table], r) for r in table.references
        ]
        intake = Intake(self.batch, holder, feeder.feed(holder), lookups)
        intake.run(is_keyless=not holder.key)
        kind = DimensionLoad if isinstance(table, Dimension) else FactLoad
        load = kind(self.batch, holder, intake, lookups)
        load.prepare()
        return load

    @_once
    def place(self, table: Table) -> None:
        self.prepare(table).place()

    @_once
    def check(self) -> None:
        """Complete the staged star, and find every reason not to publish it."""
        batch = self.batch
        for table in self.star.tables:
            self.place(table)
        extend_calendar(batch)
        for table in self.star.tables:
            check_constraints(batch, self.holders[table.table])
        batch.mart_rows = {mart.table: gate.build_mart(batch, mart) for mart in self.star.marts}
        for audit in self.star.audits:
            gate.run_audit(batch, audit)
        gate.check_files(batch, map(self.stage, self.star.sources))

    @_once
    def judge(self) -> Outcome:
        """The gate. A blocked batch ends here, with its events published and nothing else."""
        self.outcome = Outcome("nothing new")
        if self.begin():
            self.check()
            self.outcome = conclude(
                self.batch, self.ledger, self.holders, self.taken, self.declarations
            )
        return self.outcome

    @_once
    def publish(self) -> Outcome:
        outcome = self.outcome
        if outcome is None:
            raise Problem(
                "Nothing can be published unless the gate has passed in the same run. "
                "Select error_events as well, or materialize everything."
            )
        if outcome.status == "blocked":
            raise Problem(f"The batch is blocked: {outcome.reasons[0]}")
        if outcome.status == "ready" and not self.options.dry_run:
            self.batch.session.publish()
            outcome.status = "published"
        return outcome

    def _set_up(self, is_redeclared: bool) -> None:
        """Give each holder its tables, and start screening."""
        batch, ledger = self.batch, self.ledger
        shapes.prepare_tables(batch, self.star, self.holders)
        members.add_fixed_rows(batch)
        for name, holder in self.holders.items():
            holder.covered = ledger.covered.get(name, 0)
            holder.unfilled = [k for k in holder.keys if f"{name}.{k}" not in ledger.maintained]
            if is_redeclared and isinstance(holder.table, Dimension):
                members.renew_special_members(batch, holder)
        screener = ThreadPoolExecutor(1)
        self._cleanup.callback(screener.shutdown, cancel_futures=True)
        self._stagings = {
            source: Staging(batch, source, taken, self._holders_fed_by(source), screener)
            for source, taken in self.taken.items()
        }

    def _holders_fed_by(self, source: Source | Query) -> list[Holder]:
        return [holder for holder in self.holders.values() if holder.source is source]

    def _covered(self, source: Source) -> int:
        """The last delivery that all of a source's holders have had."""
        return min(self.ledger.covered.get(h.name, 0) for h in self._holders_fed_by(source))

    def _read_ledger(self) -> Ledger:
        reader = self.engine.read()
        with reader or ExitStack():
            ledger = Ledger.read(self.project, reader)
        return ledger.emptied() if self.options.rebuild else ledger

    def _check_options(self) -> None:
        asked = [("source", name, self.star.sources) for name in self.options.replay or ()]
        if self.options.resolve:
            asked.append(("dimension", self.options.resolve.dimension, self.star.dimensions))  # type: ignore[arg-type]
        for kind, name, declared in asked:
            if name not in (names := [one.name for one in declared]):
                raise WrongCall(f"There is no {kind} named {name!r}. {suggest(name, names)}")

    def _tables_of(self, source: Source) -> list[Holder]:
        """The tables whose records this source supplies."""
        queries = [query for query in self.star.queries if source.name in query.lineage.suppliers]
        holders = self.holders.values()
        return [
            holder for holder in holders if holder.table and holder.source in (source, *queries)
        ]

    def _feeds_fact(self, source: Source) -> bool:
        return any(not isinstance(holder.table, Dimension) for holder in self._tables_of(source))
