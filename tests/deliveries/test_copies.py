"""Files that deliver nothing new: moved, compressed, sent again, or overlapping."""

import shutil

import pytest

from tests.deliveries.stars import FACT, MEMBERS, compress, dimension, fact, load, move
from tests.feeds.stars import variants

TIDYING = {
    "compressed": compress,
    "archived": lambda path: move(path, f"archive/{path.name}"),
    "archived by day": lambda path: move(path, f"archive/2025-03-01/{path.name}"),
    "suffixed": lambda path: move(path, f"{path.name}.done"),
    "backed up": lambda path: shutil.copy(path, f"{path}.bak"),
}
STATEMENT = {"key": (), "columns": "day date, amount int", "date": "day"}


@variants("tidy", TIDYING)
def test_tidying_a_published_file_delivers_nothing(site, tidy):
    fact(site)
    path = site.deliver("sales", "s1,10", "1.csv")
    site.load()
    load(site, "2.csv", "s1,99")
    TIDYING[tidy](path)
    assert site.load().status == "nothing new"
    site.expect(FACT, "amount \n 99")


def test_nor_does_it_double_a_fact_without_a_key(site):
    fact(site, key=())
    paths = [site.deliver("sales", f"s1,{n}") for n in range(len(TIDYING))]
    site.load()
    for tidy, path in zip(TIDYING.values(), paths, strict=True):
        tidy(path)
    assert site.load().status == "nothing new"
    assert site.value(f"SELECT count(*) FROM {FACT}") == len(paths)


def test_nor_does_it_make_a_version(site):
    dimension(site)
    paths = [site.deliver("sales", f"s1,{n}") for n in range(len(TIDYING))]
    load(site, "9.csv", "s1,99")
    before = site.snapshot()
    for tidy, path in zip(TIDYING.values(), paths, strict=True):
        tidy(path)
    site.load()
    assert site.snapshot() == before
    site.expect(f"{MEMBERS} AND is_current", "amount \n 99")


@pytest.mark.parametrize("name", ["1.csv", "again.csv"])
def test_a_copy_is_known_by_its_records(site, name):
    fact(site, key=())
    path = site.deliver("sales", "s1,10 / s2,20")
    site.load()
    path.with_name(name).write_bytes(b'amount,id\r\n20,"s2"\r\n10,s1\r\n')
    site.load()
    site.expect(FACT, "id \n s1 \n s2")


def test_a_copy_with_another_date_is_news_for_a_fact_with_a_key(site):
    fact(site, columns="id, status")
    for day, status in enumerate(["open", "held", "open"], 1):
        load(site, f"2025-03-0{day}.csv", f"O1,{status}")
    site.expect(FACT, "status \n open")


@pytest.mark.parametrize(("overlap", "total"), [("drop", 70), ("keep", 110)])
def test_statements_that_share_a_day_block_until_overlap_decides(site, overlap, total):
    fact(site, **STATEMENT)
    shared = "2025-03-02,20 / 2025-03-02,20"
    load(site, "a.csv", f"2025-03-01,10 / {shared}")
    site.deliver("sales", f"{shared} / 2025-03-03,20", "b.csv")
    reason = site.blocked()
    assert all(part in reason for part in ("a.csv line 3", "b.csv line 2", "overlap='drop'"))
    fact(site, **STATEMENT, overlap=overlap)
    site.load()
    assert site.value(f"SELECT sum(amount) FROM {FACT}") == total


def test_files_that_share_only_part_of_a_day_are_different_events(site):
    fact(site, **STATEMENT)
    load(site, "a.csv", "2025-03-02,20 / 2025-03-02,5")
    load(site, "b.csv", "2025-03-02,20 / 2025-03-02,7")
    assert site.value(f"SELECT sum(amount) FROM {FACT}") == 52
