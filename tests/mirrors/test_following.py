"""A mirror equals the star after whatever has changed that."""

import datetime as dt
import logging
import lzma
from dataclasses import replace
from decimal import Decimal

import pytest

from tests.formats import test_formats
from tests.harness import source
from tests.mirrors.bi import VARIABLE, execute
from tests.mirrors.stars import declare, first_day, second_day
from warehouse import Calendar, Fact, Mart, Mirror
from warehouse.engines.statement_log import STATEMENTS
from warehouse.mirrors import MirrorBehind, catch_up, update
from warehouse.pipeline import upkeep
from warehouse.pipeline.erasure.erase import erase

WRITTEN_BY = "SELECT sale, xmin::text FROM presentation.fact_sales"


def keys_of(bi, table):
    found = bi.run(
        f"SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = '{table}'::regclass"
    )
    return {text.removesuffix(" DEFERRABLE INITIALLY DEFERRED") for (text,) in found}


def test_it_gets_keys_and_comments(site, bi):
    first_day(site)
    bi.follow(site)
    assert keys_of(bi, "presentation.fact_sales") == {
        "PRIMARY KEY (sale)",
        "FOREIGN KEY (customer_key) REFERENCES presentation.dim_customer(customer_key)",
        "FOREIGN KEY (date_key) REFERENCES presentation.dim_date(date_key)",
        "FOREIGN KEY (audit_key) REFERENCES presentation.dim_audit(audit_key)",
    }
    comment = "SELECT obj_description('presentation.fact_sales'::regclass)"
    assert bi.value(comment) == "Loaded from sales."
    assert bi.run("SELECT source_record_id FROM quality.quarantine") == [("S4",)]


def test_only_the_rows_that_changed_are_written(site, bi, caplog):
    first_day(site)
    bi.follow(site)
    first = set(bi.run(WRITTEN_BY))
    second_day(site)
    with caplog.at_level(logging.DEBUG, STATEMENTS.name):
        bi.follow(site)
    fetched = [m for m in caplog.messages if "FROM fetched" in m]
    assert fetched and not any('"amount"' in m or '"city"' in m for m in fetched)
    assert {sale for sale, _ in first & set(bi.run(WRITTEN_BY))} == {"S1", "S3"}
    site.rollback()
    bi.follow(site)
    assert {sale for sale, _ in first & set(bi.run(WRITTEN_BY))} == {"S1", "S3"}


def test_it_catches_up_on_several_commands_at_once(site, bi):
    first_day(site)
    second_day(site)
    bi.follow(site)
    site.rollback()
    site.load(sales="S1,C2,2025-01-05,3")
    upkeep.prune(site.project, site.engine, dt.datetime(9000, 1, 1))
    bi.follow(site)


def test_a_reader_sees_the_star_before_a_batch_or_after_it(site, bi):
    first_day(site)
    bi.follow(site)
    with bi.transaction() as rows:
        assert rows("SELECT max(batch_id) FROM quality.batch") == [(1,)]
        second_day(site)
        bi.follow(site)
        assert rows("SELECT count(*) FROM presentation.fact_sales") == [(3,)]
        assert rows("SELECT sum(sales)::int FROM presentation.mart_totals") == [(3,)]


def test_a_batch_of_most_rows_gets_its_foreign_keys_back(site, bi, monkeypatch):
    monkeypatch.setattr(update, "_MANY_ROWS", 0)
    first_day(site)
    bi.follow(site)
    before = keys_of(bi, "presentation.fact_sales")
    second_day(site)
    bi.follow(site)
    assert keys_of(bi, "presentation.fact_sales") == before


def test_a_row_that_was_put_in_by_hand_gives_way(site, bi):
    first_day(site)
    bi.follow(site)
    bi.run("INSERT INTO presentation.fact_sales (sale) VALUES ('S5')", "DROP TABLE quality.error")
    second_day(site)
    bi.follow(site)


def test_every_type_and_odd_text_arrives_unchanged(site, bi):
    things = source("things", "Te'xt text?, n int?, f float?, b bool?, d date?, t time?, m money?")
    wide = "SELECT sum(n) AS total, CAST(max(t) AS TIME) AS clock, [1, 2] AS many FROM fact_Things"
    mirrors = [Mirror(VARIABLE)]
    site.declare([], [Fact("Things", things)], marts=[Mart("wide", wide)], mirrors=mirrors)
    odd = '"a\\N\t😀""",9223372036854775807,1e-300,true,1900-01-01,2025-01-01 01:02:03.000004,-0.01'
    for records in ([odd, odd, ",,,,,,"], ["x,0,0,false,2025-01-01,2025-01-01 00:00:00,1000000"]):
        site.load(things=records)
        catch_up(site.star, site.project, site.engine)
    site.rollback()
    catch_up(site.star, site.project, site.engine)
    query = 'SELECT "Te\'xt", n, f, b, d, t, m FROM presentation.fact_things ORDER BY n'
    assert [(*row[:6], row[6] and Decimal(row[6])) for row in bi.run(query)] == site.rows(query)
    assert bi.run("SELECT * FROM presentation.mart_wide") == [
        ("18446744073709551614", dt.time(1, 2, 3, 4), "[1, 2]")
    ]


