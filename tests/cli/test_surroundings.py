"""What the commands say when the files or libraries around a project are not as they need."""

import os
import subprocess
import sys

import pytest

from tests.projects import Folder

ASSETS = """
import pandera.polars as pa
from warehouse import Fact, Source, Warehouse

star = Warehouse(facts=[Fact("sales", Source("sales", pa.DataFrameSchema({"id": pa.Column(str)})))])
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "assets.py").write_text(ASSETS)
    (tmp_path / "landing" / "sales").mkdir(parents=True)
    return Folder(tmp_path, parts=())


def test_what_is_landed_but_is_no_file_is_named_until_it_is_mended(folder):
    sales = folder.root / "landing" / "sales"
    (sales / "1.csv").symlink_to(folder.root / "elsewhere.csv")
    (sales.parent / "unmounted").symlink_to(folder.root / "nowhere")
    os.mkfifo(sales / "pipe.csv")
    for command in ("load", "status"):
        said = folder.warehouse(command)
        assert f"sales/1.csv is not loaded: it is a link to {folder.root}/elsewhere.csv" in said
        assert "unmounted is not loaded" in said and "pipe.csv is not loaded: it is a pipe" in said
    (folder.root / "elsewhere.csv").write_text("id\nA\n")
    assert "1.csv" not in folder.warehouse("load")
    assert folder.value("SELECT id FROM presentation.fact_sales") == "A"


def test_a_warehouse_that_may_not_be_read_is_blamed_on_its_permissions(site):
    site.declare()
    site.load()
    (site.root / "assets.py").write_text("from warehouse import Warehouse\nstar = Warehouse()")

    def status():
        plain_user = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] * (os.geteuid() == 0)
        command = [*plain_user, sys.executable, "-m", "warehouse", "status"]
        return subprocess.run(command, cwd=site.root, capture_output=True, text=True)

    site.project.database.chmod(0o200)
    said = status().stderr
    assert "warehouse.duckdb: its permissions (--w-------" in said and "folder" not in said
    site.project.database.chmod(0o600)
    assert status().returncode == 0


def test_pandera_for_pandas_is_answered_with_pandera_for_polars(folder):
    folder.is_forked = False
    without_pandas = "import sys; sys.modules['pandas'] = None; import pandera.pandas"
    folder.edit("assets.py", "import pandera.polars", without_pandas)
    said = folder.warehouse("status", status=2)
    assert "assets.py line 2" in said and "Use `import pandera.polars as pa`." in said
    folder.edit("assets.py", "pandera.pandas", "pandera.polars")
    folder.warehouse("status")
