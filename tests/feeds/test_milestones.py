"""An accumulating snapshot: one row follows an order through its milestones."""

from itertools import permutations

from tests.feeds.stars import FACT, fact, on, variants
from tests.harness import source
from warehouse import Dimension, Fact, Reference

EVENTS = ["C1,2025-03-01,,,1", ",,2025-03-04,,2", ",,2025-03-05,,3", ",,,2025-03-08,4"]


@variants("not_found", ["suspend", "placeholder"])
def test_milestones_may_come_in_any_order_and_before_their_member(site, not_found):
    customer = Dimension("customer", source("customers", "customer"), key="customer")
    feed = source("feed", "id, customer text?, ordered date?, shipped date?, done date?, at int")
    orders = Fact(
        "sales",
        feed,
        key="id",
        changed_at="at",
        partial=True,
        keep_first=["shipped"],
        date="ordered",
        dates={"shipped": "shipped", "done": "done"},
        references=[Reference(customer, "customer", not_found=not_found)],
    )
    site.declare([customer], [orders])
    for turn in zip(*permutations(EVENTS), strict=True):
        site.load(on("04-01"), feed=[f"O{n},{event}" for n, event in enumerate(turn)])
    site.load(on("04-01"), customers="C1")
    rows = f"""
        SELECT date_key, shipped_date_key, done_date_key, d.customer, is_placeholder, count(*)
        FROM {FACT} JOIN presentation.dim_customer AS d USING (customer_key) GROUP BY 1, 2, 3, 4, 5
    """
    assert site.rows(rows) == [(20250301, 20250304, 20250308, "C1", False, 24)]


def test_a_row_is_flagged_until_an_event_names_its_member(site):
    customer = Dimension("customer", source("customers", "customer"), key="customer")
    feed, named = (
        source("feed", "id, customer text?, at int"),
        Reference(customer, "customer", null="reject"),
    )
    orders = Fact("sales", feed, key="id", changed_at="at", partial=True, references=[named])
    site.declare([customer], [orders])
    site.load(customers="C1", feed="O1,,2")
    site.expect(FACT, "customer_key \n -1")
    assert site.events("error_reason, action") == [("NullKeyConvertedToUnknown", "flag")]
    site.load(feed="O1,C1,1")
    site.expect(FACT, "customer_key \n 1")


def test_a_correction_replaces_a_first_value(site):
    fact(site, "id, shipped date?, status, at int", keep_first=["shipped"])
    site.load(feed="S1,,new,1 / S1,2025-03-14,sent,2 / S1,2025-03-20,again,3 / S1,,done,4")
    site.expect(FACT, "shipped status \n 03-14 done")
    site.load(feed="S1,2025-03-04,sent,2")
    site.expect(FACT, "shipped status \n 03-04 done")


def test_a_key_that_returns_after_its_deletion_starts_afresh(site):
    settings = {"keep_first": ["first"], "partial": True, "deleted_when": {"op": "D"}}
    fact(site, "op, id, first int?, note text?, at int", **settings)
    site.load(feed="I,S1,1,rush,1 / D,S1,1,rush,2 / I,S1,3,,3 / U,S1,4,,4")
    site.expect(FACT, "first note \n 3 .")


def test_partial_files_need_an_order_only_where_both_give_a_value(site):
    fact(site, "id, ordered date?, shipped date?", changed_at=None, partial=True)
    site.deliver("feed", "O1,,2025-03-04", "shipments.csv")
    site.deliver("feed", "O1,2025-03-01,", "orders.csv")
    site.load()
    site.expect(FACT, "ordered shipped \n 03-01 03-04")
    for name, record in {"a": ",2025-03-05", "b1": "2025-03-02,", "b2": ",2025-03-06"}.items():
        site.deliver("feed", f"O1,{record}", f"{name}.csv")
    assert "feed/b2.csv line 2 and feed/a.csv line 2 disagree" in site.blocked()
