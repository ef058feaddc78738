"""`data/` is all that a backup needs, and a damaged record log is never built on."""

import os
import shutil

import pytest

from tests.durability.commands import run, without_dagster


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
