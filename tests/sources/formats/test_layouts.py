"""Fixed width, long separators, footers, notes below a table, and JSON arrays."""

import json

import pandera.polars as pa
import pytest

from tests.sources.samples import CLEAN, HEADER, ROWS, SCHEMA, deliver, reading, sales, workbook
from warehouse import DeclarationError
from warehouse.sources.chunks import UnreadableFile

pytestmark = pytest.mark.usefixtures("any_chunk_size")

WIDTHS = {"sale_id": 4, "note": 6, "units": 5}
FIXED = "S1  tea       4\nS2  café      5\nS3            6\n"
OPTIONAL = pa.DataFrameSchema(SCHEMA.columns | {"units": pa.Column(int, nullable=True)})


@pytest.mark.parametrize(
    ("content", "first_line"),
    [
        (FIXED, 1),
        (FIXED.replace("\n", "  \r\n"), 1),
        (FIXED.encode("utf-16"), 1),
        ("SALENOTE  UNITS\n" + FIXED, 2),
        ("Sales\n\nsaleNote  Units\n--- ----- -----\n" + FIXED + "\n", 5),
    ],
    ids=range(5),
)
def test_fixed_width_with_or_without_a_header(tmp_path, content, first_line):
    found = reading(deliver(tmp_path, content, "1.txt"), sales(widths=WIDTHS))
    assert (found.rows, found.malformed, found.extra) == (ROWS, {}, ())
    assert found.lines[0] == first_line


def test_fixed_width_passes_over_what_is_not_declared(tmp_path):
    path = deliver(tmp_path, "".join(f"xx{line} rest\n" for line in FIXED.splitlines()))
    found = reading(path, sales(widths={"filler": 2, **WIDTHS}))
    assert (found.rows, found.extra) == (ROWS, ("the text after character 17",))


@pytest.mark.parametrize(
    ("line", "cause"),
    [("S4  tea   123456", "longer"), ("S4  café 12345", "bytes"), ("S4\ttea\t1", "tab")],
)
def test_a_fixed_width_line_whose_columns_are_shifted_is_set_apart(tmp_path, line, cause):
    found = reading(deliver(tmp_path, FIXED + line), sales(widths=WIDTHS))
    assert (found.rows, found.malformed[4][0]) == (ROWS, line)
    assert cause in found.malformed[4][1]


@pytest.mark.parametrize("separator", ["||", "~|~", "¦", ", ", "$1"])
def test_a_separator_of_several_bytes(tmp_path, separator):
    text = (CLEAN + 'S4,"a,b",7\nS5,x\n').replace(",", separator) + f"S6{separator}a|b{separator}8"
    found = reading(deliver(tmp_path, text), sales(separator=separator))
    assert found.rows == [*ROWS, ("S4", f"a{separator}b", "7"), ("S6", "a|b", "8")]
    assert found.malformed[6][0] == f"S5{separator}x"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-8"])
@pytest.mark.parametrize("declared", ["utf-8", "cp1252"])
def test_a_byte_order_mark_decides_the_encoding(tmp_path, encoding, declared):
    path = deliver(tmp_path, f"\ufeff{CLEAN}".encode(encoding))
    assert reading(path, sales(encoding=declared)).rows == ROWS


def as_sheet(text):
    return workbook(Sales=[[cell or None for cell in row.split(",")] for row in text.splitlines()])


@pytest.mark.parametrize("name", ["1.csv", "1.xlsx"])
def test_a_footer_is_the_last_lines_that_are_not_blank(tmp_path, name):
    text = CLEAN + "END,of,1\n,,\nFILE,now,2\n\n"
    found = reading(
        deliver(tmp_path, as_sheet(text) if "x" in name else text, name), sales(footer=2)
    )
    assert (found.rows, found.malformed) == (ROWS, {})


@pytest.mark.parametrize(
    ("content", "settings"),
    [(HEADER + "END", {}), ("END", {"header": False}), ("END", {"widths": WIDTHS})],
)
def test_a_footer_may_follow_no_records(tmp_path, content, settings):
    assert reading(deliver(tmp_path, content), sales(footer=1, **settings)).rows == []


@pytest.mark.parametrize("name", ["1.csv", "1.xlsx"])
@pytest.mark.parametrize("schema", [SCHEMA, OPTIONAL])
@pytest.mark.parametrize(
    "notes",
    [
        "\nSource: ERP\nConfidential\n3 rows exported",
        ",,\nAll sales of May,,\nSource: ERP,,\n,,\nExported:,2025-06-01,\n\n",
    ],
)
def test_text_after_a_blank_line_is_no_record(tmp_path, name, schema, notes):
    content = as_sheet(CLEAN + notes) if "x" in name else CLEAN + notes
    found = reading(deliver(tmp_path, content, name), sales(schema=schema))
    assert (found.rows, found.malformed) == (ROWS, {})


@pytest.mark.parametrize(
    "last",
    ["S4,te", "S4", "ACME Ltd,,", "Big sale;tea;4", "Big sale, tea, x", 'S4,"a\n\nNote: b",'],
)
def test_what_may_be_a_record_is_never_taken_for_a_note(tmp_path, last):
    found = reading(deliver(tmp_path, f"{CLEAN}\n{last}\n"), sales(schema=OPTIONAL))
    assert [*found.lines, *found.malformed] == [2, 3, 4, 6]


def test_text_between_records_is_not_dropped(tmp_path):
    found = reading(deliver(tmp_path, CLEAN + "\nSource: ERP\nS4,a,1\n"))
    assert (found.lines, list(found.malformed)) == ([2, 3, 4, 7], [6])


def test_an_element_of_a_json_array_is_known_by_its_place(tmp_path):
    text = ' [{"sale_id": "S1", "units": 1.50}, null, 7,\n{"sale_id": "S2",\n "units": [1,\n 2]}]'
    found = reading(deliver(tmp_path, text.encode("utf-16"), "1.json"))
    assert found.rows == [("S1", None, "1.50"), ("S2", None, "[1, 2]")]
    assert (found.lines, list(found.malformed)) == ([1, 4], [3])


def test_an_empty_json_array_has_no_records(tmp_path):
    assert reading(deliver(tmp_path, "[]", "1.json")).rows == []


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ('[{"sale_id": "S1", "units": 1}, {"sale', "Deliver it again"),
        ('[{"sale_id": "S1", "units": 1}]\n[]', "Deliver it again"),
        (json.dumps({"data": [{"sale_id": "S1"}]}, indent=1), "reader="),
    ],
)
def test_json_that_is_not_one_array_is_refused(tmp_path, text, remedy):
    with pytest.raises(UnreadableFile, match=remedy):
        reading(deliver(tmp_path, text, "1.json"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"widths": {"sale_id": 4, "note": 6, "unit": 5}}, "no width for the column 'units'"),
        ({"widths": WIDTHS | {"note": 0}}, "1 or more"),
        ({"widths": WIDTHS, "separator": ","}, "not both"),
        ({"footer": -1}, "number of lines"),
        ({"separator": ""}, "separator cannot be"),
        ({"reader": "xml"}, "is a function"),
        ({"location": "s3://bucket/*.csv"}, "files="),
    ],
)
def test_a_layout_that_cannot_work_is_refused(settings, message):
    with pytest.raises(DeclarationError, match=message):
        sales(**settings)
