"""The steps that stage a batch. Each runs once, after what it needs, whichever is asked for first.

stage a source -> derive a Query -> place a table -> check the whole star
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import wraps
from typing import Any, TypeVar, cast

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.grain import IS_BARE, Grain
from warehouse.declarations.queries.query import Query
from warehouse.declarations.source import Source
from warehouse.declarations.table import Table
from warehouse.log import scope
from warehouse.log.deliveries.arrivals import Arrival
from warehouse.log.deliveries.ledger import Ledger
from warehouse.log.erased import any_erased
from warehouse.log.feed import Feed
from warehouse.log.relation import Relation
from warehouse.pipeline import file_failures, readers, staging
from warehouse.pipeline.corrections import deciding
from warehouse.pipeline.erasure import stand_ins
from warehouse.pipeline.intake import take_in
from warehouse.pipeline.shapes import Redeclared
from warehouse.pipeline.staging import Staged
from warehouse.pipeline.tables import Extent, Loaded, load_table
from warehouse.quality import gate, waiting
from warehouse.quality.batch import Batch, place_of
from warehouse.quality.findings import Failure
from warehouse.quality.screens.constraints import check_constraints
from warehouse.star.calendar import extend_calendar
from warehouse.star.queries import results
from warehouse.star.queries.failures import QueryHalts
from warehouse.star.queries.inputs import Input
from warehouse.star.references.members import drop_unused_placeholders
from warehouse.star.target import Target

Step = TypeVar("Step", bound=Callable[..., Any])


def once(step: Step) -> Step:
    """Keep a step's result. If it fails, half of it has run, so no other step may."""

    @wraps(step)
    def run(self: Any, *args: object) -> object:
        done = vars(self).setdefault("_done", {})
        if failure := done.get("failure"):
            raise failure
        if (call := (step.__name__, args)) not in done:
            try:
                done[call] = step(self, *args)
            except Exception as error:
                done["failure"] = error
                raise
        return done[call]

    return cast(Step, run)


