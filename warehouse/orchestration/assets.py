"""The ops: one for each staged asset, one for the constraints, the gate, and the publish."""

from collections.abc import Iterable, Iterator
from typing import Any

import dagster as dg

from warehouse.orchestration import recording, user_checks
from warehouse.orchestration.display.results import reasons_of
from warehouse.orchestration.graph import EVENTS, Graph, Node
from warehouse.orchestration.recording import Materialized, Record
from warehouse.orchestration.run import Run
from warehouse.problems import Problem

PUBLISH = "publish"

_DETAILS = "`warehouse errors` gives the values and the remedy."


def build_assets(graph: Graph) -> tuple[list[dg.AssetsDefinition], list[dg.AssetChecksDefinition]]:
    groups = _groups(graph)
    assets = [_staged(graph, *group, -number) for number, group in enumerate(groups.items(), 1)]
    checks = [_constraints(graph, -len(groups) - 1)] if graph.star.tables else []
    return [*assets, _gate(graph, -len(groups) - 2), _publish(graph, -len(groups) - 3)], checks


def step_names(graph: Graph) -> set[str]:
    return set(map(graph.name, [*_groups(graph), "constraints", EVENTS, PUBLISH]))


def _groups(graph: Graph) -> dict[str, list[Node]]:
    """The staged assets of each op."""
    groups = {node.key.path[-1]: [node] for node in graph.staged}
    if len(graph.sources) > 1 and any(source.upstream for source in graph.star.sources):
        # A batch takes the files of every source at once, so it waits for every upstream asset.
        others = {name: nodes for name, nodes in groups.items() if nodes[0] not in graph.sources}
        return {"sources": graph.sources} | others
    return groups


def _staged(graph: Graph, name: str, nodes: list[Node], priority: int) -> dg.AssetsDefinition:
    @dg.multi_asset(
        specs=[node.spec for node in nodes],
        check_specs=[spec for node in nodes for spec in node.checks.values()],
        **_settings(graph, name, priority),
    )
    def stage(context: dg.AssetExecutionContext) -> Iterator[Any]:
        run, selected = _run(graph, context), _selected(context)
        for node in nodes:
            yield from _told(selected, run.do(recording.work, run, node, selected))

    return stage


def _constraints(graph: Graph, priority: int) -> dg.AssetChecksDefinition:
    specs = [spec for spec in graph.events.checks.values() if spec.asset_key != graph.events.key]

    @dg.multi_asset_check(specs=specs, **_settings(graph, "constraints", priority))
    def constraints(context: dg.AssetCheckExecutionContext) -> Iterator[Any]:
        run, selected = _run(graph, context), context.selected_asset_check_keys
        yield from _told(selected, run.do(recording.work, run, graph.events, selected))

    return constraints


def _gate(graph: Graph, priority: int) -> dg.AssetsDefinition:
    events = graph.events
    specs = [spec for spec in events.checks.values() if spec.asset_key == events.key]

    @dg.multi_asset(
        specs=[events.spec], check_specs=[graph.gate, *specs], **_settings(graph, EVENTS, priority)
    )
    def error_events(context: dg.AssetExecutionContext) -> Iterator[Any]:
        run, selected = _run(graph, context), _selected(context)
        yield from _told(selected, run.do(_judge, run, selected))
        if (outcome := run.load.outcome) and outcome.status == "blocked":
            reason = reasons_of(graph.star, outcome)[0]
            context.log.error("The batch is blocked: %r. %s", reason, _DETAILS)

    return error_events


def _publish(graph: Graph, priority: int) -> dg.AssetsDefinition:
    specs = [node.spec for node in graph.presented]

    @dg.multi_asset(specs=specs, **_settings(graph, PUBLISH, priority))
    def publish(context: dg.AssetExecutionContext) -> Iterator[Any]:
        run, selected = _run(graph, context), _selected(context)
        run.do(_require_gate, graph, context)
        if run.do(lambda: run.load.outcome is None):  # A retry, or a batch that has begun again.
            yield from _told(selected, run.do(_judge, run, ()))
        yield from run.do(user_checks.run_missing, run, context)
        yield from _told(selected, run.do(_publish_and_count, run))

    return publish


def _judge(run: Run, selected: Any) -> list[Record]:
    graph = run.graph
    records = recording.work(run, graph.events, {*selected} - {graph.events.key})
    if not run.is_preview:
        records += recording.catch_up(run, [*graph.staged, graph.events])
    records += recording.late_failures(run)
    outcome = run.load.judge()
    records += [
        one for one in recording.judged(run, outcome) if one.key in selected or not run.is_preview
    ]
    if outcome.status == "blocked" and not run.is_preview:
        with run.published() as star:
            records += recording.corrections(run, star)
        run.settle()
    return sorted(records, key=lambda record: not isinstance(record, Materialized))


def _publish_and_count(run: Run) -> list[Record]:
    outcome, graph = run.load.outcome, run.graph
    if outcome and outcome.status == "blocked":
        reason = reasons_of(graph.star, outcome)[0]
        raise Problem(f"The batch is blocked: {reason}. {_DETAILS}", is_shareable=True)
    run.load.publish()
    with run.published() as star:
        records: list[Record] = [*recording.corrections(run, star)]
        for node in graph.presented:
            figures = node.step.figures(star) | {"command": run.options.command}
            records.append(Materialized(node, figures, star.batch))
    run.settle()
    return records


def _require_gate(graph: Graph, context: dg.AssetExecutionContext) -> None:
    is_selected = graph.events.key in context.job_def.asset_layer.selected_asset_keys
    if not is_selected and not context.run.parent_run_id:
        raise Problem(
            "Nothing can be published unless the gate has passed in the same run. "
            "Select error_events as well, or materialize everything.",
            is_shareable=True,
        )


def _settings(graph: Graph, name: str, priority: int) -> dict[str, Any]:
    """The priority has Dagster run the steps in the order of the load, after any other asset."""
    takes_frames = any(source.asset for source in graph.star.sources)
    return {
        "name": graph.name(name),
        "can_subset": True,
        "required_resource_keys": {graph.name("load"), *["io_manager"] * takes_frames},
        "op_tags": {"dagster/priority": priority},
    }


def _run(graph: Graph, context: dg.AssetExecutionContext | dg.AssetCheckExecutionContext) -> Run:
    run: Run = getattr(context.resources, graph.name("load"))
    run.steps_served += 1
    return run


def _selected(context: dg.AssetExecutionContext) -> set[object]:
    return {*context.selected_asset_keys, *context.selected_asset_check_keys}


def _told(selected: Any, records: Iterable[Record]) -> Iterator[Any]:
    return (record.result() if record.key in selected else record.event() for record in records)
