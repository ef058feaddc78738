"""A table whose source is renamed or replaced, and files that no source reads."""

import pytest

from tests.deliveries.stars import FACT, fact, load
from tests.feeds.stars import variants
from tests.projects import Folder
from warehouse.problems import WrongCall

ASSETS = """
import pandera.polars as pa
from warehouse import Fact, Source, Warehouse

sales = Source("sales", pa.DataFrameSchema({"id": pa.Column(str)}), files="*.csv")
star = Warehouse(facts=[Fact("sales", sales)])
"""


@variants("key", [(), "id"])
def test_a_renamed_source_blocks_until_a_rebuild(site, key):
    fact(site, key)
    load(site, "1.csv", "s1,10 / s2,20")
    (site.project.landing / "sales").rename(site.project.landing / "orders")
    fact(site, key, name="orders")
    assert "`warehouse rebuild`" in site.blocked()
    site.load({"rebuild": True})
    site.expect(FACT, "id \n s1 \n s2")


def test_a_rebuild_from_a_new_source_lists_the_rows_that_it_would_lose(site):
    fact(site)
    load(site, "1.csv", "s1,10 / s2,20")
    fact(site, name="orders")
    site.deliver("orders", "s2,20 / s3,30")
    with pytest.raises(WrongCall, match=r"(?s)fact_sales.*'s1'"):
        site.attempt(rebuild=True, may_lose_rows=False)
    site.expect(FACT, "id \n s1 \n s2")


def test_files_that_no_source_reads_are_named(site):
    fact(site, files="*.csv")
    landing = site.project.landing
    site.deliver("sales", "s1,10")
    for name in ("sale/1.csv", "sales/2.txt", "sales/1.csv.bak", "sales/_SUCCESS", "loose.csv"):
        (landing / name).parent.mkdir(exist_ok=True)
        (landing / name).touch()
    (site.root / "assets.py").write_text(ASSETS)
    named = "No source reads landing/loose.csv, landing/sale/1.csv, landing/sales/2.txt. "
    for command in ("load", "status"):
        assert named in Folder(site.root, parts=()).warehouse(command)
