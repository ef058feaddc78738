"""Delimited text as it is really delivered: the same rows, the right lines, or a clear refusal."""

import gzip

import pandera.polars as pa
import pytest

from tests.sources.samples import CLEAN, HEADER, ROWS, SCHEMA, deliver, reading, sales
from warehouse.sources.chunks import UnreadableFile

pytestmark = pytest.mark.usefixtures("any_chunk_size")
BODY = CLEAN.removeprefix(HEADER)
QUOTED = '"sale_id","note","units"\n"S1","tea","4"\n"S2","café","5"\n"S3","","6"\n'

SAME = {
    "clean": (CLEAN, [2, 3, 4], {}),
    "BOM": ("\ufeff" + QUOTED, [2, 3, 4], {}),
    "CRLF": (CLEAN.replace("\n", "\r\n"), [2, 3, 4], {}),
    "CR": (CLEAN.replace("\n", "\r"), [2, 3, 4], {}),
    "mixed ends": (HEADER + "S1,tea,4\rS2,café,5\r\n\rS3,,6\r", [2, 3, 5], {}),
    "no final newline": (CLEAN.rstrip(), [2, 3, 4], {}),
    "blank lines": (f"\n{HEADER}\nS1,tea,4\n  \nS2,café,5\n,,\n,\nS3,,6\n , ,\n", [4, 6, 9], {}),
    "semicolons": (CLEAN.replace(",", ";"), [2, 3, 4], {}),
    "tabs": (CLEAN.replace(",", "\t"), [2, 3, 4], {}),
    "bars": (CLEAN.replace(",", "|"), [2, 3, 4], {}),
    "a sep line": ("sep=^\n" + CLEAN.replace(",", "^"), [3, 4, 5], {}),
    "a declared separator": (CLEAN.replace(",", " "), [2, 3, 4], {"separator": " "}),
    "all quoted": (QUOTED.replace("\n", "\r\n"), [2, 3, 4], {}),
    "spaces around quotes": (QUOTED.replace(",", " , "), [2, 3, 4], {}),
    "trailing separators": (CLEAN.replace("\n", ",\n"), [2, 3, 4], {}),
    "trailing on records": (HEADER + BODY.replace("\n", ",\n"), [2, 3, 4], {}),
    "trailing on the header": (HEADER.replace("\n", ",\n") + BODY, [2, 3, 4], {}),
    "a title with figures": ("Shop:,North,7\nAccount,12,\n" + CLEAN, [4, 5, 6], {}),
    "a title": ('Sales; "all\nunits,sold,\n\n' + CLEAN, [5, 6, 7], {}),
    "header spelling": ("Sale ID, NOTE ,Units\n" + BODY, [2, 3, 4], {}),
    "a wrapped header": ('"Sale\nID",note,units\n' + BODY, [3, 4, 5], {}),
    "another order": ("units,sale_id,note\n4,S1,tea\n5,S2,café\n6,S3,\n", [2, 3, 4], {}),
    "renamed": (CLEAN.replace("units", "QTY"), [2, 3, 4], {"rename": {"Qty": "units"}}),
    "no header": (BODY.replace(",", ";"), [1, 2, 3], {"header": False}),
    "cp1252": (CLEAN.encode("cp1252"), [2, 3, 4], {"encoding": "cp1252"}),
    "utf-16": (CLEAN.encode("utf-16"), [2, 3, 4], {"encoding": "utf-16"}),
}


@pytest.mark.parametrize(("content", "lines", "settings"), SAME.values(), ids=SAME)
def test_an_ordinary_form_gives_the_clean_rows(tmp_path, content, lines, settings):
    path, source = deliver(tmp_path, content), sales(**settings)
    found = reading(path, source)
    assert (found.rows, found.lines, found.malformed, found.extra) == (ROWS, lines, {}, ())


@pytest.mark.parametrize(
    "name", ["1.CSV", "1.csv.GZ", "1.tsv", "1.txt", "1.psv", "1.dat", "1", "a b/[x]*/a=b/売/1.csv"]
)
def test_names(tmp_path, name):
    assert reading(deliver(tmp_path, CLEAN, name)).rows == ROWS


MALFORMED = {
    "S9,a,b,1": "4 fields where 3",
    "S9,a,1,": "4 fields where 3",
    "S9,1": "2 fields where 3",
    '"S,9",1': "2 fields where 3",
    'S9,"open,1': "quote is not closed",
    'S9,"a"b,1': "quote is not closed",
    "Total,,35": "totals row",
    ",Grand total:,35.50": "totals row",
    "sale_id,note,units": "header",
    "3 rows exported": "1 fields where 3",
}


