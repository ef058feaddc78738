"""Declarations that change after data has been published."""

import re

import pytest

from tests.harness import source
from warehouse import Audit, Dimension, Fact, Mart, Query, Reference, Source

SALES = "presentation.fact_sales"
CUSTOMERS = "presentation.dim_customer WHERE customer_key > 0"


def sales_source(more=""):
    return source("sales", f"sale, customer, day date{more}")


def customer_dimension(columns="id, city", key="id", **settings):
    return Dimension("customer", source("customers", columns), key=key, **settings)


@pytest.mark.parametrize("through_query", [False, True])
def test_a_new_table_takes_the_files_that_are_already_published(site, through_query):
    sales = sales_source()
    facts = [Fact("sales", sales, key="sale")]
    site.declare(facts=facts)
    site.load(sales="S1,C1,2025-03-01 / S2,C1,never")
    site.load(sales="S1,C2,2025-03-01")
    copied = Query("copied", "SELECT * FROM sales", sources=[sales]) if through_query else sales
    site.declare(facts=[*facts, Fact("copies", copied, key="sale")])
    site.load(sales="S3,C3,2025-03-02")
    for table in (SALES, "presentation.fact_copies"):
        site.expect(table, "sale customer \n S1 C2 \n S3 C3")
    site.expect("quality.quarantine", "source_record_id \n S2")
    assert site.events() == [(3, "WrongType")]


def test_a_new_query_reads_records_whose_files_are_gone(site):
    sales = sales_source()
    facts = [
        Fact(name, Query(f"all_{name}", "SELECT * FROM sales", sources=[sales]), key="sale")
        for name in ("sales", "copies")
    ]
    site.declare(facts=facts[:1])
    path = site.deliver("sales", "S1,C1,2025-03-01")
    site.load()
    path.unlink()
    site.declare(facts=facts)
    site.load()
    site.expect("presentation.fact_copies", "sale \n S1")


def test_a_new_table_has_the_records_as_they_were_screened_even_if_their_files_are_gone(site):
    site.declare(facts=[Fact("sales", sales_source())])
    path = site.deliver("sales", "S1,C1,2999-01-01")
    site.load()
    path.unlink()
    screened = Source("sales", sales_source().schema, not_future=["day"], error_limit=None)
    site.declare(facts=[Fact("copies", screened), Fact("sales", screened)])
    site.load()
    site.expect("presentation.fact_copies", "sale \n S1")
    assert site.events() == []


def test_a_changed_query_blocks_the_load_until_a_rebuild_applies_it_to_all_rows(site):
    def declare(columns):
        query = Query("derived", f"SELECT {columns} FROM sales", sources=[sales_source()])
        site.declare(facts=[Fact("sales", query, key="sale")])

    declare("sale, customer")
    site.load(sales="S1,C1,2025-03-01")
    declare("sale, lower(customer) AS customer, day")
    assert "1 changed: 'S1'. Run `warehouse rebuild`" in site.blocked(sales="S2,C2,2025-03-02")
    site.load({"rebuild": True})
    site.expect(SALES, "sale customer day \n S1 c1 03-01 \n S2 c2 03-02")


def test_a_new_column_is_empty_on_rows_that_came_before_it(site):
    site.declare(facts=[Fact("sales", sales_source(), key="sale")])
    site.load(sales="S1,C1,2025-03-01 / S2,C1,2025-03-01")
    site.declare(facts=[Fact("sales", sales_source(", amount int"), key="sale")])
    site.load(sales="S2,C1,2025-03-01,20 / S3,C1,2025-03-01,30")
    site.expect(SALES, "sale amount \n S1 . \n S2 20 \n S3 30")
    site.rollback()
    site.expect(SALES, "sale amount \n S1 . \n S2 .")


def test_a_new_type_2_column_invents_no_history(site):
    site.declare([customer_dimension()])
    site.load(customers="C1,Oslo")
    site.declare([customer_dimension("id, city, tier", type2=["tier"])])
    site.load(customers="C1,Oslo,gold")
    site.expect(CUSTOMERS, "customer_key tier is_current \n 1 gold yes")
    site.load(customers="C1,Oslo,lead")
    site.expect(CUSTOMERS, "customer_key tier is_current \n 1 gold no \n 2 lead yes")


