"""Everything that Dagster is told about one star."""

import gc
from functools import lru_cache

import dagster as dg

from warehouse.declarations.star import Star
from warehouse.orchestration.assets import build_assets
from warehouse.orchestration.connections import PublishedStar
from warehouse.orchestration.resources import load_resource
from warehouse.orchestration.sensors import SETTLE_SECONDS, build_sensors
from warehouse.project import Project

JOB = "load"

# What is imported by now lives as long as the process. Searching it for garbage, again and again
# and once more at exit, would add half a second to each of Dagster's runs.
gc.freeze()


@lru_cache(maxsize=1)
def build_definitions(star: Star, project: Project) -> dg.Definitions:
    assets, checks = build_assets(star)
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
        asset_checks=checks,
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
