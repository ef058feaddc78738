"""Readers' views have only types that Iceberg has, since some catalogs refuse any other."""

import re
from contextlib import closing

import pandera.polars as pa
import polars as pl

from tests.harness import source
from tests.trino import cluster
from warehouse import Dimension, Fact, HasRows, Mart, Reference, Source
from warehouse.engines.trino.address import Address
from warehouse.engines.trino.client import Client

pytestmark = cluster.needed

ICEBERG = r"boolean|integer|bigint|real|double|decimal\(.*|date|time(stamp)?\(6\)|varchar(\(\d+\))?"


def test_narrow_integers_are_shown_as_integers(site):
    columns = {"shop": pa.Column(int), "tills": pa.Column(pl.Int16), "floors": pa.Column(pl.Int8)}
    shop = Dimension("shop", Source("shops", pa.DataFrameSchema(columns)), key="shop")
    sales = source("sales", "shop int, day date")
    fact = Fact("sales", sales, date="day", references=[Reference(shop, "shop")], rules=[HasRows()])
    marts = [
        Mart("narrow", "SELECT floors, CAST(shop AS TINYINT) AS shop FROM dim_shop"),
        Mart("days", "SELECT * FROM dim_date"),
    ]
    site.declare([shop], [fact], marts=marts)
    site.load(shops="7,3,2", sales="7,2025-01-01")
    address = Address.parse(site.url)
    with closing(Client(address)) as client:
        shown = client.rows(
            f"""
            SELECT c.table_name, c.column_name, c.data_type
            FROM {address.catalog}.information_schema.columns AS c
            JOIN {address.catalog}.information_schema.views AS v
              ON v.table_schema = c.table_schema AND v.table_name = c.table_name
            WHERE starts_with(c.table_schema, '{address.prefix}')
            """
        )
    assert [column for column in shown if not re.fullmatch(ICEBERG, column[2])] == []
    assert {("members_shop", "floors", "integer"), ("mart_narrow", "shop", "integer")} <= {*shown}
    assert site.rows("SELECT * FROM presentation.mart_narrow WHERE shop = 7") == [(2, 7)]
    assert site.value("SELECT year FROM presentation.mart_days WHERE date_key = 20250101") == 2025
