"""A small mirrored star, and its first day."""

from tests.harness import source
from tests.mirrors.bi import VARIABLE
from warehouse import Dimension, Fact, Mart, Mirror, Reference

TOTALS = Mart("totals", "SELECT customer_key, count(*) AS sales FROM fact_sales GROUP BY 1")


def declare(site, customers="id, name, city", marts=(TOTALS,), key="sale"):
    customer = Dimension("customer", source("customers", customers), key="id", type2=["city"])
    sales = source("sales", "sale, id, day date, amount money")
    fact = Fact("sales", sales, key=key, date="day", references=[Reference(customer, "id")])
    site.declare([customer], [fact], marts=marts, mirrors=[Mirror(VARIABLE)])


def first_day(site, **settings):
    declare(site, **settings)
    site.load(
        customers="C1,Ann Quixote,Oslo / C2,Bo,Rome",
        sales="S1,C1,2025-01-05,10.50 / S2,C2,2025-01-06,0.01 / S3,C9,2025-01-06,-7 / S4,C1,no,1",
    )


def second_day(site):
    site.load(
        customers="C2,Bob,Rome / C9,Cy,Bern", sales="S2,C2,2025-01-06,5 / S5,C1,2025-02-01,10000"
    )
