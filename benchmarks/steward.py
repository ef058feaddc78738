"""Time each screen of the steward's page, and a group's dismissal, with a large quarantine.

    python benchmarks/steward.py [--records 1000000] [--runs 3]

Ten files are really loaded. Half of their records are rejected, for one cause in each file. The
page keeps no cache, so every request does all its work. The median run counts.
"""

import argparse
import html
import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import duckdb
from timing import print_header, print_row

FILES = 10
ASSETS = """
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
sales = Fact(
    "sales",
    Source("sales", Sales, error_limit=None),
    key="sale_id",
    date="day",
    references=[Reference(customer, "customer_id")],
    rules=seven_rules("amount"),
)
star = Warehouse(dimensions=[customer], facts=[sales])
"""
CAUSE = {"source": "sales", "cause": "WrongType: amount is not a number."}


def write_project(project: Path, records: int) -> None:
    (project / "assets.py").write_text(ASSETS)
    size = 2 * records // FILES
    queries = {"customers/1.csv": "SELECT 'C' || n AS customer_id FROM range(4900) AS numbers (n)"}
    for file in range(FILES):
        queries[f"sales/{file}.csv"] = f"""
            SELECT 'S' || n AS sale_id, 'C' || hash(n) % 5000 AS customer_id,
                   current_date - 1 - CAST(n % 89 AS INTEGER) AS day,
                   CASE WHEN n % 2 = 1 AND {file} % 3 = 2 THEN -n ELSE 1 END AS units,
                   CASE WHEN n % 2 = 1 AND {file} % 3 < 2 THEN 'see ' || n ELSE '5' END AS amount
            FROM range({file * size}, {(file + 1) * size}) AS numbers (n)
        """
    for name, query in queries.items():
        (path := project / "landing" / name).parent.mkdir(parents=True, exist_ok=True)
        duckdb.sql(query).write_csv(str(path))


def measure(address: str, records: int, runs: int) -> None:
    origin, _, token = address.partition("/?")

    def fetch(target: str, **form: str) -> tuple[float, str]:
        started = time.perf_counter()
        body = urlencode(form).encode() or None
        with build_opener(ProxyHandler({})).open(origin + target, body) as response:
            text = response.read().decode()
        return time.perf_counter() - started, text

    def screen(path: str, **given: object) -> str:
        return f"{path}?{urlencode(given)}&{token}"

    def first(pattern: str, page: str) -> str:
        return html.unescape(re.findall(f'"({pattern}[^"]*)"', page)[0])

    group = screen("/quarantine/records", file="sales/0.csv", **CAUSE)
    screens = {
        "Overview": screen("/"),
        "Quarantine by cause": screen("/quarantine"),
        "Quarantine, searched": screen("/quarantine", search="see 1235"),
        "One file's records": group,
        "A cause's records, far in": screen("/quarantine/records", page=records // 100, **CAUSE),
        "A cause's records, searched": screen("/quarantine/records", search="see 1", **CAUSE),
        "One record": first(r"/quarantine/fix\?record", fetch(group)[1]),
        "Late members": screen("/late"),
        "One key": screen("/key", key="C7"),
        "Files": screen("/files"),
        "History": screen("/history"),
    }
    print_header("Screen", "First, s", "Median, s")
    for name, target in screens.items():
        seconds = [fetch(target)[0] for _ in range(runs)]
        print_row(name, f"{seconds[0]:.2f}", f"{median(seconds):.2f}")

    print_header("Action", "s")
    print_row("Export everything", f"{fetch(screen('/quarantine/records.csv'))[0]:.1f}")
    seconds, effect = fetch(first("/preview", fetch(group)[1]), action="dismiss")
    print_row("Preview a group's dismissal", f"{seconds:.1f}")
    seconds, done = fetch(first("/confirm", effect), reason="A benchmark")
    print_row(" ".join(re.findall(r"Dismissed\s.*batch \d+", done)[0].split()), f"{seconds:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    command = [sys.executable, "-m", "warehouse"]
    with TemporaryDirectory() as folder:
        write_project(Path(folder), options.records)
        subprocess.run([*command, "load"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        serve = [*command, "steward", "--port", "0"]
        with subprocess.Popen(serve, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                measure(server.stdout.readline().split()[-1], options.records, options.runs)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
