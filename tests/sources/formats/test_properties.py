"""Random tables in random dialects come back as written; damage loses nothing silently."""

from contextlib import suppress
from unittest.mock import patch

import pandera.polars as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.sources.samples import HEADER, ROWS, deliver, parquet, reading, sales, workbook
from warehouse.sources import chunks
from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.formats.csv import delimited

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
chunk_sizes = st.sampled_from([13, 70, 1 << 20])


@st.composite
def written_tables(draw):
    names = [f"c{n}" for n in range(draw(st.integers(1, 4)))]
    separator, end = draw(st.sampled_from(",;\t|")), draw(st.sampled_from(["\n", "\r\n", "\r"]))
    always_quote, trailing = draw(st.booleans()), separator * draw(st.integers(0, 1))
    values = st.tuples(*[st.text('ab1é売 ,;|\t"\n', max_size=6) for _ in names])
    rows = draw(st.lists(values.filter(lambda row: row[0].strip(' ,;|\t"\n')), max_size=8))

    def field(value):
        must = separator in value or "\n" in value or value.lstrip(" ").startswith('"')
        return '"' + value.replace('"', '""') + '"' if always_quote or must else value

    text, lines = draw(st.sampled_from(["", "\ufeff", "Report\n\n"])), []
    for row in [names, *rows]:
        lines.append(text.count("\n") + 1)
        text += separator.join(map(field, row)) + trailing + "\n" * draw(st.sampled_from([1, 1, 2]))
    source = sales(
        schema=pa.DataFrameSchema({name: pa.Column(str) for name in names}),
        separator=separator if len(names) == 1 else None,
    )
    rows = [tuple(value or None for value in row) for row in rows]
    return text.replace("\n", end), source, rows, lines[1:]


@seeded
@given(written_tables(), chunk_sizes, st.sampled_from(["1.csv", "1.csv.gz"]))
def test_a_table_comes_back_as_written(tmp_path, table, size, name):
    text, source, rows, lines = table
    with patch.object(chunks, "CHUNK_BYTES", size):
        found = reading(deliver(tmp_path, text, name), source)
    assert (found.rows, found.lines, found.malformed) == (rows, lines, {})


def damaged(data, replacements):
    def apply(edits):
        result = bytearray(data)
        for at, cut, new in edits:
            result[at : at + cut] = new
        return bytes(result)

    edit = st.tuples(st.integers(0, len(data)), st.integers(0, 3), replacements)
    return st.lists(edit, min_size=1, max_size=5).map(apply)


BODY = b'S1,tea,4\nS2,"a,\nb",5\n"S3","c ""d""",6\nS4,,7\n' * 2


@seeded
@given(damaged(BODY, st.sampled_from([b"", b'"', b",", b"\n", b" ", b"\0"])), chunk_sizes)
def test_every_line_of_a_damaged_file_is_accounted_for(tmp_path, body, size):
    path = deliver(tmp_path, HEADER.encode() + body)
    every = dict(enumerate(body.decode().split("\n"), 2))
    whole = reading(path)
    texts = {line: text for line, (text, _) in whole.malformed.items()}
    for line, row in zip(whole.lines, whole.rows, strict=True):
        texts[line] = "".join(filter(None, row))
    covered = [line + n for line, text in texts.items() for n in range(text.count("\n") + 1)]
    assert len(covered) == len(set(covered))
    assert {line for line, text in every.items() if text.strip(' ,"')} <= set(covered)

    in_parts = patch.multiple(delimited, MENDING_BYTES=9)
    with patch.object(chunks, "CHUNK_BYTES", size), in_parts:
        assert reading(path) == whole


TABLE = [HEADER.strip().split(","), *ROWS]
SOUND = {
    "1.csv": HEADER.encode() + BODY,
    "1.jsonl": b'{"sale_id": "S1", "note": [1.5, {"a": null}], "units": 4}\n' * 3,
    "1.parquet": parquet(TABLE),
    "1.xlsx": workbook(Sales=TABLE),
}


@pytest.mark.parametrize("name", SOUND)
@settings(seeded, max_examples=50)
@given(data=st.data())
def test_any_bytes_are_read_or_refused(tmp_path, name, data):
    content = data.draw(damaged(SOUND[name], st.binary(max_size=3)))
    with suppress(UnreadableFile):
        reading(deliver(tmp_path, content, name))
