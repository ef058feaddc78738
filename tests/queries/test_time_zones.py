"""In a Query, a mart or an audit, days and clock times are those of the warehouse's time zone."""

import datetime as dt

import duckdb
import pytest

from tests.harness import source
from warehouse import Audit, Fact, Mart, Query
from warehouse.declarations.queries.local_time import in_zone

ZONE = "America/New_York"
# The clocks go back between the second and the third, which are both 01:30 in New York.
ROWS = """(VALUES
    (1, '2025-03-01 02:30', '2025-03-09 12:00'), (2, '2025-11-02 05:30', '2025-11-02 06:30'),
    (3, '2025-11-02 06:30', NULL), (4, '2025-11-01 16:00', '2025-11-02 03:00')
) AS v (id, a, b)"""
STATEMENTS = [
    "SELECT * FROM t",
    "SELECT id, CAST(a AS DATE) AS day, hour(a) AS h, strftime(a, '%H:%M') AS clock FROM t",
    "SELECT date_trunc('day', a) AS day, count(*) AS n, max(a) AS last FROM t GROUP BY 1",
    "SELECT id FROM t WHERE a >= '2025-03-01' AND b BETWEEN DATE '2025-11-02' AND '2026-01-01'",
    "SELECT id, epoch(a) AS s, date_diff('minute', a, b) AS m, date_diff('day', a, b) AS d FROM t",
    "SELECT id, a + INTERVAL 1 HOUR AS soon, a + INTERVAL 1 DAY AS tomorrow FROM t",
    "SELECT coalesce(b, a) AS x, CASE WHEN hour(a) < 2 THEN a ELSE '2025-01-01' END AS y FROM t",
    "SELECT id, lag(a) OVER (ORDER BY a) AS before, rank() OVER (ORDER BY a) AS place FROM t",
    "WITH c AS (SELECT a AS x FROM t) SELECT x, day(x) AS d FROM c JOIN t ON b = x",
    "SELECT id, (SELECT min(b) FROM t o WHERE o.b > t.a) AS next FROM t",
    "SELECT hour((SELECT max(a) FROM t)) AS h, count(DISTINCT a) AS n FROM t",
    "SELECT id FROM t WHERE a IN (SELECT b FROM t) OR a IN ('2025-11-01 12:00', NULL)",
    "SELECT a FROM t UNION ALL SELECT DATE '2025-03-01' + TIME '02:30'",
    "SELECT DATE '2025-03-01' + TIME '02:30' AS stamp, day(to_timestamp(1740796200)) AS d",
    "SELECT x::TIMESTAMPTZ AS x FROM (VALUES ('2025-03-01 02:30'), ('2025-03-01 02:30Z')) v(x)",
    "SELECT hour(l.a) AS h, n FROM t l, LATERAL (SELECT day(l.a) AS n)",
    "SELECT id, a.hour() AS h FROM t",
    "(SELECT hour(a) AS h FROM t) UNION ALL VALUES (1)",
    "SELECT hour(COLUMNS('^[ab]$')) FROM t",
]


@pytest.mark.parametrize("text", STATEMENTS)
def test_the_sql_means_what_duckdb_makes_of_it_with_zoned_timestamps(text):
    def answer(zone, kind, statement):
        with duckdb.connect(config={"threads": 1}) as db:
            stamps = ", ".join(f"CAST({c} AS {kind}) AS {c}" for c in "ab")
            db.execute(f"SET TimeZone = 'UTC'; CREATE TABLE t AS SELECT id, {stamps} FROM {ROWS}")
            result = db.execute(f"SET TimeZone = '{zone}'").sql(statement)
            columns = dict(zip(result.columns, map(str, result.types), strict=True))
            listed = [
                f'epoch(CAST("{c}" AS TIMESTAMPTZ))' if kind.startswith("TIMESTAMP") else f'"{c}"'
                for c, kind in columns.items()
            ]
            return columns, sorted(result.select(", ".join(listed)).fetchall(), key=repr)

    outputs, wanted = answer(ZONE, "TIMESTAMPTZ", text)
    tables = {"t": {"id": "INTEGER", "a": "TIMESTAMP", "b": "TIMESTAMP"}}
    assert answer("UTC", "TIMESTAMP", in_zone(text, tables, outputs, ZONE)[0])[1] == wanted


def test_a_day_and_a_clock_time_make_a_local_timestamp(site):
    sql = "SELECT id, CAST(day || ' ' || clock AS TIMESTAMP) AS stamp FROM trades"
    query = Query("timed", sql, [source("trades", "id, day, clock")])
    site.declare(facts=[Fact("trades", query, key="id", date="stamp")], timezone=ZONE)
    site.load(trades="T1,2025-03-01,02:30:00")
    site.expect("presentation.fact_trades", "stamp date_key \n 03-01T07:30 20250301")


def test_marts_and_audits_count_local_days(site):
    hourly = (
        "SELECT date_trunc('hour', stamp) AS hour, max(stamp) AS last FROM fact_trades GROUP BY 1"
    )
    daily = """
        SELECT CAST(hour AS DATE) AS day, hour(last), current_date AS today
        FROM presentation.mart_hourly
    """
    site.declare(
        facts=[Fact("trades", source("trades", "id, stamp time"), key="id")],
        marts=[Mart("daily", daily), Mart("hourly", hourly)],
        audits=[Audit("late", "SELECT id FROM fact_trades WHERE hour(stamp) > 20", action="flag")],
        timezone=ZONE,
    )
    site.load({"now": dt.datetime(2025, 3, 5, 1)}, trades="T1,2025-03-01T02:30:00Z")
    site.expect("presentation.mart_hourly", "hour last \n 02-28T21:00 03-01T02:30")
    assert site.rows("SELECT * FROM presentation.mart_daily") == [
        (dt.date(2025, 2, 28), 21, dt.date(2025, 3, 4))
    ]
    assert site.events("source_record_id") == [("T1",)]
