"""What random histories have found wrong in dimensions, each cut down to its cause."""

from tests.harness import source
from warehouse import Dimension

MEMBERS = "presentation.dim_customer WHERE customer_key > 0"


def declare(site, customers, **settings):
    site.declare([Dimension("customer", customers, key="id", **settings)])


def test_a_first_value_that_is_null_is_kept_where_a_marker_means_unchanged(site):
    declare(site, source("customers", "id, born text?", unchanged=["~"]), type0=["born"])
    site.load(customers="A, / B,~")
    site.load(customers="A,Oslo / B,Rome")
    site.expect(
        MEMBERS,
        """
        id  born
        A   .
        B   Rome
        """,
    )


def test_a_bare_deletion_keeps_the_values_of_the_record_that_it_ties_with(site):
    customers = source("customers", "id, city, op, since date")
    declare(site, customers, changed_at="since", deleted_when={"op": "D"}, type2=["city"])
    site.load(customers="A,Oslo,U,2025-01-01 / A,Rome,U,2025-02-01 / A,,D,2025-02-01")
    site.expect(
        MEMBERS,
        """
        city  valid_from  is_deleted
        Oslo  -           no
        Rome  02-01       yes
        """,
    )


def test_a_repeated_claim_does_not_take_a_unique_value_from_an_earlier_file(site):
    declare(site, source("customers", "id, email text!"))
    for records in ("A,ann", "B,ann", "B,ann"):
        site.deliver("customers", records)
    site.load()
    site.expect(MEMBERS, "id email \n A ann")


def test_a_record_leaves_quarantine_when_its_time_is_mended_in_its_file(site):
    declare(site, source("customers", "id, since date"), changed_at="since")
    for since in ("soon", "2025-01-01"):
        site.deliver("customers", f"A,{since}", "all.csv")
        site.load()
    site.expect(MEMBERS, "id since \n A 01-01")
    assert site.rows("SELECT * FROM quality.quarantine") == []


def test_a_rebuild_that_added_a_column_can_be_rolled_back(site):
    declare(site, source("customers", "id, city"))
    site.load(customers="A,Oslo")
    before = site.snapshot()
    declare(site, source("customers", "id, city, note text?"))
    site.load({"rebuild": True})
    site.rollback()
    assert site.snapshot() == before
