"""Time the loads of a fact whose Query joins lines to their headers.

python benchmarks/queries.py [--lines 5000000] [--runs 3]

Each header has five lines. After the first load, one load corrects 1% of the headers, and the next
1% of the lines, spread evenly over each source. The last adds 100 customers that no line names, and
so shows what any load costs in a warehouse of this size.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import duckdb
from timing import Cost, land, middle, print_header, print_row, warehouse

PROJECT = """
import datetime as dt
import pandera.polars as pa
from warehouse import *

class Lines(pa.DataFrameModel):
    line: str
    invoice: str
    quantity: int

class Headers(pa.DataFrameModel):
    invoice: str
    customer: str
    day: dt.date

class Customers(pa.DataFrameModel):
    customer: str

sources = [Source("lines", Lines, key="line"), Source("headers", Headers, key="invoice")]
sold = Query("sold", "SELECT * FROM lines JOIN headers USING (invoice)", sources=sources)
customer = Dimension("customer", Source("customers", Customers), key="customer")
sales = Fact("sales", sold, key="line", date="day", references=[Reference(customer, "customer")])
star = Warehouse([customer], [sales])
defs = star.definitions()
"""
RECORDS = {
    "customers": """
        SELECT 'C' || i + {change} * 10000 AS customer FROM range(0, 10000, {step}) AS t (i)
    """,
    "headers": """
        SELECT 'I' || i AS invoice, 'C' || (i + {change}) % 10000 AS customer,
               DATE '2024-01-01' + (i * 500 // {lines})::INT AS day
        FROM range(0, {lines} // 5, {step}) AS t (i)
    """,
    "lines": """
        SELECT 'L' || i AS line, 'I' || i // 5 AS invoice, i % 9 + {change} AS quantity
        FROM range(0, {lines}, {step}) AS t (i)
    """,
}
LOADS = {
    "The first": list(RECORDS),
    "1% of the headers": ["headers"],
    "1% of the lines": ["lines"],
    "Hardly any": ["customers"],
}


def write_deliveries(folder: Path, lines: int) -> None:
    for number, sources in enumerate(LOADS.values()):
        for source in sources:
            (path := folder / str(number) / source).mkdir(parents=True)
            query = RECORDS[source].format(lines=lines, change=number, step=100 if number else 1)
            duckdb.sql(query).write_csv(str(path / f"{number}.csv"))


def run(folder: Path) -> list[Cost]:
    project, costs = folder / "project", []
    shutil.rmtree(project, ignore_errors=True)
    project.mkdir()
    (project / "assets.py").write_text(PROJECT)
    for number in range(len(LOADS)):
        land(folder / str(number), project)
        costs.append(warehouse(project, "load"))
    return costs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=5_000_000)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        write_deliveries(Path(name), args.lines)
        runs = [run(Path(name)) for _ in range(args.runs)]
    costs = [middle(list(each)) for each in zip(*runs, strict=True)]
    print_header("Load", "Cost", "Of the first", "The same, less the last load's time")
    for load, cost in zip(LOADS, costs, strict=True):
        print_row(
            load,
            cost,
            *(
                f"{(cost.seconds - less) / (costs[0].seconds - less):.2f}"
                for less in (0, costs[-1].seconds)
            ),
        )
