"""A row that says total, and adds up the rows above it, is no record."""

import pandera.polars as pa
import pytest

from tests.sources.samples import deliver, reading, sales, workbook
from warehouse.sources import chunks

pytestmark = pytest.mark.usefixtures("any_chunk_size")
SCHEMA = pa.DataFrameSchema({"name": pa.Column(str), "amount": pa.Column(float)})


def set_apart(tmp_path, records, header="name,amount", schema=SCHEMA, **settings):
    lines = [header, *records.split(" / ")]
    found = reading(deliver(tmp_path, "\n".join(lines)), sales(schema=schema, **settings))
    assert len(found.rows) + len(found.malformed) == len(lines) - 1
    return [text for text, message in found.malformed.values() if "totals row" in message]


@pytest.mark.parametrize("label", ["March total", "TOTAL SALES", "Sum of amount", "Q1_Subtotal"])
def test_a_totals_row_under_any_label(tmp_path, label):
    assert set_apart(tmp_path, f"a,100.1 / b,199.9 / {label},300") == [f"{label},300"]
    sheet = workbook(Sales=[("name", "amount"), ("a", 100), ("b", 200), (label, 300)])
    found = reading(deliver(tmp_path, sheet, "1.xlsx"), sales(schema=SCHEMA))
    assert (found.lines, list(found.malformed)) == ([2, 3], [4])


@pytest.mark.parametrize(
    "records",
    [
        "a,100 / b,200 / Total Gym,49",
        "Total Gym,49 / Total Gym,49",
        "a,100 / b,200 / Consumer goods,300",
        "a,0 / Total Gym,0",
        "a,100 / b,2x0 / Total Gym,49",
    ],
)
def test_a_record_that_only_looks_like_one(tmp_path, records):
    assert set_apart(tmp_path, records) == []


def test_the_total_of_a_long_file(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 200_000)
    records = "consumer goods,0.01 / " * 30_000
    assert set_apart(tmp_path, records + "MARCH_TOTAL,300") == ["MARCH_TOTAL,300"]


def test_subtotals_and_their_total(tmp_path):
    records = "a,1 / Total Gym,49 / May total,50 / b,7 / Subtotal,7 / c,2 / d,3 / July total,5"
    totals = ["May total,50", "Subtotal,7", "July total,5", "Year total,62"]
    assert set_apart(tmp_path, f"{records} / Year total,62") == totals


def test_the_word_may_be_in_any_column_and_numbers_in_any_spelling(tmp_path):
    records = "a;1.000,50; / b;0,50-; / ;1.000,00;in total"
    assert set_apart(tmp_path, records, "name;amount;memo", decimal=",") == [";1.000,00;in total"]


def test_every_measure_must_add_up_but_not_a_year_or_a_price(tmp_path):
    schema = SCHEMA.add_columns(dict.fromkeys(["year", "units", "unit_price"], pa.Column(int)))
    records = "a,10,2025,1,10 / b,20,2025,1,20 / Total Gym,30,2025,1,30 / My total,60,2025,3,20"
    found = set_apart(tmp_path, records, ",".join(schema.columns), schema)
    assert found == ["My total,60,2025,3,20"]


@pytest.mark.parametrize("bad", ["b,2O0", "b,c,200"])
def test_a_bad_line_above_does_not_let_the_total_in(tmp_path, bad):
    assert set_apart(tmp_path, f"a,100 / {bad} / March total,300") == ["March total,300"]
