"""The command that erases a person. If it is cut off, the next command finishes it."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from warehouse import progress, sql
from warehouse.declarations.star import Star
from warehouse.engines.base import Engine, Session
from warehouse.log.changes import Changes
from warehouse.log.deliveries.ledger import Ledger
from warehouse.pipeline import shapes
from warehouse.pipeline.erasure import files, mentions, rederiving, stand_ins
from warehouse.pipeline.erasure.erasing import take_out
from warehouse.pipeline.erasure.finding import find
from warehouse.pipeline.erasure.lineage import Value
from warehouse.pipeline.erasure.tables import stored_tables
from warehouse.pipeline.erasure.traces import Traces, looked_up_by
from warehouse.pipeline.migration import migrated
from warehouse.pipeline.rederiving import last_load
from warehouse.problems import Problem, WrongCall, suggest
from warehouse.project import Project
from warehouse.quality import decisions
from warehouse.quality.batch import Batch, Options
from warehouse.quality.views import star_views


@dataclass(frozen=True)
class Request:
    dimension: str
    key: Sequence[str]
    reason: str
    decided_by: str
    decided_at: str


@dataclass
class Erased:
    """What an erasure has done, and what is left for the operator."""

    subject: str
    versions: int
    records: int
    landed: list[str] = field(default_factory=list)
    """The landed files that hold the key."""
    unsearched: list[str] = field(default_factory=list)
    """The landed files that are not loaded, and are not plain text."""
    kept: list[str] = field(default_factory=list)
    """Each `source.column` that describes the member, and still has its value in the log."""
    deleted: list[str] = field(default_factory=list)
    unknown_copies: list[str] = field(default_factory=list)
    """Files under data/ and tables that the warehouse did not make, which may hold the person."""


def erase(
    star: Star,
    project: Project,
    engine: Engine,
    dimension: str,
    key: Sequence[str],
    reason: str,
    on_wait: Callable[[], None] = lambda: None,
) -> Erased:
    names = {name: one for one in star.dimensions for name in (one.table, one.name)}
    if dimension not in names:
        hint = suggest(dimension, [one.name for one in star.dimensions])
        raise WrongCall(f"There is no dimension named {dimension!r}. {hint}")
    if len(key) != len(columns := names[dimension].key):
        raise WrongCall(f"A key of {dimension} has one value for each of: {', '.join(columns)}.")
    if not project.data.is_dir() and not project.engine_url:
        raise Problem("There is no warehouse yet. Run `warehouse load` first.")
    finish(star, project, engine)
    with project.writing(on_wait) as folder:
        now = datetime.now(UTC).replace(tzinfo=None).isoformat()
        request = Request(names[dimension].table, key, reason, decisions.decider(), now)
        (draft := folder / "request").touch(0o600)
        draft.write_text(json.dumps(asdict(request)))
        draft.replace(project.unfinished_erasure)
        return _carry_out(star, project, engine, folder, request, is_new=True)


def finish(star: Star, project: Project, engine: Engine) -> Erased | None:
    """Finish the erasure that was cut off, if there is one."""
    if not project.unfinished_erasure.exists():
        return None
    with project.writing() as folder:
        if not project.unfinished_erasure.exists():  # It was still at work.
            return None
        request = Request(**json.loads(project.unfinished_erasure.read_text()))
        return _carry_out(star, project, engine, folder, request, is_new=False)


def _carry_out(
    star: Star, project: Project, engine: Engine, folder: Path, request: Request, *, is_new: bool
) -> Erased:
    try:
        with engine.begin(folder) as session, progress.step("Erasing"):
            done = _Erasure(star, project, session, folder, request).run()
    except WrongCall as refusal:
        project.unfinished_erasure.unlink()
        if is_new:
            raise
        raise Problem(f"An erasure was cut off, and must be asked for again. {refusal}") from None
    project.unfinished_erasure.unlink()
    return done


class _Erasure:
    def __init__(
        self, star: Star, project: Project, session: Session, folder: Path, request: Request
    ) -> None:
        self.star, self.project, self.session, self.folder = star, project, session, folder
        self.request = request
        session.check_log()
        self._refuse_if_redeclared()
        [dimension] = [one for one in star.dimensions if one.table == request.dimension]
        references = [r for t in star.tables for r in t.references if r.dimension is dimension]
        identifiers = dict.fromkeys([tuple(dimension.key), *chain(*map(looked_up_by, references))])
        self.traces = [Traces(star, dimension, columns) for columns in identifiers]

    def run(self) -> Erased:
        spared: dict[str, bool] = {}
        if self._attempt(spared):
            spared = self._what_facts_need()
        batch, found, traces = self.batch, self.found, self.traces[0]
        rederiving.absorb(batch)
        key = traces.dimension.surrogate_key
        query = f"SELECT {key} FROM {found.versions} ORDER BY 1"
        keys = [str(number) for (number,) in self.session.rows(query)] if found.versions else []
        subject = f"{traces.dimension.table} {key} {', '.join(keys) or 'none'}"
        self._record_decision(subject)
        mentions.blank_records(batch, traces, self.records, found.keys)
        mentions.replace_words(batch, traces, found.keys, found.values)
        self._drop_old_copies()
        stand_ins.hide(batch)
        for mart, query in batch.state.marts:
            self.session.replace(f"presentation.{mart}", query)

        done = Erased(subject, found.versions.count, self.records.count)
        given = traces.sources, self.records, found.keys
        done.landed, done.unsearched = files.landed(batch, self.ledger, *given)
        done.kept = sorted({*map(_name, traces.unreached())} | {c for c in spared if not spared[c]})
        done.deleted = files.delete_old_copies(self.project)
        words = [w for w in (*found.keys, *found.values) if mentions.is_telling(w) and w[4:]]
        done.unknown_copies = [*files.unknown_copies(self.project, words), *self._foreign_tables()]
        batch.state.write(self.session)
        self.session.publish_and_purge()
        return done

    def _attempt(self, spared: dict[str, bool]) -> list[str]:
        """Erase all but what is `spared`, and say what harm that does to the facts."""
        if "batch" in vars(self):
            self.session.start_over()
        state = migrated(self.session, self.folder)
        options = Options(now=last_load(self.session, state))
        self.batch = batch = Batch(self.star, options, self.session, state, self.folder)
        self.ledger = Ledger.read(self.project, self.session)
        self.ledger.state = state
        stand_ins.show(batch)
        self.found = find(batch, self.traces[0], self.request.key)
        affected = rederiving.affected(self.traces)
        before = rederiving.figures(batch, self.traces[0], affected)
        self.records = take_out(batch, self.traces, self.found, spared)
        obstacles = rederiving.derive(batch, self.ledger, affected)
        after = rederiving.figures(batch, self.traces[0], affected)
        return obstacles + [
            f"{table} would change in {', '.join(c for c in old if old[c] != after[table][c])}."
            for table, old in before.items()
            if old != after[table]
        ]

    def _what_facts_need(self) -> dict[str, bool]:
        """Spare as little as leaves the facts as they are, and leave the session erased so."""
        traces = self.traces[0]
        read = {
            value
            for table in self.star.tables
            if table not in traces.own and table.table in self.star.plans
            for value in traces.lineages[table].mentioned()
        }
        needed = sorted(read & traces.cleared(), key=_name)
        spared = dict.fromkeys(map(_name, needed), False)
        if harm := self._attempt(spared):
            raise WrongCall(
                f"Nothing was erased, as the facts depend on the key itself: {' '.join(harm)} "
                "Let their Queries only pass the key on or join on it, and rebuild."
            )
        for value in needed:
            others = {name: spared[name] for name in spared if name != _name(value)}
            is_text = traces.columns_of(value.source)[value.columns[0]] == "VARCHAR"
            choices = [others, *[others | {_name(value): True}] * is_text]
            spared = next((choice for choice in choices if not self._attempt(choice)), spared)
        self._attempt(spared)
        return spared

    def _refuse_if_redeclared(self) -> None:
        """Only the declarations say where a person is, so they must be those of what is stored."""
        state = migrated(self.session, self.folder)
        if not state.shapes:
            raise WrongCall("Nothing is published yet, so there is nobody to erase.")
        if any("sql" not in state.shapes.get(name, {"sql": None}) for name in self.star.plans):
            raise WrongCall(
                "This warehouse is of an earlier format. Run `warehouse rebuild` first."
            )
        if changed := shapes.described_changes(self.star, state):
            told = ", ".join(f"{name} ({change})" for name, change in changed.items())
            raise WrongCall(
                f"Nothing was erased, as the declarations have changed: {told}. Apply "
                "or undo the change (see `warehouse plan`), and erase again."
            )

    def _record_decision(self, subject: str) -> None:
        """An erasure that was cut off after it had published has its row already."""
        request, state = self.request, self.batch.state
        changes = Changes(
            self.session, state, 0, self.folder, datetime.fromisoformat(request.decided_at)
        )
        if decisions.DECISIONS in state.layouts:
            self.session.remove(decisions.DECISIONS, f"decided_at = {sql.literal(changes.now)}")
        decisions.record(changes, "erase", subject, request.reason, request.decided_by)

    def _drop_old_copies(self) -> None:
        """Drop what was made under earlier declarations that put the person somewhere else."""
        state = self.batch.state
        for mart, _ in state.undeclared_marts:
            self.session.drop(f"presentation.{mart}")
        state.undeclared_marts = []
        own = {dimension.table for dimension in self.traces[0].own}
        concerned = {table.table for table, _ in self.traces[0].in_tables}
        for number, undo in state.undo.items():
            undo["undeclared_marts"] = []
            if any(
                _placing(old) != _placing(state.shapes.get(name, {}))
                for name, old in undo["shapes"].items()
                if name in concerned or own & {target[0] for target in old["references"].values()}
            ):
                for table in undo["replaced"]:
                    self.session.drop(shapes.backup_of(table, number))
                undo |= {"replaced": {}, "is_final": True}

    def _foreign_tables(self) -> list[str]:
        state = self.batch.state
        ours = {
            *stored_tables(state),
            *state.views,
            *star_views(self.star, state),
            *(f"presentation.{m}" for m, _ in state.marts),
        }
        found = self.session.tables() - {name.lower() for name in ours}
        return sorted(name for name in found if not name.startswith("ledger."))


def _placing(shape: shapes.Shape) -> object:
    return shape.get("key"), shape.get("references"), list(shape.get("sources", ()))


def _name(value: Value) -> str:
    return f"{value.source}.{value.columns[0]}"
