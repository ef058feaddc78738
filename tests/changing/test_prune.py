"""`prune` takes from the record log what no published row depends on, and nothing else."""

from datetime import datetime

import pytest

from tests.changing.search import found
from tests.harness import source
from warehouse import Dimension, Fact, Query
from warehouse.pipeline import upkeep
from warehouse.pipeline.erasure.superseded import prune_log


def prune(site, before=datetime.max):
    published = site.snapshot()
    upkeep.prune(site.project, site.engine, before)
    pruned = prune_log(site.star, site.project, site.engine)
    assert site.snapshot() == published
    assert site.url or site.verify() == {}
    return pruned


@pytest.mark.parametrize("through_query", [False, True])
def test_superseded_values_go_and_history_stays(site, through_query):
    fed = [source("customers", "id, email, city"), source("sales", "sale, note", key="sale")]
    if through_query:
        fed = [Query(f"all_{one.name}", f"SELECT * FROM {one.name}", sources=[one]) for one in fed]
    customer = Dimension("customer", fed[0], key="id", type2=["city"])
    site.declare([customer], [Fact("sales", fed[1], key="sale")])
    site.deliver("customers", "C1,Xyzzy,Oslo", "first.csv")
    site.load(sales="S1,Plugh / S2,stays")
    site.load(customers="C1,new,Rome", sales="S1,corrected")
    pruned = prune(site)
    assert (pruned.records, pruned.left) == (2, [])
    assert not found(site, "Xyzzy", "Plugh")

    # The old line comes again as its file grows, and is still the older one.
    site.deliver("customers", "C1,Xyzzy,Oslo / C2,other,Bern", "first.csv")
    site.load()
    site.expect(
        "presentation.dim_customer WHERE customer_key > 0",
        "id email city is_current \n C1 new Oslo no \n C1 new Rome yes \n C2 other Bern yes",
    )


def test_what_a_rollback_needs_stays(site):
    events = source("sales", "note", rewritten="replace")
    site.declare(facts=[Fact("sales", events)])
    for number, records in enumerate(["Xyzzy / stays", "Plugh / stays", "last / stays"]):
        site.deliver("sales", records, "all.csv")
        site.load()
        if number == 1:
            before = site.value(
                "SELECT max(finished_at) + INTERVAL '1' MILLISECOND FROM quality.batch"
            )
    assert prune(site, before).records == 1
    assert not found(site, "Xyzzy")
    site.rollback()
    site.expect("presentation.fact_sales", "note \n Plugh \n stays")
    assert site.url or site.verify() == {}
