"""A warehouse that the release of format 1 wrote, with every kind of table, migrates whole.

On DuckDB it is a stored file. On Trino the release is taken from git, and writes it on the spot.
"""

import lzma
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path

from tests.formats import every_kind
from tests.harness import Site
from tests.projects import REPOSITORY
from warehouse.layout import FORMAT_VERSION
from warehouse.pipeline import upkeep

RELEASE = "c73f817"
WRITE = """
import runpy, sys
from pathlib import Path
from tests.harness import Site
script, site = runpy.run_path(sys.argv[1]), Site(Path(sys.argv[2]), sys.argv[3])
script["declare"](site)
script["fill"](site)
"""
TABLES = "dim_region dim_customer dim_product fact_sales fact_visits fact_orders bridge_shares"
TABLES = [f"presentation.{name}" for name in (*TABLES.split(), "mart_total")]
WAITING = ["quality.quarantine", "quality.suspense"]
KEPT = [*TABLES, *WAITING, "quality.error", "ledger.set_aside"]
KEPT += ["history.dim_customer", "history.fact_sales", "history.fact_orders"]
LATER = {"now": datetime(2025, 3, 8)}


def as_released(site, scratch):
    every_kind.declare(site)
    if not site.url:
        site.project.data.mkdir()
        stored = Path(__file__).with_name("every_kind_1.duckdb.xz")
        site.project.database.write_bytes(lzma.decompress(stored.read_bytes()))
        return
    subprocess.run(
        ["git", "archive", "-o", scratch / "old.tar", RELEASE], cwd=REPOSITORY, check=True
    )
    shutil.unpack_archive(scratch / "old.tar", scratch)
    arguments = every_kind.__file__, site.root, site.url
    subprocess.run([sys.executable, "-c", WRITE, *arguments], cwd=scratch, check=True)
    shutil.rmtree(site.project.landing)


def everything(site):
    return {name: sorted(site.rows(f"SELECT * FROM {name}"), key=repr) for name in KEPT}


def meaning(site):
    """The star by natural keys, and what waits, so that two warehouses can be compared."""
    queries = [
        "SELECT id, parent, name, valid_from, is_current, is_deleted FROM dim_region",
        "SELECT id, email, born, city, valid_from, valid_to, is_placeholder, is_deleted"
        " FROM dim_customer",
        "SELECT code, price FROM dim_product",
        "SELECT sale, amount, city, price FROM fact_sales JOIN dim_customer USING (customer_key)"
        " JOIN dim_product USING (product_key)",
        "SELECT minutes, city FROM fact_visits JOIN dim_customer USING (customer_key)",
        "SELECT number, state FROM fact_orders",
        "SELECT code, region, part FROM bridge_shares",
        "SELECT * FROM mart_total",
        *(f"SELECT source, source_file, source_line FROM {name}" for name in WAITING),
    ]
    for name in TABLES:
        queries = [query.replace(f" {name.split('.')[1]}", f" {name}") for query in queries]
    return [sorted(site.rows(query), key=repr) for query in queries]


def test_nothing_is_lost_and_every_batch_can_still_be_undone(site, tmp_path_factory):
    as_released(site, tmp_path_factory.mktemp("release"))
    before = everything(site)
    assert site.verify() == {}
    assert site.value("SELECT version FROM ledger.format") == 1

    site.deliver("orders", "O9,open,2025-03-08", "9.csv")
    upkeep.skip(site.project, site.engine, "orders", "9.csv", "the first command that writes")
    assert site.value("SELECT version FROM ledger.format") == FORMAT_VERSION
    after = everything(site)
    after["ledger.set_aside"] = [row for row in after["ledger.set_aside"] if "9.csv" not in row]
    assert after == before
    site.load(LATER | {"rebuild": True})
    assert [everything(site)[name] for name in TABLES] == [before[name] for name in TABLES]

    twin = Site(tmp_path_factory.mktemp("twin"))
    every_kind.declare(twin)
    every_kind.fill(twin)
    for _ in range(site.value("SELECT count(*) FROM quality.batch WHERE batch_id > 5")):
        site.rollback()
    for _ in range(3):
        assert meaning(site) == meaning(twin)
        site.rollback()
        twin.rollback()
    assert meaning(site) == meaning(twin)
    assert site.verify() == {}
