"""A stored warehouse of format 1 opens whole, takes another load, and can be rolled back.

The stored file is never made again. Its first batch had the sales S1 to S4, of which S3 lacked its
invoice and S4 was rejected. Its second batch changed the amount of S1 from 1 to 8.
"""

import lzma
from pathlib import Path

from tests.harness import source
from warehouse import Dimension, Fact, HasRows, Query, Reference

HERE = Path(__file__).parent
SALES = "presentation.fact_sales JOIN presentation.dim_customer USING (customer_key)"


def declare(site):
    customers = source("customers", "id, city, at date")
    customer = Dimension("customer", customers, key="id", changed_at="at", type2=["city"])
    sources = [
        source("lines", "sale, invoice, amount int"),
        source("invoices", "invoice, id, day date"),
    ]
    sold = Query("sold", "SELECT * FROM lines JOIN invoices USING (invoice)", sources=sources)
    references = [Reference(customer, "id")]
    sales = Fact("sales", sold, key="sale", date="day", references=references, rules=[HasRows()])
    site.declare([customer], [sales])


def test_a_stored_warehouse_goes_on(site):
    declare(site)
    site.project.data.mkdir()
    site.project.database.write_bytes(lzma.decompress((HERE / "1.duckdb.xz").read_bytes()))
    stored = """
        sale  amount  customer_key  city
        S1    8       1             Oslo
        S2    2       2             .
    """
    site.expect(SALES, stored)
    site.deliver("customers", "C2,Rome,2025-01-01 / C1,Lima,2025-02-01", "2.csv")
    site.deliver("invoices", "I3,C2,2025-03-03", "2.csv")
    site.deliver("lines", "S1,I1,1 / S2,I2,2 / S3,I3,4 / S4,I1,16", "1.csv")
    site.load()
    site.expect(
        SALES,
        """
        sale  amount  customer_key  city
        S1    8       3             Lima
        S2    2       2             Rome
        S3    4       2             Rome
        S4    16      3             Lima
        """,
    )
    assert site.value("SELECT count(*) FROM quality.quarantine") == 0
    site.rollback()
    site.expect(SALES, stored)
    site.rollback()
    assert site.value("SELECT amount FROM presentation.fact_sales WHERE sale = 'S1'") == 1
