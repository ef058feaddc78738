"""Time reading and screening awkward files, as ratios to the same records in a clean file.

    python benchmarks/files.py [--rows 5000000] [--runs 3]

Each run is a process of its own, so that its peak memory is its own. The best run counts.
"""

import argparse
import gzip
import json
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import pandera.polars as pa
import polars as pl

from warehouse.declarations.source import Source
from warehouse.screening.screen import screen
from warehouse.sources.delivery import Delivery


class Claims(pa.DataFrameModel):
    claim_id: str
    patient_id: str
    note: str
    service_date: date
    status: str = pa.Field(isin=["paid", "denied"])
    units: int = pa.Field(ge=1)
    billed: Annotated[pl.Decimal, 12, 2] = pa.Field(ge=0)
    created_at: datetime


@dataclass(frozen=True)
class Form:
    """One way to deliver the records."""

    column: pl.Expr | None = None
    """Replaces the column of its name."""
    separator: str = ","
    line_end: str = "\n"
    finish: Callable[[bytes], bytes] = bytes
    date_format: str | None = None
    files: int = 1


FORMS = {
    "clean": Form(),
    "semicolons": Form(separator=";"),
    "CRLF": Form(line_end="\r\n"),
    "quoted line breaks": Form(pl.col("note").str.replace(" ", "\n")),
    "declared date format": Form(
        pl.col("service_date").dt.to_string("%d/%m/%Y"), date_format="%d/%m/%Y"
    ),
    "gzip": Form(finish=lambda text: gzip.compress(text, compresslevel=6)),
    "one malformed line": Form(finish=lambda text: text.replace(b"\nC", b"\nragged\nC", 1)),
    "every row fails a check": Form(-pl.col("units")),
    "every row is malformed": Form(finish=lambda text: text.replace(b"\nC", b"\n,,C")),
    "5,000 files": Form(files=5_000),
}


def claims(rows: int) -> pl.DataFrame:
    number = pl.int_range(rows)
    noise = (number.hash(seed=1) % 1_000_003).cast(pl.Int64)
    created = pl.lit(datetime(2024, 1, 1)) + pl.duration(seconds=number * 31_000_000 // rows)
    return pl.select(
        claim_id="C" + number.cast(pl.String).str.zfill(11),
        patient_id="P" + noise.cast(pl.String).str.zfill(9),
        note=pl.format("visit {}", noise % 97),
        service_date=created.dt.date(),
        status=pl.when(noise % 5 > 0).then(pl.lit("paid")).otherwise(pl.lit("denied")),
        units=noise % 9 + 1,
        billed=(noise / 100).round(2),
        created_at=created.dt.to_string("%F %T"),
    )


def deliver(records: pl.DataFrame, form: Form, folder: Path) -> None:
    if form.column is not None:
        records = records.with_columns(form.column)
    for index, part in enumerate(records.iter_slices(-(-records.height // form.files))):
        text = part.write_csv(separator=form.separator, line_terminator=form.line_end)
        (folder / f"{index:04}.csv").write_bytes(form.finish(text.encode()))


def measure(form: Form, folder: Path) -> dict[str, float]:
    source = Source("claims", Claims, date_format=form.date_format, error_limit=None)
    deliveries = [
        Delivery(n, path.name, path) for n, path in enumerate(sorted(folder.iterdir()), 1)
    ]
    with TemporaryDirectory() as work:
        start, cpu = time.perf_counter(), time.process_time()
        screened = screen(source, deliveries, Path(work), "UTC", datetime(2030, 1, 1))
        figures = {"seconds": time.perf_counter() - start, "CPU seconds": time.process_time() - cpu}
    assert not screened.file_faults, screened.file_faults[0]
    # Unlike getrusage, this leaves out what the parent process held.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return figures | {"peak MB": int(peak) / 1024}


def compare(rows: int, runs: int) -> None:
    records, clean = claims(rows), {}
    print(f"{rows:,} rows")
    for name, form in FORMS.items():
        with TemporaryDirectory() as folder:
            deliver(records, form, Path(folder))
            command = [sys.executable, __file__, "--measure", name, folder]
            results = [json.loads(subprocess.check_output(command)) for _ in range(runs)]
        best = {unit: min(result[unit] for result in results) for unit in results[0]}
        clean = clean or best
        cells = (f"{best[unit]:8.2f} {unit} ({best[unit] / clean[unit]:.2f}x)" for unit in best)
        print(f"{name:24}", *cells, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(FORMS[arguments.measure[0]], Path(arguments.measure[1]))))
    else:
        compare(arguments.rows, arguments.runs)