class Steps:
    def __init__(
        self,
        batch: Batch,
        ledger: Ledger,
        arrivals: Mapping[Source, Sequence[Arrival]],
        redeclared: Redeclared,
        last_day: date | None,
    ) -> None:
        self.batch, self.star, self.ledger = batch, batch.star, ledger
        self.redeclared, self.last_day = redeclared, last_day
        if batch.options.correction:
            deciding.decide(batch, batch.options.correction)
        self.arrivals = arrivals

    @once
    def stage(self, source: Source) -> Staged:
        batch, star = self.batch, self.star
        for earlier in star.sources[: star.sources.index(source)]:
            self.stage(earlier)  # Files get their instants in one order, whatever the caller's is.
        keys = readers.fact_keys(star, source)
        staged = staging.stage(batch, source, self.ledger, self.arrivals.get(source, ()), keys)
        failures = [file_failures.file_failure(source, fault) for fault in staged.file_faults]
        if table := readers.counting_events(star, source):
            failures += file_failures.rewritten_without_key(staged, table)
        batch.findings.report(place_of(readers.reporter(star, source)), failures)
        return staged

    @once
    def read(self, source: Source) -> Input:
        """A source as Queries read it."""
        staged, grain = self.stage(source), self.star.grains[source.name]
        return Input(self.batch, source, grain, staged.feed(self.batch, grain or Grain()))

    def run_query(self, table: Table) -> tuple[Relation, list[Failure]]:
        """Bring the result of a table's Query up to date, or say why that cannot be done."""
        batch, query, name = self.batch, table.source, table.table
        inputs = {source.name: self.read(source) for source in query.sources}
        given = batch, Target.of(table), self.star.plans[name], inputs
        try:
            rejoined, faults = results.refresh(*given, is_all=name in self.redeclared.whole)
        except QueryHalts as halt:
            where = f"{batch.place_of(halt.record)}: " if halt.record else ""
            details = halt.reason, "halt", f"{where}{query}: {halt}", halt.record
            return Relation(), [Failure(f"{query.name}.{halt.check}", *details)]
        batch.findings.log(place_of(Target.of(table)), batch.materialize("faults", faults))
        return rejoined, []

    @once
    def derive(self, table: Table) -> Feed:
        """What a table's source or Query hands to it."""
        batch, target, query = self.batch, Target.of(table), table.source
        if not isinstance(query, Query):
            feed = self.stage(query).feed(batch, target.grain)
            others = [g for g in readers.grains_of(self.star, query) if g.deleted_when]
            if target.key and any(set(g.key) != set(target.key) for g in others):
                # The deletion of something else, such as a sale, need not name this table's key.
                feed = feed.without(batch, f"{IS_BARE} AND {sql.any_null(target.key, 'r')}")
            return feed
        plan = self.star.plans[target.name]
        for source in query.sources:
            self.report(source)
        rejoined, failures = self.run_query(table)
        batch.findings.report(place_of(target), failures)
        feeds = {
            s.name: self.stage(s).feed(batch, target.grain)
            for s in query.sources
            if s.name in plan.supplies
        }
        return results.as_feed(batch, target, plan, feeds, rejoined)

    @once
    def place(self, table: Table) -> Loaded:
        batch, tables, target = self.batch, self.star.tables, Target.of(table)
        changed = {t.table: self.place(t).members for t in tables[: tables.index(table)]}
        feed, source, faults = self.derive(table), table.source, None
        if isinstance(source, Source) and readers.reporter(self.star, source).table is table:
            faults = self.stage(source).faults
        since = self.redeclared.since.get(target.name, batch.id)
        extent = Extent(target.name in self.redeclared.whole, since, self.last_day)
        has_gained = stand_ins.add_members(batch, table, feed)
        feed = stand_ins.without_people(batch, table, feed)
        loaded = load_table(batch, target, feed, extent, changed, faults)
        if has_gained:
            loaded = replace(loaded, members=replace(loaded.members, has_gained=True))
        batch.counts[target.name] = loaded.counts
        return loaded

    @once
    def complete(self) -> None:
        """Place every table, and then what depends on all of them."""
        batch = self.batch
        for table in self.star.tables:
            self.place(table)
        for dimension in self.star.dimensions:
            target = Target.of(dimension)
            drop_unused_placeholders(batch, target, among_all=bool(self.redeclared.whole))
            batch.counts[target.name].placeholders = new_placeholders(batch, dimension)
        extend_calendar(batch, self.star)

    @once
    def check(self) -> None:
        """Find every reason not to publish the staged star."""
        batch, star = self.batch, self.star
        self.complete()
        deciding.refuse_quarantined(batch)
        for table in star.tables:
            check_constraints(batch, Target.of(table), self.place(table).waiting)
        if any_erased(batch.state):
            from warehouse.pipeline.erasure.arrivals import clear_personal_values

            clear_personal_values(batch)
            stand_ins.hide(batch)
        batch.mart_rows = {mart.table: gate.build_mart(batch, mart) for mart in star.marts}
        for audit in star.audits:
            gate.run_audit(batch, audit)
        rejected = file_failures.rejected_by_delivery(batch)
        for source in star.sources:
            batch.files += file_failures.counted_files(self.stage(source), rejected)
            failures = file_failures.unsound_files(self.stage(source), rejected)
            batch.findings.report(place_of(readers.reporter(star, source)), failures)

    @once
    def report(self, source: Source) -> None:
        """Keep the quarantine and the events of a source, if it feeds no table directly."""
        target, staged = readers.reporter(self.star, source), self.stage(source)
        if target.table:
            return
        batch, feed = self.batch, staged.feed(self.batch, target.grain)
        is_all = bool(self.redeclared.whole) or not feed.earlier_order.placed

        def find_scope(judged: Feed, again: Relation) -> scope.Scope:
            if not target.key or target.grain.duplicates != "first":
                return (
                    scope.EVERYTHING
                    if is_all
                    else scope.touched(batch, judged, target.grain, [again])
                )
            # Its key only names its records, so those of keys that never failed need no look.
            if not (is_all or feed.arriving or feed.new_deliveries):
                return scope.Scope(Relation())
            held = batch.materialize("held", waiting.of(batch, waiting.QUARANTINE, target))
            failed = (feed.records if is_all else feed.arriving).where("_severity > 0")
            return scope.of_keys(batch, target.key, [failed, feed.records.among(held)])

        intake = take_in(batch, target, feed, [], find_scope, since=batch.id, faults=staged.faults)
        counts = batch.counts[target.name] = intake.counts
        counts.loaded = counts.read - counts.accounted_for


def new_placeholders(batch: Batch, dimension: Dimension) -> int:
    return batch.count(batch.added_to(f"presentation.{dimension.table}").where("is_placeholder"))
