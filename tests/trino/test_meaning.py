"""Translated SQL gives on Trino what the original gives on DuckDB."""

import duckdb
import pytest

from tests.trino import cluster
from warehouse.engines.trino.manifest import shown_types
from warehouse.engines.trino.translation import Translator

pytestmark = cluster.needed

COLUMNS = {"n": "BIGINT", "s": "VARCHAR", "f": "DOUBLE", "m": "DECIMAL(12,2)", "t": "TIMESTAMP"}
ROWS = r"""
    SELECT CAST(a AS BIGINT) AS n, CAST(b AS VARCHAR) AS s, CAST(c AS DOUBLE) AS f,
           CAST(d AS DECIMAL(12,2)) AS m, CAST(e AS TIMESTAMP) AS t
    FROM (VALUES
        ('9007199254740993', 'a;"b"\é', '1.5', '0.50', '2025-03-30 02:30:00'),
        ('-7', ' Ab ', '1e20', '-3.25', '2024-12-30 23:59:50.120'),
        ('2', '', '-0.00001234', '100', '2025-10-26 00:30:00.000001'),
        ('3', 'a', '100', '0', '2025-10-26 02:30:00'),
        ('4', 'a', '0.1', '1.01', '1999-01-03 00:00:00'),
        (NULL, NULL, NULL, NULL, NULL)
    ) AS v (a, b, c, d, e)
"""
EXPRESSIONS = [
    "n::VARCHAR, f::VARCHAR, (f::FLOAT)::VARCHAR, m::VARCHAR, t::VARCHAR, t::DATE::VARCHAR",
    "t::TIME::VARCHAR, (n > 0)::VARCHAR, (f * 0 + 0)::VARCHAR, s || f, concat(s, t)",
    "json_object('a\"', s, 'b''', f::VARCHAR)::VARCHAR, TRY_CAST(s AS INT)",
    "n // 2, n % 4, f / 2, abs(n), round(m, 1), floor(m), ceil(f), sqrt(abs(f)), pow(f, 2)",
    "greatest(n, 0), least(n, NULL, 3), nullif(n, 2), if(n > 0, 1, 2), NOT (n > 0) IS TRUE",
    "timezone('UTC', timezone('Europe/Paris', t)), timezone('Europe/Paris', timezone('UTC', t))",
    "year(t), quarter(t), month(t), day(t), hour(t), minute(t), extract(week FROM t)",
    "isoyear(t), week(t), isodow(t), dayofweek(t), dayofyear(t), strftime(t, '%Y-%m-%d %H')",
    "date_trunc('month', t), date_trunc('month', t::DATE), date_diff('month', t, DATE '2026-1-1')",
    "t + INTERVAL '1' MILLISECOND, t + INTERVAL (n % 5) DAY, t >= '2025-01-01'",
    "t::DATE + INTERVAL 1 DAY, t::DATE - INTERVAL 1 MONTH, t::DATE - 3, t::DATE - DATE '2025-1-1'",
    "upper(s), lower(s), trim(s), length(s), left(s, 2), substr(s, 2, 2), lpad(s, 5, '0')",
    "split_part(s, ';', 2), contains(s, 'b'), starts_with(s, 'a'), replace(s, '\\', '\\\\')",
    "s LIKE 'a_%', s ILIKE '%AB%', regexp_matches(s, '^a')",
    "rank() OVER (ORDER BY s DESC), ntile(2) OVER (ORDER BY n), lag(s) OVER (ORDER BY n DESC)",
    "count(), count(DISTINCT hash(s, NULL)), avg(m), sum(m), count_if(n > 0), bool_or(n < 0)",
    "min_by(s, n), max_by(s, n), string_agg(s, ',' ORDER BY n), sum(m) FILTER (WHERE n > 0)",
    "round(stddev(m), 6), round(stddev_pop(m), 6), bool_and(n > 0)",
]
QUERIES = [
    *(f"SELECT {listed} FROM sample" for listed in EXPRESSIONS),
    "SELECT year(t) AS y, count(*) AS c FROM sample GROUP BY y HAVING c > 1",
    "SELECT s, count(*) FROM presentation.sample GROUP BY ALL ORDER BY ALL LIMIT 3",
    "SELECT n, s FROM sample QUALIFY row_number() OVER (PARTITION BY s ORDER BY n) = 1 ORDER BY n",
    "SELECT n, trim(unnest(string_split(s, ';'))) AS part FROM sample",
]


@pytest.mark.parametrize("query", QUERIES)
def test_both_engines_agree(query):
    sample = Translator(str).query(ROWS)
    translator = Translator(lambda _: sample)
    translator.learn("presentation.sample", shown_types(COLUMNS))
    with duckdb.connect() as db:
        db.execute(f"CREATE SCHEMA presentation; USE presentation; CREATE TABLE sample AS {ROWS}")
        expected = db.execute(query).fetchall()
    assert sorted(cluster.ask(translator.query(query)), key=str) == sorted(expected, key=str)
