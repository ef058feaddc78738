"""The commands, as a user types them, on the sample."""

import json
import shutil

import pytest

from tests.projects import Folder

CLAIMS = "SELECT count(*) FROM presentation.fact_claims"
HEADER = "claim_id,patient_id,provider_id,service_date,units,billed,created_at\n"


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("loaded"))
    assert "Published batch 1: 11 files." in folder.warehouse("load")
    return folder


@pytest.fixture
def sample(loaded, tmp_path):
    return Folder(tmp_path, loaded.root, ("assets", "checks", "landing", "data"))


def deliver(folder, billed, name="2025-03.csv"):
    record = f"C90001,P0001,00101,2025-03-01,1,{billed},2025-03-01 09:00\n"
    (folder.root / "landing" / "claims" / name).write_text(HEADER + record)


def test_status_tells_what_waits(loaded):
    status = json.loads(loaded.warehouse("status", "--json"))
    assert status["published"]["batch_id"] == 1
    assert [(w["dimension"], w["as"], w["members"], w["rows"]) for w in status["late_members"]] == [
        ("dim_patient", "placeholder", 3, 6),
        ("dim_provider", "unknown", 1, 2),
    ]
    assert {q["source"]: q["records"] for q in status["quarantine"]} == {"claims": 5, "patients": 1}


def test_help_and_status_do_without_dagster(sample, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    sample.is_forked = False
    assert " dagster\n" in sample.warehouse("load")
    for command in ("--help", "status"):
        assert " dagster\n" not in sample.warehouse(command)


def test_a_blocked_batch_is_explained_skipped_and_brought_back(sample):
    deliver(sample, "\x1b[31mten")
    output = sample.warehouse("load", status=1)
    assert "claims/2025-03.csv: 1 of its 1 records are rejected" in output
    assert "Blocked: batch 2" in sample.warehouse("status")
    sample.warehouse("skip", "landing/claims/2025-03.csv", "--reason", "asked\x1b[2J for a new one")
    assert "Nothing new" in sample.warehouse("load")
    assert "asked\\x1b[2J for a new one" in sample.warehouse("status")
    sample.warehouse("skip", "--undo", "2025-03.csv")
    outcome = json.loads(sample.warehouse("load", "--accept", "known", "--json"))
    assert (outcome["status"], outcome["tables"]["stg_claims"]["rejected"]) == ("published", 1)


def test_a_dry_run_then_a_load_then_a_rollback(sample):
    deliver(sample, "10")
    assert "1 file would be published" in sample.warehouse("load", "--dry-run")
    assert sample.value(CLAIMS) == 1058
    sample.warehouse("load")
    assert sample.value(CLAIMS) == 1059
    assert "claims/2025-03.csv" in sample.warehouse("rollback")
    assert (sample.value(CLAIMS), sample.warehouse("load")) == (1058, "Nothing new.\n")


def test_replay_resolve_and_prune(sample):
    sample.edit("checks/schemas.py", '"gold"]', '"gold", "platinum"]')
    sample.warehouse("replay", "patients")
    assert (
        sample.value("SELECT count(*) FROM presentation.dim_patient WHERE plan = 'platinum'") == 1
    )
    assert "Did you mean 'patient'" in sample.warehouse(
        "resolve", "patients", "P0121", "--expire", "--reason", "x", status=2
    )
    sample.warehouse("resolve", "patient", "P0121", "--into", "P0012", "--reason", "a typo")
    assert sample.value("SELECT count(*) FROM history.fact_claims") >= 3
    assert "5 quarantined records" in sample.warehouse("prune", "--older-than", "0")
    assert "pruned" in sample.warehouse("rollback", status=1)


def test_a_change_of_meaning_is_refused_until_a_rebuild(sample):
    versions = "SELECT count(*) FROM presentation.dim_patient"
    before = sample.value(versions)
    sample.edit("assets/dimensions.py", 'type2=["state", "plan"]', 'type2=["state"]')
    assert "warehouse rebuild" in sample.warehouse("load", status=1)
    shutil.rmtree(sample.root / "landing")
    sample.warehouse("rebuild", "--yes")
    assert (sample.value(CLAIMS), sample.warehouse("load")) == (1058, "Nothing new.\n")
    assert sample.value(versions) < before
    sample.warehouse("rollback")
    assert sample.value(versions) == before


def test_status_goes_by_the_sources_as_they_are_declared_now(sample):
    deliver(sample, 1)
    assert json.loads(sample.warehouse("status", "--json"))["pending"] == ["claims/2025-03.csv"]
    sample.edit("assets/staging.py", "schemas.Claims,", 'schemas.Claims, files="2024*",')
    assert '"pending": []' in sample.warehouse("status", "--json")


def test_a_mistake_in_the_project_names_its_line(sample):
    sample.edit("assets/dimensions.py", 'key="code"', 'key="kode"')
    output = sample.warehouse("load", status=2)
    assert "assets/dimensions.py line 23: Dimension 'diagnosis'" in output
    shutil.rmtree(sample.root / "assets")
    assert "warehouse init" in sample.warehouse("status", status=2)


def test_a_terminal_that_lacks_a_character_gets_its_code(sample, monkeypatch):
    deliver(sample, "5€")
    sample.warehouse("load", status=1)
    monkeypatch.setenv("PYTHONIOENCODING", "latin-1")
    sample.is_forked = False
    assert "5\\u20ac" in sample.warehouse("errors")
