"""What enters an old snapshot late holds until the next one that speaks of its member."""

import pytest

from tests.harness import shown, source
from warehouse import Dimension, Query, Reference

A = "presentation.dim_d WHERE id = 'A'"
DATED = {"from_path": {"day": r"(.*)\.csv"}}


def declare(site, records=None, **settings):
    records = records or source("d", "id, v int, day date", **DATED, **settings)
    site.declare([Dimension("d", records, key="id", snapshot=True, changed_at="day", type2=["v"])])


def load(site, day, records, name="d", others="B,1 / C,1"):
    site.deliver(name, f"{others} / {records}".removesuffix(" / "), f"2025-01-0{day}.csv")
    site.load()


def test_a_replayed_record_holds_until_the_next_snapshot_that_was_unchanged(site):
    declare(site)
    for day, record in enumerate(["A,1", "A,x", "A,1", ""], 1):
        load(site, day, record)
    declare(site, on_error={"v": "flag"})
    site.load({"replay": ()})
    site.expect(
        A,
        """
        v  day    is_deleted  valid_from  valid_to
        1  01-01  no          -           01-02
        .  01-02  no          01-02       01-03
        1  01-03  no          01-03       01-04
        1  01-04  yes         01-04       -
        """,
    )


@pytest.mark.parametrize("silent", ["A,x", ",1"])
def test_a_late_snapshot_holds_past_one_that_says_nothing_of_the_member(site, silent):
    declare(site)
    load(site, 2, silent)
    load(site, 3, "")
    load(site, 1, "A,1")
    site.expect(
        A,
        """
        v  day    is_deleted  valid_from  valid_to
        1  01-01  no          -           01-03
        1  01-03  yes         01-03       -
        """,
    )


def test_a_file_with_an_unreadable_key_brings_back_no_member_that_it_does_not_list(site):
    declare(site)
    load(site, 1, "A,1")
    load(site, 3, ",1")
    load(site, 2, "")
    site.expect(A, "is_deleted valid_from valid_to \n no - 01-02 \n yes 01-02 -")


def test_a_late_or_changed_join_bears_only_on_the_snapshots_that_have_it(site):
    joined = source("h", "id, v int, at date", key="id", changed_at="at")
    text = "SELECT l.id, v, day FROM l JOIN h ON h.id = l.h WHERE v > 0"
    declare(site, Query("q", text, [source("l", "id, h, day date", **DATED), joined]))
    site.load(h="H,1,2024-01-01")
    for day, header in enumerate("HIH", 1):
        load(site, day, f"A,{header}", "l", "B,H / C,H")
    for value, version in [(2, "2 no"), (0, "1 yes"), (3, "3 no")]:
        site.load(h=f"I,{value},2024-01-01")
        site.expect(
            A,
            f"""
            v is_deleted  valid_from  valid_to
            1 no          -           01-02
            {version}     01-02       01-03
            1 no          01-03       -
            """,
        )


def test_a_corrected_join_reaches_a_snapshot_that_is_overwritten_in_place(site):
    sources = [source("l", "id, h"), source("h", "id, v int", key="id")]
    records = Query("q", "SELECT l.id, v FROM l JOIN h ON h.id = l.h", sources)
    site.declare([Dimension("d", records, key="id", snapshot=True)])
    site.deliver("h", "H,1")
    for listed in ("A,H", "A,H / B,H"):
        site.deliver("l", listed, "all.csv")
        site.load()
    site.load(h="H,2")
    site.expect("presentation.dim_d WHERE d_key > 0", "id v is_deleted \n A 2 no \n B 2 no")


def test_a_replay_deletes_no_member_that_a_newer_undated_snapshot_lists(site):
    def declare(**settings):
        records = source("d", "id, v int, at date", **settings)
        site.declare([Dimension("d", records, key="id", snapshot=True, changed_at="at")])

    declare()
    for record in ("A,1,2025-01-01", "A,x,2025-01-05", "A,1,2025-01-01"):
        site.load(d=record)
    declare(on_error={"v": "flag"})
    site.load({"replay": ()})
    site.expect(A, "v is_deleted \n 1 no")


