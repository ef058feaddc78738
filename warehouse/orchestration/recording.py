"""Do the assets' steps, and turn what they find into Dagster's events."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import dagster as dg

from warehouse.orchestration.display import results
from warehouse.orchestration.display.descriptions import verbatim
from warehouse.orchestration.display.drafted import found_in
from warehouse.orchestration.display.published import Published
from warehouse.orchestration.display.results import Found, Result
from warehouse.orchestration.graph import Graph, Node
from warehouse.orchestration.run import Run
from warehouse.orchestration.steps import ROWS, Done
from warehouse.quality.outcome import Outcome
from warehouse.quality.screens import Screen

_PREVIEW = "Preview: nothing was published."


@dataclass(frozen=True)
class Materialized:
    node: Node
    metadata: dict[str, Any]
    batch: int

    def result(self) -> dg.MaterializeResult:
        """For the step that has this asset as an output."""
        version = dg.DataVersion(f"batch {self.batch}")
        return dg.MaterializeResult(
            asset_key=self.node.key, metadata=self._all, data_version=version
        )

    def event(self) -> dg.AssetMaterialization:
        """For any other step, or for no run at all."""
        tags = {"dagster/data_version": f"batch {self.batch}"}
        return dg.AssetMaterialization(self.node.key, metadata=self._all, tags=tags)

    @property
    def key(self) -> dg.AssetKey:
        return self.node.key

    @property
    def _all(self) -> dict[str, Any]:
        return {**self.node.spec.metadata, **self.metadata}


@dataclass(frozen=True)
class Checked:
    spec: dg.AssetCheckSpec
    found: Result

    def result(self) -> dg.AssetCheckResult:
        return dg.AssetCheckResult(
            asset_key=self.spec.asset_key, check_name=self.spec.name, **self.found
        )

    def event(self) -> dg.AssetCheckEvaluation:
        return dg.AssetCheckEvaluation(self.spec.asset_key, self.spec.name, **self.found)

    @property
    def key(self) -> dg.AssetCheckKey:
        return self.spec.key


Record = Materialized | Checked


def work(run: Run, node: Node, wanted: Collection[object]) -> list[Record]:
    """Do an asset's step. Return the records of those of its keys that are `wanted`."""
    load, records = run.load, list[Record]()
    done = node.step.run(load) if run.is_open else Done()
    if node.key in wanted:
        records.append(_materialized(run, node, done))
    with run.earlier() as star:
        for screen, spec in node.checks.items():
            if spec.key in wanted:
                records.append(_checked(run, star, screen, spec, done.found.get(screen.name)))
    return records


def catch_up(run: Run, nodes: Iterable[Node]) -> list[Record]:
    """The steps that Dagster has not run on this batch, as in a retry or a partial selection."""
    recorded, records = run.load.recorded, []
    for node in nodes:
        keys = [node.key] * (node is not run.graph.events)
        keys += [spec.key for spec in node.checks.values()]  # type: ignore[misc]
        known = {*recorded.assets, *recorded.checks}
        if missing := [key for key in keys if key.to_user_string() not in known]:
            records += work(run, node, missing)
    return records


def late_failures(run: Run) -> Iterator[Checked]:
    """The checks that have failed after their own step, as a file does that passes its limit."""
    with run.earlier() as star:
        for node in run.graph.staged if run.is_open else ():
            for screen, spec in node.checks.items():
                found, name = found_in(run.load.batch, screen), spec.key.to_user_string()
                if sum(found.failed.values()) > run.load.recorded.checks.get(name, inf):
                    yield _checked(run, star, screen, spec, found)


