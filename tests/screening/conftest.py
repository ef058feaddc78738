"""Screen a few small files, and look at what came out."""

from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path

import pandera.polars as pa
import polars as pl
import pytest

from warehouse.declarations.source import Source
from warehouse.records import PER_DELIVERY, PER_LINE
from warehouse.screening.screen import Screened, screen
from warehouse.sources.delivery import Delivery

NOW = datetime(2025, 6, 1, 2, 0)


def read_parts(folder):
    parts = [pl.read_parquet(path, glob=False) for path in folder.iterdir()]
    line = pl.col("_record") % PER_DELIVERY // PER_LINE
    return (
        pl.concat(parts, how="diagonal")
        .sort("_record", maintain_order=True)
        .with_columns(line=line)
    )


@dataclass
class Outcome:
    source: Source
    deliveries: list[Delivery]
    screened: Screened
    folder: Path

    @property
    def records(self):
        """The declared columns, after `_record` and `_severity`, and then `line`."""
        logged = read_parts(self.screened.records)
        return logged.select("_record", "_severity", *self.source.columns, "line")

    @property
    def texts(self):
        """The `_line` of each rejected record, and the `record` as it was delivered."""
        logged = read_parts(self.screened.records).drop_nulls("__text")
        return logged.select(_line="line", record="__text")

    def faults(self, *columns):
        if not self.screened.faults:
            return []
        return read_parts(self.screened.faults).select(columns or ("line", "reason")).rows()

    def file_faults(self):
        return [(f.delivery.id, f.action, f.reason) for f in self.screened.file_faults]


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Each file is CSV text, a frame to deliver as Parquet, or a path."""
    root, numbers = tmp_path_factory.mktemp("screening") / "it's a=b [*]", count()

    def run(schema, *files, names=None, zone="UTC", **settings):
        folder = root / str(next(numbers))
        folder.mkdir(parents=True)
        schema = pa.DataFrameSchema(schema) if isinstance(schema, dict) else schema
        source, deliveries = Source("things", schema, **settings), []
        for number, file in enumerate(files, 1):
            path = file
            if isinstance(file, str):
                (path := folder / f"{number}.csv").write_text(file, encoding="utf-8")
            elif isinstance(file, pl.DataFrame):
                file.write_parquet(path := folder / f"{number}.parquet")
            deliveries.append(Delivery(number, names[number - 1] if names else path.name, path))
        screened = screen(source, deliveries, folder / "work", zone, NOW)
        return Outcome(source, deliveries, screened, folder)

    return run
