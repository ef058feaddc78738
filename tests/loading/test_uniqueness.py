"""Unique columns and the levels of a hierarchy hold across loads."""

import pytest

from tests.harness import source
from warehouse import Dimension, Fact, Query, Reference

DATED = {"from_path": {"day": r"(.*)\.csv"}}
PEOPLE = "presentation.dim_person WHERE person_key > 0 AND is_current AND NOT is_deleted"


def declare_people(site, columns="", on_error=None, **settings):
    people = source("people", f"id, email text?!{columns}", on_error=on_error)
    site.declare([Dimension("person", people, key="id", **settings)])


def test_a_value_stays_with_the_member_that_has_it(site):
    declare_people(site)
    site.load(people="1,a / 2,")
    site.load(people="3,a / 4,")
    site.load(people="5,a")
    site.expect(PEOPLE, "id email \n 1 a \n 2 . \n 4 .")
    site.expect("quality.quarantine", "source_record_id \n 3 \n 5")
    assert site.events("message")[-1] == ("email 'a' must be unique, and already belongs to '1'.",)


def test_members_may_swap_values_and_take_one_that_was_given_up(site):
    declare_people(site, type2=["email"])
    site.load(people="1,a / 2,b")
    site.load(people="1,b / 2,a")
    site.deliver("people", "1,c")
    site.load(people="3,b")
    site.expect(PEOPLE, "id email \n 1 c \n 2 a \n 3 b")
    assert site.events() == []


@pytest.mark.parametrize(
    ("files", "people"),
    [(["2,a", "1,b", "3,a"], "1 b \n 3 a"), (["1,b", "2,a", "1,a"], "1 b \n 2 a")],
)
def test_a_batchs_files_claim_values_as_if_each_had_its_own_load(site, files, people):
    declare_people(site)
    site.load(people="1,a")
    for records in files:
        site.deliver("people", records)
    site.load()
    site.expect(PEOPLE, f"id email \n {people}")
    site.load({"rebuild": True})
    site.expect(PEOPLE, f"id email \n {people}")


def test_a_rejected_change_frees_no_value(site):
    declare_people(site)
    site.load(people="1,a / 2,b / 3,c")
    site.load(people="2,a / 3,b")
    site.expect(PEOPLE, "id email \n 1 a \n 2 b \n 3 c")
    site.expect("quality.quarantine", "source_record_id \n 2 \n 3")


def test_a_late_record_of_the_past_may_hold_a_value_that_is_now_anothers(site):
    declare_people(site, ", changed date", changed_at="changed", type2=["email"])
    site.load(people="1,b,2025-02-01 / 2,a,2025-03-01")
    site.load(people="1,a,2025-01-01")
    site.expect(PEOPLE, "id email \n 1 b \n 2 a")
    assert site.events() == []


def test_a_deleted_member_frees_its_value(site):
    declare_people(site, ", op", deleted_when={"op": "D"})
    site.load(people="1,a,I")
    site.load(people="1,,D / 2,a,I")
    site.expect(PEOPLE, "id email \n 2 a")


def test_a_member_that_leaves_a_snapshot_frees_its_value(site):
    declare_people(site, snapshot=True)
    site.load(people="1,a / 2,b / 3,c")
    site.load(people="2,b / 3,c / 4,a")
    site.expect(PEOPLE, "id email \n 2 b \n 3 c \n 4 a")


def test_a_flagged_repeat_loads(site):
    declare_people(site, on_error={"unique": "flag"})
    site.load(people="1,a")
    site.load(people="2,a")
    site.expect(
        "presentation.dim_person JOIN presentation.dim_audit USING (audit_key) WHERE id > ''",
        "id is_flagged \n 1 no \n 2 yes",
    )


