"""Load a year of daily snapshots, of which 0.1% changes each day, and weigh the record log.

python benchmarks/snapshots.py [--members 100000] [--days 365]
"""

import argparse
import tempfile
import time
from datetime import date, datetime, timedelta
from pathlib import Path

import duckdb
import pandera.polars as pa
from timing import print_header, print_row

from warehouse import Dimension, Source, Warehouse
from warehouse.engines import choose_engine
from warehouse.pipeline import rederiving
from warehouse.pipeline.load import Load
from warehouse.quality.batch import Options

SNAPSHOT = """
SELECT 'C' || lpad(i::VARCHAR, 8, '0') AS id, 'Customer ' || i AS name,
       left(md5(i::VARCHAR), 8) || '@example.org' AS email,
       'City ' || hash(i, ({day} + i % 1000) // 1000) % 500 AS city
FROM range({members}) t(i)
"""


def megabytes(*paths: Path) -> float:
    return sum(path.stat().st_size for path in paths) / 1e6


def run(root: Path, members: int, days: int) -> None:
    schema = pa.DataFrameSchema({name: pa.Column(str) for name in ("id", "name", "email", "city")})
    customers = Source("customers", schema)
    customer = Dimension("customer", customers, key="id", snapshot=True, type2=["city"])
    star = Warehouse([customer], [], root=root)
    project, engine = star.project, choose_engine(None, star.project.database)
    (project.landing / "customers").mkdir(parents=True)
    delivered = 0.0
    print_header("Day", "Delivered, MB", "Log, MB", "Star, MB", "Load, processor seconds")
    for day in range(1, days + 1):
        now = datetime.combine(date(2024, 1, 1) + timedelta(day), datetime.min.time())
        file = project.landing / "customers" / f"{now:%Y-%m-%d}.csv"
        duckdb.sql(SNAPSHOT.format(day=day, members=members)).write_csv(str(file))
        delivered += megabytes(file)
        started = time.process_time()
        with Load(star, project, engine, Options(now=now)) as load:
            assert load.run().status == "published"
        seconds = time.process_time() - started
        file.unlink()
        if day in (2, 30, 100, days):
            sizes = delivered, megabytes(*project.log.iterdir()), megabytes(project.database)
            print_row(day, *(f"{size:,.0f}" for size in sizes), f"{seconds:.2f}")
    started = time.process_time()
    assert not rederiving.verify(star, project, engine).differences
    print(f"\nverify: {time.process_time() - started:.1f} processor seconds")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", type=int, default=100_000)
    parser.add_argument("--days", type=int, default=365)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run(Path(scratch), asked.members, asked.days)
