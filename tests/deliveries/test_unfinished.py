"""Uploads that were read too soon, snapshots in parts, and files that lose their records."""

import pytest

from tests.deliveries.stars import FACT, MEMBERS, dimension, fact, load, numbered
from tests.feeds.stars import variants


def cut(site, records, after):
    """Load a file that ends after some text, and then complete it."""
    path = site.deliver("sales", records, "2025-03-02.csv")
    whole = path.read_text()
    path.write_text(whole[: whole.index(after) + len(after)])
    site.load()
    path.write_text(whole)
    site.load()


@pytest.mark.parametrize("key", ["id", ()])
@variants("after", ["s2,25", "s2", "s2,2500\n"])
def test_a_completed_upload_replaces_its_beginning(site, key, after):
    fact(site, key)
    cut(site, "s1,10 / s2,2500 / s3,30", after)
    site.expect(FACT, "id amount \n s1 10 \n s2 2500 \n s3 30")
    assert site.rows("SELECT * FROM quality.quarantine") == []


def test_a_cut_value_leaves_no_version(site):
    dimension(site)
    load(site, "2025-03-01.csv", "s2,1")
    cut(site, "s1,10 / s2,2500", "s2,25")
    site.expect(MEMBERS, "id amount \n s1 10 \n s2 1 \n s2 2500")


def test_a_cut_snapshot_leaves_no_false_deletions(site):
    dimension(site, snapshot=True)
    load(site, "2025-03-01.csv", numbered(10))
    cut(site, numbered(9), "s5,1\n")
    site.expect(f"{MEMBERS} AND is_deleted", "id \n s9")
    assert site.value(f"SELECT count(*) FROM {MEMBERS}") == 11


def test_a_file_that_becomes_its_header_is_blocked_and_counted_if_accepted(site):
    fact(site, rewritten="replace")
    load(site, "all.csv", numbered(1000))
    site.deliver("sales", "", "all.csv")
    assert "sales/all.csv would delete 1,000 of the 1,000 rows" in site.blocked()
    assert site.load({"accept": "closed"}).counts["fact_sales"].deleted == 1000
    assert site.value("SELECT deleted FROM quality.batch_table WHERE batch_id = 3") == 1000


def test_files_with_one_date_are_parts_of_one_snapshot(site):
    dimension(site, snapshot=True)
    records = numbered(12)
    for day, listed in (("01", records), ("02", records[1:])):
        site.deliver("sales", listed[:4], f"2025-03-{day}/part-0.csv")
        load(site, f"2025-03-{day}/part-1.csv", listed[4:])
    site.expect(f"{MEMBERS} AND is_deleted", "id \n s0")


def test_a_part_that_comes_in_a_later_load_completes_its_snapshot(site):
    dimension(site, snapshot=True)
    records = numbered(12)
    load(site, "2025-03-01/part-0.csv", records)
    load(site, "2025-03-02/part-0.csv", records[:8])
    load(site, "2025-03-02/part-1.csv", records[8:])
    assert site.value(f"SELECT count(*) FROM {MEMBERS}") == 12
    site.expect(f"{MEMBERS} AND is_deleted", "id")
