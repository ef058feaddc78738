"""Snapshots give the history of what each file finally says, however late that becomes known."""

import random

import pytest

from tests.harness import Site, shown, source
from tests.model.seeds import SEEDS
from warehouse import Dimension, Query

DATED = {"from_path": {"day": r"\d{4}-\d\d-\d\d"}}


def history(files):
    """A file is what it says of each member (None for nothing), and whether it is whole."""
    versions, now = [], {}
    for day, (said, is_whole) in sorted(files.items()):
        for key in "ABC":
            before = now.get(key)
            if said.get(key):
                now[key] = said[key], False
            elif key not in said and is_whole and before:
                now[key] = before[0], True
            if now.get(key) != before:
                versions.append((key, *now[key], day if before else "-"))
    return versions


def compare(site, files, *, is_dated=True):
    found = site.rows(
        "SELECT id, v, is_deleted, valid_from FROM presentation.dim_d WHERE d_key > 0 ORDER BY 1, 4"
    )
    found = [(key, shown(v), is_deleted, shown(start)) for key, v, is_deleted, start in found]
    expected = sorted(history(files), key=lambda version: (version[0], version[3]))
    width = 4 if is_dated else 3
    assert [row[:width] for row in found] == [row[:width] for row in expected]


def declare(site, records, *, is_dated=True):
    dating = {"changed_at": "day"} if is_dated else {}
    site.declare([Dimension("d", records, key="id", snapshot=True, type2=["v"], **dating)])


def some(chance, values):
    return {key: chance.choice(values) for key in chance.sample("ABC", chance.randint(1, 3))}


def land(site, name, day, listed, more=()):
    site.deliver(name, [*map(",".join, listed.items()), *more], f"2025-{day}.csv")


@pytest.mark.parametrize("seed", SEEDS)
def test_files_in_any_order_and_a_replay(tmp_path, seed):
    chance, site, files = random.Random(seed), Site(tmp_path), {}
    declare(site, source("d", "id, v int, day date", **DATED))
    for day in chance.sample([f"01-0{n}" for n in range(1, 7)], 6):
        listed, is_whole = some(chance, "112x"), chance.random() < 0.7
        land(site, "d", day, listed, [] if is_whole else [",1"])
        files[day] = {key: None if v == "x" else v for key, v in listed.items()}, is_whole
        if chance.random() < 0.7:
            site.load({"accept": "few members"})
            compare(site, files)
    site.load({"accept": "few members"})
    declare(site, source("d", "id, v int, day date", on_error={"v": "flag"}, **DATED))
    site.load({"replay": ()})
    for said, _ in files.values():
        said |= {key: "." for key, value in said.items() if value is None}
    compare(site, files)


@pytest.mark.parametrize("is_dated", [True, False])
@pytest.mark.parametrize("seed", SEEDS)
def test_joined_rows_that_come_late_or_are_corrected(tmp_path, seed, is_dated):
    chance, site = random.Random(seed), Site(tmp_path)
    lines = source("l", "id, h, day date", **DATED) if is_dated else source("l", "id, h")
    text = "SELECT l.*, v FROM l JOIN h ON h.id = l.h WHERE v <> 'out'"
    declare(site, Query("q", text, [lines, source("h", "id, v")]), is_dated=is_dated)
    days, headers, landed = [f"01-0{n}" for n in range(1, 9)], {}, {}
    days = chance.sample(days, len(days)) if is_dated else days
    for day in days:
        if not headers or chance.random() < 0.5:
            news = {h: chance.choice(["P", "P", "Q", "out"]) for h in chance.sample("HIJ", 2)}
            site.deliver("h", [*map(",".join, news.items())])
            headers |= news
        if chance.random() < 0.7:
            listed = some(chance, "HIJ")
            land(site, "l", day, listed)
            landed[day] = listed
        site.load({"accept": "few members"})
        files = {
            day: ({k: headers.get(h) for k, h in listed.items() if headers.get(h) != "out"}, True)
            for day, listed in landed.items()
        }
        compare(site, files, is_dated=is_dated)
