"""What a mart may read, the order in which marts run, and what is said when one cannot."""

import pytest

from tests.harness import source
from warehouse import Audit, DeclarationError, Dimension, Fact, Mart, Query
from warehouse.cli.summary import summarize


def declare(site, *marts, audits=()):
    shop = Dimension("shop", source("outlets", "shop"), key="shop")
    sales = Fact("sales", source("sales", "id, day date, amount int"), date="day")
    site.declare([shop], [sales], marts=[Mart(*mart) for mart in marts], audits=audits)


def columns_of(site, table):
    return [row[0] for row in site.rows(f"DESCRIBE presentation.{table}")]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM dim_date",
        "FROM presentation.dim_audit",
        "SELECT * EXCLUDE (_batch) FROM dim_date",
        "SELECT * EXCLUDE (d.day) FROM fact_sales JOIN dim_date AS d USING (date_key) -- all",
        "SELECT d.*, 1 AS load_batch FROM dim_date AS d",
    ],
)
def test_a_star_in_a_mart_brings_no_bookkeeping_column(site, query):
    declare(site, ("all", query))
    site.load(sales="A,2025-01-01,1")
    site.load(sales="B,2025-01-02,1")
    for _ in range(2):
        columns = columns_of(site, "mart_all")
        assert columns == list(site.star.results[site.star.marts[0]])
        assert len(columns) > 5 and not [name for name in columns if name.startswith("_")]
        assert site.value("SELECT count(*) FROM presentation.mart_all")
        if site.value("SELECT count(*) FROM presentation.fact_sales") == 2:
            site.rollback()


def test_marts_run_in_the_order_that_they_need(site):
    declare(
        site,
        ("both", "SELECT a.n + b.n AS n FROM mart_twice AS a, presentation.MART_TOTAL AS b"),
        ("twice", "SELECT 2 * n AS n FROM mart_total"),
        ("total", "SELECT sum(amount) AS n FROM fact_sales"),
    )
    site.load(sales="A,2025-01-01,1")
    site.load(sales="B,2025-01-01,2")
    assert site.value("SELECT n FROM presentation.mart_both") == 9
    site.rollback()
    assert site.value("SELECT n FROM presentation.mart_both") == 3


def test_marts_that_read_each_other_are_refused(site):
    with pytest.raises(DeclarationError, match="Mart 'a' reads Mart 'b' reads Mart 'a'"):
        declare(site, ("a", "FROM mart_b"), ("b", "FROM mart_a"))


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("sales", "fact_sales"),
        ("stg_sales", "fact_sales"),
        ("outlets", "dim_shop"),
        ("dim_shops", "dim_shop"),
        ("total", "mart_total"),
        ("star.fact_sales", "fact_sales"),
    ],
)
def test_a_table_that_is_not_there_gets_the_name_that_works(site, wrong, right):
    total = ("total", "SELECT 1 AS n")
    with pytest.raises(DeclarationError, match=f"reads '{wrong}'.* Did you mean '{right}'"):
        declare(site, ("sales", f"SELECT count(*) AS n FROM {wrong}"), total)
    declare(site, ("sales", f"SELECT count(*) AS n FROM {right}"), total)


def test_a_query_is_told_to_add_the_source_that_it_joins():
    sales, shops = source("sales", "id, shop"), source("shops", "shop, city")
    query = "SELECT id, city FROM sales JOIN shops USING (shop)"
    with pytest.raises(DeclarationError, match=r"reads 'shops'.* Add it to sources=") as refusal:
        Query("placed", query, [sales])
    assert "sqlite" not in str(refusal.value)
    assert list(Query("placed", query, [sales, shops]).columns) == ["id", "city"]


def test_a_mart_that_fails_is_named_with_its_cause_and_no_file_is_blamed(site, capsys):
    marts = [("numbers", "SELECT CAST(id AS INTEGER) AS n FROM fact_sales")]
    marts.append(("next", "FROM mart_numbers"))
    declare(site, *marts, audits=[Audit("none", "SELECT n FROM mart_next")])
    site.deliver("sales", "A,2025-01-01,1")
    summarize(site.attempt(), as_json=False, dry_run=False)
    said = capsys.readouterr().out
    assert "Mart 'numbers': " in said and "Could not convert string 'A' to INT32" in said
    assert "Mart 'next': It was not run, because it reads mart_numbers" in said
    assert "Audit 'none': It was not run, because it reads mart_next" in said
    assert "\\n" not in said and "LINE" not in said and "skip" not in said
