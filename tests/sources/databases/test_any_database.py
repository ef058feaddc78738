"""`Database` on SQLite and MariaDB: exact values, no row missed, no secret shown."""

import shutil
import sys
from datetime import datetime
from decimal import Decimal

import pytest
import sqlalchemy as sa

from tests.harness import source
from tests.projects import Folder
from tests.sources.servers import PASSWORD, Link
from warehouse import Database, Dimension, Fact

TOTAL = "SELECT sum(n) FROM presentation.fact_sales"


@pytest.fixture
def url(request, tmp_path, monkeypatch):
    """With an option in its URL, MariaDB is read by the URL's own driver."""
    if (kind := getattr(request, "param", "mariadb")) == "sqlite":
        url = f"sqlite:///{tmp_path}/shop.db"
    else:
        url = request.getfixturevalue("mariadb_url") + "?read_timeout=60" * (kind == "pymysql")
    monkeypatch.setenv("SHOP", url)
    return url


@pytest.fixture
def engine(url):
    return sa.create_engine(url, poolclass=sa.NullPool)


@pytest.fixture
def shop(engine):
    def run(*statements):
        with engine.begin() as connection:
            for statement in statements:
                connection.exec_driver_sql(statement, execution_options={"no_parameters": True})

    run(
        "DROP TABLE IF EXISTS sales",
        "CREATE TABLE sales (id int, n int, secret text)",
        "INSERT INTO sales VALUES (5, 10, 'undeclared value')",
    )
    return run


def on(*kinds):
    return pytest.mark.parametrize("url", kinds, indirect=True)


def declare(site, key="id", cursor="id", columns="id int, n int", table="sales", **settings):
    origin = {"query" if " " in table else "table": table}
    sales = source("sales", columns, database=Database("SHOP", cursor=cursor, **origin), **settings)
    site.declare(facts=[Fact("sales", sales, key=key)])


def test_a_backdated_an_updated_and_a_restored_row_arrive_and_no_others(site, shop):
    declare(site)
    site.load()
    assert site.load().status == "nothing new"
    for change, total in [
        ("INSERT INTO sales VALUES (1, 7, NULL)", 17),
        ("UPDATE sales SET n = 20 WHERE id = 5", 27),
        ("UPDATE sales SET n = 10 WHERE id = 5", 17),
    ]:
        shop(change)
        assert (site.load().counts["fact_sales"].read, site.value(TOTAL)) == (1, total)
    stored = (file.read_bytes() for file in site.project.data.rglob("*") if file.is_file())
    assert not any(b"undeclared value" in content for content in stored)


def test_a_row_that_commits_late_arrives(site, shop, engine):
    declare(site)
    with engine.begin() as slow:
        slow.exec_driver_sql("INSERT INTO sales VALUES (6, 1, NULL)")
        shop("INSERT INTO sales VALUES (7, 100, NULL)")
        site.load()
        assert site.value(TOTAL) == 110
    site.load()
    assert site.value(TOTAL) == 111


@on("sqlite")
def test_rows_without_a_key_count_once_whatever_is_purged_restored_or_forgotten(site, shop):
    declare(site, key=None, rewritten="append")
    site.load()
    for change, total in [
        ("INSERT INTO sales VALUES (6, 1, NULL)", 11),
        ("INSERT INTO sales VALUES (5, 10, NULL)", 21),
        ("DELETE FROM sales WHERE id = 6", 21),
        ("INSERT INTO sales VALUES (7, 100, NULL)", 121),
        ("INSERT INTO sales VALUES (6, 1, NULL)", 121),
    ]:
        shop(change)
        site.load()
        assert site.value(TOTAL) == total
    shutil.rmtree(site.project.data / ".cache")
    shop("INSERT INTO sales VALUES (8, 1000, NULL)")
    site.load()
    assert site.value(TOTAL) == 1121


@on("sqlite")
def test_rows_of_a_batch_that_was_not_published_come_again(site, shop):
    declare(site, on_error={"n": "halt"})
    site.load()
    shop("INSERT INTO sales VALUES (6, 1, NULL), (7, 'many', NULL)")
    site.blocked()
    shop("UPDATE sales SET n = 2 WHERE id = 7")
    site.load({"dry_run": True})
    site.load()
    site.rollback()
    shop("INSERT INTO sales VALUES (8, 100, NULL)")
    site.load()
    assert site.value(TOTAL) == 113


@on("sqlite")
def test_without_a_cursor_an_extract_is_a_snapshot(site, shop):
    members = source("sales", "id int, n int", database=Database("SHOP", table="sales"))
    site.declare([Dimension("sale", members, key="id", snapshot=True)])
    shop("INSERT INTO sales VALUES (6, 1, NULL), (7, 2, NULL)")
    site.load()
    shop("DELETE FROM sales WHERE id = 5", "INSERT INTO sales VALUES (5, 10, NULL)")
    assert site.load().status == "nothing new"
    shop("DELETE FROM sales WHERE id = 6")
    site.load()
    assert site.rows("SELECT id FROM presentation.dim_sale WHERE is_deleted") == [(6,)]


