"""What random histories have found wrong in how files are taken, each cut down to its cause."""

from datetime import datetime

from tests.harness import source
from warehouse import Dimension, Fact


def declare(site, key="id", **settings):
    site.declare([], [Fact("sales", source("sales", "id, amount int", **settings), key=key)])


def sales(site):
    return site.rows("SELECT id, amount FROM presentation.fact_sales ORDER BY 1, 2")


def test_a_move_that_is_noticed_under_a_wrong_clock_dates_no_later_version(site):
    site.declare([Dimension("customer", source("customers", "id, city"), key="id", type2=["city"])])
    file = site.deliver("customers", "A,Oslo")
    site.load({"now": datetime(2025, 3, 1)})
    file.rename(file.with_name("1.csv.done"))
    assert site.load({"now": datetime(2026, 3, 2)}).status == "nothing new"
    site.load({"now": datetime(2025, 3, 3)}, customers="A,Rome")
    site.expect(
        "presentation.dim_customer WHERE id = 'A'",
        """
        city  valid_from  valid_to
        Oslo  -           03-03
        Rome  03-03       -
        """,
    )
