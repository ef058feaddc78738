"""What random histories have found wrong in how files are taken, each cut down to its cause."""

from datetime import datetime

import pandera.polars as pa
import pytest

from tests.harness import source
from warehouse import Dimension, Fact, Source
from warehouse.pipeline import upkeep
from warehouse.pipeline.erasure.superseded import prune_log
from warehouse.quality.quarantine import Correction, Selection


def declare(site, key="id", **settings):
    site.declare([], [Fact("sales", source("sales", "id, amount int", **settings), key=key)])


def sales(site):
    return site.rows("SELECT id, amount FROM presentation.fact_sales ORDER BY 1, 2")


def test_a_move_that_is_noticed_under_a_wrong_clock_dates_no_later_version(site):
    site.declare([Dimension("customer", source("customers", "id, city"), key="id", type2=["city"])])
    file = site.deliver("customers", "A,Oslo")
    site.load({"now": datetime(2025, 3, 1)})
    file.rename(file.with_name("1.csv.done"))
    assert site.load({"now": datetime(2026, 3, 2)}).status == "nothing new"
    site.load({"now": datetime(2025, 3, 3)}, customers="A,Rome")
    site.expect(
        "presentation.dim_customer WHERE id = 'A'",
        """
        city  valid_from  valid_to
        Oslo  -           03-03
        Rome  03-03       -
        """,
    )


@pytest.mark.parametrize("since", ["another screen", "a replay", "a fix"])
def test_a_copy_is_known_whatever_has_become_of_the_rejected_records(site, since):
    def declare_screen(least):
        columns = {"id": pa.Column(str), "amount": pa.Column(int, pa.Check.ge(least))}
        site.declare([], [Fact("sales", Source("sales", pa.DataFrameSchema(columns)))])

    declare_screen(0)
    site.load(sales="S1,1 / S2,2 / S3,-3")
    if since == "a fix":
        fix = Correction(Selection.at("sales/1.csv:4"), "asked", {"amount": "3"})
        site.load({"correction": fix})
    else:
        declare_screen(-5)
        site.load({"replay": ()} if since == "a replay" else {})
    before = sales(site)
    site.load(sales="S3,-3 / S2,2 / S1,1")
    assert sales(site) == before


@pytest.mark.parametrize("is_moved_first", [True, False])
def test_a_rewrite_that_is_rolled_back_and_moved_comes_back_as_a_rewrite(site, is_moved_first):
    declare(site, key=(), rewritten="replace")
    for records in ("S1,1 / S2,2", "S1,1 / S2,3"):
        file = site.deliver("sales", records, "all.csv")
        site.load()
    file.rename(file.with_name("all.csv.done"))
    if is_moved_first:
        site.load()
    site.rollback()
    assert site.load().status == "nothing new" and sales(site) == [("S1", 1), ("S2", 2)]
    upkeep.bring_back(site.project, site.engine, "sales", "all.csv.done")
    site.load()
    assert sales(site) == [("S1", 1), ("S2", 3)]


def prune(site):
    upkeep.prune(site.project, site.engine, datetime(9000, 1, 1))
    prune_log(site.star, site.project, site.engine)


def test_prune_keeps_the_record_that_a_withdrawal_would_bring_back(site):
    declare(site, rewritten="replace")
    site.load(sales="S1,10")
    site.load(sales="S1,99 / S2,2")
    prune(site)
    site.deliver("sales", "S2,2", "2.csv")
    site.load()
    assert sales(site) == [("S1", 10), ("S2", 2)]


def test_a_pruned_file_that_grows_merges_its_lines_in_their_order(site):
    site.declare([], [Fact("sales", source("sales", "id, amount int?"), key="id", partial=True)])
    site.load(sales="S1,1 / S1,2")
    prune(site)
    site.deliver("sales", "S1,1 / S1,2 / S2,3", "1.csv")
    site.load()
    assert sales(site) == [("S1", 2), ("S2", 3)]


def test_a_copy_is_known_after_its_original_has_been_pruned(site):
    site.declare(facts=[Fact("sales", source("sales", "item, amount int"))])
    site.load(sales="tea,1 / jam,many")
    prune(site)
    site.load(sales="jam,many / tea,1")
    site.expect("presentation.fact_sales", "item amount \n tea 1")
