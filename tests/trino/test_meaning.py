"""Translated SQL gives on Trino what the original gives on DuckDB."""

import duckdb
import pytest

from tests.trino import cluster
from warehouse.engines.trino.dialect.translation import Translator
from warehouse.engines.trino.manifest import shown_types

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
    "SELECT * FROM sample QUALIFY rank() OVER (ORDER BY n) = 1 UNION ALL SELECT * FROM sample",
    """WITH firsts AS (SELECT * FROM sample QUALIFY rank() OVER (PARTITION BY s ORDER BY n) = 1)
    SELECT * FROM sample EXCEPT SELECT f.* FROM firsts AS f""",
    "SELECT n, trim(unnest(string_split(s, ';'))) AS part FROM sample",
]

EDGE_ROWS = """
    SELECT CAST(a AS BIGINT) AS n, CAST(b AS VARCHAR) AS s, CAST(c AS DOUBLE) AS f,
           CAST(d AS DECIMAL(12,2)) AS m, CAST(e AS TIMESTAMP) AS t
    FROM (VALUES
        ('-10', 'x-y-zé', '2.5', '2.50', '2025-03-30 23:30:00'),
        ('-2', '\t a-b\n', '-2.5', '-0.05', '2024-12-30 23:59:50.120'),
        ('-1', 'c', '2.675', '0.01', '2024-02-29 00:00:00'),
        ('0', '', '1.005', '10.50', '2023-12-31 23:59:59.999999'),
        ('1', ' a\u00a0', '3.5', '0', '2027-01-03 01:02:03'),
        ('2', 'a', '-1.115', '125.55', '1969-12-31 23:59:59.5'),
        ('25', NULL, '0.125', '7', '2025-01-06 12:00:00'),
        (NULL, 'b', NULL, NULL, NULL)
    ) AS v (a, b, c, d, e)
"""
EDGES = [
    r"""substr(s, n), substr(s, n, 8), substr(s, 2, n), substr(s, 0, 3), substr(s, -3, -2),
    left(s, n), trim(s), ltrim(s), rtrim(s), replace(s, '', 'x'), replace('a-b', s, 'x'),
    split_part(s, '-', n), split_part(s, NULL, 2), length(string_split(s, nullif('c', s))),
    contains(string_split(s, '-'), 'x'), regexp_matches(s, 'b$'), regexp_matches(s, '^[\w-]+$'),
    regexp_matches(s, 'z\b'), json_object('t', t, 'n', n)::VARCHAR""",
    """n // 3, f // 2, n // 0.7, floor(n) // 4, m::DECIMAL(9,2) / 3, round(f, 2), round(m, 1),
    f::INT, m::INT, f::DECIMAL(9,2), TRY_CAST(f AS INT), TRY_CAST(n * 100 AS TINYINT), t::TIME""",
    """date_diff('week', t, TIMESTAMP '2025-03-31 01:00:00'), date_trunc('months', t),
    date_diff('hours', t::DATE, DATE '2025-01-01'), t + INTERVAL (f) DAY, t + INTERVAL (n) SECOND,
    t::DATE + n * INTERVAL 1 DAY, INTERVAL 1 DAY + t::DATE, t::DATE - n::INT,
    t::TIME + INTERVAL 1 HOUR, strftime(t, '%Y %y %m %-m %d %-d %j %a %A %b %B %h %% it''s'),
    strftime(t, '%H %-H %I %-I %p %M %S.%f %g %T %c %x %X %G-W%V %u %w %U %W')""",
    """max_by(s, n), min_by(nullif(s, 'x-y-zé'), n), max_by(s, n) FILTER (WHERE n > 0),
    count_if(n > 99), count_if(n > 0) FILTER (WHERE n > 99), string_agg(f, ',' ORDER BY n),
    max(t)::VARCHAR, round(max(f) - 1, 2) || '%'""",
    """n, max_by(s, n) OVER (ORDER BY n), count_if(n > 0) OVER (PARTITION BY n),
    count(*) FILTER (WHERE n > 0) OVER (), min_by(s, n) FILTER (WHERE n > 0) OVER ()""",
]
TYPED_EDGES = ["m // 2, (n + m) // 2, floor(n)::VARCHAR", "sum(m) // count(*), sum(n > 0)"]
SPELLINGS = (
    " 2 ;2.5;1e2;1_000;300;12D;nan;yes;N;;x;2020/1/2 10:00;2020-01-02T10:00:00Z;2020-02-30 1"
)
READ_AS = ("TINYINT", "DOUBLE", "DECIMAL(9,2)", "BOOLEAN", "DATE", "TIMESTAMP", "TIME")


def on_trino(query, rows, *, typed=True):
    sample = Translator(str).query(rows)
    translator = Translator(lambda _: sample)
    if typed:
        translator.learn("presentation.sample", shown_types(COLUMNS))
    return sorted(cluster.ask(translator.query(query)), key=str)


def on_duckdb(query, rows):
    with duckdb.connect() as db:
        db.execute(f"CREATE SCHEMA presentation; USE presentation; CREATE TABLE sample AS {rows}")
        return sorted(db.execute(query).fetchall(), key=str)


@pytest.mark.parametrize("query", QUERIES)
def test_both_engines_agree(query):
    assert on_trino(query, ROWS) == on_duckdb(query, ROWS)


@pytest.mark.parametrize("listed", EDGES + TYPED_EDGES, ids=lambda listed: listed[:20])
def test_they_agree_at_the_edges_whether_or_not_types_are_known(listed):
    query = f"SELECT {listed} FROM sample"
    expected = on_duckdb(query, EDGE_ROWS)
    assert on_trino(query, EDGE_ROWS) == expected
    assert listed in TYPED_EDGES or on_trino(query, EDGE_ROWS, typed=False) == expected


def test_they_read_the_same_spellings():
    casts = ", ".join(f"TRY_CAST(s AS {kind})::VARCHAR" for kind in READ_AS)
    query = f"SELECT s, {casts} FROM sample"
    rows = f"SELECT unnest(string_split('{SPELLINGS}', ';')) AS s"
    assert on_trino(query, rows) == on_duckdb(query, rows)


@pytest.mark.parametrize("value", ["m // 2", "t + INTERVAL (f) SECOND", "(t - t)::VARCHAR"])
def test_what_depends_on_a_type_that_only_trino_knows_is_refused_there(value):
    with pytest.raises(Exception, match=r"TrinoUserError.*not known to mean the same on Trino"):
        on_trino(f"SELECT {value} FROM sample", EDGE_ROWS, typed=False)
