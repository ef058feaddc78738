"""The commands and sensors, with WAREHOUSE_ENGINE naming the cluster."""

import os
import subprocess
import sys

from tests.trino import cluster

pytestmark = cluster.needed

ASSETS = """
import pandera.polars as pa
from warehouse import Dimension, Fact, Reference, Source, Warehouse

text, amount = pa.Column(str), pa.Column(int, pa.Check.le(100))
customer = Dimension("customer", Source("customers", pa.DataFrameSchema({"id": text})), key="id")
sales = Source("sales", pa.DataFrameSchema({"customer": text, "amount": amount}))
star = Warehouse([customer], [Fact("sales", sales, references=[Reference(customer, "customer")])])
defs = star.definitions()
"""
TICK = """
import dagster as dg
from assets import defs

for name in ("late_dimensions", "new_deliveries"):
    tick = defs.resolve_sensor_def(name).evaluate_tick(dg.build_sensor_context(definitions=defs))
    print(name, len(tick.run_requests or ()), tick.skip_message)
"""


def test_a_day_in_the_life_of_an_operator(site):
    root = site.root

    def python(*words, status=0):
        variables = os.environ | {"WAREHOUSE_ENGINE": site.url}
        done = subprocess.run(
            [sys.executable, *words], cwd=root, env=variables, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def warehouse(command, status=0):
        return python("-m", "warehouse", *command.split(), status=status)

    def write(path, text):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)

    def sales():
        return site.rows(
            """
            SELECT id, sum(amount) FROM fact_sales JOIN dim_customer USING (customer_key)
            GROUP BY id ORDER BY id
            """
        )

    site.declare()
    write("assets/__init__.py", ASSETS)
    write("landing/customers/1.csv", "id\nA\n")
    write("landing/sales/1.csv", "customer,amount\nA,1\nB,2\nA,500\n")
    write("landing/sales/2.csv", "wrong\nA\n")
    warehouse("load", status=1)
    assert not cluster.ask(f"SHOW TABLES FROM {site.engine.address.schema('presentation')}")
    warehouse("skip sales/2.csv --reason wrong")
    warehouse("load")
    assert sales() == [("A", 1), ("B", 2)]
    assert "fact_sales" in warehouse("status")
    assert "500" in warehouse("errors")
    assert "500" in warehouse("errors --csv")
    warehouse("report")

    warehouse("resolve customer B --into A --reason same")
    assert sales() == [("A", 3)]
    warehouse("rollback")
    assert sales() == [("A", 1), ("B", 2)]
    write("assets/__init__.py", ASSETS.replace("le(100)", "le(1000)"))
    warehouse("replay")
    assert sales() == [("A", 501), ("B", 2)]

    write("landing/customers/2.csv", "id\nB\n")
    ticks = python("-c", "import warehouse.orchestration.sensors as s; s.SETTLE_SECONDS = 0" + TICK)
    assert "late_dimensions 1" in ticks and "new_deliveries 0" in ticks
    assert not (root / "data" / "warehouse.duckdb").exists()
