"""A full disk gets a message, whichever library meets it, and leaves the old star or the new."""

import os
import resource
import shutil
import subprocess
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from tests.durability import moments
from tests.durability.commands import Command, run, without_dagster

CASES = [
    ("before DuckDBSession.__init__ .work", "direct"),  # The copy of the file meets it,
    ("before DagsterInstance.create_run_for_job load", "dagster"),  # or Dagster's instance,
    ("before staging.screen claims", "direct"),  # or Polars,
    ("before DuckDBSession.publish", "direct"),  # or DuckDB,
    ("before DuckDBSession.publish", "dagster"),  # or several at once.
]
if os.environ.get("WAREHOUSE_TEST_KILLS"):
    _MORE = ["before Load.begin", "after Load.begin", "before staging.screen claims"]
    _MORE += ["before Steps.check", "before Load.judge", "after Load.publish"]
    CASES += [(moment, "dagster") for moment in _MORE]


def fill(disk):
    with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(1 << 16))


def limit_files():
    resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))


@pytest.fixture
def disk(tmp_path):
    """A folder on a small disk, and how to fill it. If none can be mounted, files may not grow."""
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        yield disk, limit_files
        return
    try:
        yield disk, partial(fill, disk)
    finally:
        subprocess.run(["umount", disk], check=True)


@pytest.mark.parametrize(("moment", "way"), CASES)
def test_the_disk_fills_up(folder, second_day, disk, moment, way):
    plain = [without_dagster] if way == "direct" else []
    place, exhaust = disk
    folder, old, new = folder.copy(place / "project"), folder.contents(), second_day.contents()
    prepare = [moments.at(moment, exhaust), *plain]
    command = Command(folder, "load", prepare=prepare).wait()
    assert "Traceback" not in command.output
    if moment == "after Load.publish":  # Only Dagster's record of the run is cut short.
        assert (command.status, folder.contents()) == (0, new), command.output
    else:
        assert (command.status, folder.contents()) == (1, old), command.output
        # Dagster may say first that it cannot write its log.
        assert "Free some room" in command.output.splitlines()[-1], command.output
    assert folder.leftovers() == []
    (place / "filler").unlink(missing_ok=True)
    run(folder, "load", prepare=plain)
    assert folder.contents() == new


def test_a_file_linked_to_another_disk(folder, second_day, disk):
    place, exhaust = disk
    target = Path(shutil.move(folder.database, place / "star.duckdb"))
    target.chmod(0o640)
    folder.database.symlink_to(target)
    old, full = folder.contents(), moments.at("before DuckDBSession.publish", exhaust)
    assert "Free some room" in run(folder, "load", prepare=[without_dagster, full], status=1)
    (place / "filler").unlink(missing_ok=True)
    assert (folder.contents(), list(place.iterdir())) == (old, [target])
    run(folder, "load", prepare=[without_dagster])
    assert (folder.contents(), list(place.iterdir())) == (second_day.contents(), [target])
    assert folder.database.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640
