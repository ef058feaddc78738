"""Parquet's rarer types. The small files in `files/` were written with PyArrow, since neither
Polars nor DuckDB writes those types."""

import shutil
from datetime import datetime
from pathlib import Path

import duckdb
import pandera.polars as pa
import polars as pl
import pytest

from tests.sources.samples import reading, sales
from warehouse.screening.screen import screen
from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.delivery import Delivery

FILES = Path(__file__).with_name("files")
NOON = datetime(2025, 1, 1, 12)
UUID = "0c19ce23-3cea-40fe-9522-87d7b9c4a52d"


def source(**columns):
    schema = {name: pa.Column(dtype, nullable=True) for name, dtype in columns.items()}
    return sales(schema=pa.DataFrameSchema(schema))


@pytest.mark.parametrize(
    ("name", "instants", "rejected"),
    [
        ("int96", [datetime(9999, 12, 31), NOON, datetime.min, None], 0),
        ("int96_nanoseconds", [NOON, None], 1),
        ("offset_zone", [NOON], 0),
    ],
)
def test_instants_are_exact_in_any_warehouse(tmp_path, name, instants, rejected):
    deliveries = [Delivery(1, name, FILES / f"{name}.parquet")]
    screened = screen(source(at=datetime), deliveries, tmp_path, "America/New_York", NOON)
    records = pl.read_parquet(screened.records)
    assert (records["at"].to_list(), (records["_severity"] > 0).sum()) == (instants, rejected)


@pytest.mark.parametrize("other", ["1", "INTERVAL 1 DAY", "[INTERVAL 1 DAY]", "1::VARIANT"])
def test_a_uuid_is_its_usual_text_beside_any_undeclared_type(tmp_path, other):
    query = f"SELECT {other} AS other, '{UUID}'::UUID AS id, 2 AS units"
    duckdb.sql(query).write_parquet(str(tmp_path / "1.parquet"))
    path = shutil.move(tmp_path / "1.parquet", tmp_path / "it's [a]*.parquet")
    found = reading(Path(path), source(id=str, units=int))
    assert (found.rows, found.lines, found.extra) == ([(UUID, "2")], [1], ("other",))


def test_an_interval_is_read_as_text(tmp_path):
    duckdb.sql("SELECT INTERVAL 2 DAY AS wait").write_parquet(str(path := tmp_path / "1.parquet"))
    assert reading(path, source(wait=str)).rows == [("2 days",)]


def test_too_wide_a_decimal_is_refused_only_if_it_is_declared():
    assert reading(FILES / "wide_decimal.parquet", source(id=str)).rows == [("a",)]
    with pytest.raises(UnreadableFile, match=r"'wide'.*38 digits"):
        reading(FILES / "wide_decimal.parquet", source(wide=str))
