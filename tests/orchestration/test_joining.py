"""Two warehouses join a code location that has its own assets, resource and executor."""

import json

import dagster as dg
import pytest

from tests.projects import Folder

DEFINITIONS = """
import time
from pathlib import Path

import dagster as dg
import pandera.polars as pa
import polars as pl
from dagster_duckdb import DuckDBResource

from warehouse import Fact, Source, Warehouse

SCHEMA = pa.DataFrameSchema({"id": pa.Column(str), "n": pa.Column(int)})


@dg.asset
def export():
    time.sleep(1)  # Long enough for a step that does not wait to begin without the file.
    Path("sales/landing/orders").mkdir(parents=True, exist_ok=True)
    Path("sales/landing/orders/1.csv").write_text(f"id,n\\nA,{Path('amount').read_text()}\\n")


@dg.asset
def returns():
    return pl.DataFrame({"id": ["R"], "n": [2]})


@dg.asset_check(asset=["sales", "fact_orders"], blocking=True)
def small(sales_staged: dg.ResourceParam[object]):
    total = sales_staged.sql("SELECT sum(n) AS n FROM fact_orders")["n"][0]
    return dg.AssetCheckResult(passed=total < 100)


@dg.asset(deps=[dg.AssetKey(["sales", "presentation", "fact_orders"])])
def total(sales_duckdb: DuckDBResource, duckdb: DuckDBResource):
    with sales_duckdb.get_connection() as star, duckdb.get_connection() as own:
        [(n,)] = star.execute("SELECT sum(n) FROM presentation.fact_orders").fetchall()
        own.execute(f"CREATE OR REPLACE TABLE total AS SELECT {n} AS n")
    return dg.MaterializeResult(metadata={"total": n})


facts = [
    Fact("returns", Source("returns", SCHEMA, asset=returns), key="id"),
    Fact("orders", Source("orders", SCHEMA, deps=[export]), key="id"),
]
star = Warehouse(facts=facts, root="sales")
people = Warehouse(facts=[Fact("hires", Source("hires", SCHEMA))], root="people")

imported = {"preload_modules": ["warehouse.api", "warehouse.orchestration.definitions"]}
own = dg.Definitions(
    assets=[export, returns, total],
    asset_checks=[small],
    resources={"duckdb": DuckDBResource(database="own.duckdb")},
    executor=dg.multiprocess_executor.configured({"start_method": {"forkserver": imported}}),
)
defs = dg.Definitions.merge(own, star.definitions("sales"), people.definitions("people"))
del own
"""
PYPROJECT = """
[project]
name = "myco"
version = "1"

[tool.warehouse]
module = "myco.definitions"

[tool.dg]
directory_type = "project"

[tool.dg.project]
root_module = "myco"
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    files = {
        "myco/__init__.py": "",
        "myco/definitions.py": DEFINITIONS,
        "pyproject.toml": PYPROJECT,
        "home/dagster.yaml": "telemetry: {enabled: false}",
        "people/landing/hires/1.csv": "id,n\nH,1\n",
        "amount": "5",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path / "home"))
    return Folder(tmp_path, parts=())


def latest(*key):
    with dg.DagsterInstance.get() as instance:
        event = instance.get_latest_materialization_event(dg.AssetKey(key))
    return {name: one.value for name, one in event.asset_materialization.metadata.items()}


def test_two_warehouses_load_with_a_process_for_each_step(folder):
    def status(*options):
        return json.loads(folder.warehouse(*options, "status", "--json"))

    materialize = "dagster", "asset", "materialize", "-m", "myco.definitions", "--select", "*"
    log = folder.run(*materialize)
    assert "using multiprocess executor" in log and "begins again" not in log
    assert latest("total")["total"] == 5
    assert [table["rows"] for table in status()["tables"]] == [1, 1]
    assert status("-m", "myco.definitions:people")["tables"] == [{"table": "fact_hires", "rows": 1}]
    assert latest("people", "presentation", "fact_hires")["dagster/row_count"] == 1

    (folder.root / "amount").write_text("500")
    folder.run(*materialize[:-1], 'key:"export" or key:"sales/*"', status=1)
    assert status()["blocked"]["reason"] == "The check small on sales/fact_orders has failed."
    assert "The check small on sales/fact_orders" in folder.warehouse("load", status=1)
    assert not list(folder.root.glob("*/data/.draft-*"))

    (folder.root / "sales/landing/orders/1.csv").write_text("id,n\nA,6\nB,7\n")
    assert "Published batch" in folder.warehouse("load")
    assert latest("sales", "presentation", "fact_orders")["dagster/row_count"] == 2


def test_a_module_or_a_star_that_is_not_there_is_named(folder):
    assert "no module myco.other" in folder.warehouse("-m", "myco.other", "status", status=2)
    said = folder.warehouse("-m", "myco.definitions:staff", "status", status=2)
    assert "`-m myco.definitions:star` or `-m myco.definitions:people`" in said
