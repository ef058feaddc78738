"""The asset graph: staging, dimensions, placeholders, facts, quality and presentation.

Screens are checks that do not block, or they would keep `error_events` from recording them.
Only the gate blocks.
"""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from warehouse.declarations.star import Star
from warehouse.orchestration import results
from warehouse.orchestration.results import Report, verbatim
from warehouse.orchestration.steps import EVENTS, Step, build_steps
from warehouse.pipeline.load import Load
from warehouse.problems import Problem
from warehouse.quality.outcome import Outcome
from warehouse.quality.screens import Screen
from warehouse.sql import Columns

_SHARED: dict[str, Any] = {"can_subset": True, "required_resource_keys": {"load"}}
_DETAILS = "`warehouse errors` gives the values and the remedy."

Checks = dict[str, dg.AssetCheckSpec]
"""By the name of the screen."""


def build_assets(star: Star) -> tuple[list[dg.AssetsDefinition], list[dg.AssetChecksDefinition]]:
    *staged, whole = build_steps(star)
    assets = [_staged(step, -number) for number, step in enumerate(staged)]
    assets += [_events(star, whole, staged), _presentation(star)]
    return assets, [_constraints(whole)] if star.tables else []


def _staged(step: Step, priority: int) -> dg.AssetsDefinition:
    """The priority has Dagster ask for steps in the order in which they are done."""
    checks = {screen.name: _check(screen, screen.check, step.name) for screen in step.screens}
    spec = _spec(step, step.deps)

    @dg.multi_asset(
        name=step.name,
        specs=[spec],
        check_specs=list(checks.values()),
        op_tags={"dagster/priority": priority},
        **_SHARED,
    )
    def asset(context: dg.AssetExecutionContext) -> Iterator[Any]:
        report = context.resources.load.report(step)
        yield from _materialized(context, spec, report.metadata)
        yield from _results(report, checks, context)

    return asset


def _constraints(whole: Step) -> dg.AssetChecksDefinition:
    checks = {s.name: _check(s, s.check, s.owner) for s in whole.screens if s.kind == "constraint"}

    @dg.multi_asset_check(specs=list(checks.values()), **_SHARED)
    def constraints(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        yield from _results(context.resources.load.report(whole), checks, context)

    return constraints


def _events(star: Star, whole: Step, staged: list[Step]) -> dg.AssetsDefinition:
    own = [screen for screen in whole.screens if screen.kind != "constraint"]
    checks = {screen.name: _check(screen, screen.name.replace(".", "_"), EVENTS) for screen in own}
    spec = _spec(whole, [step.name for step in staged])
    description = "The whole batch may be published."
    gate = dg.AssetCheckSpec("gate", asset=EVENTS, blocking=True, description=description)

    @dg.multi_asset(specs=[spec], check_specs=[gate, *checks.values()], **_SHARED)
    def error_events(context: dg.AssetExecutionContext) -> Iterator[Any]:
        report = context.resources.load.report(whole)
        outcome = context.resources.load.do("Judging the batch", Load.judge)
        counted = {"dagster/row_count": outcome.events, "batch": outcome.batch_id}
        yield from _materialized(context, spec, counted)
        yield from _results(report, checks, context)
        reasons = results.reasons_of(star, outcome)
        if outcome.status == "blocked":
            context.log.error("The batch is blocked: %r. %s", reasons[0], _DETAILS)
        if gate.key in context.selected_asset_check_keys:
            yield dg.AssetCheckResult(
                asset_key=EVENTS,
                check_name=gate.name,
                passed=outcome.status != "blocked",
                description=verbatim("\n".join(reasons[:5])) or None,
                metadata={"reasons": results.reasons_table(reasons)} if reasons else {},
            )

    return error_events


def _presentation(star: Star) -> dg.AssetsDefinition:
    staged: dict[str, Columns] = {table.table: table.layout for table in star.tables}
    own = {
        name: results.public_columns(f"presentation.{name}") for name in ("dim_date", "dim_audit")
    }
    marts = {mart.table: star.results[mart] for mart in star.marts}
    specs = {
        name: dg.AssetSpec(
            ["presentation", name],
            group_name="presentation",
            description="Published with the whole star, or not at all.",
            deps=[EVENTS, name] if name in staged else [EVENTS],
            metadata=results.column_schema(columns),
        )
        for name, columns in {**staged, **own, **marts}.items()
    }

    @dg.multi_asset(specs=list(specs.values()), **_SHARED)
    def publish(context: dg.AssetExecutionContext) -> Iterator[Any]:
        rows = context.resources.load.do("Publishing", _publish).rows
        for name, spec in specs.items():
            yield from _materialized(
                context, spec, {"dagster/row_count": rows[name]} if rows else {}
            )

    return publish


def _publish(load: Load) -> Outcome:
    if load.outcome is None:
        raise Problem(
            "Nothing can be published unless the gate has passed in the same run. "
            "Select error_events as well, or materialize everything.",
            is_shareable=True,
        )
    if load.outcome.status == "blocked":
        reason = results.reasons_of(load.star, load.outcome)[0]
        raise Problem(f"The batch is blocked: {reason}. {_DETAILS}", is_shareable=True)
    return load.publish()


def _spec(step: Step, deps: list[str]) -> dg.AssetSpec:
    schema = results.column_schema(step.columns)
    return dg.AssetSpec(
        step.name, group_name=step.group, description=step.description, deps=deps, metadata=schema
    )


def _check(screen: Screen, name: str, asset: str) -> dg.AssetCheckSpec:
    return dg.AssetCheckSpec(name, asset=asset, description=verbatim(screen.definition))


def _materialized(
    context: dg.AssetExecutionContext, spec: dg.AssetSpec, metadata: dict[str, Any]
) -> Iterator[Any]:
    if spec.key in context.selected_asset_keys:
        yield dg.MaterializeResult(asset_key=spec.key, metadata={**spec.metadata, **metadata})


def _results(
    report: Report,
    checks: Checks,
    context: dg.AssetExecutionContext | dg.AssetCheckExecutionContext,
) -> Iterator[dg.AssetCheckResult]:
    for screen, spec in checks.items():
        if screen in report.checks and spec.key in context.selected_asset_check_keys:
            yield dg.AssetCheckResult(
                asset_key=spec.asset_key, check_name=spec.name, **report.checks[screen]
            )
