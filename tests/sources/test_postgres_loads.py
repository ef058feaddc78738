"""A PostgreSQL source through whole loads."""

import adbc_driver_manager as adbc
import adbc_driver_postgresql as driver
import pytest

from tests.harness import source
from tests.sources.conftest import PASSWORD
from warehouse import Dimension, Fact, Postgres, Query

TOTAL = "SELECT sum(n) FROM presentation.fact_sales"


@pytest.fixture
def shop(postgres_url, monkeypatch):
    monkeypatch.setenv("SHOP", postgres_url)
    with driver.connect(postgres_url) as server, adbc.AdbcConnection(server) as connection:

        def run(query):
            with adbc.AdbcStatement(connection) as statement:
                statement.set_sql_query(query)
                statement.execute_update()

        run("CREATE TABLE loaded_sales AS SELECT 5 AS id, 10 AS n")
        yield run
        run("DROP TABLE loaded_sales")


def sales(cursor):
    database = Postgres("SHOP", table="loaded_sales", cursor=cursor)
    return source("sales", "id int, n int", database=database)


@pytest.mark.parametrize(("cursor", "key"), [(None, "id"), ("id", "id"), ("id", None)])
def test_a_row_behind_the_mark_loads_once(site, shop, cursor, key):
    site.declare(facts=[Fact("sales", sales(cursor), key=key)])
    site.load()
    assert site.load().status == "nothing new"
    shop("INSERT INTO loaded_sales VALUES (1, 7)")
    site.load()
    assert (site.load().status, site.value(TOTAL), site.events()) == ("nothing new", 17, [])


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE loaded_sales ALTER n TYPE bigint",
        "CREATE TABLE restored AS TABLE loaded_sales; DROP TABLE loaded_sales; "
        "ALTER TABLE restored RENAME TO loaded_sales",
    ],
)
@pytest.mark.parametrize("is_queried", [False, True])
def test_a_rewritten_table_adds_no_keyless_fact_twice(site, shop, change, is_queried):
    query = Query("sold", "SELECT * FROM sales", [sales("id")])
    site.declare(facts=[Fact("sales", query if is_queried else sales("id"))])
    for row in ("6, 1), (6, 1", "7, 2", "8, 4"):
        shop(f"INSERT INTO loaded_sales VALUES ({row})")
        site.load()
    shop(f"INSERT INTO loaded_sales VALUES (6, 1); {change}")
    counts = site.load().counts["fact_sales"]
    assert (counts.loaded, counts.unchanged, site.value(TOTAL)) == (1, 5, 19)


@pytest.mark.parametrize("key", [None, "id"])
def test_a_rewritten_table_has_no_row_rejected_twice(site, shop, key):
    site.declare(facts=[Fact("sales", sales("id"), key=key)])
    for change in (
        "INSERT INTO {} VALUES (6, NULL)",
        "INSERT INTO {} VALUES (7, 1)",
        "ALTER TABLE {} ALTER n TYPE bigint",
    ):
        shop(change.format("loaded_sales"))
        site.load()
    assert site.events("error_reason") == [("Missing",)]
    assert site.value("SELECT count(*) FROM quality.quarantine") == 1


@pytest.mark.parametrize("cursor", [None, "id"])
def test_a_new_table_takes_the_rows_that_the_database_has(site, shop, cursor):
    rows = sales(cursor)
    site.declare(facts=[Fact("sales", rows, key="id")])
    site.load()
    shop("INSERT INTO loaded_sales VALUES (6, 1)")
    site.declare([Dimension("sale", rows, key="id")], [Fact("sales", rows, key="id")])
    site.load()
    site.load()
    assert site.rows("SELECT id FROM presentation.members_sale WHERE sale_key > 0 ORDER BY 1") == [
        (5,),
        (6,),
    ]
    assert site.value(TOTAL) == 11


def test_a_refused_connection_blocks_the_batch_and_keeps_the_url_secret(
    site, postgres_url, monkeypatch
):
    monkeypatch.setenv("SHOP", postgres_url.replace("loader:", "stranger:"))
    site.declare(facts=[Fact("sales", sales(None), key="id")])
    assert PASSWORD not in site.blocked()
    assert site.events("error_reason") == [("ConnectionLost",)]
    assert PASSWORD not in str(site.snapshot("quality", "ledger"))
