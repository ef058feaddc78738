"""Extracts from a real server: exact values, no row missed, no secret shown."""

import sys
import traceback
from contextlib import ExitStack
from datetime import date, datetime
from decimal import Decimal
from urllib.parse import urlsplit

import pytest

from tests.sources.samples import TYPED_SCHEMA, reading, sales, screened
from warehouse.declarations.sources.databases import Postgres
from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.databases.postgres import extract

dbapi = pytest.importorskip("adbc_driver_postgresql.dbapi")
pytestmark = pytest.mark.filterwarnings("ignore:Cannot disable autocommit")


@pytest.fixture
def connect(postgres_url, monkeypatch):
    """Opens a session, as a function that runs statements."""
    monkeypatch.setenv("SALES_URL", postgres_url)
    with ExitStack() as stack:

        def connect():
            connection = stack.enter_context(dbapi.connect(postgres_url, autocommit=True))
            cursor = stack.enter_context(connection.cursor())
            return lambda *statements: [cursor.executescript(each) for each in statements]

        connect()(
            "DROP TABLE IF EXISTS sales CASCADE",
            "CREATE TABLE sales (sale_id text, note text, units int)",
            "CREATE VIEW recent AS SELECT * FROM sales",
        )
        yield connect


class Loads:
    """Successive extracts, each reduced to the keys of the rows that the one before it lacked."""

    def __init__(self, folder, decimal=None, **settings):
        self.source = sales(database=Postgres("SALES_URL", **settings), decimal=decimal)
        self.target, self.mark, self.rows = folder / "extract.parquet", None, []

    def next(self):
        self.mark = extract(self.source, self.mark, self.target).mark
        before, self.rows = self.rows, reading(self.target, self.source).rows
        return sorted(row[0] for row in self.rows if row not in before)


def add(key, units):
    return f"INSERT INTO sales VALUES ('{key}', NULL, {units})"


@pytest.mark.parametrize(
    "origin", [{"table": "public.sales"}, {"table": "recent"}, {"query": "TABLE sales;"}]
)
def test_each_row_is_picked_up_once_however_late(connect, tmp_path, origin):
    run, slow, loads = connect(), connect(), Loads(tmp_path, cursor="units", **origin)
    run(add("first", 10))
    slow("BEGIN", add("open", 5), "SAVEPOINT s", add("nested", 6), "RELEASE s")
    run(add("second", 20))
    assert loads.next() == ["first", "second"]
    assert loads.next() == []
    slow("COMMIT")
    run(add("backdated", 1), add("null", "NULL"))
    assert loads.next() == ["backdated", "nested", "null", "open"]
    assert loads.next() == []
    run("UPDATE sales SET note = 'mended' WHERE sale_id = 'first'")
    assert loads.next() == ["first"]


def test_a_cursor_leaves_old_rows_behind_unless_the_table_is_another(connect, tmp_path):
    run, loads = connect(), Loads(tmp_path, table="sales", cursor="units")
    run(add("old", 1), "CREATE TABLE successor AS TABLE sales")
    loads.next()
    loads.next()
    assert loads.rows == []
    run("DROP TABLE sales CASCADE", "ALTER TABLE successor RENAME TO sales")
    assert loads.next() == ["old"]


def test_the_same_rows_give_the_same_bytes(connect, tmp_path):
    run, loads = connect(), Loads(tmp_path, table="sales")
    run("INSERT INTO sales SELECT n, md5(n::text), n FROM generate_series(1, 120000) n")
    extract(loads.source, None, loads.target)
    before = loads.target.read_bytes()
    run("UPDATE sales SET units = units WHERE units < 50")
    extract(loads.source, None, loads.target)
    assert loads.target.read_bytes() == before


def test_values_are_exact_and_undeclared_ones_stay_behind(connect, tmp_path):
    query = """SELECT 'infinity'::date AS "Sale ID", '2025-03-01 09:00+09'::timestamptz AS note,
                      12345678901234567890.123456789 AS units, point(1, 2) AS till -- all"""
    loads = Loads(tmp_path, decimal=",", query=query)
    loads.next()
    assert loads.rows == [("infinity", "2025-03-01 00:00:00+00", "12345678901234567890,123456789")]
    assert reading(loads.target).extra == ("till",)


def test_an_extract_goes_through_the_screens(connect, tmp_path):
    query = """SELECT day::date, '2025-03-01 09:00+09'::timestamptz AS at, 1.234 AS amount
               FROM unnest(ARRAY['2025-01-31', 'infinity']) AS days (day)"""
    database = Postgres("SALES_URL", query=query)
    source = sales(schema=TYPED_SCHEMA, database=database, date_format="%d/%m/%Y")
    extract(source, None, tmp_path / "1.parquet")
    assert screened(tmp_path / "1.parquet", source) == (
        [(date(2025, 1, 31), datetime(2025, 3, 1), Decimal("1.234"))],
        ["WrongType"],
    )


@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_the_servers_numbers_have_only_one_reading(connect, tmp_path, decimal):
    query = "SELECT n::text sale_id, '' note, n units FROM (VALUES (2.000), (1.500)) AS v (n)"
    source = sales(database=Postgres("SALES_URL", query=query), decimal=decimal)
    extract(source, None, tmp_path / "1.parquet")
    assert screened(tmp_path / "1.parquet", source) == ([("2.000", None, 2)], ["WrongType"])


MIDWAY = "SELECT n sale_id, {} note, n units FROM generate_series(1, 3) n"
FAILURES = {
    "no URL": ("", "TABLE sales", "ConnectionLost", "SALES_URL is not set"),
    "a wrong password": ("{wrong}", "TABLE sales", "ConnectionLost", "authentication failed"),
    "a mistyped URL": ("{url}?{password}%zz", "TABLE sales", "ConnectionLost", "SALES_URL"),
    "no such table": ("{url}", "TABLE nothing", "QueryFailed", "does not exist"),
    "a missing column": ("{url}", "SELECT 1 units", "SchemaDrift", "sale_id"),
    "a failing row": ("{url}", MIDWAY.format("1 / (n - 3)"), "QueryFailed", "division by zero"),
    "a lost connection": (
        "{url}",
        MIDWAY.format("n > 2 AND pg_terminate_backend(pg_backend_pid())"),
        "ConnectionLost",
        "connection",
    ),
}


@pytest.mark.parametrize(("url", "query", "reason", "cause"), FAILURES.values(), ids=FAILURES)
def test_a_failure_is_a_refusal_that_shows_no_secret(
    connect, postgres_url, tmp_path, monkeypatch, capfd, url, query, reason, cause
):
    password = urlsplit(postgres_url).password
    wrong = postgres_url.replace(password, password + "2")
    monkeypatch.setenv("SALES_URL", url.format(url=postgres_url, wrong=wrong, password=password))
    with pytest.raises(UnreadableFile, match=cause) as refusal:
        Loads(tmp_path, query=query).next()
    assert (refusal.value.reason, refusal.value.__context__) == (reason, None)
    assert password not in "".join(
        [*traceback.format_exception(refusal.value), *capfd.readouterr()]
    )
    assert not list(tmp_path.iterdir())


def test_a_missing_driver_says_how_to_get_it(connect, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "adbc_driver_postgresql", None)
    with pytest.raises(UnreadableFile, match=r"star-warehouse\[postgres\]"):
        Loads(tmp_path, table="sales").next()
