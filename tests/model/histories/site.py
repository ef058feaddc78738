"""A site that costs little: starting DuckDB takes longer than a statement on a few rows."""

from contextlib import contextmanager

import duckdb

from tests.harness import Site
from warehouse.engines.duckdb.session import DuckDB

_IDLE = []


class QuickSite(Site):
    def declare(self, *tables, **settings):
        super().declare(*tables, **settings)
        self.engine = DuckDB(self.project.database, _connect)


@contextmanager
def _connect():
    """A connection to a database that has one thread, and nothing attached."""
    database = _IDLE.pop() if _IDLE else duckdb.connect(config={"threads": 1})
    with database.cursor() as connection:
        yield connection
    attached = "SELECT database_name FROM duckdb_databases() WHERE NOT internal"
    for (name,) in database.execute(f"{attached} AND database_name <> 'memory'").fetchall():
        database.execute(f"DETACH {name}")
    database.execute("RESET checkpoint_on_detach")
    _IDLE.append(database)
