"""Descriptions, nullability and lineage of columns, in Dagster and in the tables' comments."""

import dagster as dg
import pandera.polars as pa
import pytest

from tests.harness import source
from tests.trino import cluster
from warehouse import DeclarationError, Dimension, Fact, Mart, Query, Reference, Source, Warehouse


def declare(site, amount="What was paid, in 'cents'"):
    columns = {"shop": pa.Column(str), "Amount": pa.Column(int, description=amount)}
    sales = Source("sales", pa.DataFrameSchema(columns | {"tax": pa.Column(int, nullable=True)}))
    gross = Query("gross", "SELECT shop, Amount, Amount + tax AS gross FROM sales", [sales])
    shop = Dimension("shop", source("shops", "shop, city"), key="shop")
    totals = """
        WITH dim_date AS (SELECT shop_key, city FROM presentation.dim_shop)
        SELECT city, sum(gross) AS total FROM fact_sales JOIN dim_date USING (shop_key) GROUP BY 1
    """
    site.declare(
        [shop],
        [Fact("sales", gross, references=[Reference(shop, "shop")])],
        marts=[Mart("totals", totals), Mart("top", "SELECT max(total) AS total FROM mart_totals")],
    )
    specs = site.star.definitions().resolve_all_asset_specs()
    return {spec.key.to_user_string(): spec for spec in specs}


def origins(spec):
    lineage = spec.metadata["dagster/column_lineage"].deps_by_column
    return {
        column: {f"{dep.asset_key.to_user_string()}.{dep.column_name}" for dep in deps}
        for column, deps in lineage.items()
    }


def test_each_column_is_traced_from_its_source_to_the_marts(site):
    specs = declare(site)
    assert origins(specs["stg_gross"])["gross"] == {"stg_sales.Amount", "stg_sales.tax"}
    assert origins(specs["fact_sales"])["shop_key"] == {"stg_gross.shop", "dim_shop.shop_key"}
    assert origins(specs["presentation/fact_sales"])["gross"] == {"fact_sales.gross"}
    assert origins(specs["presentation/mart_totals"]) == {
        "city": {"presentation/dim_shop.city"},
        "total": {"presentation/fact_sales.gross"},
    }
    parents = {
        mart: {dep.asset_key.path[-1] for dep in specs[f"presentation/{mart}"].deps}
        for mart in ("mart_totals", "mart_top")
    }
    assert parents == {"mart_totals": {"fact_sales", "dim_shop"}, "mart_top": {"mart_totals"}}


def test_descriptions_and_nullability_reach_the_column_schemas(site):
    for key, spec in declare(site).items():
        columns = {one.name: one for one in spec.metadata["dagster/column_schema"].columns}
        if key.endswith(("sales", "gross")):
            assert columns["Amount"].description == "What was paid, in 'cents'"
            assert not columns["Amount"].constraints.nullable
            assert (columns.get("tax") or columns["gross"]).constraints.nullable


def test_they_reach_the_comments_too_and_follow_the_schema(site):
    def comments():
        if site.url:
            view = site.engine.address.shown("presentation.fact_sales")
            return {name: text for name, *_, text in cluster.ask(f"SHOW COLUMNS FROM {view}")}
        listed = "SELECT lower(column_name), comment FROM duckdb_columns()"
        return dict(
            site.rows(f"{listed} WHERE schema_name = 'presentation' AND table_name = 'fact_sales'")
        )

    declare(site)
    site.load(sales="north,1,1")
    assert comments()["amount"] == "What was paid, in 'cents' (not null)"
    declare(site, "Net")
    site.load()
    assert (comments()["amount"], comments()["gross"]) == ("Net (not null)", "nullable")


def test_a_prefix_is_on_every_name(site):
    declare(site)
    definitions = site.star.definitions("emea/sales")
    dg.Definitions.validate_loadable(definitions)
    named = [*definitions.jobs, *definitions.sensors, *definitions.schedules]
    assert all(
        name.startswith("emea_sales_")
        for name in [*definitions.resources, *(one.name for one in named)]
    )
    assert {tuple(key.path[:2]) for key in definitions.resolve_all_asset_keys()} == {
        ("emea", "sales")
    }
    assert definitions.executor is None


def test_two_stars_cannot_share_a_folder(site):
    declare(site)
    other = Warehouse(facts=[Fact("hires", source("hires", "id"))], root=site.root)
    site.star.definitions("sales")
    with pytest.raises(DeclarationError, match="root= of its own"):
        other.definitions("people")
