"""The asset `mirrors`, which fails the run if a mirror cannot follow the star."""

import dagster as dg

from warehouse.engines import choose_engine
from warehouse.mirrors import catch_up
from warehouse.orchestration.failures import guarded
from warehouse.orchestration.graph import Graph
from warehouse.project import Project

MIRRORS = "mirrors"


def mirrors_asset(graph: Graph, project: Project) -> dg.AssetsDefinition:
    spec = dg.AssetSpec(
        graph.key(MIRRORS),
        deps=[node.key for node in graph.presented],
        group_name=graph.name("presentation"),
        description="The published star, as BI tools read it in PostgreSQL.",
        kinds={"postgres"},
    )

    @dg.multi_asset(specs=[spec], name=graph.name(MIRRORS))
    def mirrors() -> dg.MaterializeResult[None]:
        engine = choose_engine(project.engine_url, project.database)
        guarded(lambda: catch_up(graph.star, project, engine))
        return dg.MaterializeResult()

    return mirrors