def judged(run: Run, outcome: Outcome) -> list[Record]:
    """`error_events` and the gate."""
    graph, load = run.graph, run.load
    with run.published() if run.is_preview else run.earlier() as star:
        figures, batch = graph.events.step.figures(star), outcome.batch_id or star.batch
    changes: dict[str, Any] = {}
    if load.begin():
        kept = {"batch": outcome.batch_id, "new events": outcome.events}
        changes = {"preview": _PREVIEW} if run.is_preview else kept
    load.recorded.assets[graph.events.key.to_user_string()] = figures
    reasons = results.reasons_of(load.star, outcome)
    listed = results.table(["reason"], [(reason,) for reason in reasons[:50]])
    gate = {
        "passed": outcome.status != "blocked",
        "description": verbatim("\n".join(reasons[:5])) or None,
        "metadata": {"reasons": listed} if reasons else {},
    }
    return [
        Materialized(graph.events, figures | changes, batch),
        Checked(graph.gate, _marked(run, gate, bool(load.begin()))),
    ]


def corrections(run: Run, star: Published) -> Iterator[Materialized]:
    """The assets for which Dagster has other counts than the star, now that the batch has ended.

    That is so of a blocked batch, and of a dimension that gained placeholders after its step.
    """
    is_published = bool(run.load.outcome and run.load.outcome.status == "published")
    for node in (*run.graph.staged, run.graph.events):
        shown = run.load.recorded.assets.get(node.key.to_user_string())
        if shown is None or (is_published and ROWS not in shown):
            continue
        figures = node.step.figures(star)
        if any(shown.get(name) != count for name, count in _counts(figures).items()):
            yield Materialized(node, (shown if is_published else {}) | figures, star.batch)


def as_published(graph: Graph, star: Published, note: dict[str, Any]) -> Iterator[Record]:
    """Every asset and check, as the published star has it."""
    for node in graph.nodes:
        yield Materialized(node, node.step.figures(star) | note, star.batch)
    yield from last_results(graph, star)
    description = "The last batch is blocked. `warehouse status` says why." * star.is_blocked
    yield Checked(graph.gate, {"passed": not description, "description": description or None})


def last_results(graph: Graph, star: Published) -> Iterator[Checked]:
    for node in graph.nodes:
        for screen, spec in node.checks.items():
            found = star.found_by(screen)
            yield Checked(spec, results.result_of(graph.star, star.reader, screen, found))


def repeated(result: dg.AssetCheckEvaluation) -> dg.AssetCheckEvaluation:
    """The same result, for whichever materialization of its asset is the latest."""
    names = ["asset_key", "check_name", "passed", "metadata", "severity", "description", "blocking"]
    return dg.AssetCheckEvaluation(**{name: getattr(result, name) for name in names})


def _materialized(run: Run, node: Node, done: Done) -> Materialized:
    load = run.load
    if run.is_open and not run.is_preview:
        record = Materialized(node, done.figures | done.changes, load.batch.id)
    else:
        with run.published() as star:
            record = Materialized(node, node.step.figures(star), star.batch)
    load.recorded.assets[node.key.to_user_string()] = record.metadata
    if run.is_open and run.is_preview:
        counts = {"rows" if name == ROWS else name: n for name, n in _counts(done.figures).items()}
        would = {f"preview {name}": count for name, count in (counts | done.changes).items()}
        return replace(record, metadata=record.metadata | {"preview": _PREVIEW} | would)
    return record


def _checked(
    run: Run, star: Published, screen: Screen, spec: dg.AssetCheckSpec, found: Found | None
) -> Checked:
    """With nothing `found` in this batch, the check keeps its last result."""
    run.load.recorded.checks[spec.key.to_user_string()] = sum(found.failed.values()) if found else 0
    result = results.result_of(star.star, star.reader, screen, found or star.found_by(screen))
    return Checked(spec, _marked(run, result, bool(found)))


def _counts(figures: dict[str, Any]) -> dict[str, int]:
    return {name: figure for name, figure in figures.items() if isinstance(figure, int)}


def _marked(run: Run, result: Result, is_of_this_batch: bool) -> Result:
    if not (run.is_preview and is_of_this_batch):
        return result
    return result | {"description": f"{_PREVIEW}\n\n{result['description'] or ''}".strip()}
