"""What a run's steps share, and what users' own assets get."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields

import dagster as dg
from dagster_duckdb import DuckDBResource
from duckdb import DuckDBPyConnection

from warehouse import sql
from warehouse.declarations.errors import ErrorConfiguration
from warehouse.declarations.star import Star
from warehouse.engines import choose_engine
from warehouse.engines.duckdb import DuckDB
from warehouse.loading.batch import Options
from warehouse.loading.load import Load
from warehouse.problems import Problem
from warehouse.project import Project


@dataclass
class Run:
    """One Dagster run's load."""

    load: Load
    on_step: Callable[[str], None] = lambda _: None
    problem: Problem | None = None

    @contextmanager
    def step(self, doing: str) -> Iterator[Load]:
        self.on_step(doing)
        try:
            yield self.load
        except Problem as problem:
            self.problem = self.problem or problem
            raise dg.Failure(str(problem), allow_retries=False) from None


class PublishedStar(DuckDBResource):
    """The latest published file, read-only, so that it never stands in a load's way."""

    @contextmanager
    def get_connection(self) -> Iterator[DuckDBPyConnection]:
        memory = DuckDBResource(database=":memory:", connection_config=self.connection_config)
        with _connected(memory) as connection:
            connection.execute(f"ATTACH {sql.literal(self.database)} AS warehouse (READ_ONLY)")
            yield connection.execute("USE warehouse")


def open_load(star: Star, project: Project, options: Options, on_wait: Callable[[], None]) -> Load:
    engine = choose_engine(project.engine_url, project.database)
    if isinstance(engine, DuckDB):
        engine.connect = lambda: _connected(DuckDBResource(database=":memory:"))
    return Load(star, project, engine, options, on_wait)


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

        with open_load(star, project, options, on_wait) as opened:
            yield Run(opened)
        if config["daily"] and (reader := opened.engine.read()):
            from warehouse.report import write_report

            with reader:
                write_report(reader, project.report)

    return load


@contextmanager
def _connected(resource: DuckDBResource) -> Iterator[DuckDBPyConnection]:
    """The resource alone would leave its connection open after an exception."""
    with resource.get_connection() as connection, connection:
        yield connection
