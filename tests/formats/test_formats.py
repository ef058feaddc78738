"""A stored warehouse of each format opens whole, takes another load, and can be rolled back.

The stored files are never made again. For a new format, run this module with `python -m`.
"""

import lzma
import tempfile
from datetime import datetime
from pathlib import Path

import pytest

from tests.harness import Site, source
from warehouse import Dimension, Fact, HasRows, Query, Reference
from warehouse.layout import FORMAT_VERSION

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


def fill(site):
    site.deliver("customers", "C1,Oslo,2025-01-01", "1.csv")
    site.deliver("invoices", "I1,C1,2025-03-01 / I2,C2,2025-03-02", "1.csv")
    site.deliver("lines", "S1,I1,1 / S2,I2,2 / S3,I3,4 / S4,I1,bad", "1.csv")
    site.load({"now": datetime(2025, 3, 3)})
    site.deliver("lines", "S1,I1,8", "2.csv")
    site.load({"now": datetime(2025, 3, 4)})


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_warehouse_goes_on(site, version):
    declare(site)
    site.project.data.mkdir()
    site.project.database.write_bytes(lzma.decompress((HERE / f"{version}.duckdb.xz").read_bytes()))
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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        new = Site(Path(folder))
        declare(new)
        fill(new)
        with (HERE / f"{FORMAT_VERSION}.duckdb.xz").open("xb") as file:
            file.write(lzma.compress(new.project.database.read_bytes()))