@on("mariadb", "pymysql")
@pytest.mark.parametrize("decimal", [None, ","])
def test_values_are_exact(site, shop, decimal):
    shop(
        "SET sql_mode = '', time_zone = '+00:00'",
        """CREATE OR REPLACE TABLE `order` (id bigint unsigned, `Net %` decimal(20, 2), f float,
           yes bit(1), tiny tinyint(1), code binary(2), name varchar(9) COLLATE latin1_bin,
           day date, at timestamp(6) NULL)""",
        """INSERT INTO `order` VALUES
           (1, 9876543210.25, 0.1, 1, 7, 0xff00, 'café', '9999-12-31', '2025-01-01 10:00:00.5'),
           (2, 1, 1, 1, 1, 'a', 'a', '0000-00-00', NULL)""",
    )
    columns = "id int, net money, f float, yes bool, tiny int, code, name, day date, at time?"
    settings = {"rename": {"Net %": "net"}, "timezone": "Asia/Tokyo", "decimal": decimal}
    declare(site, columns=columns, table="order", **settings)
    site.load()
    moment = datetime(2025, 1, 1, 10, 0, 0, 500_000)
    assert site.rows('SELECT net, f, yes, tiny, code, name, "at" FROM presentation.fact_sales') == [
        (Decimal("9876543210.25"), 0.1, True, 7, r"\xff00", "café", moment)
    ]
    assert site.events() == [(2, "WrongType")]


@on("sqlite", "mariadb")
def test_an_empty_table_delivers_no_records(site, shop):
    declare(site)
    shop("DELETE FROM sales")
    site.load()
    assert (site.value(TOTAL), site.load().status) == (None, "nothing new")


def test_a_query_is_run_as_it_is_written(site, shop):
    declare(site, table="SELECT id, n + 1 AS n FROM sales WHERE secret LIKE '%:x' OR id % 5 = 0;")
    site.load()
    assert site.value(TOTAL) == 11


def test_a_url_of_postgresql_gets_its_own_connector(site, postgres_url, monkeypatch):
    monkeypatch.setenv("SHOP", postgres_url.replace("://", "+psycopg://"))
    declare(site, table="SELECT 1 AS id, 3 AS n")
    site.load()
    assert (site.value(TOTAL), site.load().status) == (3, "nothing new")


def test_a_failure_blocks_with_its_cause_and_no_secret(site, shop, url, monkeypatch, tmp_path):
    declare(site)
    for wrong, cause in {
        url.replace("loader:", "loader:wrong"): "Access denied",
        url + "s": "Unknown database",
        url.replace("://", ":"): "Could not parse",
        url.replace("mysql+pymysql", "mysql+mysqldb"): "pip install",
        url.replace("mysql+pymysql", "nosuch"): "no dialect",
        f"sqlite:///{tmp_path}/absent.db": "No such file",
        "": "SHOP is not set",
    }.items():
        monkeypatch.setenv("SHOP", wrong)
        assert cause in site.blocked()
    monkeypatch.setenv("SHOP", url)
    declare(site, table="sale")
    assert "refused the extract: Table 'shop.sale' doesn't exist" in site.blocked()
    declare(site, cursor="at")
    assert "refused the extract: Unknown column" in site.blocked()
    declare(site)
    monkeypatch.setitem(sys.modules, "connectorx", None)
    assert "pip install 'star-warehouse[mysql]'" in site.blocked()
    assert PASSWORD not in str(site.snapshot("quality", "ledger"))
    assert not (tmp_path / "absent.db").exists()


PROJECT = """
import pandera.polars as pa
from warehouse import Database, Fact, Source, Warehouse

database = Database("SHOP", query="SELECT seq AS n FROM seq_1_to_150000", cursor="n")
sales = Source("sales", pa.DataFrameSchema({"n": pa.Column(int)}), database=database)
star = Warehouse(facts=[Fact("sales", sales, key="n")])
"""


@on("mariadb", "pymysql")
def test_a_connection_that_is_lost_halfway_loses_nothing(tmp_path, url, monkeypatch):
    """In a process of its own, as ConnectorX would keep the link's threads from running."""
    (tmp_path / "assets.py").write_text(PROJECT)
    project, port = Folder(tmp_path, parts=[]), sa.make_url(url).port
    with Link(port) as link:
        monkeypatch.setenv("SHOP", url.replace(str(port), str(link.port)))
        link.cut_after = 1_300_000
        output = project.warehouse("load", status=1)
    assert "The extract broke off" in output and PASSWORD not in output
    assert project.value("SELECT count(*) FROM quality.batch WHERE status = 'published'") == 0
