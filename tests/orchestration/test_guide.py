"""The guide's project runs, and Dagster's own commands work on a project that `init` makes."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.projects import REPOSITORY, Folder
from tests.test_docs import follow

ASSETS = """
import pandera.polars as pa
from warehouse import Fact, Source, Warehouse

star = Warehouse(facts=[Fact("sales", Source("sales", pa.DataFrameSchema({"n": pa.Column(int)})))])
defs = star.definitions()
"""


@pytest.fixture(autouse=True)
def no_telemetry(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}")
    monkeypatch.setenv("DAGSTER_HOME", str(home))


def test_the_guide_can_be_followed(tmp_path):
    follow((REPOSITORY / "docs/guides/dagster.md").read_text(), Folder(tmp_path, parts=[]))


def test_dg_checks_the_definitions_and_loads_in_one_process(tmp_path):
    def dg(*words):
        program = Path(sys.executable).with_name("dg")
        done = subprocess.run([program, *words], cwd=folder.root, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    Folder(tmp_path, parts=[]).warehouse("init", "shop")
    folder = Folder(tmp_path / "shop", parts=[])
    (folder.root / "assets" / "__init__.py").write_text(ASSETS)
    (folder.root / "landing" / "sales").mkdir()
    (folder.root / "landing" / "sales" / "1.csv").write_text("n\n7\n")
    assert "All definitions loaded successfully" in dg("check", "defs")
    assert "Executing steps in process" in dg("launch", "--assets", "*")
    assert folder.value("SELECT n FROM presentation.fact_sales") == 7


def test_no_private_name_of_dagster_is_imported():
    sources = {file: file.read_text() for file in (REPOSITORY / "warehouse").rglob("*.py")}
    assert [file for file, text in sources.items() if "dagster._" in text or "dg._" in text] == []
