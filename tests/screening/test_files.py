"""Faults of whole files, lines that are not records, and the shape of what is written."""

from datetime import date, datetime, time

import duckdb
import pandera.polars as pa
import polars as pl
import pytest

from warehouse.declarations.columns import stored_dtype
from warehouse.records import LOGGED, PER_DELIVERY, PER_LINE, REJECT
from warehouse.screening import portions
from warehouse.screening.paths import from_path_values
from warehouse.sources.chunks import Chunk, UnreadableFile
from warehouse.sources.formats import files

PAIR = {"id": pa.Column(int), "name": pa.Column(str)}


def test_records_have_their_stored_types(run):
    types = [str, pl.Enum(["1"]), bool, pl.UInt8, pl.UInt64, pl.Float32, pl.Decimal(9, 2), date]
    types += [time, datetime, pl.Datetime("ms", "Asia/Tokyo")]
    schema = {f"c{n}": pa.Column(dtype, required=False) for n, dtype in enumerate(types)}
    outcome = run(schema, "c0\nx\n", ",".join(schema) + "\n" + ",".join("1" * len(types)))
    stored = {name: stored_dtype(sql) for name, sql in outcome.source.columns.items()}
    assert outcome.records.drop("line").schema == {
        "_record": pl.Int64,
        "_severity": pl.Int8,
        **stored,
    }
    assert outcome.records["_record"].to_list() == [n * PER_DELIVERY + 2 * PER_LINE for n in (1, 2)]


def test_duckdb_reads_the_records(run, tmp_path):
    (part,) = run(PAIR, "id,name\n1,a\n").screened.records.iterdir()
    copy = part.rename(tmp_path / part.name)
    read = duckdb.connect().read_parquet(str(copy))
    types = dict(zip(read.columns, map(str, read.types), strict=True))
    assert types == LOGGED | {"id": "BIGINT", "name": "VARCHAR"}


def test_no_records_leave_no_folders(run):
    screened = run(PAIR, "id,name\n").screened
    assert (screened.records, screened.faults, screened.read) == (None, None, {1: 0})


def test_a_malformed_line_is_a_rejected_record(run):
    outcome = run(PAIR | {"id": pa.Column(int, unique=True)}, "id,name\n1,a\n2,b,c\n3,d\n")
    assert outcome.screened.read == {1: 3}
    assert outcome.records.row(1)[1:] == (REJECT, None, None, 3)
    assert outcome.faults("screen", "column_name", "reason", "value", "action") == [
        ("structure", None, "Malformed", "2,b,c", "reject")
    ]


def test_a_long_value_is_cut(run):
    ((value, message),) = run(PAIR, f"id,name\n{'x' * 5000},a\n").faults("value", "message")
    assert len(value) == 1000 and len(message) < 200


@pytest.mark.parametrize(("strict", "action"), [(False, "note"), (True, "halt")])
def test_extra_columns_are_one_fault(run, strict, action):
    outcome = run(pa.DataFrameSchema(PAIR, strict=strict), "id,name,x,y\n1,a,b,c\n")
    assert outcome.file_faults() == [(1, action, "SchemaDrift")]


@pytest.mark.parametrize("unique", [False, True])
@pytest.mark.parametrize("small_bytes", [1, 1 << 20])
def test_nothing_remains_of_a_file_that_breaks_midway(run, monkeypatch, small_bytes, unique):
    def read(path, source, reader):
        for line in range(2, 7):
            records = pl.DataFrame({"_line": [line], "id": ["x"], "name": [path.stem]})
            yield Chunk(records, extra_columns=("more",) * (path.stem == "2" and line == 2))
        if path.stem == "2":
            raise UnreadableFile("It is cut short.", line=7)

    monkeypatch.setattr(files, "read", read)
    monkeypatch.setattr(portions, "SMALL_BYTES", small_bytes)
    outcome = run(PAIR | {"id": pa.Column(int, unique=unique)}, "", "", "")
    assert outcome.screened.read == {1: 5, 2: 0, 3: 5}
    assert outcome.file_faults() == [(2, "halt", "Malformed")]
    assert outcome.records["name"].to_list() == ["1"] * 5 + ["3"] * 5
    assert len(outcome.faults()) == 10


def test_small_files_are_screened_together(run):
    outcome = run(PAIR, *(f"id,name\n{n},a\n" for n in range(50)))
    assert len(list(outcome.screened.records.iterdir())) == 1
    assert outcome.records["id"].to_list() == list(range(50))


def test_values_come_from_the_path(run):
    schema = PAIR | {"day": pa.Column(date), "at": pa.Column(datetime)}
    from_path = {"name": r"^(\w+)/", "day": r"[\d-]{8,10}", "at": r"[\d-]{8,10}"}
    names = ["north/20250301.csv", "south/2025-03-01.csv", "stray.csv"]
    outcome = run(schema, *["id\n1\n"] * 3, names=names, from_path=from_path)
    assert outcome.records.select("name", "day", "at").rows() == [
        (name, date(2025, 3, 1), datetime(2025, 3, 1)) for name in ("north", "south")
    ]
    assert outcome.file_faults() == [(3, "halt", "Missing")]
    assert from_path_values(outcome.source, "a/b") == {"name": "a", "day": None, "at": None}
