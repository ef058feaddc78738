"""Time each feature, and shapes unlike the claims workload, at a small and a large size.

python benchmarks/features.py [--rows 100000 5000000] [NAME ...]

Each scenario is a star, and steps: deliveries to load, or commands to run. The last column is the
large size's time per row over the small size's, so at most 1 means no faster than the input.

xlsx needs the package xlsxwriter. PostgreSQL needs the `postgres` extra, and in BENCHMARK_POSTGRES
the URL of a database in which the table `benchmark_sales` may be replaced.
"""

import argparse
import os
import tempfile
from pathlib import Path

import duckdb
import polars as pl
from timing import Cost, print_header, print_row, warehouse

DATABASE = "BENCHMARK_POSTGRES"
PREAMBLE = """
import datetime as dt
import pandera.polars as pa
from warehouse import *

def source(name, columns, **settings):
    kinds = {"n": int, "day": dt.date, "weight": float}
    declared = {
        column: pa.Column(kinds.get(column.split("_")[0], str), unique=column == "email")
        for column in columns.split()
    }
    return Source(name, pa.DataFrameSchema(declared), error_limit=None, **settings)

customers = source("customers", "id city day")
customer = Dimension("customer", customers, key="id", changed_at="day", type2=["city"])
sales = source("sales", "sale id day n")

def simple(sales=sales, **settings):
    references = [Reference(customer, "id", **settings)]
    fact = Fact("sales", sales, key="sale", date="day", references=references)
    return Warehouse([customer], [fact])
"""

DAY = "DATE '2024-01-01' + (i * 100 // {rows})::INT"


def rows(columns: str, count: str = "{rows}", where: str = "TRUE") -> str:
    return f"SELECT {columns} FROM range({count}) AS t (i) WHERE {where}"


def customers(where: str = "TRUE") -> str:
    return rows(
        "'C' || i AS id, 'city ' || i % 99 AS city, DATE '2023-01-01' AS day", "{rows} // 10", where
    )


def sales(n: str = "i % 9") -> str:
    return rows(
        f"'S' || i AS sale, 'C' || hash(i) % ({{rows}} // 10) AS id, {DAY} AS day, {n} AS n"
    )


PLAIN = {"customers/1.csv": customers(), "sales/1.csv": sales()}
HALF_LATE = [
    {**PLAIN, "customers/1.csv": customers("i % 2 = 0")},
    {"customers/2.csv": customers("i % 2 = 1")},
]
HEADERS = "'I' || i AS invoice, 'C' || i // 2 AS id, DATE '2024-01-01' AS day"
MEMBERS = "'M' || i AS id, 'city ' || (i + {}) % 99 AS city"
WIDE = ", ".join(f"(i + {c}) % 999 AS n_{c}, 'v' || (i + {c}) % 99 AS text_{c}" for c in range(100))

