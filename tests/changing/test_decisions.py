"""Each decision of an operator leaves a row that says who, when and why."""

from tests.harness import source
from warehouse import Audit, Dimension, Fact, Reference
from warehouse.pipeline import upkeep
from warehouse.star.references.resolution import Resolution


def test_each_decision_leaves_a_row_that_no_rollback_removes(site, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_USER", "operator")
    customer = Dimension("customer", source("customers", "id"), key="id")
    sold = source("sales", "sale, customer")
    sales = Fact("sales", sold, key="sale", references=[Reference(customer, "customer")])
    site.declare([customer], [sales], audits=[Audit("few", "FROM fact_sales WHERE sale = 'S2'")])
    site.deliver("sales", "S1,C9")
    upkeep.skip(site.project, site.engine, "sales", "1.csv", "early")
    upkeep.bring_back(site.project, site.engine, "sales", "1.csv")
    site.load({"accept": "unneeded"}, customers="C1")
    site.load({"resolve": Resolution("customer", ("C9",), ("C1",), "typo")})
    site.load({"rebuild": True, "reason": "tidy"})
    site.load({"accept": "known"}, sales="S2,C1")
    upkeep.rollback(site.project, site.engine, "wrong")
    listed = "SELECT decided_by, action, subject, reason, batch_id FROM quality.decision"
    assert site.rows(f"{listed} ORDER BY decided_at") == [
        ("operator", "skip", "sales/1.csv", "early", None),
        ("operator", "undo skip", "sales/1.csv", None, None),
        ("operator", "resolve", "dim_customer C9", "typo", 2),
        ("operator", "rebuild", "all tables", "tidy", 3),
        ("operator", "accept", "audit.few", "known", 4),
        ("operator", "rollback", "batch 4", "wrong", 4),
    ]
