"""Which of two deliveries is the later, where they disagree about a key."""

import datetime as dt
import os

import pytest

from tests.deliveries.stars import FACT, MEMBERS, dimension, fact, load
from tests.feeds.stars import variants
from warehouse.pipeline import upkeep


@pytest.mark.parametrize(
    ("earlier", "later", "order"),
    [
        ("31-01-2025.csv", "01-02-2025.csv", "%d-%m-%Y"),
        ("m.csv", "m-corrected.csv", "arrival"),
        ("east.csv", "west.csv", "name"),
    ],
)
def test_names_that_do_not_say_which_is_later_block_until_order_does(site, earlier, later, order):
    fact(site)
    load(site, "first.csv" if order != "%d-%m-%Y" else "01-01-2025.csv", "s0,1")
    site.deliver("sales", "s1,99", later)
    os.utime(site.deliver("sales", "s1,10", earlier), (0, 0))
    reason = site.blocked()
    assert all(
        part in reason for part in (f"{earlier} line 2", f"{later} line 2", "'s1'", "order=")
    )
    fact(site, order=order)
    site.load()
    site.expect(FACT, "id amount \n s0 1 \n s1 99")


def test_files_that_do_not_disagree_need_no_order(site):
    fact(site)
    site.deliver("sales", "s1,10 / s2,20", "east.csv")
    load(site, "west.csv", "s1,10 / s3,30")
    site.expect(FACT, "id \n s1 \n s2 \n s3")


def test_several_late_files_take_their_places(site):
    fact(site)
    load(site, "2025-03-01.csv", "s1,99")
    site.deliver("sales", "s1,20", "2025-02-01.csv")
    load(site, "2025-01-01.csv", "s1,10")
    site.expect(FACT, "amount \n 99")


def test_every_pair_that_disagrees_must_have_an_order(site):
    fact(site)
    site.deliver("sales", "s1,10 / s2,1", "a.csv")
    site.deliver("sales", "s1,10 / s3,1", "b1.csv")
    site.deliver("sales", "s1,99", "b2.csv")
    assert "sales/a.csv line 2" in site.blocked()


def test_within_one_load_names_that_differ_in_one_number_go_by_it(site):
    fact(site)
    site.deliver("sales", "s1,99", "export_10.csv")
    load(site, "export_9.csv", "s1,10")
    site.expect(FACT, "amount \n 99")
    load(site, "export_8.csv", "s1,5")
    site.expect(FACT, "amount \n 5")


@variants(
    ("earlier", "later", "order"),
    [
        ("2025-01-01.csv", "2025-02-01.csv", None),
        ("31-01-2025.csv", "01-02-2025.csv", "%d-%m-%Y"),
        ("9.csv", "10.csv", "name"),
        ("2025/1/31/all.csv", "2025/02/01/all.csv", None),
        ("s_20250101T0900.csv", "s_20250101T1000.csv", None),
    ],
    3,
)
def test_a_file_that_comes_late_takes_its_place(site, earlier, later, order):
    fact(site, order=order)
    load(site, later, "s1,99")
    load(site, earlier, "s1,10 / s2,20")
    site.expect(FACT, "id amount \n s1 99 \n s2 20")


def test_a_late_file_is_earlier_history(site):
    dimension(site)
    load(site, "2025-02-01.csv", "s1,99")
    load(site, "2025-01-01.csv", "s1,10")
    site.expect(MEMBERS, "amount is_current \n 10 no \n 99 yes")


def test_a_path_without_the_declared_date_blocks(site):
    fact(site, order="%d-%m-%Y")
    site.deliver("sales", "s1,10", "latest.csv")
    assert "sales/latest.csv: Its path has no date of the form" in site.blocked()


@variants("broken", ["s1,1O", "s1,10,oops"])
def test_a_mended_record_takes_the_place_of_the_rejected_one(site, broken):
    fact(site)
    load(site, "1.csv", f"{broken} / s2,20")
    load(site, "2.csv", "s1,99")
    load(site, "1.csv", "s1,10 / s2,20")
    site.expect(FACT, "id amount \n s1 99 \n s2 20")


def test_a_clock_that_goes_back_blocks_until_a_rollback(site):
    dimension(site)
    today = dt.datetime.now(dt.UTC).replace(tzinfo=None)
    load(site, "1.csv", "s1,10")
    load(site, "2.csv", "s1,20", now=today + dt.timedelta(days=365))
    site.deliver("sales", "s1,30", "3.csv")
    assert "`warehouse rollback`" in site.blocked()
    site.rollback()
    upkeep.bring_back(site.project, site.engine, "sales", "2.csv")
    site.load()
    site.expect(MEMBERS, "amount is_current \n 10 no \n 20 no \n 30 yes")
    latest = site.value(f"SELECT max(valid_from) FROM {MEMBERS}")
    assert latest < today + dt.timedelta(hours=1)