SCENARIOS = {
    "plain; report; rollback": ("simple()", [PLAIN, "report", "rollback"]),
    "Parquet": ("simple()", [{"customers/1.parquet": customers(), "sales/1.parquet": sales()}]),
    "JSON Lines": ("simple()", [{"customers/1.jsonl": customers(), "sales/1.jsonl": sales()}]),
    "xlsx (a twentieth of the rows)": (
        "simple()",
        [{"customers/1.csv": customers(), "sales/1.xlsx": sales() + " LIMIT {rows} // 20"}],
    ),
    "PostgreSQL; 1% more": (
        """simple(source("sales", "sale id day n",
            database=Postgres("BENCHMARK_POSTGRES", table="benchmark_sales", cursor="day")))""",
        [
            {"customers/1.csv": customers(), "replace": sales()},
            {"append": sales().replace("'S'", "'T'") + " LIMIT {rows} // 100"},
        ],
    ),
    "half of the rows fail; replay": (
        "simple()",
        [{**PLAIN, "sales/1.csv": sales("CASE WHEN i % 2 = 0 THEN '1' ELSE 'x' END")}, "replay"],
    ),
    "half of the keys late, placeholders; they arrive": ("simple()", HALF_LATE),
    "half of the keys late, suspense; they arrive": ("simple(not_found='suspend')", HALF_LATE),
    "a file; rewritten with 1% changed": (
        "simple()",
        [PLAIN, {"sales/1.csv": sales("i % 9 + (i % 100 = 0)::INT")}],
    ),
    "Query; 1% of its headers late": (
        """Warehouse([customer], [Fact("lines",
            Query("q", "SELECT * FROM lines JOIN headers USING (invoice)",
            [source("lines", "line invoice n"), source("headers", "invoice id day")]),
            key="line", date="day", references=[Reference(customer, "id")])])""",
        [
            {
                "customers/1.csv": customers(),
                "lines/1.csv": rows("'L' || i AS line, 'I' || i // 5 AS invoice, i % 9 AS n"),
                "headers/1.csv": rows(HEADERS, "{rows} // 5", "i % 100 > 0"),
            },
            {"headers/2.csv": rows(HEADERS, "{rows} // 5", "i % 100 = 0")},
        ],
    ),
    "change feed, three records a key": (
        """Warehouse(facts=[Fact("trades", source("trades", "id status n"),
            key="id", changed_at="n", deleted_when={"status": "7"})])""",
        [{"trades/1.csv": rows("'T' || i // 3 AS id, i % 50 AS status, i AS n")}],
    ),
    "dimension, five versions a member; 1% change late": (
        "Warehouse([customer])",
        [
            {
                "customers/1.csv": rows(
                    "'C' || i // 5 AS id, i % 99 AS city, DATE '2024-01-01' + i::INT % 5 * 9 AS day"
                )
            },
            {
                "customers/2.csv": rows(
                    "'C' || i * 20 AS id, 'x' AS city, DATE '2024-01-05' AS day", "{rows} // 100"
                )
            },
        ],
    ),
    "dated snapshot; the next, 0.1% changed": (
        """Warehouse([Dimension("m",
            source("members", "id city day", from_path={"day": "(.*).csv"}),
            key="id", changed_at="day", type2=["city"], snapshot=True)])""",
        [
            {"members/2024-01-01.csv": rows(MEMBERS.format(0))},
            {"members/2024-01-02.csv": rows(MEMBERS.format("(i % 1000 = 0)::INT"))},
        ],
    ),
    "snowflake, hierarchy and a unique column": (
        """Warehouse([customer, Dimension("m", source("members", "member id boss email"),
            key="member", references=[Reference(customer, "id"), Reference("self", "boss")])])""",
        [
            {
                "customers/1.csv": customers(),
                "members/1.csv": rows(
                    "'M' || i AS member, 'C' || i // 10 AS id, 'M' || i // 7 AS boss, i AS email"
                ),
            }
        ],
    ),
    "bridge, mart and audit": (
        """Warehouse([customer], bridges=[Bridge("shares", source("shares", "sale id weight"),
            references=[Reference(customer, "id")], weight="weight")],
            marts=[Mart("m", "SELECT id, sum(weight) AS total FROM bridge_shares GROUP BY id")],
            audits=[Audit("a", "SELECT id FROM mart_m WHERE total < 0")])""",
        [
            {
                "customers/1.csv": customers(),
                "shares/1.csv": rows(
                    "'S' || i // 2 AS sale, 'C' || i % ({rows} // 10) AS id, 0.5 AS weight"
                ),
            }
        ],
    ),
    "200 columns (a twentieth of the rows)": (
        """Warehouse(facts=[Fact("wide",
            source("wide", "id " + " ".join(f"n_{c} text_{c}" for c in range(100))), key="id")])""",
        [{"wide/1.csv": rows(f"i AS id, {WIDE}", "{rows} // 20")}],
    ),
    "20 dimensions and 5 facts": (
        """Warehouse(
            ds := [Dimension(f"d{d}", source(f"d{d}", "id name"), key="id") for d in range(20)],
            [Fact(f"f{f}", source(f"f{f}", "sale day a b c d"), key="sale", date="day",
                references=[Reference(ds[4 * f + n], c) for n, c in enumerate("abcd")],
                rules=[HasRows()]) for f in range(5)])""",
        [
            {f"d{d}/1.csv": rows("i AS id, 'name ' || i AS name", "1000") for d in range(20)}
            | {
                f"f{f}/1.csv": rows(
                    f"i AS sale, {DAY} AS day, i % 999 AS a, i % 99 AS b, i % 9 AS c, i % 7 AS d",
                    "{rows} // 5",
                )
                for f in range(5)
            }
        ],
    ),
}


def deliver(records: duckdb.DuckDBPyRelation, folder: Path, name: str) -> None:
    """Land a file, or `replace` or `append` to the table in PostgreSQL."""
    if name in ("replace", "append"):
        from adbc_driver_postgresql.dbapi import connect

        with connect(os.environ[DATABASE], autocommit=True) as server, server.cursor() as cursor:
            cursor.adbc_ingest("benchmark_sales", records, mode=name)
        return
    path = folder / "landing" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".xlsx":
        pl.DataFrame(records).write_excel(path)
    else:
        records.query("records", f"COPY records TO '{path}'")


def run(star: str, steps: list[dict[str, str] | str], size: int) -> list[Cost]:
    costs = []
    with tempfile.TemporaryDirectory() as name, duckdb.connect() as db:
        folder = Path(name)
        (folder / "assets.py").write_text(f"{PREAMBLE}\nstar = {star}\ndefs = star.definitions()\n")
        for step in steps:
            for file, query in step.items() if isinstance(step, dict) else ():
                deliver(db.sql(query.format(rows=size)), folder, file)
            costs.append(warehouse(folder, step if isinstance(step, str) else "load"))
    return costs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of scenarios' names")
    parser.add_argument("--rows", type=int, nargs=2, default=[100_000, 5_000_000])
    args = parser.parse_args()
    few, many = args.rows
    print_header(
        "Steps", f"{few:,} rows, s", f"{many:,} rows, s", "Peak MB", "Time per row, large to small"
    )
    for title, (star, steps) in SCENARIOS.items():
        if DATABASE in star and DATABASE not in os.environ:
            print_row(title, f"needs {DATABASE}", "", "", "")
        elif not args.names or any(name in title for name in args.names):
            small, large = run(star, steps, few), run(star, steps, many)
            growth = (
                max(b.seconds / a.seconds for a, b in zip(small, large, strict=True)) * few / many
            )
            times = ("; ".join(f"{cost.seconds:.1f}" for cost in costs) for costs in (small, large))
            print_row(
                title, *times, f"{max(cost.megabytes for cost in large):,.0f}", f"{growth:.2f}"
            )
