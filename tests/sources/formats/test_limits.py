"""Files past a limit are refused, and awkward ones read, under a cap on memory and time."""

import gzip
import json
import os
import shutil
import subprocess
import sys
import zipfile

import duckdb
import polars as pl
import pytest

from tests.sources.samples import HEADER, deliver, parquet, workbook
from warehouse.sources import limits

CAPPED = """
import json, resource, sys
from pathlib import Path
from tests.sources.samples import sales
from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.formats.files import read

resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
outcomes = {}
for path in Path(sys.argv[1]).iterdir():
    try:
        records = sum(chunk.records.height for chunk in read(path, sales()))
        outcomes[path.name] = f"{records} records"
    except UnreadableFile as refusal:
        outcomes[path.name] = str(refusal)
print(json.dumps(outcomes))
"""
EXPECTED = {
    "long.csv": "longer than 8 MB",
    "endless.csv": "longer than 8 MB",
    "wide.csv": "the limit is 2,000",
    "wide.parquet": "the limit is 2,000",
    "deep.jsonl": "nested more than 64",
    "deep.json": "nested more than 64",
    "long.json": "JSON array of more than 256 MB",
    "many.json": "20,000,000 values",
    "bomb.zip": "200 times its size",
    "many.zip": "more than 10,000 members",
    "bomb.csv": "200 times its size",
    "bomb.xlsx": "200 times its size",
    "sparse.xlsx": "spans more than",
    "shared.xlsx": "200 times its size",
    "merged.xlsx": "200 times its size",
    "shared.parquet": "200 times its size",
    "categories.parquet": "200 times its size",
    "lists.parquet": "expands to more than",
    "endless.parquet": "One row group expands",
    "repeats.parquet": "10000 records",
    "widest.csv": "1 records",
    "unclosed.csv": "20000 records",
    "chained.csv": "0 records",
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("limits")
    names = [*HEADER.strip().split(","), *map(str, range(limits.COLUMNS))]
    record = b"S1," + b"a" * 1000 + b",1\n"
    top = gzip.compress(HEADER.encode())
    files = {
        "long.csv": HEADER + "S1," + "a" * limits.LINE_BYTES + ",1\n",
        "endless.csv": top + gzip.compress(b"a" * (1 << 20)) * 4_000,
        "wide.csv": ",".join(names),
        "wide.parquet": parquet([names]),
        "deep.jsonl": '{"note":' + "[" * 100_000 + "]" * 100_000 + "}",
        "deep.json": "[" * 100_000 + "]" * 100_000,
        "many.json": b"[" + b"1," * limits.JSON_ARRAY_COMMAS + b"1,1]",
        "long.json": "[",
        "bomb.csv": top + gzip.compress(record * 1_000) * 4_000,
        "bomb.xlsx": workbook(Sales=[names[:3]]),
        "sparse.xlsx": workbook(Sales={"A1": "sale_id", "XFD1048576": 1}),
        "widest.csv": ",".join(names[: limits.COLUMNS]) + '\n5",' + "1," * 1998 + "1\nshort\n",
        "unclosed.csv": HEADER.encode() + b'S0,"open,1\n' + record * 20_000,
        "chained.csv": HEADER + 'a","b\n' * 50_000,
    }
    long, top_row = "x" * 32_000, names[:3]
    files["shared.xlsx"] = workbook(
        shared=[long], Sales=[top_row, *[(None, b' t="s"><v>0</v>')] * 30_000]
    )
    files["merged.xlsx"] = workbook(
        merged=["B2:B30001"], Sales=[top_row, (1, long), *[(1,)] * 29_999]
    )
    one = pl.DataFrame({"sale_id": "S", "note": long, "units": 1})
    for name, first, rows in [
        ("shared", one, 200_000),
        ("categories", one.cast({"note": pl.Categorical}), 200_000),
        ("repeats", one, 10_000),
    ]:
        path = str(folder / f"{name}.parquet")
        repeated = first.select(pl.all().gather([0] * rows))
        repeated.write_parquet(path, statistics=False, row_group_size=rows)
    duckdb.sql(
        f"COPY (SELECT 'S' AS sale_id, ['{long}'] AS note, 1 AS units FROM range(40000))"
        f" TO '{folder}/lists.parquet'"
    )
    nothing = pl.repeat(None, 30_000_000, dtype=pl.Boolean)
    pl.select(**dict.fromkeys(top_row, nothing)).write_parquet(
        folder / "endless.parquet", row_group_size=30_000_000
    )
    for name, content in files.items():
        deliver(folder, content, name)
    with zipfile.ZipFile(folder / "bomb.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * limits.FREE_EXPANSION_BYTES)
    os.truncate(folder / "long.json", 4 << 30)
    shutil.copy(folder / "bomb.xlsx", folder / "bomb.zip")
    with zipfile.ZipFile(folder / "many.zip", "w") as archive:
        for number in range(limits.ARCHIVE_MEMBERS + 1):
            archive.writestr(f"{number}.csv", "")
    command = [sys.executable, "-c", CAPPED, folder]
    return json.loads(subprocess.check_output(command, cwd=pytestconfig.rootpath))


@pytest.mark.parametrize(("name", "outcome"), EXPECTED.items())
def test_outcome_under_a_cap(outcomes, name, outcome):
    assert outcome in outcomes[name]
