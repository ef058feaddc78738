"""SIGKILL leaves the old star or the new one, and the command can then be run again.

By default a few commands are killed. With WAREHOUSE_TEST_KILLS=n, each kind is killed at every
moment that `moments` knows, and n more kills are shared among the kinds at random times.
"""

import lzma
import os
import random
import shutil
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.durability import moments
from tests.durability.commands import Command, run, without_dagster
from tests.durability.star import ASSETS, Folder

KILLS = int(os.environ.get("WAREHOUSE_TEST_KILLS", 0))
RENAME = "os.replace warehouse.duckdb"
FEW = {
    "first load": ["before DuckDBSession.publish", f"before {RENAME}"],
    "next load": ["after staging.screen claims", "before os.fsync #2", f"after {RENAME}"],
    "blocked load": [f"after {RENAME}"],
    "rollback": [f"before {RENAME}", f"after {RENAME}"],
    "rebuild": [f"before {RENAME}"],
    "migration": [f"before {RENAME}", f"after {RENAME}"],
}
FORMAT_1 = Path(__file__).with_name("first_day_format_1.duckdb.xz")
"""The first day, as the release that wrote format 1 loaded it."""


class Trial:
    """A project with a command to run, and what the undisturbed command makes of it."""

    def __init__(self, start, scratch, command, status=0):
        self.start, self.scratch, self.words, self.status = start, scratch, command.split(), status
        self.old, self.left = start.contents(), Counter()
        undisturbed, notes = start.copy(scratch / "undisturbed"), scratch / "moments"
        self.run(undisturbed, moments.listing(notes), status=status)
        self.new, self.moments = undisturbed.contents(), notes.read_text().splitlines()
        assert self.new != self.old

    def run(self, folder, *prepare, status):
        run(folder, *self.words, prepare=[without_dagster, *prepare], status=status)

    def kill_at(self, moment):
        folder = self.start.copy(self.scratch / "killed")
        self.run(folder, moments.at(moment, moments.die), status=-9)
        is_late = self.moments.index(moment) >= self.moments.index(f"after {RENAME}")
        assert folder.contents() == (self.new if is_late else self.old), moment
        self._recover(folder, [without_dagster])

    def kill_after(self, seconds, prepare):
        folder = self.start.copy(self.scratch / "killed")
        command = Command(folder, *self.words, prepare=prepare)
        command.process.join(seconds)
        command.process.kill()
        is_killed = command.wait().status == -9
        assert folder.contents() in (self.old, self.new)
        self._recover(folder, prepare, is_killed)
        return is_killed

    def _recover(self, folder, prepare, is_killed=True):
        is_old = folder.contents() == self.old
        self.left["old" if is_old else "new"] += is_killed
        run(folder, *(self.words if is_old else ["load"]), prepare=prepare, status=self.status)
        assert folder.contents() == self.new
        run(folder, "verify")
        assert folder.leftovers() == []
        shutil.rmtree(folder.root)


@pytest.fixture
def trial(request, first_day, second_day, tmp_path):
    kind, root = request.param, tmp_path / "start"
    if kind == "first load":
        return Trial(Folder.new(root).land(1), tmp_path, "load")
    if kind == "next load":
        return Trial(first_day.copy(root).land(2), tmp_path, "load")
    if kind == "blocked load":
        return Trial(first_day.copy(root).land(2).land("blocked"), tmp_path, "load", status=1)
    if kind == "migration":
        start = Folder.new(root).land(2)
        start.data.mkdir()
        start.database.write_bytes(lzma.decompress(FORMAT_1.read_bytes()))
        return Trial(start, tmp_path, "load")
    start = second_day.copy(root)
    if kind == "rebuild":
        (root / "assets" / "__init__.py").write_text(ASSETS.replace('type2=["plan"],', ""))
    return Trial(start, tmp_path, {"rebuild": "rebuild --yes"}.get(kind, kind))


@pytest.mark.parametrize(("trial", "few"), FEW.items(), ids=FEW, indirect=["trial"])
def test_a_kill_between_steps(trial, few):
    # The caches are written only when files have been still for a while.
    every = [m for m in trial.moments if not m.endswith(("contents", "idle"))]
    for moment in every if KILLS else few:
        trial.kill_at(moment)
    print(f"Kills left {dict(trial.left)}")


@pytest.mark.parametrize("trial", FEW if KILLS else ["first load"], indirect=True)
def test_a_kill_at_a_random_moment(trial):
    """A quarter of these run through Dagster, whose instance must survive as well."""
    wanted = -(-KILLS // len(FEW)) or 1
    for prepare, enough in (([], -(-wanted // 4)), ([without_dagster], wanted)):
        if trial.left.total() >= enough:
            break
        timed, started = trial.start.copy(trial.scratch / f"timed {enough}"), time.monotonic()
        run(timed, *trial.words, prepare=prepare, status=trial.status)
        span = time.monotonic() - started
        while trial.left.total() < enough:
            if not trial.kill_after(random.uniform(0, span), prepare):
                span *= 0.9
    print(f"Kills left {dict(trial.left)}")


def test_a_prune_that_is_killed_between_its_two_publishes_can_be_run_again(second_day, tmp_path):
    trial = Trial(second_day, tmp_path, "prune --older-than 0")
    folder = second_day.copy(tmp_path / "killed")
    trial.run(folder, moments.at(f"after {RENAME}", moments.die), status=-9)
    run(folder, "verify")
    trial.run(folder, status=0)
    assert (folder.contents(), folder.leftovers()) == (trial.new, [])
