"""Parquet, JSON Lines and xlsx, and what holds for every format."""

import json
from datetime import date, datetime
from decimal import Decimal

import pytest

from tests.sources.samples import (
    CLEAN,
    HEADER,
    ROWS,
    TYPED_SCHEMA,
    deliver,
    parquet,
    reading,
    sales,
    screened,
    workbook,
)
from warehouse.sources import chunks
from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.formats.files import read
from warehouse.sources.formats.json_records import TWO_VALUES

NAMES = ("sale_id", "note", "units")
TYPED = [(key, note, int(units)) for key, note, units in ROWS]


def json_lines(rows):
    return "".join(json.dumps(dict(zip(rows[0], row, strict=True))) + "\n" for row in rows[1:])


def json_array(rows):
    return json.dumps([dict(zip(rows[0], row, strict=True)) for row in rows[1:]], indent=2)


def delimited(rows):
    return "".join(",".join(str(value or "") for value in row) + "\n" for row in rows)


WRITERS = {
    "1.csv": (delimited, 2),
    "1.parquet": (parquet, 1),
    "1.jsonl": (json_lines, 1),
    "1.NDJSON.gz": (json_lines, 1),
    "1.json": (json_array, 1),
    "1.xlsx": (lambda rows: workbook(Sales=rows), 2),
}


@pytest.fixture(params=WRITERS)
def write(request, tmp_path):
    def write(rows, folder="a=b [1]*"):
        return deliver(tmp_path / folder, writer(rows), request.param)

    writer, write.first_line = WRITERS[request.param]
    return write


def test_every_format_gives_the_same_rows(write, any_chunk_size):
    path = write([("Sale ID", "NOTE", "units", "^till$"), *((*row, 1) for row in TYPED)])
    found = reading(path)
    assert (found.rows, found.extra, found.malformed) == (ROWS, ("^till$",), {})
    assert found.lines == [write.first_line + n for n in range(3)]


def test_every_format_goes_through_the_same_screens(write):
    rows = [("2025-01-31", "2025-03-01 09:00", amount) for amount in (1.234, 1.2345)]
    path = write([("day", "at", "amount"), *rows], "plain")
    passed = [(date(2025, 1, 31), datetime(2025, 3, 1, 9), Decimal("1.234"))]
    assert screened(path, sales(schema=TYPED_SCHEMA)) == (passed, ["WrongType"])


@pytest.mark.parametrize("names", [("sale_id", "note", "qty"), ("sale_id", "Units", "units")])
def test_every_format_refuses_a_missing_or_doubled_column(write, names):
    with pytest.raises(UnreadableFile, match="rename=") as refusal:
        reading(write([names, *TYPED]))
    assert (refusal.value.reason, refusal.value.column) == ("SchemaDrift", "units")


@pytest.mark.parametrize("name", ["1.csv", "1.parquet", "1.xlsx"])
def test_no_records_is_one_empty_chunk(tmp_path, name):
    (chunk,) = read(deliver(tmp_path, WRITERS[name][0]([NAMES]), name), sales())
    assert (chunk.records.columns, chunk.records.height) == (["_line", *NAMES], 0)


@pytest.mark.parametrize("name", ["1.pdf", "1.tar.gz"])
def test_a_file_that_is_not_what_can_be_read(tmp_path, name):
    with pytest.raises(UnreadableFile, match="Deliver"):
        reading(deliver(tmp_path, CLEAN, name))


