"""A later delivery restates a whole group."""

from tests.feeds.stars import FACT, either_route, fact

LINES = {"key": ["id", "line"], "group": "id"}


@either_route
def test_a_line_that_the_next_statement_lacks_is_deleted(site, route):
    fact(site, "id, line int, amount int", route, changed_at=None, **LINES)
    site.load(feed="O1,1,10 / O1,2,20 / O2,1,5")
    assert site.load(feed="O1,1,10").counts["fact_sales"].deleted == 1
    site.expect(FACT, "id line \n O1 1 \n O2 1")
    site.rollback()
    site.expect(FACT, "id line \n O1 1 \n O1 2 \n O2 1")


def test_an_older_statement_that_comes_late_changes_nothing(site):
    fact(site, "id, line int, amount int, at int", **LINES)
    site.load(feed="O1,1,11,2")
    site.load(feed="O1,1,10,1 / O1,2,20,1")
    site.expect(FACT, "line amount \n 1 11")


def test_a_rejected_line_is_not_lacking(site):
    fact(site, "id, line int, amount int", changed_at=None, **LINES)
    site.load(feed="O1,1,10 / O1,2,20 / O1,3,30")
    site.load(feed="O1,1,11 / O1,2,many")
    site.expect(FACT, "line amount \n 1 11 \n 2 20")


def test_a_line_can_move_to_another_group(site):
    fact(site, "id, cart, amount int", changed_at=None, group="cart")
    site.load(feed="L1,A,10 / L2,A,20 / L3,B,30")
    site.load(feed="L2,B,20")
    site.expect(FACT, "id cart \n L1 A \n L2 B")
    site.load(feed="L4,A,40")
    site.expect(FACT, "id cart \n L4 A \n L2 B")
