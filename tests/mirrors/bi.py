"""A database of its own for each mirror, owned by a role that is no superuser."""

from collections import Counter
from contextlib import contextmanager
from uuid import uuid4

import adbc_driver_postgresql.dbapi as postgres

from tests.sources.servers import PASSWORD
from warehouse.mirrors import catch_up
from warehouse.sql import names

VARIABLE = "BI_URL"


def execute(url, *statements):
    """Returns the rows of the last statement, if it is a query."""
    with postgres.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        for statement in statements:
            if statement.lstrip().startswith("SELECT"):
                return cursor.execute(statement).fetchall()
            cursor.executescript(statement)


class Database:
    def __init__(self, server):
        self.server, self.name = server, f"bi_{uuid4().hex[:8]}"
        execute(
            server.url,
            f"CREATE ROLE {self.name} LOGIN PASSWORD '{PASSWORD}'",
            f"CREATE DATABASE {self.name} OWNER {self.name}",
        )
        self.admin_url = server.url.removesuffix("postgres") + self.name
        self.url = self.admin_url.replace("loader", self.name)

    def run(self, *statements):
        return execute(self.url, *statements)

    def value(self, query):
        return self.run(query)[0][0]

    @contextmanager
    def out_of_reach(self):
        execute(self.server.url, f"ALTER DATABASE {self.name} CONNECTION LIMIT 0")
        yield
        execute(self.server.url, f"ALTER DATABASE {self.name} CONNECTION LIMIT -1")

    @contextmanager
    def transaction(self, *statements):
        with postgres.connect(self.url, autocommit=True) as connection, connection.cursor() as cur:
            for statement in ("BEGIN ISOLATION LEVEL REPEATABLE READ", *statements):
                cur.executescript(statement)
            yield lambda query: cur.execute(query).fetchall()

    def follow(self, site):
        catch_up(site.star, site.project, site.engine)
        self.assert_equals(site.engine)

    def assert_equals(self, engine):
        """It has the star's tables, columns and rows, and no others."""
        with engine.read() as star, self.transaction() as rows:
            wanted = {t for t in star.tables() if t.startswith(("presentation.", "quality."))}
            assert {name for (name,) in rows("SELECT made::text FROM quality._mirror")} == wanted
            for table in sorted(wanted):
                kinds = {c: kind.upper() for c, kind in star.column_types(table).items()}
                found = rows(
                    f"SELECT attname::text FROM pg_attribute WHERE attrelid = '{table}'::regclass "
                    "AND attnum > 0 AND NOT attisdropped"
                )
                assert {name for (name,) in found} == kinds.keys(), table
                # The driver gives a numeric as text.
                exact = [kind.startswith(("DECIMAL", "HUGEINT")) for kind in kinds.values()]
                query = f"SELECT {names(kinds)} FROM {table}"
                ours = Counter(tuple(map(_as_fetched, row, exact)) for row in star.rows(query))
                assert Counter(rows(query)) == ours, f"the mirror's {table} differs"


def _as_fetched(value, is_exact):
    if is_exact and value is not None:
        return str(value) if isinstance(value, int) else f"{value:f}"
    return value
