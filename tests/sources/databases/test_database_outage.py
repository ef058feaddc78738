"""The file sensors go on trying while a database blocks the batch, but not while a file does."""

import pytest

from tests.daemon.test_ticks import site  # noqa: F401 (one with a clock, and sensors)
from tests.harness import source
from warehouse import Fact, Postgres
from warehouse.orchestration import sensors


@pytest.fixture
def shop(site, monkeypatch):  # noqa: F811
    rates = source("rates", "rate int", database=Postgres("RATES", query="SELECT 1 AS rate"))
    sales = source("sales", "amount int", error_limit=0)
    site.declare(facts=[Fact("rates", rates), Fact("sales", sales)])
    monkeypatch.delenv("RATES", raising=False)
    return site


def test_the_sensors_try_again_until_the_database_is_back(shop, postgres_url, monkeypatch):
    monkeypatch.setenv("RATES", postgres_url.replace("loader:", "loader:wrong"))
    assert "cannot be reached" in shop.blocked(sales="1")
    shop.wait()
    keys = [shop.tick()["new_deliveries"]]
    shop.blocked()
    assert shop.tick()["new_deliveries"] == keys[0]  # The daemon starts one run for one key.
    for seconds in (sensors.DATABASE_RETRY_SECONDS, 86_400, sensors.RETRY_SECONDS):
        shop.wait(seconds)
        keys.append(shop.tick()["new_deliveries"])
    assert len(set(keys)) == 4
    monkeypatch.setenv("RATES", postgres_url)
    shop.load()
    assert not shop.tick()


def test_they_wait_for_a_change_if_a_file_blocks_the_batch_too(shop):
    shop.blocked(sales="many")
    shop.wait(sensors.RETRY_SECONDS)
    assert not shop.tick()
