"""A plan only reads the cluster, and an erasure reaches its files and old snapshots."""

from tests.changing.search import found
from tests.harness import source
from tests.trino import cluster
from warehouse import Dimension, Fact, Reference
from warehouse.pipeline.erasure.erase import erase

pytestmark = cluster.needed
VALUES = "KEY-77", "Xyzzy", "Plugh"


def test_no_file_of_the_cluster_holds_an_erased_person(site):
    customer = Dimension("customer", source("customers", "id, name"), key="id")
    references = [Reference(customer, "customer", personal=["address"])]
    sold = source("sales", "sale, customer, address, amount int")
    site.declare([customer], [Fact("sales", sold, key="sale", references=references)])
    site.load(
        customers="KEY-77,Xyzzy / C2,Other",
        sales="S1,KEY-77,Plugh,10 / S2,C2,Elm,20 / S3,KEY-77,Plugh,many",
    )
    assert {value for place, value in found(site, *VALUES) if "/iceberg/" in place} == set(VALUES)

    site.deliver("sales", "S4,KEY-77,Plugh,5 / S5,KEY-77,Plugh,1,2")
    version = site.engine.version()
    assert site.plan().tables["fact_sales"].sums == {"amount": (30, 35)}
    assert site.engine.version() == version

    erase(site.star, site.project, site.engine, "customer", ["KEY-77"], "asked")
    assert not found(site, *VALUES)
    site.load()
    site.expect(
        "presentation.fact_sales",
        "sale customer customer_key address amount \n S1 . 1 . 10 \n S2 C2 2 Elm 20 \n S4 . 1 . 5",
    )
    site.rollback()
    site.load({"rebuild": True})
    assert site.value("SELECT sum(amount) FROM presentation.fact_sales") == 30
    assert not found(site, *VALUES)
