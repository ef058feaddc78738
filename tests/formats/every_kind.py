"""A star with every kind of table, and five days of its life. Each release can run this."""

from datetime import datetime

from tests.harness import source
from warehouse import Audit, Bridge, Dimension, Fact, HasRows, Mart, Query, Reference

DAYS = [datetime(2025, 3, day) for day in (3, 4, 5, 6, 7)]


def declare(site):
    region = Dimension(
        "region",
        source("regions", "id, parent text?, name"),
        key="id",
        snapshot=True,
        type2=["name"],
        references=[Reference("self", "parent", role="up")],
    )
    customer = Dimension(
        "customer",
        source("customers", "id, region, email text!, born, city, at date, op"),
        key="id",
        changed_at="at",
        type0=["born"],
        type2=["city"],
        deleted_when={"op": "D"},
        references=[Reference(region, "region", not_found="suspend")],
    )
    product = Dimension("product", source("products", "code, price money"), key="code")
    joined = [
        source("lines", "sale, invoice, code, amount int"),
        source("invoices", "invoice text!, id, day date"),
    ]
    sales = Fact(
        "sales",
        Query("sold", "SELECT * FROM lines JOIN invoices USING (invoice)", sources=joined),
        key="sale",
        date="day",
        references=[Reference(customer, "id"), Reference(product, "code", not_found="unknown")],
        rules=[HasRows()],
    )
    visits = Fact(
        "visits",
        source("visits", "id, day date, minutes int"),
        date="day",
        references=[Reference(customer, "id", not_found="suspend")],
    )
    orders = Fact(
        "orders", source("orders", "number, state, at date"), key="number", changed_at="at"
    )
    shares = Bridge(
        "shares",
        source("shares", "code, region, part float"),
        references=[Reference(product, "code"), Reference(region, "region")],
        weight="part",
    )
    site.declare(
        [region, customer, product],
        [sales, visits, orders],
        bridges=[shares],
        marts=[Mart("total", "SELECT date_key, sum(amount) AS amount FROM fact_sales GROUP BY 1")],
        audits=[Audit("small", "SELECT sale FROM fact_sales WHERE amount > 1000")],
    )


DELIVERIES = [
    {
        "regions": "N,,North / S,N,South / E,N,East",
        "customers": "C1,N,a,1970,Oslo,2025-01-01,U / C3,W,c,1990,Bern,2025-01-01,U"
        " / C4,S,a,1980,Kyiv,2025-01-01,U / C5,S,e,1960,Riga,2025-01-01,U",
        "products": "P1,5 / P2,7.50",
        "invoices": "I1,C1,2025-03-01 / I2,C2,2025-03-02",
        "lines": "S1,I1,P1,1 / S2,I2,P9,2 / S3,I3,P2,4 / S4,I1,P1,bad",
        "visits": "C1,2025-03-01,5 / C1,2025-03-01,5 / C9,2025-03-02,6",
        "orders": "O1,open,2025-03-01 / O2,open,2025-03-01",
        "shares": "P1,N,0.5 / P1,S,0.5",
    },
    {
        "regions": "N,,North / S,N,Southern / W,N,West",
        "customers": "C2,N,b,1975,Rome,2025-01-01,U / C1,N,a,1971,Lima,2025-02-01,U",
        "lines": "S1,I1,P1,8",
        "orders": "O1,paid,2025-03-03 / O2,lost,2025-02-01",
    },
    {"products": "P1,99 / P3,1", "visits": "C2,2025-03-04,1"},  # This day is rolled back.
    {"invoices": "I3,C5,2025-03-03", "products": "P1,6", "shares": "P1,N,1"},
    {"customers": "C5,S,e,1960,Riga,2025-03-06,D", "visits": "C3,2025-03-06,9 / C3,never,1"},
]


def fill(site):
    for number, (day, files) in enumerate(zip(DAYS, DELIVERIES, strict=True), 1):
        for name, records in files.items():
            site.deliver(name, records, f"{number}.csv")
        site.load({"now": day})
        if number == 3:
            site.rollback()
