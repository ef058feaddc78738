"""Records come back as they were delivered, and can be screened again."""

import json
from datetime import date, datetime, time
from decimal import Decimal

import pandera.polars as pa
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from warehouse.screening.text import restore


@pytest.fixture
def replay(run):
    def replay(outcome, schema=None, **settings):
        name, target = outcome.deliveries[0].name, outcome.folder / "again.parquet"
        restore(outcome.source, name, outcome.texts, target)
        return run(schema or outcome.source.schema, target, names=[name], **settings)

    return replay


def test_only_rejected_records_keep_their_text_and_it_is_untouched(run):
    schema = {"id": pa.Column(int), "name": pa.Column(str)}
    outcome = run(schema, 'id,name\n1,a\n x ,"b\n""c"\n', "id,name\n2,a\n", "id,name\n3,a\n1,2,3\n")
    assert [json.loads(text) for text in outcome.texts["record"]] == [
        {"id": " x ", "name": 'b\n"c'},
        {"_malformed": "1,2,3"},
    ]


def test_text_is_screened_again_under_new_settings(run, replay):
    schema = {"n": pa.Column(float), "shop": pa.Column(str), "x": pa.Column(int, required=False)}
    settings = {"from_path": {"shop": "[a-z]+"}, "separator": ";", "rename": {"Sum": "n"}}
    first = run(schema, "Sum\n\n1,5\n1;2\n", names=["oslo.csv"], **settings)
    again = replay(first, decimal=",", **settings)
    assert again.records.select("line", "n", "shop").rows() == [(3, 1.5, "oslo")]
    assert (again.faults(), again.file_faults()) == ([], [])


def test_swapped_headers_are_not_swapped_back(run, replay):
    swap = {"a": "b", "b": "a"}
    first = run({"a": pa.Column(int), "b": pa.Column(int)}, "a,b\n1,2.5\n", rename=swap)
    assert replay(first, rename=swap, round=["a"]).records.select("a", "b").rows() == [(3, 1)]


def test_typed_values_survive_their_text(run, replay):
    moments = pl.Series([datetime(2024, 1, 2, 3, 4, 5, 6), datetime(1850, 1, 1), None])
    frame = pl.DataFrame(
        {
            "float": [0.1 + 0.2, 1e-300, 1.234],
            "single": pl.Series([0.1, 3e38, 16777216.0], dtype=pl.Float32),
            "money": pl.Series([Decimal("1.234"), Decimal(-1), None], dtype=pl.Decimal(38, 3)),
            "whole": [2**63 - 1, 0, None],
            "flag": [True, False, None],
            "day": [date(2024, 1, 2), date.min, date.max],
            "clock": [time(1, 2, 3, 4), time(0), None],
            "naive": moments,
            "zoned": moments.dt.replace_time_zone("Asia/Kolkata"),
        }
    )
    schema = {name: pa.Column(dtype, nullable=True) for name, dtype in frame.schema.items()}
    settings = {"decimal": ",", "date_format": "%d/%m/%Y", "timezone": "Europe/Oslo"}
    first = run(schema, frame, **settings)
    assert first.faults() == []
    refusing = schema | {"whole": pa.Column(int, pa.Check.lt(0))}
    again = replay(run(refusing, frame, **settings), schema, **settings)
    assert_frame_equal(again.records, first.records, check_exact=True)
