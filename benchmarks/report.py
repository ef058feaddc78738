"""Time `warehouse errors` and `warehouse report` on a warehouse with many error events.

    python benchmarks/report.py [--events 1000000] [--days 1095] [--runs 3]

Three facts with the seven rules each are really loaded, so that all the events are in one batch.
Then the events are dealt out over one batch a day, and all is timed again. The best run counts.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

FACTS = ("orders", "returns", "visits")
ASSETS = f"""
from datetime import date

import pandera.polars as pa

from warehouse import Dimension, Fact, Reference, Source, Warehouse, seven_rules

class Customers(pa.DataFrameModel):
    customer_id: str

class Sales(pa.DataFrameModel):
    sale_id: str
    customer_id: str
    day: date
    units: int = pa.Field(ge=1)
    amount: float

customer = Dimension("customer", Source("customers", Customers), key="customer_id")
facts = [
    Fact(
        name,
        Source(name, Sales, system=name, on_error={{"units": "flag"}}, error_limit=None),
        key="sale_id",
        date="day",
        references=[Reference(customer, "customer_id")],
        rules=seven_rules("amount"),
    )
    for name in {FACTS}
]
star = Warehouse(dimensions=[customer], facts=facts)
"""
COMMANDS = (
    "errors",
    "errors --column amount --severity fatal",
    "errors --batch all",
    "errors --record S1234",
    "errors --json",
    "report",
)


def run(project: Path, command: str) -> float:
    started = time.perf_counter()
    arguments = [sys.executable, "-m", "warehouse", *command.split()]
    subprocess.run(arguments, cwd=project, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def write_project(project: Path, events: int, days: int) -> None:
    """Each record fails one screen: by its amount, its units or its customer."""
    (project / "assets.py").write_text(ASSETS)
    sales = f"""
        SELECT 'S' || n AS sale_id,
               CASE WHEN n % 4 = 0 THEN 'C' || n % 5000 ELSE 'C' END AS customer_id,
               current_date - 1 - CAST(hash(n) % {days} AS INTEGER) AS day,
               CASE WHEN n % 4 > 1 THEN -n ELSE 1 END AS units,
               CASE WHEN n % 4 = 1 THEN 'n/a ' || n ELSE CAST(n % 97 AS VARCHAR) END AS amount
        FROM range({events // len(FACTS) + 1}) AS numbers (n)
    """
    for name, query in {
        "customers": "SELECT 'C' AS customer_id",
        **dict.fromkeys(FACTS, sales),
    }.items():
        (project / "landing" / name).mkdir(parents=True)
        duckdb.sql(query).write_csv(str(project / "landing" / name / "1.csv"))


def deal_out(project: Path, days: int) -> None:
    with duckdb.connect(project / "data" / "warehouse.duckdb") as database:
        database.execute(
            f"""
            CREATE OR REPLACE TABLE quality.batch AS
            SELECT b.* REPLACE (
                n + 1 AS batch_id,
                started_at - to_days({days} - 1 - n) AS started_at,
                finished_at - to_days({days} - 1 - n) AS finished_at
            )
            FROM quality.batch AS b, range({days}) AS numbers (n);

            UPDATE quality.error_event AS e
            SET batch_id = b.batch_id, date_key = CAST(strftime(started_at, '%Y%m%d') AS INTEGER)
            FROM quality.batch AS b WHERE b.batch_id = 1 + hash(error_event_key) % {days}
            """
        )


def measure(project: Path, title: str, runs: int) -> None:
    print(title)
    for command in COMMANDS:
        print(f"  {command:<42}{min(run(project, command) for _ in range(runs)):5.2f} s")
    print(f"  {'report.html':<42}{(project / 'data/report.html').stat().st_size / 1e6:5.2f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--days", type=int, default=1095)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        project = Path(folder)
        write_project(project, options.events, options.days)
        run(project, "load")
        measure(project, f"{options.events:,} events in one batch", options.runs)
        print(f"  {'errors --csv':<42}{run(project, 'errors --csv'):5.2f} s")
        deal_out(project, options.days)
        measure(project, f"The same, over {options.days:,} daily batches", options.runs)


if __name__ == "__main__":
    main()
