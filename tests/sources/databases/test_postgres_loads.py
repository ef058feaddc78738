"""A PostgreSQL source through whole loads."""

import adbc_driver_manager as adbc
import adbc_driver_postgresql as driver
import pytest

from tests.harness import source
from tests.sources.servers import PASSWORD
from warehouse import Dimension, Fact, Postgres, Query
from warehouse.problems import DeclarationError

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
        run("DROP TABLE loaded_sales CASCADE")


def sales(cursor, rewritten=None):
    database = Postgres("SHOP", table="loaded_sales", cursor=cursor)
    return source("sales", "id int, n int", database=database, rewritten=rewritten)


@pytest.mark.parametrize(("cursor", "key"), [(None, "id"), ("id", "id"), ("id", None)])
def test_a_row_behind_the_mark_loads_once(site, shop, cursor, key):
    site.declare(facts=[Fact("sales", sales(cursor, None if key else "append"), key=key)])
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
    query = Query("sold", "SELECT * FROM sales", [sales("id", "append")])
    site.declare(facts=[Fact("sales", query if is_queried else sales("id", "append"))])
    for row in ("6, 1), (6, 1", "7, 2", "8, 4"):
        shop(f"INSERT INTO loaded_sales VALUES ({row})")
        site.load()
    shop(f"INSERT INTO loaded_sales VALUES (6, 1); {change}")
    counts = site.load().counts["fact_sales"]
    assert (counts.loaded, counts.unchanged, site.value(TOTAL)) == (1, 5, 19)


@pytest.mark.parametrize("key", [None, "id"])
def test_a_rewritten_table_has_no_row_rejected_twice(site, shop, key):
    site.declare(facts=[Fact("sales", sales("id", None if key else "append"), key=key)])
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


@pytest.mark.parametrize("is_queried", [False, True])
def test_a_fact_without_a_key_cannot_take_updates_from_a_cursor(is_queried):
    query = Query("sold", "SELECT * FROM sales", [sales("id")])
    with pytest.raises(DeclarationError, match=r"count twice.*key=.*rewritten='replace'"):
        Fact("sales", query if is_queried else sales("id"))


@pytest.mark.parametrize(
    ("cursor", "rewritten", "key"), [("id", None, "id"), (None, "replace", None)]
)
def test_an_updated_row_counts_once_with_either_remedy(site, shop, cursor, rewritten, key):
    site.declare(facts=[Fact("sales", sales("id", "append"))])
    for row in ("6, 1", "7, 2"):
        shop(f"INSERT INTO loaded_sales VALUES ({row})")
        site.load()
    site.declare(facts=[Fact("sales", sales(cursor, rewritten), key=key)])
    site.load({"rebuild": True})
    shop("UPDATE loaded_sales SET n = 99 WHERE id = 5")
    site.load()
    assert site.value(TOTAL) == 102


@pytest.mark.parametrize("key", [None, "id"])
def test_a_child_table_filled_earlier_adds_its_rows_and_no_others(site, shop, key):
    site.declare(facts=[Fact("sales", sales("id", None if key else "append"), key=key)])
    shop("CREATE TABLE older_sales AS SELECT 1 AS id, 7 AS n")
    for row in ("6, 1", "7, 2"):
        shop(f"INSERT INTO loaded_sales VALUES ({row})")
        site.load()
    shop("ALTER TABLE older_sales INHERIT loaded_sales")
    counts = site.load().counts["fact_sales"]
    assert (counts.loaded, counts.unchanged, site.value(TOTAL)) == (1, 3, 20)


@pytest.mark.parametrize("key", [None, "id"])
def test_a_newly_declared_column_adds_no_row_twice(site, shop, key):
    narrow = sales("id", None if key else "append")
    shop("ALTER TABLE loaded_sales ADD till int DEFAULT 3")
    site.declare(facts=[Fact("sales", narrow, key=key)])
    for row in ("6, 1", "7, 2"):
        shop(f"INSERT INTO loaded_sales VALUES ({row})")
        site.load()
    settings = {"database": narrow.database, "rewritten": narrow.rewritten}
    wide = source("sales", "id int, n int, till int?", **settings)
    site.declare(facts=[Fact("sales", wide, key=key)])
    shop("INSERT INTO loaded_sales VALUES (8, 4)")
    site.load()
    assert site.value(TOTAL) == 17


def test_a_refused_connection_blocks_the_batch_and_keeps_the_url_secret(
    site, postgres_url, monkeypatch
):
    monkeypatch.setenv("SHOP", postgres_url.replace("loader:", "stranger:"))
    site.declare(facts=[Fact("sales", sales(None), key="id")])
    assert PASSWORD not in site.blocked()
    assert site.events("error_reason") == [("ConnectionLost",)]
    assert PASSWORD not in str(site.snapshot("quality", "ledger"))