def test_a_new_reference_and_date_role_are_filled_in_on_published_rows(site):
    site.declare(facts=[Fact("sales", sales_source(), key="sale")])
    site.load(sales="S1,C1,2025-03-01 / S2,C2,2025-03-02")
    customer = customer_dimension()
    settings = {"references": [Reference(customer, "customer")], "dates": {"sold": "day"}}
    site.declare([customer], [Fact("sales", sales_source(), key="sale", **settings)])
    site.load(customers="C1,Oslo")
    site.expect(SALES, "sale customer_key sold_date_key \n S1 1 20250301 \n S2 2 20250302")
    site.expect(CUSTOMERS, "id is_placeholder \n C1 no \n C2 yes")


def test_a_new_screen_judges_only_new_records(site):
    site.declare(facts=[Fact("sales", sales_source(), key="sale")])
    site.load(sales="S1,C1,2999-01-01")
    screened = Source("sales", sales_source().schema, not_future=["day"], error_limit=None)
    site.declare(facts=[Fact("sales", screened, key="sale")])
    site.load(sales="S2,C1,2999-01-01")
    site.expect(SALES, "sale \n S1")
    site.expect("quality.quarantine", "source_record_id \n S2")


def test_a_new_mart_or_audit_needs_no_new_file(site):
    facts = [Fact("sales", sales_source())]
    site.declare(facts=facts)
    site.load(sales="S1,C1,2025-03-01")
    site.declare(facts=facts, marts=[Mart("size", "SELECT count(*) AS n FROM fact_sales")])
    site.load()
    site.expect("presentation.mart_size", "n \n 1")
    assert site.attempt().status == "nothing new"
    site.declare(facts=facts, audits=[Audit("none", "SELECT sale FROM fact_sales")])
    assert "audit.none" in site.blocked()


def test_what_is_no_longer_declared_keeps_its_data_and_catches_up(site):
    def declare_all():
        customer = customer_dimension()
        references = [Reference(customer, "customer")]
        site.declare([customer], [Fact("sales", sales_source(), key="sale", references=references)])

    declare_all()
    site.load(customers="C1,Oslo", sales="S1,C1,2025-03-01")
    site.deliver("customers", "C2,Rome")
    site.declare(facts=[Fact("sales", source("sales", "sale, customer"), key="sale")])
    site.load(sales="S2,C2")
    site.expect(SALES, "sale day customer_key \n S1 03-01 1 \n S2 . .")
    site.expect(CUSTOMERS, "id \n C1")
    declare_all()
    site.load()
    site.expect(SALES, "sale day customer_key \n S1 03-01 1 \n S2 . 2")
    site.expect(CUSTOMERS, "id city \n C1 Oslo \n C2 Rome")


def test_a_dimension_column_that_is_no_longer_declared_keeps_its_values(site):
    site.declare([customer_dimension("id, city, tier", type2=["tier"])])
    site.load(customers="C1,Oslo,gold")
    site.declare([customer_dimension()])
    site.load(customers="C1,Rome")
    site.expect(CUSTOMERS, "customer_key city tier \n 1 Rome gold")


@pytest.mark.parametrize(
    ("changed", "complaint"),
    [
        ({"key": "city"}, "1 changed|1 removed"),
        ({"columns": "id int, city"}, "the type of 'id' was VARCHAR, and is BIGINT"),
        ({"type2": ["city"]}, "1 added: '1'"),
        ({"snapshot": True}, "1 added: '2'"),
    ],
)
def test_a_change_that_would_reinterpret_stored_rows_needs_a_rebuild(site, changed, complaint):
    site.declare([customer_dimension()])
    site.load(customers="1,Oslo / 2,Oslo / 3,Bern")
    site.load(customers="1,Rome / 3,Bern")
    before = site.snapshot()
    site.declare([customer_dimension(**changed)])
    assert re.search(f"({complaint}).*warehouse rebuild", site.blocked())
    site.load({"rebuild": True})
    assert site.attempt().status == "nothing new"
    site.rollback()
    assert site.snapshot() == before
    site.declare([customer_dimension()])
    assert site.verify() == {}
