"""Values with two readings, which the rest of their file settles, or else a setting."""

import re
from datetime import date, datetime
from decimal import Decimal

import pandera.polars as pa
import polars as pl
import pytest

from tests.sources.samples import deliver, workbook
from warehouse.screening import portions
from warehouse.screening.text import restore
from warehouse.sources import chunks

SALES = {"id": pa.Column(str), "units": pa.Column(int), "amount": pa.Column(pl.Decimal(12, 2))}
READINGS = {"id": pa.Column(int), "at": pa.Column(datetime, nullable=True)}
ORDERS = {"id": pa.Column(int), "day": pa.Column(date)}


@pytest.fixture(params=["whole", "in pieces"])
def any_chunk_size(request, monkeypatch):
    if request.param == "in pieces":
        monkeypatch.setattr(chunks, "CHUNK_BYTES", 7)
        monkeypatch.setattr(portions, "SMALL_BYTES", 1)


def numbered(column, values):
    return f"id,{column}\n" + "".join(f"{n},{value}\n" for n, value in enumerate(values))


@pytest.mark.parametrize("dtype", [pl.Decimal(12, 2), pl.Decimal(12, 3), float])
def test_a_point_before_three_digits_needs_decimal_among_semicolons(run, dtype):
    schema, text = SALES | {"amount": pa.Column(dtype)}, "id;units;amount\ns1;1;1.5\ns2;2.000;1.500"
    faults = run(schema, text).faults("line", "column_name", "message")
    assert [fault[:2] for fault in faults] == [(3, "units"), (3, "amount")]
    assert all("decimal=" in message for *_, message in faults)
    for mark, row in {",": (2000, 1500), ".": (2, 1.5)}.items():
        assert run(schema, text, decimal=mark).records.select("units", "amount").row(1) == row


def test_among_commas_only_an_integer_is_in_doubt(run):
    outcome = run(SALES, "id,units,amount\ns2,2.000,1.500")
    assert outcome.faults("column_name") == [("units",)]
    assert outcome.records["amount"].item() == Decimal("1.5")


def test_a_typed_number_is_never_in_doubt_but_its_text_is(run, tmp_path):
    lines = '{"id":"a","units":2.000}\n{"id":"b","units":"2.000"}'
    sheet = workbook(Sales=[("id", "units"), ("a", 2.125), ("b", "2.000")])
    schema = {name: SALES[name] for name in ("id", "units")}
    for path in deliver(tmp_path, lines, "1.jsonl"), deliver(tmp_path, sheet, "1.xlsx"):
        assert run(schema, path, round=["units"]).records["units"].to_list() == [2, None]


def test_the_doubt_stays_with_a_record_that_is_tried_again(run, tmp_path):
    first = run(SALES, "id;units;amount\ns2;2;1.500")
    restore(first.source, "1.csv", first.texts, again := tmp_path / "again.parquet")
    assert run(SALES, again).faults() == [(2, "WrongType")]
    assert run(SALES, again, decimal=",").records["amount"].item() == 1500


HOURS = {
    "hourly": ("00:00 01:00 01:00 02:00", "04:00 05:00 06:00 07:00"),
    "a feed": ("01:50 01:10", "05:50 06:10"),
    "half-hourly": ("01:00 01:30 01:00 01:30 02:00", "05:00 05:30 06:00 06:30 07:00"),
    "newest first": ("02:00 01:00 01:00 00:00", "07:00 06:00 05:00 04:00"),
    "newest first, one hour": ("02:10 01:50 01:10 00:30", "07:10 05:50 05:10 04:30"),
    "two meters by turns": (
        "00:00 00:00 01:00 01:00 01:00 01:00",
        "04:00 04:00 05:00 05:00 06:00 06:00",
    ),
    "one meter, then another": ("00:00 01:00 01:00 02:00 " * 2, "04:00 05:00 06:00 07:00 " * 2),
    "two meters, one hour": ("00:00 00:00 01:00 01:00", "04:00 04:00 05:00 05:00"),
    "two sales at once": ("00:12 01:30 01:30 02:07", "04:12 05:30 05:30 07:07"),
    "a late writer": ("01:31 01:30 01:40", "05:31 05:30 05:40"),
}


def in_utc(run, *files):
    texts = (numbered("at", [f"2025-11-02 {clock}" for clock in file.split()]) for file in files)
    outcome = run(READINGS, *texts, zone="America/New_York")
    return outcome.records["at"].dt.to_string("%H:%M").to_list()


@pytest.mark.parametrize(("written", "meant"), HOURS.values(), ids=HOURS)
def test_a_files_order_shows_the_clocks_going_back(run, written, meant):
    assert in_utc(run, written) == meant.split()


@pytest.mark.parametrize("case", ["hourly", "a feed", "half-hourly"])
def test_the_repeated_hour_may_span_chunks(run, any_chunk_size, case):
    assert in_utc(run, HOURS[case][0]) == HOURS[case][1].split()


def test_neither_an_unsorted_file_nor_another_file_shows_it(run):
    assert in_utc(run, "09:00 03:00 01:50 01:10 08:00 04:00 05:00")[2:4] == ["05:50", "05:10"]
    assert in_utc(run, "01:50", "01:10") == ["05:50", "05:10"]


@pytest.mark.parametrize(
    ("form", "days"),
    [
        ("%m/%d/%Y", ["31/01/2025", "03/02/2025"]),
        ("%d/%m/%Y", ["2/3/2025", "soon", "1/31/2025"]),
        ("%m/%d/%y %H:%M", ["03/02/25 00:00", "31/01/25 00:00"]),
        ("%m%d%Y", ["03022025", "31012025"]),
        (None, ["02.03.2025", "01.31.2025"]),
    ],
)
def test_a_file_that_fits_only_the_other_order_is_refused(run, any_chunk_size, form, days):
    text = numbered("day", days)
    [fault] = run(ORDERS, text, date_format=form).screened.file_faults
    assert (fault.action, fault.column) == ("halt", "day")
    assert "31" in days[fault.line - 2] and "31" not in fault.message
    [advised] = re.findall("date_format='(.*?)'", fault.message)
    loaded = run(ORDERS, text, date_format=advised).records["day"].drop_nulls().sort()
    assert loaded.to_list() == [date(2025, 1, 31), date(2025, 2, 3)]


def test_one_column_shows_the_order_of_another(run):
    schema, text = ORDERS | {"due": pa.Column(date)}, "id,day,due\n1,03/02/2025,28/02/2025"
    assert run(schema, text, date_format="%m/%d/%Y").file_faults() == [(1, "halt", "WrongType")]


def test_a_stray_date_in_a_file_that_proves_its_format_is_only_rejected(run, any_chunk_size):
    text = numbered("day", ["31/01/2025", "03/02/2025", "01/30/2025"])
    outcome = run(ORDERS, text, date_format="%m/%d/%Y")
    [(line, message)] = outcome.faults("line", "message")
    assert (line, outcome.file_faults()) == (2, []) and "date_format='%m/%d/%Y'" in message
