"""Everything that Dagster is told about one star."""

import dagster as dg

from warehouse.declarations.star import Star
from warehouse.orchestration.assets import build_assets, build_constraint_checks
from warehouse.orchestration.resources import PublishedStar, load_resource
from warehouse.orchestration.sensors import SETTLE_SECONDS, build_sensors
from warehouse.project import Project

JOB = "load"


def build_definitions(star: Star, project: Project) -> dg.Definitions:
    assets = build_assets(star)
    job = dg.define_asset_job(
        JOB, dg.AssetSelection.assets(*assets), description="Screen, stage and publish one batch."
    )
    daily = dg.ScheduleDefinition(
        name="daily_quality",
        job=job,
        cron_schedule="0 6 * * *",
        execution_timezone=star.timezone,
        run_config={"resources": {"load": {"config": {"daily": True, "settle": SETTLE_SECONDS}}}},
        description="Loads, judges the days on which nothing came, and writes the report.",
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    return dg.Definitions(
        assets=assets,
        asset_checks=build_constraint_checks(star),
        jobs=[job],
        sensors=build_sensors(star, project, JOB),
        schedules=[daily],
        resources={
            "load": load_resource(star, project),
            "duckdb": PublishedStar(database=str(project.database)),
        },
        # A batch lives in one process; a process for each step would also cost seconds each.
        executor=dg.in_process_executor,
    )
