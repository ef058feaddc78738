"""The resource that a run's assets share, and its run config."""

from collections.abc import Iterator
from dataclasses import fields

import dagster as dg

from warehouse.declarations.errors import ErrorConfiguration
from warehouse.declarations.star import Star
from warehouse.orchestration.failures import guarded
from warehouse.orchestration.run import Run
from warehouse.orchestration.steps import EVENTS
from warehouse.pipeline.load import Load
from warehouse.project import Project
from warehouse.quality.batch import Options
from warehouse.report import write_report
from warehouse.sources.landing import unreadable_entries


def load_resource(star: Star, project: Project) -> dg.ResourceDefinition:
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
        from warehouse.orchestration.event_log import kept_open  # It is slow to import.

        assert context.instance
        config = context.resource_config
        options = Options(
            accept=config.get("accept"),
            errors=ErrorConfiguration(**config["errors"]),
            settle=config["settle"],
            watch=config["daily"],
        )

        def on_wait() -> None:
            if context.log:
                context.log.info("Waiting for another load to finish.")

        for sentence in unreadable_entries(project.landing):
            if context.log:
                context.log.warning(sentence)
        with Run(star, project, options, on_wait) as run:
            run.start()
            if context.run and _selects_gate(context.run):
                run.submit("Judging the batch", Load.judge)
            with kept_open(context.instance):
                yield run
        if config["daily"]:
            guarded(lambda: _write_report(run.load))

    return load


def _write_report(load: Load) -> None:
    if reader := load.engine.read():
        with reader:
            write_report(reader, load.project.report)


def _selects_gate(run: dg.DagsterRun) -> bool:
    """A run that a sensor or a schedule starts lists no steps, and has them all."""
    if run.step_keys_to_execute is not None:
        return EVENTS in run.step_keys_to_execute
    return (run.op_selection, run.asset_selection, run.asset_check_selection) == (None, None, None)
