"""`plan`, `status` and `erase` as a user types them."""

import json
import lzma

import pytest

from tests.durability import moments
from tests.durability.commands import run, without_dagster
from tests.durability.star import Folder
from tests.durability.test_kills import FORMAT_1

DIRECT = [without_dagster]


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    folder = Folder.new(tmp_path_factory.mktemp("loaded")).land(1)
    folder.write("patients", "0.csv", ["KEY-77,Xyzzy,2025-01-01"])
    run(folder, "load", prepare=DIRECT)
    return folder


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.data.rglob("*")}


def test_a_plan_against_another_project_only_reads_it_and_keeps_text_as_text(loaded, tmp_path):
    branch, before = Folder.new(tmp_path), stamps(loaded)
    branch.write("claims", "2.csv", ["C1,P1,2025-01-02,9", "`@all` <b>|\x1b,P1,2025-01-02,1"])
    plan = "plan", "--against", str(loaded.root)
    assert json.loads(run(branch, *plan, "--json")) == {
        "tables": {
            "fact_claims": {"added": 1, "changed": 1, "removed": 0, "sums": {"units": [6, 15]}}
        }
    }
    markdown = run(branch, *plan, "--markdown")
    assert "| `fact_claims` | 1 | 1 | 0 |" in markdown
    [added] = [line for line in markdown.splitlines() if "@all" in line]
    assert added.startswith("- added `` '`@all` <b>|\\x1b': ") and added.endswith(" ``")
    assert stamps(loaded) == before
    assert not branch.data.exists()
    assert "There is no warehouse in" in run(branch, "plan", "--against", "nowhere", status=2)


def test_status_names_a_table_that_is_no_longer_declared(loaded, tmp_path):
    folder = loaded.copy(tmp_path / "project")
    code = folder.root / "assets" / "__init__.py"
    code.write_text(code.read_text().replace("[patient], [claims]", "[patient]"))
    assert "No longer declared: fact_claims." in run(folder, "status")


@pytest.mark.parametrize(
    ("moment", "command"),
    [("before DuckDBSession.publish", "load"), ("after os.replace warehouse.duckdb", "status")],
)
def test_the_next_command_finishes_an_erasure_that_was_killed(loaded, tmp_path, moment, command):
    folder = loaded.copy(tmp_path / "project")
    killing = [*DIRECT, moments.at(moment, moments.die)]
    run(folder, "erase", "patient", "KEY-77", "--reason", "asked", prepare=killing, status=-9)
    assert "This cannot be undone" in run(folder, command, prepare=DIRECT)
    assert folder.rows("SELECT action, reason FROM quality.decision") == [("erase", "asked")]
    stored = b"".join(path.read_bytes() for path in folder.data.rglob("*") if path.is_file())
    assert b"KEY-77" not in stored and b"Xyzzy" not in stored
    assert folder.leftovers() == []


def test_rolling_back_the_first_batch_after_a_migration_keeps_the_views(tmp_path):
    folder = Folder.new(tmp_path).land(2)
    folder.data.mkdir()
    folder.database.write_bytes(lzma.decompress(FORMAT_1.read_bytes()))
    for command in ("rebuild", "rollback"):
        run(folder, command, prepare=DIRECT)
    assert folder.rows("SELECT count(*) FROM presentation.members_patient") == [(4,)]
    assert folder.rows("SELECT count(*) FROM quality.flagged_share") == [(2,)]
