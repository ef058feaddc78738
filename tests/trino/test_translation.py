"""Every statement of the load and the report is known to translate. This needs no cluster."""

import datetime as dt

import pytest

from tests.harness import Site, source
from warehouse import Audit, Bridge, Dimension, Fact, Mart, Query, Reference, seven_rules
from warehouse.engines.duckdb.session import DuckDB, DuckDBSession
from warehouse.engines.trino.dialect.translation import Translator
from warehouse.pipeline import upkeep
from warehouse.pipeline.erasure.erase import erase
from warehouse.pipeline.erasure.superseded import prune_log
from warehouse.problems import Problem
from warehouse.report.answers import answers
from warehouse.report.reading import Reading
from warehouse.star.references.resolution import Resolution


def translator():
    return Translator(lambda table: f"SELECT * FROM lake.{table}")


class Witness:
    """A DuckDB session or reader that notes the SQL that it is given."""

    def __init__(self, session, heard):
        self.session, self.heard = session, heard

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.session.close()

    def __getattr__(self, method):
        def call(*arguments, **options):
            if method == "remove":
                self.heard.add("SELECT 1 FROM {} WHERE {}".format(*arguments))
            if method in ("rows", "value", "scratch", "append", "replace", "define_view"):
                self.heard.add(arguments[-1])
            return getattr(self.session, method)(*arguments, **options)

        return call


def declare_everything(site):
    regions = source("regions", "id, parent text?")
    region = Dimension(
        "region",
        regions,
        key="id",
        snapshot=True,
        references=[Reference("self", "parent", role="up")],
    )
    customer = Dimension(
        "customer",
        source("customers", "id, region, email text!, at time, op", rewritten="replace"),
        key="id",
        changed_at="at",
        type2=["region"],
        deleted_when={"op": "D"},
        references=[Reference(region, "region", not_found="suspend")],
    )
    priced = Query(
        "priced",
        "SELECT s.*, s.amount * r.rate AS worth FROM sales s JOIN rates r USING (currency)",
        [
            source("sales", "sale, customer text?, at time, currency, amount money"),
            source("rates", "currency, rate float", key="currency"),
        ],
    )
    references = [Reference(customer, "customer")]
    sales = Fact(
        "sales", priced, key="sale", date="at", references=references, rules=seven_rules("worth")
    )
    shares = Bridge(
        "shares",
        source("shares", "customer, region, part float"),
        references=[*references, Reference(region, "region", not_found="unknown")],
        weight="part",
    )
    site.declare(
        [region, customer],
        [sales],
        bridges=[shares],
        marts=[Mart("total", "SELECT date_key, sum(worth) AS worth FROM fact_sales GROUP BY ALL")],
        audits=[Audit("small", "SELECT sale, worth FROM fact_sales WHERE worth > 1000")],
        timezone="Europe/Paris",
    )


def test_everything_that_the_load_says_is_known_to_translate(tmp_path, monkeypatch):
    heard = set()
    monkeypatch.setattr(
        DuckDB, "begin", lambda engine, folder: Witness(DuckDBSession(engine, folder), heard)
    )
    site = Site(tmp_path)
    declare_everything(site)
    site.deliver(
        "customers", "A,N,a,2025-01-01,U / A,S,a,2025-02-01,U / B,W,b,2025-01-01,U", "c.csv"
    )
    site.load(
        regions="N, / S,N / E,N",
        rates="EUR,1",
        sales="1,A,2025-01-05,EUR,5 / 1,A,2025-01-05,EUR,6 / 2,Z,2025-01-06,EUR,x / "
        "3,Y,2025-02-02,EUR,1 / 4,,2025-02-02,USD,1",
        shares="A,N,0.5 / A,W,0.5",
    )
    site.deliver(
        "customers", "A,N,a,2025-01-01,U / A,W,a,2025-01-03,U / C,N,a,2025-01-01,U", "c.csv"
    )
    site.load(regions="N, / S,N / W,S", rates="USD,2", sales="1,A,2025-01-05,EUR,7", shares="A,S,1")
    site.load({"replay": ()})
    site.load({"resolve": Resolution("customer", ("Y",), ("A",), "the same person")})
    site.load({"rebuild": True})
    site.blocked(sales="9,A,2025-02-03,EUR,5000")
    site.load({"accept": "it is right"})
    with Witness(site.engine.read(), heard) as reader:
        answers(Reading(reader), site.project, {})
    erase(site.star, site.project, site.engine, "customer", ["A"], "asked")
    site.rollback()
    site.load(sales="8,A,2025-02-03,EUR,1 / 7,A,x,x,x,x")
    upkeep.prune(site.project, site.engine, dt.datetime(2999, 1, 1))
    prune_log(site.star, site.project, site.engine)
    assert len(heard) > 200
    refused = set()
    for statement in heard:
        try:
            translator().query(statement)
        except Problem as problem:
            refused.add(str(problem))
    assert not refused


@pytest.mark.parametrize(
    "query",
    [
        "SELECT try_strptime(a, '%d') FROM t",
        "SELECT my_macro(a) FROM t",
        "SELECT median(a) FROM t",
        "SELECT CAST(a AS HUGEINT) FROM t",
        "SELECT timezone('UTC', a) FROM t",
        "SELECT * EXCLUDE (a) FROM t",
        "SELECT * FROM t ASOF JOIN u ON t.a >= u.a",
        "SELECT * FROM t UNION ALL BY NAME SELECT * FROM u",
        "SELECT * FROM read_csv('a.csv')",
        "SELECT * FROM (UNPIVOT t ON a, b)",
        "SELECT max_by(a, b, 2) FROM t",
        "SELECT arg_max_null(a, b) FROM t",
        "SELECT string_agg(a, ',') FROM t",
        "SELECT string_agg(a, ',' ORDER BY b) OVER () FROM t",
        "SELECT lag(a::INT, 1, 0.5) OVER () FROM t",
        "SELECT a::TIMESTAMP(0) FROM t",
        "SELECT strftime(a, '%z') FROM t",
        "SELECT strftime(a, b) FROM t",
        "SELECT date_diff('decade', a, b) FROM t",
        "SELECT a + INTERVAL '1.5 hours' FROM t",
        "SELECT a + INTERVAL (b::DOUBLE) SECOND FROM t",
        "SELECT a + 1.5 * INTERVAL 1 MONTH FROM t",
        "SELECT (a - TIMESTAMP '2025-01-01')::VARCHAR FROM t",
        "SELECT regexp_matches(a, '[[:alpha:]]') FROM t",
        "SELECT regexp_matches(a, b) FROM t",
        "SELECT json_object(a, 1) FROM t",
    ],
)
def test_what_is_not_known_to_translate_is_refused(query):
    with pytest.raises(Problem, match="not known to mean the same on Trino"):
        translator().query(query)


def test_whole_numbers_are_divided_with_no_test_of_their_type():
    typed = translator()
    typed.learn("presentation.t", {"n": "bigint", "m": "decimal(9,2)"})
    assert "typeof" not in typed.query("SELECT (max(n) % 1000 + 1) // 10 FROM t")
    assert "typeof" in typed.query("SELECT n // 2 FROM (SELECT n FROM t UNION SELECT m FROM t)")


def test_a_bare_name_is_a_presented_table_unless_with_defines_it():
    translated = translator().query("WITH t AS (SELECT * FROM t) SELECT * FROM t, quality.t AS q")
    assert translated.count("lake.presentation.t") == translated.count("lake.quality.t") == 1
