"""`init --from` reads whatever a load reads."""

import io
from zipfile import ZipFile

import pytest
from click.testing import CliRunner

from tests.scaffold.test_guesses import counts
from warehouse.cli.commands.init import init
from warehouse.problems import WrongCall


def zipped(files):
    with ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def test_an_archive_may_hold_several_sources(inferred):
    january = {
        "sales.csv": "sale_id,store_id,qty\nS1,1,5",
        "lists/stores.csv": "store_id,city\n1,Oslo",
    }
    february = {
        "sales.csv": "sale_id,store_id,qty\nS1,2,5\nS2,1,6",
        "a.pdf": "%PDF-1",
        "README": "Hi",
    }
    site = inferred({"2025-01.zip": zipped(january), "2025-02.zip": zipped(february)})
    site.expect("presentation.fact_sales", "sale_id store_id \n S1 2 \n S2 1")
    assert f"- {site.root.parent}/exports/2025-02.zip/a.pdf: It is a PDF" in site.said
    (site.project.landing / "sales/2025-03.zip").write_bytes(
        zipped({"sales.csv": "sale_id,store_id,qty\nS3,1,7"})
    )
    site.load()
    assert counts(site)["fact_sales"] == 3


def test_a_damaged_archive_is_named(tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped({"a.csv": "id\n1\n"})[:-9])
    call = [str(tmp_path / "new"), "--from", str(tmp_path / "a.zip")]
    with pytest.raises(WrongCall, match=r"a\.zip: It is damaged"):
        CliRunner().invoke(init, call, catch_exceptions=False)


def test_formats_that_need_no_option(inferred):
    site = inferred(
        {
            "sales.json": b'[\n{"sale_id": "S1", "qty": 1},\n{"sale_id": "S2", "qty": 2, "x": 1}]',
            "orders.csv": "order_id\tqty\tcity\nO1\t1\tKöln\nO2\t2\tÅs\n".encode("utf-16"),
            "trades.txt": "trade_id~|~qty~|~note / T1~|~1~|~a, b / T2~|~2~|~c",
            "refunds.txt": "refund_id||qty||note / R1||1||a|b / R2||2||c",
            "returns.csv": "return_id,qty,tags / R1,1,a||b / R2,2,c||d",
        },
        is_tested=True,
    )
    for name, table in site.tables.items():
        assert site.rows(f"SELECT qty FROM presentation.{name} ORDER BY {table.key[0]}") == [
            (1,),
            (2,),
        ]
    assert len(site.tables) == 5
    assert site.value("SELECT min(note) FROM presentation.fact_refunds") == "a|b"
    assert site.value("SELECT min(city) FROM presentation.fact_orders") == "Köln"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("sale_id::qty / S1::10 / S2::20", ["--separator=::"]),
        ("sale_id,qty / S1,10 / S2,20 / T,2", ["--footer=1"]),
        (
            "sale_id qty / ------- --- / S1       10 / S2       20 / T2",
            ["--widths=8,3", "--footer=1"],
        ),
        ("S1010 / S2020", ["--widths=2,1,2"]),
    ],
)
def test_formats_that_an_option_describes(inferred, text, options):
    site = inferred({"sales.txt": text}, *options, is_tested=True)
    last = [*site.tables["fact_sales"].columns][-1]
    assert site.rows(f"SELECT {last} FROM presentation.fact_sales ORDER BY 1") == [(10,), (20,)]
