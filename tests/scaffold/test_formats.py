"""`init --from` reads whatever a load reads."""

import io
from zipfile import ZipFile

import pytest
from click.testing import CliRunner

from tests.scaffold.test_guesses import counts
from warehouse.cli.init import init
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