@pytest.mark.parametrize("clean", [CLEAN, QUOTED], ids=["bare", "quoted"])
@pytest.mark.parametrize(("text", "cause"), MALFORMED.items())
def test_a_malformed_line_is_set_apart_and_its_neighbours_load(tmp_path, clean, text, cause):
    lines = clean.splitlines()
    path = deliver(tmp_path, "\n".join([*lines[:2], text, *lines[2:]]))
    found = reading(path)
    assert (found.rows, found.lines, list(found.malformed)) == (ROWS, [2, 4, 5], [3])
    assert found.malformed[3][0] == text
    assert cause in found.malformed[3][1]


def test_a_long_and_a_short_line_do_not_cancel_out(tmp_path):
    found = reading(deliver(tmp_path, CLEAN + "S4,1\nS5,a,b,2\n"))
    assert (found.rows, list(found.malformed)) == (ROWS, [5, 6])


def test_a_value_after_the_trailing_separator_is_malformed(tmp_path):
    found = reading(deliver(tmp_path, HEADER + BODY.replace("\n", ",\n") + "S4,a,b,1\n"))
    assert (found.rows, list(found.malformed)) == (ROWS, [5])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_stay_right_after_quoted_line_breaks(tmp_path, end):
    text = HEADER + 'S1,"a,\n\n""b""",1\nS2,5" pipe,2\nS3,"c\nd",3,4\nTotal,Total,2\n'
    found = reading(deliver(tmp_path, text.replace("\n", end)))
    assert found.rows == [("S1", 'a,\n\n"b"', "1"), ("S2", '5" pipe', "2"), ("Total", "Total", "2")]
    assert found.lines == [2, 5, 8]
    assert found.malformed[6][0] == 'S3,"c\nd",3,4'


def test_an_unclosed_quote_that_meets_a_stray_one_swallows_nothing(tmp_path):
    found = reading(deliver(tmp_path, HEADER + 'S1,"pipe,1\nS2,a,2\nS3,5",3\nS4,"a,b\nc,d",4\n'))
    assert found.rows == [("S2", "a", "2"), ("S3", '5"', "3"), ("S4", "a,b\nc,d", "4")]
    assert (found.lines, list(found.malformed)) == ([3, 4, 5], [2])


def test_text_that_begins_like_a_compressed_stream(tmp_path):
    assert reading(deliver(tmp_path, HEADER + "x^1,a,1\n")).rows == [("x^1", "a", "1")]


def test_a_header_alone_and_an_extra_column(tmp_path):
    found = reading(deliver(tmp_path, "sale_id,Till,note,units"))
    assert (found.rows, found.extra) == ([], ("Till",))


def test_columns_that_a_file_need_not_have(tmp_path):
    others = {
        "shop": pa.Column(str),
        "memo": pa.Column(str, required=False),
        "tax": pa.Column(int, default=0),
    }
    schema = pa.DataFrameSchema(SCHEMA.columns | others, add_missing_columns=True)
    source = sales(schema=schema, from_path={"shop": "(.*)"})
    assert reading(deliver(tmp_path, CLEAN), source).rows == ROWS


REFUSED = {
    "a missing column": (CLEAN.replace("units", "unit"), "SchemaDrift", 1, "{'unit': 'units'}"),
    "no header": (BODY, "SchemaDrift", 1, "header=False"),
    "two headers": ("\nsale_id,Sale ID,note,units\n", "SchemaDrift", 2, "both mean"),
    "a header below records": (BODY + "S4,x,1\n" + HEADER, "Malformed", 5, "above the header"),
    "one record above the header": ("S0,,1\n" + CLEAN, "Malformed", 2, "above the header"),
    "records, a gap, the header": (BODY + "\n" + HEADER, "Malformed", 5, "above the header"),
    "a narrower table first": ("sale_id,note\nS0,x\n" + CLEAN, "Malformed", 3, "split the file"),
    "a reordered second header": (CLEAN + "Note,Sale_ID,units\n", "SchemaDrift", 5, "Split"),
    "another second header": (CLEAN + "sale_id,note,price\n", "SchemaDrift", 5, "Split"),
    "another encoding": (CLEAN.encode("cp1252"), "Malformed", 3, "encoding="),
    "utf-16 with no mark": (CLEAN.encode("utf-16-le"), "Malformed", 3, "encoding="),
    "no bytes": ("", "Malformed", None, "empty"),
    "only blanks": ("\ufeff\n \n", "Malformed", None, "empty"),
    "a truncated gzip": (gzip.compress(CLEAN.encode())[:-9], "Malformed", None, "cut short"),
    "a PDF": ("%PDF-1.7\n", "Malformed", None, "files="),
}


@pytest.mark.parametrize(("content", "reason", "line", "remedy"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_names_the_cause(tmp_path, content, reason, line, remedy):
    with pytest.raises(UnreadableFile) as refusal:
        reading(deliver(tmp_path, content))
    assert (refusal.value.reason, refusal.value.line) == (reason, line)
    assert remedy in str(refusal.value)