@pytest.mark.parametrize(
    ("right", "wrong", "kind"),
    [
        *(("1.csv", name, "text") for name in ("1.xlsx", "1.xls", "1.parquet")),
        *(("1.xlsx", name, "a zip archive") for name in ("1.xls", "1.csv", "1.parquet")),
        *(("1.parquet", name, "Parquet") for name in ("1.xlsx", "1.csv")),
        ("1.jsonl", "1.xlsx", "text"),
    ],
)
def test_a_misnamed_file_is_told_which_name_works(tmp_path, right, wrong, kind):
    path = deliver(tmp_path, WRITERS[right][0]([NAMES, *TYPED]), wrong)
    with pytest.raises(UnreadableFile, match=f"It is {kind}") as refusal:
        reading(path)
    suffix = str(refusal.value).split()[-1].removesuffix(".")
    assert reading(path.rename(path.with_suffix(suffix))).rows == ROWS


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("<html><table>", "1.xls", "HTML or XML"),
        (b"\xd0\xcf\x11\xe0\xa1", "1.xlsx", "xls or password-protected"),
        (workbook(Sales=[NAMES])[:-30], "1.xlsx", "cut short"),
        (parquet([NAMES])[:-30], "1.parquet", "cut short"),
        (workbook(Sales=[[b' t="odd"><v>1</v>']]), "1.xlsx", "The library that reads it said"),
    ],
    ids=range(5),
)
def test_a_refusal_says_what_is_known_of_the_file(tmp_path, content, name, cause):
    with pytest.raises(UnreadableFile, match=cause):
        reading(deliver(tmp_path, content, name))


def test_a_record_in_the_place_of_a_header_is_not_quoted(tmp_path):
    with pytest.raises(UnreadableFile, match="header=False") as refusal:
        reading(deliver(tmp_path, "sale_i7,private,4\n"))
    assert "private" not in str(refusal.value) and "sale_i7" not in str(refusal.value)


@pytest.mark.parametrize(
    "number", ["9" * 40, "-" + "9" * 5_000, "1e999", f"[{'9' * 40}.5]"], ids=len
)
def test_no_number_in_an_undeclared_json_key_is_too_large(tmp_path, number):
    text = f'{{"sale_id": "{"8" * 30}", "x": {number}, "note": [{"7" * 40}], "units": 12}}'
    found = reading(deliver(tmp_path, text, "1.jsonl"))
    assert (found.rows, found.extra) == ([("8" * 30, f"[{'7' * 40}]", "12")], ("x",))


def test_a_file_that_has_vanished(tmp_path):
    with pytest.raises(UnreadableFile, match="No such file"):
        reading(tmp_path / "1.csv")


def test_a_file_that_is_cut_short_while_it_is_read(write, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2_000)
    path = write([NAMES, *TYPED * 300])
    under_way = read(path, sales())
    next(under_way)
    path.write_bytes(b"")
    with pytest.raises(UnreadableFile):
        list(under_way)


def test_a_quoted_line_break_first_seen_after_many_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 50_000)
    path = deliver(tmp_path, HEADER + "S,a,1\n" * 30_000 + 'T,"b,\nc",2\n' + "U,d,3\n" * 20_000)
    found = reading(path)
    assert found.lines == [*range(2, 30_003), *range(30_004, 50_004)]
    assert found.rows[29_999:30_002] == [("S", "a", "1"), ("T", "b,\nc", "2"), ("U", "d", "3")]


def test_a_work_file_brings_its_own_lines(tmp_path):
    path = deliver(tmp_path, parquet([("_line", *NAMES), (7, *TYPED[0])]), "1.parquet")
    assert (reading(path).lines, reading(path).extra) == ([7], ())


@pytest.mark.parametrize("lines", [(2, 1), (1, 1), (1, None), ("a", "b")])
def test_line_numbers_that_do_not_rise_are_refused(tmp_path, lines):
    rows = [("_line", *NAMES), *((line, *TYPED[0]) for line in lines)]
    with pytest.raises(UnreadableFile, match="Drop or rename"):
        reading(deliver(tmp_path, parquet(rows), "1.parquet"))


@pytest.mark.parametrize(
    "nested",
    ['{"units":2.50,"note":[0.12345678901234567890123, "]\\""]}', "[" * 50 + "1.00" + "]" * 50],
)
def test_nested_json_stays_as_it_was_written(tmp_path, nested):
    text = f'{{"x": {{"note": []}}, "sale_id": "[S1", "note" : {nested}, "units": 1.50}}'
    assert reading(deliver(tmp_path, text, "1.jsonl")).rows == [("[S1", nested, "1.50")]


