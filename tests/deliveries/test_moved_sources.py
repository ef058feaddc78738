"""A table whose source is renamed or replaced, and files that no source reads."""

import pytest

from tests.deliveries.stars import FACT, fact, load
from warehouse.problems import WrongCall


@pytest.mark.parametrize("key", ["id", ()])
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
    with pytest.raises(WrongCall, match=r"fact_sales.*'s1'"):
        site.attempt(rebuild=True, may_lose_rows=False)
    site.expect(FACT, "id \n s1 \n s2")
