"""Everything that Dagster is told about one star."""

from functools import cached_property

import dagster as dg

from warehouse.orchestration.assets import build_assets
from warehouse.orchestration.connections import PublishedStar
from warehouse.orchestration.graph import Graph
from warehouse.orchestration.mirrors import mirrors_asset
from warehouse.orchestration.resources import load_resource, staged_resource
from warehouse.orchestration.sensors import SETTLE_SECONDS, build_sensors
from warehouse.project import Project

JOB = "load"

# A process for each step costs seconds of imports each time, so it has to be asked for.
_ONE_PROCESS_BY_DEFAULT = dg.multi_or_in_process_executor.configured(
    lambda config: config or {"in_process": {}}, config_schema=dg.Permissive()
)


class StarDefinitions(dg.Definitions):
    """As a code location of its own it runs in one process. Merged, it names no executor."""

    def get_repository_def(self) -> dg.RepositoryDefinition:
        return self._alone.get_repository_def()

    @cached_property
    def _alone(self) -> dg.Definitions:
        return dg.Definitions.merge(self, dg.Definitions(executor=_ONE_PROCESS_BY_DEFAULT))


def build_definitions(graph: Graph, project: Project) -> dg.Definitions:
    assets, checks = build_assets(graph)
    assets += [mirrors_asset(graph, project)] if graph.star.mirrors else []
    job = dg.define_asset_job(
        graph.name(JOB),
        dg.AssetSelection.assets(*assets),
        description="Screen, stage and publish one batch.",
        executor_def=_ONE_PROCESS_BY_DEFAULT,
    )
    config = {"daily": True, "settle": SETTLE_SECONDS}
    daily = dg.ScheduleDefinition(
        name=graph.name("daily_quality"),
        job=job,
        cron_schedule="0 6 * * *",
        execution_timezone=graph.star.timezone,
        run_config={"resources": {graph.name("load"): {"config": config}}},
        description="Loads, judges the days on which nothing came, and writes the report.",
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    return StarDefinitions(
        assets=assets,
        asset_checks=checks,
        jobs=[job],
        sensors=build_sensors(graph.star, project, graph.name(JOB), graph.name("")),
        schedules=[daily],
        resources={
            graph.name("load"): load_resource(graph, project),
            graph.name("staged"): staged_resource(graph),
            graph.name("duckdb"): PublishedStar(database=str(project.database)),
        },
    )
