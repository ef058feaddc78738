"""A source's own `reader`, with the screens, replay and rebuild around it."""

from xml.etree import ElementTree

import pandas as pd
import polars as pl
import pytest

from tests.harness import source
from tests.sources.samples import deliver, reading, sales
from warehouse import Fact
from warehouse.sources.chunks import UnreadableFile

FRAME = pl.DataFrame({"Sale ID": ["S1", "S2"], "note": ["tea", None], "units": [4, 5], "x": 0})


def read_xml(path):
    return pl.DataFrame([sale.attrib for sale in ElementTree.parse(path).getroot()])


@pytest.mark.parametrize(
    "result",
    [
        FRAME,
        FRAME.lazy(),
        FRAME.to_arrow(),
        pd.DataFrame(FRAME.to_dict(as_series=False)),
        [FRAME[:1], FRAME[1:]],
    ],
    ids=type,
)
def test_any_frame_or_several(tmp_path, result, any_chunk_size):
    found = reading(deliver(tmp_path, "", "1.own"), sales(reader=lambda path: result))
    assert found.rows == [("S1", "tea", "4"), ("S2", None, "5")]
    assert (found.lines, found.extra) == ([1, 2], ("x",))


@pytest.mark.parametrize("result", [[], pl.DataFrame(), FRAME.clear()], ids=range(3))
def test_no_rows_are_no_records(tmp_path, result):
    assert reading(deliver(tmp_path, "", "1.own"), sales(reader=lambda path: result)).rows == []


@pytest.mark.parametrize(
    ("result", "cause"), [(None, "gave a NoneType"), ([FRAME, FRAME.drop("units")], "'units'")]
)
def test_a_result_that_has_no_records_in_it_is_refused(tmp_path, result, cause):
    with pytest.raises(UnreadableFile, match=cause):
        reading(deliver(tmp_path, "", "1.own"), sales(reader=lambda path: result))


def test_rows_are_screened_and_replayed_without_their_file(site):
    def declare(**settings):
        origin = source("sales", "id, n int", reader=read_xml, **settings)
        site.declare(facts=[Fact("sales", origin, key="id")])

    declare()
    folder = site.project.landing / "sales"
    path = deliver(folder, '<all><sale id="a" n="1"/><sale id="b" n="2.4"/>', "1.xml")
    assert "sales/1.xml: Its reader raised ParseError (no element found" in site.blocked()
    path.write_text(path.read_text() + "</all>")
    site.load()
    assert site.events()[-1] == (2, "WrongType")
    path.unlink()
    declare(round=["n"])
    site.load({"replay": ()})
    site.expect("presentation.fact_sales", "id n \n a 1 \n b 2")
