"""Rewritten files and repeated records, where several files speak of one key."""

import pytest

from tests.harness import source
from warehouse import Dimension, Fact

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
