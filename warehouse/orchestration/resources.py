"""The resource `load`: it gives each step the run's batch, and tidies up after the last."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields

import dagster as dg

from warehouse.declarations.errors import ErrorConfiguration
from warehouse.mirrors import catch_up
from warehouse.orchestration import recording, user_checks
from warehouse.orchestration.assets import PUBLISH, step_names
from warehouse.orchestration.failures import describe
from warehouse.orchestration.graph import Graph
from warehouse.orchestration.run import Run
from warehouse.problems import Problem
from warehouse.project import Project
from warehouse.quality.batch import Options
from warehouse.report import refresh_report, write_report
from warehouse.sources.connectors.unread import landing_warnings


def load_resource(graph: Graph, project: Project) -> dg.ResourceDefinition:
    errors = [field.name for field in fields(ErrorConfiguration)]
    settings = {
        "accept": dg.Field(str, is_required=False, description="Why to publish past a limit."),
        "settle": dg.Field(float, 0.0, description="Leave files newer than this many seconds."),
        "daily": dg.Field(bool, False, description="Judge empty days, and write the report."),
        "errors": dg.Field(
            {
                n: dg.Field(int if n == "key_error_limit" else str, is_required=False)
                for n in errors
            },
            description="An ErrorConfiguration for this run.",
        ),
    }

    @dg.resource(
        config_schema=settings, description="The batch that this run stages and publishes."
    )
    def load(context: dg.InitResourceContext) -> Iterator[Run]:
        assert context.log
        run = Run(graph, project, _options(graph, context), context.log.info)
        files = {s.name: s.files for s in graph.star.sources if not s.is_extracted}
        for sentence in landing_warnings(project, files):
            context.log.warning(sentence)
        yield from serve(run, context)
        if run.is_settled and not run.options.dry_run:
            run.do(write_report if run.options.watch else refresh_report, project, files)
            try:  # A blocked batch, or a run that does not select it, never gets to the asset.
                catch_up(graph.star, project, run.engine)
            except Problem as problem:
                context.log.error(describe(problem))

    return load


def staged_resource(graph: Graph) -> dg.ResourceDefinition:
    @dg.resource(
        required_resource_keys={graph.name("load")},
        description="The star with this run's batch in it, for checks: `staged.sql(query)`.",
    )
    def staged(context: dg.InitResourceContext) -> user_checks.Staged:
        return user_checks.Staged(getattr(context.resources, graph.name("load")))

    return staged


def serve(run: Run, context: dg.InitResourceContext) -> Iterator[Run]:
    """Lend the run to the steps of this process, and then store or end its batch."""
    assert context.run and context.instance
    run.run_id = context.run.run_id
    try:
        if not any(source.upstream for source in run.graph.star.sources):
            with suppress(dg.Failure):  # The first step meets the same error, and fails.
                run.do(lambda: run.load)  # Or that step would be charged for every source.
        yield run
        if run.has_begun and not run.is_settled:
            run.do(_leave, run, context.run, context.instance)
    finally:
        run.close()


def _options(graph: Graph, context: dg.InitResourceContext) -> Options:
    assert context.run and context.instance
    config, started = context.resource_config, context.run
    # Whoever retries a run by hand has mended the files, and expects them to be taken.
    is_by_hand = started.parent_run_id and "dagster/retry_number" not in started.tags
    return Options(
        accept=config.get("accept"),
        errors=ErrorConfiguration(**config["errors"]),
        settle=0 if is_by_hand else config["settle"],
        watch=config["daily"],
        dry_run=graph.name(PUBLISH) not in _planned(started, context.instance),
    )


def _planned(started: dg.DagsterRun, instance: dg.DagsterInstance) -> set[str]:
    """A run that a sensor or a schedule starts lists its steps only in its plan."""
    if started.step_keys_to_execute is not None:
        return set(started.step_keys_to_execute)
    plan = instance.get_execution_plan_snapshot(str(started.execution_plan_snapshot_id))
    return set(plan.step_keys_to_execute)


def _leave(run: Run, started: dg.DagsterRun, instance: dg.DagsterInstance) -> None:
    """Keep the batch for the steps that other processes will run. Without any, it has ended."""
    graph, own = run.graph, step_names(run.graph)
    steps = instance.get_run_step_stats(started.run_id)
    ended = {step.step_key: step.status.name for step in steps if step.status and step.end_time}
    has_failed = any(ended.get(name) == "FAILURE" for name in own)
    if graph.name(PUBLISH) in ended and not has_failed:
        return  # This process has only served a check on what is published.
    results = user_checks.evaluated(run, instance)
    if not (has_failed or run.error or user_checks.stopping(graph, results)):
        is_awaited = own & _planned(started, instance) - ended.keys()
        if is_awaited and run.steps_served <= 1:
            run.suspend()
            return
    if run.is_preview:
        return
    if not run.error:
        user_checks.block_on(run, results)
    run.close()
    outcome = run.load.outcome if run.has_ended else None
    ending = recording.judged(run, outcome) if outcome else []
    with run.published() as star:
        records = [*recording.corrections(run, star), *ending]
        seen = {result.asset_check_key for result in results}
        records += [one for one in recording.last_results(graph, star) if one.key not in seen]
    # Dagster hides a result that is older than its asset's last materialization.
    renewed = {record.key for record in records}
    hidden = [r for r in results if r.asset_key in renewed and r.asset_check_key not in renewed]
    for event in (*(record.event() for record in records), *map(recording.repeated, hidden)):
        instance.report_runless_asset_event(event)
