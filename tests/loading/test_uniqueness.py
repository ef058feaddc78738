"""Unique columns and the levels of a hierarchy hold across loads."""

import pytest

from tests.harness import source
from warehouse import Dimension, Fact, Query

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