@pytest.mark.parametrize(("key", "is_deleted"), [("l.id", "yes"), ("upper(l.id) AS id", "no")])
@pytest.mark.parametrize("unheard", ["B,H,x", "B,I,1"])
def test_a_record_that_a_query_cannot_derive_spares_its_member_or_else_all(
    site, unheard, key, is_deleted
):
    sources = [source("l", "id, h, v int"), source("h", "id")]
    records = Query("q", f"SELECT {key}, v FROM l JOIN h ON h.id = l.h", sources)
    site.declare([Dimension("d", records, key="id", snapshot=True)])
    site.load(h="H", l="A,H,1 / B,H,1 / C,H,1")
    site.load(l=f"{unheard} / C,H,1")
    site.expect(
        "presentation.dim_d WHERE d_key > 0 AND is_current",
        f"id is_deleted \n A {is_deleted} \n B no \n C no",
    )


@pytest.mark.parametrize("select", ["SELECT l.id", "SELECT DISTINCT l.id", "SELECT upper(l.id) id"])
def test_a_line_that_where_leaves_out_deletes_no_member_that_another_line_lists(site, select):
    sources = [source("l", "id, h"), source("h", "id, v int", key="id")]
    records = Query("q", f"{select} FROM l JOIN h ON h.id = l.h WHERE v > 0", sources)
    site.declare([Dimension("d", records, key="id", snapshot=True, duplicates="first")])
    site.load(h="H,1 / I,1", l="A,H / A,I")
    site.load(l="A,H / A,I / B,I")
    for value in (0, -1):
        site.load(h=f"H,{value}")
        site.expect(A, "is_deleted \n no")


@pytest.mark.parametrize(
    ("files", "history"),
    [
        ("1=A,x 2=A,2 1=A,1", "1 no / 2 no"),
        ("1=A,1 2=,1 3=A,1 2=D,1", "1 no / 1 yes / 1 no"),
        ("1=A,1,9 2= 1=A,1", "1 no / 1 yes"),
        ("1=A,x 2=A,x 3= 1=A,1 2=A,2", "1 no / 2 no / 2 yes"),
        ("1=A,1 2=A,x 3=A,x 3=A,1 2=A,2", "1 no / 2 no / 1 no"),
        ("1=A,x 2= 1=A,y 1=A,1", "1 no / 1 yes"),
    ],
)
def test_a_mended_undated_snapshot_takes_its_old_place(site, files, history):
    site.declare([Dimension("d", source("d", "id, v int"), key="id", snapshot=True, type2=["v"])])
    for file in files.split():
        load(site, *file.split("="))
    found = site.rows(f"SELECT v, is_deleted FROM {A} ORDER BY valid_from")
    assert " / ".join(" ".join(map(shown, row)) for row in found) == history


def declare_with_parents(site):
    parent = Dimension("p", source("p", "id"), key="id")
    settings = {"references": [Reference(parent, "p", not_found="suspend")], "type2": ["v"]}
    members = Dimension("d", source("d", "id, v int, p"), key="id", snapshot=True, **settings)
    site.declare([parent, members])
    site.load(p="P")


def test_a_record_waits_on_when_the_next_snapshot_leaves_its_member_out(site):
    declare_with_parents(site)
    load(site, 1, "A,7,Q", others="B,1,P")
    load(site, 2, "", others="B,1,P")
    site.load(p="Q")
    site.expect(A, "v is_deleted is_current \n 7 no no \n 7 yes yes")


def test_a_mended_record_does_not_end_the_wait_of_a_newer_one(site):
    declare_with_parents(site)
    for day, record in [(1, "A,x,P"), (2, "A,2,Q"), (1, "A,1,P")]:
        load(site, day, record, others="B,1,P")
    site.load(p="Q")
    site.expect(A, "v is_current \n 1 no \n 2 yes")
