"""Rewritten files and repeated records, where several files speak of one key."""

import pytest

from tests.harness import source
from warehouse import Dimension, Fact, Reference

CURRENT = "presentation.dim_shop WHERE shop_key > 0 AND is_current"


def declare_shops(site, columns="id, city", **settings):
    shops = source("shops", columns, rewritten="replace")
    site.declare([Dimension("shop", shops, key="id", **settings)])


def load(site, *files):
    for name, records in files:
        site.deliver(site.star.sources[0].name, records, name)
        site.load()


def test_a_member_is_deleted_only_when_no_file_lists_it(site):
    declare_shops(site)
    load(site, ("a.csv", "1,Oslo"), ("b.csv", "1,Rome"), ("b.csv", ""))
    site.expect(CURRENT, "city is_deleted \n Oslo no")
    load(site, ("a.csv", ""))
    site.expect(CURRENT, "city is_deleted \n Oslo yes")


@pytest.mark.parametrize(
    ("columns", "record", "changed_at"),
    [("id", "1", None), ("id, changed date", "1,2025-01-01", "changed")],
)
def test_a_member_that_is_listed_again_is_no_longer_deleted(site, columns, record, changed_at):
    declare_shops(site, columns, changed_at=changed_at)
    load(site, ("a.csv", record), ("a.csv", ""), ("a.csv", record))
    site.expect(CURRENT, "id is_deleted \n 1 no")


def test_a_snapshot_that_is_rewritten_twice_undoes_no_newer_one(site):
    declare_shops(site, snapshot=True)
    load(site, ("a.csv", "1,Oslo / 2,Bern"), ("b.csv", "1,Rome / 2,Bern"))
    load(site, ("a.csv", "1,Oslo / 2,Lima"), ("a.csv", "1,Oslo / 2,Riga"))
    site.expect(CURRENT, "id city \n 1 Rome \n 2 Riga")


def test_a_repeat_of_the_published_row_ends_a_wait_in_quarantine(site):
    site.declare(facts=[Fact("sales", source("sales", "sale, amount int"), key="sale")])
    load(site, ("a.csv", "S1,10"), ("b.csv", "S1,x"), ("c.csv", "S1,10 / S2,20"))
    site.expect("quality.quarantine", "source_file")


def test_a_duplicate_in_a_rewritten_file_is_still_one_on_replay(site):
    site.declare(facts=[Fact("sales", source("sales", "sale, amount int"), key="sale")])
    load(site, ("a.csv", "S1,10 / S1,20"), ("a.csv", "S1,10 / S1,20 / S2,5"))
    site.load({"replay": ()})
    site.expect("presentation.fact_sales", "sale amount \n S1 10 \n S2 5")
    site.expect("quality.quarantine", "source_line \n 3")


@pytest.mark.parametrize("corrected", [True, False])
def test_a_key_twice_halts_even_if_its_second_line_was_rejected_before(site, corrected):
    shop = Dimension("shop", source("shops", "id"), key="id")
    at_shop = Reference(shop, "shop", not_found="reject")
    sales = source("sales", "sale, shop, amount int")
    site.declare(
        [shop], [Fact("sales", sales, key="sale", references=[at_shop], duplicates="halt")]
    )
    site.deliver("sales", "S1,A,10", "a.csv")
    site.load()
    site.load(shops="A", sales="S1,A,20" if corrected else "")
    site.deliver("sales", "S1,A,30 / S1,A,10", "a.csv")
    assert "'S1' is also on line 2" in site.blocked()
