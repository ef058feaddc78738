"""A load that is cut short leaves the old star, and the next one succeeds."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import Site, source
from tests.trino import cluster
from warehouse import Fact
from warehouse.engines.trino.session import TrinoSession
from warehouse.problems import Problem

pytestmark = cluster.needed

SALES = "presentation.fact_sales"


def declare(site):
    site.declare(facts=[Fact("sales", source("sales", "sale, amount int"), key="sale")])


def after_writing_facts(act):
    """An `append` that acts once old facts have been removed, and new ones added."""
    append = TrinoSession.append

    def append_and_act(session, table, *rest):
        count = append(session, table, *rest)
        if table == SALES:
            act()
        return count

    return append_and_act


@pytest.fixture
def site(site):
    declare(site)
    site.load(sales="S1,1 / S2,2")
    site.deliver("sales", "S2,20 / S3,30")
    return site


def expect_recovery(site):
    query = f"SELECT sale, amount FROM {SALES} ORDER BY sale"
    assert site.rows(query) == [("S1", 1), ("S2", 2)]
    site.load()
    assert site.rows(query) == [("S1", 1), ("S2", 20), ("S3", 30)]
    store = site.engine.address.schema("warehouse_store")
    assert not cluster.ask(f"SHOW TABLES FROM {store} LIKE 'work%'")


def test_killing_the_loader(site):
    command = [sys.executable, "-m", "tests.trino.test_kills", site.root, site.url]
    assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode == -signal.SIGKILL
    expect_recovery(site)


@pytest.mark.skipif("WAREHOUSE_TEST_WORKER" not in os.environ, reason=cluster.ABSENT)
def test_killing_the_worker(site, monkeypatch):
    worker = Path(os.environ["WAREHOUSE_TEST_WORKER"])
    killed = []

    def kill():
        killed.append(int((worker / "pid").read_text()))
        os.kill(killed[0], signal.SIGKILL)

    try:
        with monkeypatch.context() as patch, pytest.raises(Problem, match="Trino could not run"):
            patch.setattr(TrinoSession, "append", after_writing_facts(kill))
            site.attempt()
    finally:
        if killed:
            subprocess.run([worker / "start"], check=True)
            cluster.wait_for_nodes()
    expect_recovery(site)


if __name__ == "__main__":
    doomed = Site(Path(sys.argv[1]), sys.argv[2])
    declare(doomed)
    TrinoSession.append = after_writing_facts(lambda: signal.raise_signal(signal.SIGKILL))
    doomed.attempt()