def files_holding(bi, text):
    execute(bi.admin_url, "CHECKPOINT")
    number = bi.value("SELECT oid::bigint FROM pg_database WHERE datname = current_database()")
    files = (bi.server.folder / "data" / "base" / str(number)).iterdir()
    return [file.name for file in files if text.encode() in file.read_bytes()]


def test_an_erasure_reaches_the_files_of_postgresql(site, bi, monkeypatch):
    monkeypatch.setattr(update, "_WAIT_SECONDS", 0.2)
    first_day(site, key=["sale", "id"])
    bi.follow(site)
    assert files_holding(bi, "Quixote")
    with bi.transaction("SELECT 1"):
        erase(site.star, site.project, site.engine, "customer", ["C1"], "asked")
        with pytest.raises(MirrorBehind, match="keeps its transaction open"):
            bi.follow(site)
    bi.assert_equals(site.engine)
    monkeypatch.setattr(update, "_WAIT_SECONDS", 30)
    bi.follow(site)
    assert not files_holding(bi, "Quixote")
    assert "PRIMARY KEY (_record)" in keys_of(bi, "presentation.fact_sales")
    site.load(sales="S6,C1,2025-01-07,2")
    bi.follow(site)


def test_changed_columns_keep_views_and_grants(site, bi):
    declare(site, "id, name int, city")
    site.load(customers="C1,7,Oslo", sales="S1,C1,2025-01-05,1")
    bi.follow(site)
    bi.run(
        "CREATE VIEW named WITH (security_barrier) AS SELECT name FROM presentation.dim_customer",
        'CREATE VIEW "On top" AS SELECT count(*) FROM named, presentation.fact_sales',
        "COMMENT ON COLUMN named.name IS 'it''s mine'",
        "GRANT SELECT ON presentation.dim_customer, named TO PUBLIC",
        'GRANT SELECT (count) ON "On top" TO loader WITH GRANT OPTION',
        "ALTER DEFAULT PRIVILEGES GRANT UPDATE ON TABLES TO loader",
    )
    described = """
        SELECT relname::text, reloptions::text, col_description(oid, 1), attacl::text,
               coalesce(relacl, acldefault('r', relowner))::text
        FROM pg_class JOIN pg_attribute ON attrelid = oid AND attnum = 1
        WHERE relname IN ('named', 'On top', 'dim_customer') ORDER BY 1
    """
    before = bi.run(described)
    declare(site, "id, name money, city, email text?", marts=())
    site.load({"rebuild": True, "may_lose_rows": True})
    bi.follow(site)
    assert bi.run("SELECT name FROM named WHERE name > 0") == [("7.00",)]
    site.rollback()
    bi.follow(site)
    assert bi.run("SELECT name FROM named WHERE name > 0") == [(7,)]
    assert bi.run(described) == before


def test_a_changed_day_stays_the_target_of_its_facts(site, bi):
    holidays = source("holidays", "date date, holiday")
    calendar = Calendar(start="2025-01-01", end="2025-12-31", fiscal_year_starts=7, source=holidays)
    sales = Fact("sales", source("sales", "id, day date, amount money"), key="id", date="day")
    site.declare([], [sales], calendar=calendar, mirrors=[Mirror(VARIABLE)])
    site.load(sales="S1,2025-07-04,1.50")
    bi.follow(site)
    site.load(holidays="2025-07-04,Fourth", sales="S1,2025-07-04,2")
    bi.follow(site)
    joined = "presentation.fact_sales JOIN presentation.dim_date USING (date_key)"
    assert bi.run(f"SELECT fiscal_year, holiday FROM {joined}") == [(2026, "Fourth")]


def test_a_warehouse_of_format_1_is_mirrored_before_its_next_batch(site, bi):
    test_formats.declare(site)
    site.star = replace(site.star, mirrors=[Mirror(VARIABLE)])
    site.project.data.mkdir()
    stored = (test_formats.HERE / "1.duckdb.xz").read_bytes()
    site.project.database.write_bytes(lzma.decompress(stored))
    bi.follow(site)
    site.rollback()
    bi.follow(site)
