"""Loads that overlap each other, and other programs that use the published file."""

import os
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import duckdb
import pytest

from tests.durability import moments
from tests.durability.commands import PATIENCE, PROCESSES, Command, run, without_dagster
from tests.durability.star import Folder

OLD_DUCKDB = os.environ.get("WAREHOUSE_TEST_DUCKDB_1")
"""A folder made by `pip install --target FOLDER 'duckdb==1.1.3'`."""

load = partial(run, prepare=[without_dagster])


def _hold(file, read_only, statement, ready):
    connection = duckdb.connect(file, read_only=read_only)
    connection.execute(statement)
    ready.set()
    PROCESSES.Event().wait(PATIENCE)


@contextmanager
def client(folder, statement="SELECT 1", read_only=False):
    """Another process that holds the file, and crashes in the end."""
    ready = PROCESSES.Event()
    process = PROCESSES.Process(target=_hold, args=(folder.database, read_only, statement, ready))
    process.start()
    try:
        assert ready.wait(PATIENCE)
        yield
    finally:
        process.kill()
        process.join()


def _pause(reached, resume):
    reached.set()
    resume.wait(PATIENCE)


@contextmanager
def paused(folder, moment):
    reached, resume = PROCESSES.Event(), PROCESSES.Event()
    pause = moments.at(moment, partial(_pause, reached, resume))
    command = Command(folder, "load", prepare=[without_dagster, pause])
    try:
        assert reached.wait(PATIENCE)
        yield command
    finally:
        resume.set()
        command.wait()


def test_three_loads_at_once(first_day, second_day, tmp_path):
    folder = Folder.new(tmp_path / "project")
    for day, undisturbed in {1: first_day, 2: second_day}.items():
        folder.land(day)
        loads = [Command(folder, "load") for _ in range(3)]
        assert [load.wait().status for load in loads] == [0, 0, 0]
        assert sum("Published" in load.output for load in loads) == 1
        assert folder.contents() == undisturbed.contents()
        assert folder.leftovers() == []
    assert "enabled: false" in (folder.data / "dagster" / "dagster.yaml").read_text()


def test_a_reader_sees_one_star_or_the_other_and_holds_nothing_up(folder, second_day):
    query = """
        SELECT (SELECT sum(units) FROM presentation.fact_claims),
               (SELECT count(*) FROM presentation.dim_patient),
               (SELECT max(batch_id) FROM quality.batch)
    """
    old, new = folder.rows(query), second_day.rows(query)
    with folder.connect() as lingering:
        command, seen = Command(folder, "load", prepare=[without_dagster]), []
        while command.process.is_alive():
            seen.append(folder.rows(query))
            command.process.join(0.02)
        assert command.wait().status == 0
        assert lingering.execute(query).fetchall() == old
    assert seen == [old] * seen.count(old) + [new] * seen.count(new)
    assert folder.rows(query) == new


@pytest.mark.parametrize("has_reader", [False, True])
def test_a_writing_client_is_named_and_its_work_outlives_its_crash(folder, second_day, has_reader):
    with client(folder, "CREATE TABLE main.notes AS SELECT 'mine' AS note"):
        for command in ("status", "rollback") if has_reader else ("load",):
            assert "open for writing" in load(folder, command, status=1)
    assert folder.leftovers() == ["warehouse.duckdb.wal"]
    if has_reader:
        with client(folder, read_only=True):
            load(folder, "load")
    else:
        load(folder, "load")
    assert folder.contents() == second_day.contents() | {"main.notes": [("mine",)]}
    assert folder.leftovers() == []


@pytest.mark.parametrize("moment", ["after Load.begin", "before os.replace warehouse.duckdb"])
def test_no_client_can_start_writing_in_mid_load(folder, second_day, moment):
    with paused(folder, moment) as command, pytest.raises(duckdb.IOException, match="lock"):
        duckdb.connect(folder.database)
    assert command.status == 0
    assert folder.contents() == second_day.contents()


def test_a_file_that_a_client_makes_during_the_first_load(first_day, tmp_path):
    folder = Folder.new(tmp_path / "project").land(1)
    with paused(folder, "after Steps.check") as command, duckdb.connect(folder.database) as own:
        own.execute("CREATE TABLE main.notes AS SELECT 'mine' AS note")
    assert (command.status, "Another program" in command.output) == (1, True)
    load(folder, "load")
    assert folder.contents() == first_day.contents() | {"main.notes": [("mine",)]}
    layout = "SELECT tags.storage_version FROM duckdb_databases() WHERE database_name = 'star'"
    assert folder.rows(layout) == [("v1.0.0+",)]


READ_EVERYTHING = """
import sys, duckdb
assert duckdb.__version__.startswith("1."), duckdb.__version__
star = duckdb.connect(sys.argv[1], read_only=True)
for schema, name in star.execute(sys.argv[2]).fetchall():
    print(schema, name, len(star.execute(f"FROM {schema}.{name}").fetchall()))
"""


@pytest.mark.skipif(
    not OLD_DUCKDB, reason="WAREHOUSE_TEST_DUCKDB_1 names no folder with duckdb 1.x"
)
def test_a_duckdb_1_client_reads_every_table_and_view(second_day, tmp_path):
    folder = second_day.copy(tmp_path / "project")
    listing = "SELECT table_schema, table_name FROM information_schema.tables ORDER BY 1, 2"
    for command in ("status", "prune --older-than 0"):
        load(folder, *command.split())
        old = subprocess.run(
            [sys.executable, "-c", READ_EVERYTHING, folder.database, listing],
            env=os.environ | {"PYTHONPATH": OLD_DUCKDB},
            capture_output=True,
            text=True,
        )
        with folder.connect() as star:
            expected = [
                f"{schema} {name} {len(star.execute(f'FROM {schema}.{name}').fetchall())}"
                for schema, name in star.execute(listing).fetchall()
            ]
        assert old.stdout.splitlines() == expected, old.stderr
