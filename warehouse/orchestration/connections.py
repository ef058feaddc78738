"""DuckDB through Dagster's resource: for the load, and read-only for users' own assets."""

from collections.abc import Iterator
from contextlib import contextmanager

from dagster_duckdb import DuckDBResource
from duckdb import DuckDBPyConnection

from warehouse import sql


class PublishedStar(DuckDBResource):
    """The latest published file, read-only, so that it never stands in a load's way."""

    @contextmanager
    def get_connection(self) -> Iterator[DuckDBPyConnection]:
        memory = DuckDBResource(database=":memory:", connection_config=self.connection_config)
        with connected(memory) as connection:
            connection.execute(f"ATTACH {sql.literal(self.database)} AS warehouse (READ_ONLY)")
            yield connection.execute("USE warehouse")


@contextmanager
def connected(resource: DuckDBResource) -> Iterator[DuckDBPyConnection]:
    """The resource alone would leave its connection open after an exception."""
    with resource.get_connection() as connection, connection:
        yield connection
