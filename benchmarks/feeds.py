"""Time the first load of a change feed against that of a plain file with as many records.

python benchmarks/feeds.py [--records 5000000] [--runs 3] [fact] [dimension]

Both files have the same columns. The plain one has a key for each record. The feed has three
records for each key, far apart in the file, and 5% of its records are bare deletions.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import duckdb
from timing import Cost, middle, print_header, print_row, warehouse

PROJECT = """
import datetime as dt
import pandera.polars as pa
from warehouse import *

class Orders(pa.DataFrameModel):
    op: str
    id: str
    status: str
    amount: int
    day: dt.date
    at: dt.datetime
    lsn: int

orders = Source("orders", Orders)
settings = {settings}
star = {star}
defs = star.definitions()
"""
STARS = {
    "fact": 'Warehouse(facts=[Fact("orders", orders, key="id", date="day", **settings)])',
    "dimension": 'Warehouse([Dimension("orders", orders, key="id", type2="status", **settings)])',
}
FEED = {"changed_at": ["at", "lsn"], "deleted_when": {"op": "D"}}
RECORDS = """
    WITH numbered AS (
        SELECT i, i % {keys} AS key, i // {keys} AS turn, turn = 2 AND key % 100 < 15 AS is_deletion
        FROM range({records}) AS t (i)
    )
    SELECT CASE WHEN is_deletion THEN 'D' WHEN turn = 0 THEN 'I' ELSE 'U' END AS op,
           'O' || key AS id,
           CASE WHEN NOT is_deletion THEN ['open', 'paid', 'sent'][turn + 1] END AS status,
           CASE WHEN NOT is_deletion THEN i % 997 END AS amount,
           CASE WHEN NOT is_deletion THEN DATE '2024-01-01' + (key * 100 // {keys})::INT END AS day,
           TIMESTAMP '2024-01-01' + to_seconds(i) AS at, i AS lsn
    FROM numbered
"""


def project(folder: Path, kind: str, records: int, *, is_feed: bool) -> Path:
    (folder / "landing" / "orders").mkdir(parents=True)
    code = PROJECT.format(star=STARS[kind], settings=FEED if is_feed else {})
    (folder / "assets.py").write_text(code)
    query = RECORDS.format(records=records, keys=-(-records // 3) if is_feed else records)
    duckdb.sql(query).write_csv(str(folder / "landing" / "orders" / "1.csv"))
    return folder


def first_load(folder: Path) -> Cost:
    shutil.rmtree(folder / "data", ignore_errors=True)
    return warehouse(folder, "load")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(STARS))
    parser.add_argument("--records", type=int, default=5_000_000)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    print_header("Table", "Plain file", "Change feed", "Ratio")
    for kind in args.kinds:
        with tempfile.TemporaryDirectory() as name:
            folders = [
                project(Path(name, str(is_feed)), kind, args.records, is_feed=is_feed)
                for is_feed in (False, True)
            ]
            runs = [[first_load(folder) for folder in folders] for _ in range(args.runs)]
        plain, feed = (middle(list(costs)) for costs in zip(*runs, strict=True))
        print_row(kind, plain, feed, f"{feed.seconds / plain.seconds:.2f}")
