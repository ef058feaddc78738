"""What a workbook shows is what is read, or else it is rejected."""

import pandera.polars as pa
import polars as pl
import pytest

from tests.sources.samples import deliver, reading, sales, workbook
from warehouse.sources.chunks import UnreadableFile

NAMES = ("sale_id", "note", "units")


def read(tmp_path, source=None, **parts):
    return reading(deliver(tmp_path, workbook(**parts), "1.xlsx"), source)


@pytest.mark.parametrize(
    "other",
    [
        [("sale_id", "note", "units sold"), ("S2", "b", 2)],
        [("S2", "b", 2)],
        [("Nummer", "Text"), ("S2", "b")],
    ],
)
def test_no_sheet_of_data_is_passed_over(tmp_path, other):
    sheets = {"May": [NAMES, ("S1", "a", 1)], "June": other}
    with pytest.raises(UnreadableFile, match=r"'May', 'June'.*sheet='May'"):
        read(tmp_path, **sheets)
    assert read(tmp_path, sales(sheet="May"), **sheets).rows == [("S1", "a", "1")]


def test_notes_and_empty_sheets_are_passed_over(tmp_path):
    notes = [["Units"], ["Author:", "Finance"], ["Rows:", 1]]
    assert read(tmp_path, About=notes, Empty=[], May=[NAMES, ("S1", "a", 1)]).lines == [2]


@pytest.mark.parametrize("cell", [b"><f>1+1</f>", b"><f>1+1</f><v/>", b' t="str"><f>A1</f>'])
def test_a_formula_with_no_saved_value_is_rejected(tmp_path, any_chunk_size, cell):
    saved = ("S2", b' t="str"><f>""</f><v></v>', b"><f>1-1</f><v>0</v>", cell)
    found = read(tmp_path, Sales=[NAMES, ("S1", "a", cell), saved, (cell, cell, cell)])
    assert (found.rows, list(found.malformed)) == ([("S2", None, "0")], [2, 4])
    assert "formula with no saved value" in found.malformed[2][1]


def test_zero_is_no_value_in_a_workbook_that_awaits_calculation(tmp_path):
    rows = [NAMES, ("S1", "a", b"><f>2-1</f><v>1</v>")]
    rows += [("S2", "a", b'><f t="array" ref="C3:C4">D3:D4</f><v>0</v>'), ("S3", "a", 0)]
    found = read(tmp_path, settings='<calcPr fullCalcOnLoad="1"/>', Sales=[*rows, ("S4", "a", 0)])
    assert (found.lines, list(found.malformed)) == ([2, 5], [3, 4])


def test_a_number_of_sixteen_digits_is_rejected(tmp_path):
    source = sales(
        schema=pa.DataFrameSchema({"card": pa.Column(str), "sum": pa.Column(pl.Decimal(18, 2))})
    )
    rows = [("card", "sum"), (10**15 - 1, 1234567890123.45), (4111111111111110, 1)]
    found = read(tmp_path, source, Sales=[*rows, (1, 12345678901234.56)])
    assert (found.rows, list(found.malformed)) == ([("9" * 15, "1234567890123.45")], [3, 4])


def test_a_merged_cell_has_its_value_in_every_row(tmp_path, any_chunk_size):
    rows = [["Sales"], NAMES, ("S1", "a", 1), (None, None, 2), (None, "b", 3), [], ("S2", None, 4)]
    found = read(tmp_path, merged=["A1:C1", "A3:A6", "B3:B4"], Sales=rows)
    assert found.rows == [("S1", "a", "1"), ("S1", "a", "2"), ("S1", "b", "3"), ("S2", None, "4")]
