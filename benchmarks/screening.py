"""Time screening beside Pandera's own `validate(lazy=True)`, and awkward files beside a clean one.

    python benchmarks/screening.py [ROWS]

Both sides start from the same CSV file and end with typed Parquet and a list of failures.
Each measurement runs in a process of its own, so that its peak memory is its own.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaErrors
from workload.project.checks import Claims

from warehouse.declarations.source import Source
from warehouse.screening.screen import screen
from warehouse.sources.delivery import Delivery


class CrossChecked(Claims):
    claim_id: str = pa.Field(unique=True)

    @pa.dataframe_check
    def paid_within_billed(cls, data: pa.PolarsData) -> pl.LazyFrame:
        return data.lazyframe.select(pl.col("paid") <= pl.col("billed"))


def dates_as(day: str) -> list[pl.Expr]:
    return [
        pl.col("service_date").dt.to_string(day),
        pl.col("created_at").dt.to_string(f"{day} %H:%M:%S"),
    ]


AWKWARD: dict[str, tuple[list[pl.Expr], dict[str, Any]]] = {
    "dates as 31.01.2024": (dates_as("%d.%m.%Y"), {}),
    "a declared date format": (dates_as("%m/%d/%Y"), {"date_format": "%m/%d/%Y"}),
    "times with offsets": ([pl.col("created_at").dt.to_string("%FT%T%.3f+01:00")], {}),
    "times in New York": ([], {"timezone": "America/New_York"}),
    "integers as 12.0": ([pl.col("units").cast(pl.Float64)], {}),
    "every row invalid": ([-pl.col("units")], {}),
    "every row unreadable": ([pl.col("units") + 0.5], {}),
}


def write_claims(path: Path, rows: int, variant: str | None) -> None:
    """Claims of which about one in two hundred has no units."""
    n = pl.col("n")

    def draw(seed: int, below: int) -> pl.Expr:
        return (n.hash(seed) % below).cast(pl.Int64)

    def code(prefix: str, number: pl.Expr, width: int) -> pl.Expr:
        return prefix + number.cast(pl.String).str.zfill(width)

    created = datetime(2024, 1, 1) + pl.duration(seconds=n * 30_000_000 // rows)
    billed = (draw(5, 100_000) / 100).cast(pl.Decimal(12, 2))
    pl.select(n=pl.int_range(rows)).lazy().select(
        claim_id=code("C", n, 11),
        patient_id=code("P", draw(1, 100_000), 9),
        provider_id=code("", draw(2, 1_000), 7),
        service_date=created.dt.date(),
        diagnosis=code("K", draw(3, 100), 2),
        status=draw(4, 3).replace_strict({0: "paid", 1: "denied", 2: "pending"}),
        units=draw(6, 200),
        billed=billed,
        paid=billed,
        created_at=created.dt.cast_time_unit("us"),
    ).with_columns(AWKWARD[variant][0] if variant else []).sink_csv(path, datetime_format="%F %T")


def ours(path: Path, schema: type[Claims], variant: str | None = None) -> None:
    source = Source("claims", schema, **(AWKWARD[variant][1] if variant else {}))
    with tempfile.TemporaryDirectory() as work:
        screened = screen(source, [Delivery(1, path.name, path)], Path(work), "UTC", datetime.max)
        assert screened.faults and not screened.file_faults


def pandera(path: Path, schema: type[Claims]) -> None:
    frame = pl.read_csv(path, schema=Source("claims", schema).dtypes)
    with tempfile.TemporaryDirectory() as work:
        try:
            schema.validate(frame, lazy=True)
        except SchemaErrors as errors:
            errors.failure_cases.write_parquet(Path(work) / "faults.parquet", compression="snappy")
        frame.write_parquet(Path(work) / "records.parquet", compression="snappy")


def _measured(work: Callable[..., None], *arguments: object) -> tuple[float, float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    work(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - wall, time.process_time() - cpu, megabytes


def measure(work: Callable[..., None], *arguments: object) -> tuple[float, float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_measured, work, *arguments).result()


def show(label: str, figures: tuple[float, ...], base: tuple[float, ...]) -> None:
    cells = (
        f"{figure:8.1f} {unit} ({figure / other:.2f}x)"
        for figure, other, unit in zip(figures, base, ["s", "CPU s", "MB"], strict=True)
    )
    print(f"  {label:26}", *cells, flush=True)


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "claims.csv"
        measure(write_claims, path, rows, None)
        print(f"Screening {rows:,} claims, and as a multiple of Pandera's validate(lazy=True):")
        show(
            "built-in checks", clean := measure(ours, path, Claims), measure(pandera, path, Claims)
        )
        crossed = [measure(work, path, CrossChecked) for work in (ours, pandera)]
        show("unique and a frame check", *crossed)
        print("Awkward files, and as a multiple of the clean one:")
        for variant in AWKWARD:
            measure(write_claims, path, rows, variant)
            show(variant, measure(ours, path, Claims, variant), clean)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5_000_000)