def test_a_fact_without_a_key_keeps_a_column_unique(site):
    sales = source("sales", "receipt text!, amount int")
    query = Query("doubled", "SELECT receipt, amount * 2 AS amount FROM sales", sources=[sales])
    site.declare(facts=[Fact("sales", sales), Fact("doubles", query)])
    site.load(sales="R1,10")
    site.load(sales="R1,20 / R2,5")
    site.expect("presentation.fact_sales", "receipt amount \n R1 10 \n R2 5")
    site.expect("presentation.fact_doubles", "receipt amount \n R1 20 \n R2 10")


def test_a_level_keeps_one_parent(site):
    shops = source("shops", "id, city, country")
    site.declare([Dimension("shop", shops, key="id", determines={"city": "country"})])
    site.load(shops="1,Oslo,NO / 2,Oslo,NO")
    site.load(shops="3,Oslo,SE")
    site.expect("quality.quarantine", "source_record_id \n 3")
    site.load(shops="1,Oslo,SE / 2,Oslo,SE")
    site.expect("presentation.dim_shop WHERE shop_key > 0", "id country \n 1 SE \n 2 SE")


@pytest.mark.parametrize("kind", [Dimension, Fact])
@pytest.mark.parametrize(
    ("files", "email"),
    [(["1,a,late", "2,a,here"], "a"), (["1,a,here", "1,b,late / 2,a,here"], "b")],
)
def test_a_record_in_suspense_claims_its_value_and_frees_none(site, kind, files, email):
    team = Dimension("team", source("teams", "id"), key="id")
    references = [Reference(team, "team", not_found="suspend")]
    people = kind(
        "person", source("people", "id, email text!, team"), key="id", references=references
    )
    site.declare(*([[team], [people]] if kind is Fact else [[team, people]]))
    site.load(teams="here")
    for records in files:
        site.load(people=records)
    site.load(teams="late")
    site.expect(f"presentation.{people.table} WHERE id > ''", f"id email \n 1 {email}")
    site.expect("quality.quarantine", "source_record_id \n 2")


def declare_dated(site, records, **settings):
    site.declare(
        [Dimension("person", records, key="id", snapshot=True, changed_at="day", **settings)]
    )


def deliver_days(site, *files):
    for day, records in files:
        site.deliver("people", records, f"2025-01-0{day}.csv")


def test_a_late_snapshot_may_hold_a_value_that_has_since_passed_on(site):
    declare_dated(site, source("people", "id, email text!, day date", **DATED), type2=["email"])
    deliver_days(site, (1, "1,a / 2,b"), (3, "1,a / 2,b"))
    site.load()
    deliver_days(site, (2, "1,b / 2,c / 3,a"))
    site.load()
    site.expect(
        "presentation.dim_person WHERE valid_to = '2025-01-03'", "id email \n 1 b \n 2 c \n 3 a"
    )
    site.expect(PEOPLE, "id email \n 1 a \n 2 b")


def test_a_record_rejected_from_an_earlier_snapshot_keeps_no_value_from_the_last(site):
    people = source("people", "id, email text!, n int, day date", **DATED)
    declare_dated(site, Query("q", "SELECT * FROM people", [people]))
    days = ["1,a,1 / 9,z,1", "1,a,x / 9,z,1", "9,z,1", "2,a,1 / 9,z,1"]
    deliver_days(site, *enumerate(days, 1))
    site.load()
    site.expect(PEOPLE, "id email \n 2 a \n 9 z")


@pytest.mark.parametrize("is_dated", [True, False])
def test_each_snapshot_of_a_batch_gives_a_level_one_parent_even_on_replay(site, is_dated):
    people = source("people", "id, city, state, day date", **DATED)
    settings = {"determines": {"city": "state"}, "changed_at": "day" if is_dated else None}
    site.declare(
        [Dimension("person", people, key="id", snapshot=True, type2=["state"], **settings)]
    )
    deliver_days(site, (1, "1,x,S / 2,x,N / 3,x,N"), (2, "2,x,W / 3,x,W"))
    for options in ({}, {"replay": ()}):
        site.load(options)
        site.expect("presentation.dim_person WHERE id < '3'", "id state \n 2 N \n 2 W")
        site.expect("quality.quarantine", "source_record_id source_line \n 1 2")
