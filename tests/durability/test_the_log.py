"""`data/` is all that a backup needs, and a damaged record log is never built on."""

import os
import shutil

import pytest

from tests.durability.commands import run, without_dagster
from tests.harness import Site, source
from warehouse import Fact
from warehouse.engines.duckdb import record_log


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content)


DAMAGE = {
    "is missing": lambda path: shutil.rmtree(path.parent),
    "is cut short": lambda path: os.truncate(path, 100),
    "has been altered": flip_a_byte,
}


@pytest.mark.parametrize("fault", DAMAGE)
def test_a_damaged_log_changes_nothing_until_it_is_restored(folder, first_day, second_day, fault):
    before = folder.database.read_bytes()
    DAMAGE[fault](min((folder.data / "log").glob("*.parquet")))
    for command in ("load", "verify", "rebuild"):
        said = run(folder, command, prepare=[without_dagster], status=1)
        assert "The record log is damaged" in said and fault in said
    assert folder.database.read_bytes() == before
    shutil.copytree(first_day.data / "log", folder.data / "log", dirs_exist_ok=True)
    run(folder, "load", prepare=[without_dagster])
    assert folder.contents() == second_day.contents()


def test_a_plain_copy_of_data_is_a_backup(second_day, tmp_path):
    """It has new modification times, and no landed file."""
    folder = type(second_day).new(tmp_path / "restored")
    shutil.copytree(second_day.data, folder.data, copy_function=shutil.copyfile)
    run(folder, "verify")
    run(folder, "rebuild", prepare=[without_dagster])
    facts = "SELECT claim_id, patient_key, units FROM presentation.fact_claims ORDER BY 1"
    assert folder.rows(facts) == second_day.rows(facts)


def test_small_parts_are_merged_and_their_batches_can_still_be_undone(tmp_path, monkeypatch):
    monkeypatch.setattr(record_log, "_MOST_SMALL_PARTS", 2)
    site = Site(tmp_path)
    site.declare(facts=[Fact("sales", source("sales", "id, amount int"), key="id")])
    for day in range(5):
        site.load(sales=f"A,{day} / bad{day},many")
    site.rollback()
    site.rollback()
    site.expect("presentation.fact_sales", "id amount \n A 2")
    assert site.value("SELECT count(*) FROM quality.quarantine") == 3
    assert site.verify() == {}
    assert len(list(site.project.log.iterdir())) == 1
