"""A catalog that is absent, or of the wrong kind, is blamed on the setting that names it."""

from contextlib import closing
from dataclasses import replace

import pytest

from tests.trino import cluster
from warehouse.engines.trino.address import Address
from warehouse.engines.trino.client import Client
from warehouse.engines.trino.reader import open_reader
from warehouse.engines.trino.staging import StagingArea
from warehouse.problems import WrongCall

pytestmark = cluster.needed


@pytest.mark.parametrize("catalog", ["absent", "hive"])
def test_the_url_must_name_an_iceberg_catalog(catalog):
    with pytest.raises(WrongCall, match=f"no Iceberg catalog named {catalog}.*WAREHOUSE_ENGINE"):
        open_reader(replace(Address.parse(cluster.URL), catalog=catalog))


@pytest.mark.parametrize("catalog", ["absent", "iceberg"])
def test_staging_needs_a_hive_catalog(monkeypatch, catalog):
    monkeypatch.setenv("WAREHOUSE_STAGING_CATALOG", catalog)
    with (
        closing(Client(Address.parse(cluster.URL))) as client,
        pytest.raises(WrongCall, match=r"WAREHOUSE_STAGING_CATALOG.*sees hive"),
    ):
        StagingArea(client)
