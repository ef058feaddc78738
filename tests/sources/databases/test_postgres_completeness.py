"""No row is missed, whatever a writer or an administrator does, and any database can be read."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count

import pandera.polars as pa
import pytest

from tests.sources.samples import reading, sales
from tests.sources.servers import PASSWORD
from warehouse.declarations.sources.databases import Postgres
from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.databases.postgres import extract

adbc = pytest.importorskip("adbc_driver_manager")
driver = pytest.importorskip("adbc_driver_postgresql")

COLUMNS = "(sale_id text, note text, units int)"
PARTITIONED = f"""
    CREATE TABLE sales {COLUMNS} PARTITION BY RANGE (units);
    CREATE TABLE low PARTITION OF sales FOR VALUES FROM (0) TO (10)"""
NUMBERS = count()


class Shop:
    """A database of its own, and successive extracts from it."""

    def __init__(self, server, folder, monkeypatch):
        self.server, self._monkeypatch = server, monkeypatch
        self.target, self.mark = folder / "extract.parquet", None
        self.create()

    def create(self, options=""):
        self.name, self.url = f"shop{next(NUMBERS)}", self.server.url
        self.run(f"CREATE DATABASE {self.name} {options}")
        self.url = self.url.removesuffix("postgres") + self.name
        self._monkeypatch.setenv("SALES_URL", self.url)

    def session(self, stack):
        database = stack.enter_context(driver.connect(self.url + "?client_encoding=UTF8"))
        connection = stack.enter_context(adbc.AdbcConnection(database))
        statement = stack.enter_context(adbc.AdbcStatement(connection))

        def run(sql):
            statement.set_sql_query(sql)
            return statement.execute_update()

        return run

    def run(self, *statements):
        with ExitStack() as stack:
            return list(map(self.session(stack), statements))[-1]

    def log_in_with(self, grant):
        user = f"reader_{self.name}"
        self.run(f"CREATE USER {user} PASSWORD '{PASSWORD}'", f"GRANT {grant} TO {user}")
        self._monkeypatch.setenv("SALES_URL", self.url.replace("loader:", f"{user}:"))
        return user

    def link(self, table):
        """Make `remote`, a foreign table that leads back to `table`."""
        self.run(f"""
            CREATE EXTENSION postgres_fdw;
            CREATE SERVER same FOREIGN DATA WRAPPER postgres_fdw
                OPTIONS (host '127.0.0.1', port '{self.server.port}', dbname '{self.name}');
            CREATE USER MAPPING FOR loader SERVER same
                OPTIONS (user 'loader', password '{PASSWORD}');
            CREATE FOREIGN TABLE remote {COLUMNS} SERVER same OPTIONS (table_name '{table}')""")

    def rows(self, **origin):
        self.source = sales(database=Postgres("SALES_URL", **origin))
        self.mark = extract(self.source, self.mark, self.target).mark
        return reading(self.target, self.source).rows

    def news(self):
        return [row[0] for row in self.rows(table="sales", cursor="units")]

    def catch_up(self):
        self.news()
        assert self.news() == []


@pytest.fixture
def shop(postgres_server, tmp_path, monkeypatch):
    return Shop(postgres_server, tmp_path, monkeypatch)


def add(table, key, units=1):
    return f"INSERT INTO {table} VALUES ('{key}', NULL, {units})"


REFILL = f"TRUNCATE low; {add('low', 'new')}"
REFILLS = {
    "a table": ({"table": "low"}, REFILL),
    "with a cursor": ({"table": "low", "cursor": "units"}, REFILL),
    "a partition": ({"table": "sales"}, REFILL),
    "a view": ({"table": "shown"}, REFILL),
    "a query": ({"query": "SELECT * FROM sales WHERE units > 0"}, REFILL),
    "a function": ({"query": "SELECT * FROM listed()"}, REFILL),
    "a foreign table": ({"table": "remote"}, REFILL),
    "a materialized view": ({"table": "kept"}, f"{REFILL}; REFRESH MATERIALIZED VIEW kept"),
    "a table that takes another's name": (
        {"table": "low"},
        f"{add('spare', 'new')}; ALTER TABLE low RENAME TO gone; ALTER TABLE spare RENAME TO low",
    ),
}


@pytest.mark.parametrize(("origin", "refill"), REFILLS.values(), ids=REFILLS)
def test_an_extract_that_waits_for_a_refill_has_the_new_rows(shop, origin, refill):
    shop.run(f"""
        {PARTITIONED}; {add("sales", "old")};
        CREATE TABLE spare {COLUMNS};
        CREATE VIEW shown AS TABLE sales;
        CREATE MATERIALIZED VIEW kept AS TABLE sales;
        CREATE FUNCTION listed() RETURNS SETOF low STABLE LANGUAGE plpgsql
            AS 'BEGIN RETURN QUERY SELECT * FROM low; END'""")
    shop.link("low")
    with ThreadPoolExecutor() as pool, ExitStack() as stack:
        writer = shop.session(stack)
        writer(f"BEGIN; {refill}")
        rows = pool.submit(shop.rows, **origin)
        while not rows.done() and writer("SELECT FROM pg_locks WHERE NOT granted") < 1:
            time.sleep(0.01)
        writer("COMMIT")
        assert rows.result() == [("new", None, "1")]


def test_a_partition_filled_before_it_is_attached_arrives(shop):
    shop.run(PARTITIONED, f"CREATE TABLE high {COLUMNS}", add("high", "early", 15), add("low", "a"))
    shop.catch_up()
    shop.run("ALTER TABLE sales ATTACH PARTITION high FOR VALUES FROM (10) TO (20)")
    assert shop.news() == ["a", "early"]
    shop.run(add("sales", "later", 16))
    assert shop.news() == ["later"]


def test_the_rows_of_a_foreign_partition_arrive(shop):
    shop.run(PARTITIONED, f"CREATE TABLE high {COLUMNS}")
    shop.link("high")
    shop.run("ALTER TABLE sales ATTACH PARTITION remote FOR VALUES FROM (10) TO (20)")
    shop.catch_up()
    shop.run(add("high", "far", 15))
    assert shop.news() == ["far"]


def test_rows_written_after_a_physical_restore_arrive(shop):
    burn = ["SELECT txid_current()"] * 20
    shop.run(f"CREATE TABLE sales {COLUMNS}")
    shop.server.back_up()
    shop.run(add("sales", "lost"), *burn)
    shop.catch_up()
    shop.server.restore()
    shop.run(add("sales", "after"), *burn, *burn)
    assert shop.news() == ["after"]


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TYPE mood RENAME VALUE 'old' TO 'new'",
        "ALTER TABLE sales DROP note, ADD note text DEFAULT 'new'",
    ],
)
def test_a_value_that_changes_with_no_write_to_its_row_arrives(shop, change):
    shop.run("""
        CREATE TYPE mood AS ENUM ('old');
        CREATE TABLE sales AS SELECT 'a' AS sale_id, 'old'::mood AS note, 1 AS units""")
    shop.catch_up()
    shop.run(change)
    assert shop.rows(table="sales", cursor="units") == [("a", "new", "1")]


def test_a_row_that_a_policy_hid_arrives_when_it_shows(shop):
    shop.run(f"""
        CREATE TABLE sales {COLUMNS}; {add("sales", "hidden")};
        ALTER TABLE sales ENABLE ROW LEVEL SECURITY""")
    shop.log_in_with("SELECT ON sales")
    shop.catch_up()
    shop.run("CREATE POLICY everyone ON sales USING (true)")
    assert shop.news() == ["hidden"]


def test_a_grant_on_the_parent_alone_still_leaves_old_rows_behind(shop):
    shop.run(PARTITIONED, add("sales", "old"))
    shop.log_in_with("SELECT ON sales")
    shop.catch_up()
    shop.run(add("sales", "new"))
    assert shop.news() == ["new"]


@pytest.mark.parametrize(
    "origin", [{"table": "sales"}, {"query": "SELECT *, 1 AS blank, 2 AS blank FROM sales"}]
)
def test_columns_of_any_type_load_declared_or_not(shop, origin):
    shop.run("""
        CREATE TABLE sales AS
        SELECT 'a' AS sale_id, interval '1 day 2 hours' AS note, 1 AS units,
               interval '1 month' AS wait, ARRAY[interval '1 s'] AS waits, int4range(1, 2) AS span,
               '{}'::json AS j, timetz '10:00+02' AS t, 1::money AS m, ROW(1, 2)::text::tsvector""")
    assert shop.rows(**origin) == [("a", "1 day 02:00:00", "1")]


@pytest.mark.parametrize("cursor", [None, "units"])
def test_grants_on_the_declared_columns_are_enough(shop, cursor):
    shop.run(f"CREATE TABLE sales {COLUMNS}", add("sales", "a"), "ALTER TABLE sales ADD card text")
    user = shop.log_in_with("SELECT (sale_id, units) ON sales")
    with pytest.raises(UnreadableFile, match=r'GRANT SELECT \("note"\)') as refusal:
        shop.rows(table="sales", cursor=cursor)
    shop.run(str(refusal.value).partition("Run: ")[2].replace("<user>.", user))
    assert shop.rows(table="sales", cursor=cursor) == [("a", None, "1")]
    shop.run(add("sales", "b"))
    assert ("b", None, "1") in shop.rows(table="sales", cursor=cursor)


@pytest.mark.parametrize(("encoding", "word"), [("LATIN1", "café"), ("WIN1251", "чай")])
def test_a_database_in_another_encoding_loads(shop, encoding, word):
    shop.create(f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    shop.run(f"CREATE TABLE {word} AS SELECT 'a' sale_id, '{word}' note, 1 units, 2 AS {word}")
    assert shop.rows(table=word, cursor=word) == [("a", word, "1")]
    assert reading(shop.target).extra == (word,)
    with pytest.raises(UnreadableFile, match=f'"{word}s" does not exist'):
        shop.rows(table=f"{word}s")


def test_a_table_with_none_of_the_declared_columns_is_refused(shop):
    shop.run(f"CREATE TABLE sales {COLUMNS}")
    schema = pa.DataFrameSchema({"city": pa.Column(str, required=False)})
    with pytest.raises(UnreadableFile, match="missing: 'city'"):
        extract(
            sales(schema=schema, database=Postgres("SALES_URL", table="sales")), None, shop.target
        )
