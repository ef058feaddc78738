"""Staging through an object store. It needs `pip install s3fs 'moto[server]'`."""

import os
from urllib.parse import urlsplit

import pytest

from tests.harness import source
from tests.trino import cluster
from warehouse import Fact

pytestmark = cluster.needed


@pytest.fixture
def bucket(monkeypatch):
    """In a stand-in for S3, at the address that the cluster's Hive catalog has been given."""
    s3fs, moto = pytest.importorskip("s3fs"), pytest.importorskip("moto.server")
    endpoint = os.environ["WAREHOUSE_TEST_S3"]
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
    server = moto.ThreadedMotoServer("127.0.0.1", urlsplit(endpoint).port, verbose=False)
    server.start()
    files = s3fs.S3FileSystem(use_listings_cache=False)
    files.mkdir("lake")
    yield files
    server.stop()


def test_records_reach_the_cluster_through_a_bucket_and_leave_it(site, bucket, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_STAGING", "s3://lake/staging")
    site.declare(facts=[Fact("sales", source("sales", "sale, amount int"), key="sale")])
    site.load(sales="S1,10 / S2,many / S3,30")
    assert site.rows("SELECT sale, amount FROM presentation.fact_sales ORDER BY 1") == [
        ("S1", 10),
        ("S3", 30),
    ]
    assert site.value("SELECT source_line FROM quality.error") == 3
    assert bucket.find("lake") == []