def test_a_json_key_with_two_values_is_not_guessed_at(tmp_path, any_chunk_size):
    lines = [
        '{"sale_id": "S1", "units": 1, "units": 2}',
        '{"sale_id": "S2", "units": 3, "units" : 3, "x": 1, "x": 2}',
        '{"x": [{"units": 9}], "sale_id": "S3", "units": 4, "note": "\\"units\\": 5"}',
        '{"sale_id": "S4", "note": {"a": 1}, "units": 6, "note": null}',
    ]
    found = reading(deliver(tmp_path, "\n".join(lines), "1.jsonl"))
    assert found.rows == [("S2", None, "3"), ("S3", '"units": 5', "4")]
    assert found.malformed == {
        line: (lines[line - 1], TWO_VALUES.format(key))
        for line, key in [(1, '"units"'), (4, '"note"')]
    }


def test_a_sheet_with_no_header_may_have_an_empty_first_column(tmp_path):
    path = deliver(tmp_path, workbook(Sales={"B1": "tea", "C1": 4}), "1.xlsx")
    assert reading(path, sales(header=False)).rows == [(None, "tea", "4")]


def test_json_keeps_every_digit_and_sets_bad_lines_apart(tmp_path, any_chunk_size):
    text = (
        '{"sale_id": 123456789012345678901234567890, "units": 0.12345678901234567890}\n\n'
        '{"sale_id": "S2", "units": \n[1]\r\n'
        '{"sale_id": "a\\",\\"units\\": 1.0", "note": {"x": [1]}, "units": 1e400}'
    )
    found = reading(deliver(tmp_path, text, "1.jsonl"))
    assert found.rows == [
        ("123456789012345678901234567890", None, "0.12345678901234567890"),
        ('a","units": 1.0', '{"x": [1]}', "1e400"),
    ]
    assert (found.lines, list(found.malformed), found.malformed[4][0]) == ([1, 5], [3, 4], "[1]")


@pytest.mark.parametrize("name", ["1.jsonl", "1.xlsx"])
def test_a_typed_number_is_spelled_with_the_declared_decimal_mark(tmp_path, name):
    path = deliver(tmp_path, WRITERS[name][0]([NAMES, (1.5, "a", 1.234)]), name)
    assert reading(path, sales(decimal=",")).rows == [("1.5", "a", "1,234")]


def test_a_sheet_as_people_lay_it_out(tmp_path, any_chunk_size):
    rows = [["Sales"], [], NAMES, (42, date(2025, 1, 31), 0.1 + 0.2), [], ("S2", "#N/A", 1)]
    rows += [("S3", None, "#DIV/0!"), (2**60, None, 1), ("Total", None, 35)]
    sheet = [[], *([None, *row] for row in rows)]
    found = reading(deliver(tmp_path, workbook(Notes=[["Read me"]], Sales=sheet), "1.xlsx"))
    assert (found.rows, found.lines) == ([("42", "2025-01-31", "0.3")], [5])
    causes = {7: "#N/A", 8: "#DIV/0!", 9: "too long", 10: "totals"}
    assert list(found.malformed) == list(causes)
    assert all(cause in found.malformed[line][1] for line, cause in causes.items())


def test_a_choice_of_sheets_is_never_guessed(tmp_path):
    path = deliver(tmp_path, workbook(May=[NAMES], June=[NAMES, *TYPED]), "1.xlsx")
    assert reading(path, sales(sheet="June")).rows == ROWS
    with pytest.raises(UnreadableFile, match="sheet="):
        reading(path)
    with pytest.raises(UnreadableFile, match="Did you mean 'June'"):
        reading(path, sales(sheet="Juni"))
