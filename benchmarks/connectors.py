"""Load the same rows into DuckDB from MariaDB and from S3, with the warehouse and with dlt.

    python -m venv /tmp/dlt
    /tmp/dlt/bin/pip install 'dlt[duckdb,parquet,s3,sql_database]' connectorx pymysql
    python -m benchmarks.connectors --dlt /tmp/dlt/bin/python

The servers are those of the tests, on this machine. dlt appends the rows as they are, in each of
its fast setups. The warehouse also screens them, checks their key and keeps its record log.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import boto3
import duckdb
import sqlalchemy as sa

from benchmarks.timing import PROGRAMS, Cost, measure, middle, print_header, print_row
from tests.sources import servers

PROJECT = """
import os
from datetime import date, datetime
import pandera.polars as pa
import polars as pl
from warehouse import Database, Fact, Source, Warehouse

money = pl.Decimal(12, 2)
types = dict(id=int, shop=str, day=date, sold_at=datetime, units=int, amount=money, note=str)
schema = pa.DataFrameSchema({{name: pa.Column(kind) for name, kind in types.items()}})
star = Warehouse(facts=[Fact("sales", Source("sales", schema, {}), key="id", date="day")])
"""
VALUES = """
    seq AS id, concat('S', seq % 5000) AS shop, DATE '2025-01-01' + INTERVAL (seq % 300) DAY AS day,
    TIMESTAMP '2025-01-01 00:00:00' + INTERVAL (seq) SECOND AS sold_at, seq % 9 AS units,
    CAST(seq % 99999 / 100 AS DECIMAL(12, 2)) AS amount, concat('note ', seq) AS note
"""
Variables = Iterator[dict[str, str]]


@contextmanager
def mariadb(folder: Path, rows: int, _objects: int) -> Variables:
    with servers.mariadb(
        folder, "--innodb-buffer-pool-size=1G", "--innodb-log-file-size=1G"
    ) as url:
        with sa.create_engine(url).begin() as connection:
            connection.execution_options(no_parameters=True).exec_driver_sql(
                f"""
                CREATE TABLE sales (id bigint PRIMARY KEY, shop varchar(20), day date,
                    sold_at datetime, units int, amount decimal(12, 2), note varchar(40))
                SELECT {VALUES} FROM seq_1_to_{rows}
                """
            )
        yield {"SHOP_URL": url}


@contextmanager
def s3(folder: Path, rows: int, objects: int) -> Variables:
    with servers.s3() as variables:
        os.environ.update(variables)
        endpoint, file = variables["AWS_ENDPOINT_URL"], folder / "object.csv"
        bucket = boto3.resource("s3", endpoint_url=endpoint).create_bucket(Bucket="shop")
        for number in range(objects):
            span = f"range({number * rows // objects + 1}, {(number + 1) * rows // objects + 1})"
            select = (
                f"SELECT * REPLACE (day::DATE AS day) FROM (SELECT {VALUES} FROM {span} t(seq))"
            )
            duckdb.sql(select).write_csv(str(file))
            bucket.put_object(Key=f"sales/{number}.csv", Body=file.read_bytes())
        yield {
            "SALES_LOCATION": "s3://shop/sales",
            "CREDENTIALS__ENDPOINT_URL": endpoint,
            "CREDENTIALS__AWS_ACCESS_KEY_ID": variables["AWS_ACCESS_KEY_ID"],
            "CREDENTIALS__AWS_SECRET_ACCESS_KEY": variables["AWS_SECRET_ACCESS_KEY"],
        }


ORIGINS = {
    "mariadb": (mariadb, 'database=Database("SHOP_URL", table="sales")'),
    "s3": (s3, 'location=os.environ["SALES_LOCATION"]'),
}
SETUPS = {"mariadb": ["connectorx", "connectorx, streamed"], "s3": ["DuckDB's reader", "PyArrow"]}


def load(origin: str, setup: str | None, dlt: str, rows: int, variables: dict[str, str]) -> Cost:
    """One first load in a new folder, by dlt if it is given a `setup`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if setup:
            script = Path(__file__).with_name("dlt_load.py")
            private = {"RUNTIME__DLTHUB_TELEMETRY": "false", "DLT_DATA_DIR": name}
            cost = measure(folder, dlt, script, setup, **variables, **private)
            file, table = "shop.duckdb", "raw.sales"
        else:
            (folder / "assets.py").write_text(PROJECT.format(ORIGINS[origin][1]))
            cost = measure(folder, PROGRAMS / "warehouse", "load", **variables)
            file, table = "data/warehouse.duckdb", "presentation.fact_sales"
        with duckdb.connect(folder / file, read_only=True) as loaded:
            [found] = loaded.sql(f"SELECT count(*), sum(id) FROM {table}").fetchall()
        assert found == (rows, rows * (rows + 1) // 2), found
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("origins", nargs="*", default=[*ORIGINS])
    parser.add_argument("--dlt", required=True, help="The Python that has dlt.")
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--objects", type=int, default=1_000)
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    print_header("Origin", "dlt's setup", "dlt", "Warehouse", "dlt's time over ours")
    for origin in given.origins:
        setups, serve = [None, *SETUPS[origin]], ORIGINS[origin][0]
        with (
            tempfile.TemporaryDirectory() as folder,
            serve(Path(folder), given.rows, given.objects) as variables,
        ):
            runs = [
                [load(origin, setup, given.dlt, given.rows, variables) for setup in setups]
                for _ in range(given.runs)
            ]
        own, *others = (middle([*costs]) for costs in zip(*runs, strict=True))
        for setup, cost in zip(SETUPS[origin], others, strict=True):
            print_row(origin, setup, cost, own, f"{cost.seconds / own.seconds:.2f}")


if __name__ == "__main__":
    main()
