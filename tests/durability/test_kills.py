"""SIGKILL leaves the old star or the new one, and the next load ends as an undisturbed one would.

By default a few loads are killed. With WAREHOUSE_TEST_KILLS=n, a load of each kind is killed at
every moment that `moments` knows, and n more at random.
"""

import os
import random
import shutil
import time
from collections import Counter

import pytest

from tests.durability import moments
from tests.durability.commands import Command, run, without_dagster
from tests.durability.star import Folder

KILLS = int(os.environ.get("WAREHOUSE_TEST_KILLS", 0))
RENAME = "os.replace warehouse.duckdb"
FEW = {
    "first": ["after Load.check"],
    "next": ["after staging.screen claims", "before os.fsync #2", f"after {RENAME}"],
    "blocked": [f"before {RENAME}", f"after {RENAME}"],
}


class Trial:
    """A project with something pending, and what an undisturbed load makes of it."""

    def __init__(self, start, scratch, status=0):
        self.start, self.scratch, self.status = start, scratch, status
        self.old, self.left = start.contents(), Counter()
        undisturbed, notes = start.copy(scratch / "undisturbed"), scratch / "moments"
        command = Command(undisturbed, "load", prepare=[without_dagster, moments.listing(notes)])
        assert command.wait().status == status
        self.new, self.moments = undisturbed.contents(), notes.read_text().splitlines()
        assert self.new != self.old

    def kill_at(self, moment):
        folder = self.start.copy(self.scratch / "killed")
        run(folder, "load", prepare=[without_dagster, moments.at(moment, moments.die)], status=-9)
        is_late = self.moments.index(moment) >= self.moments.index(f"after {RENAME}")
        assert folder.contents() == (self.new if is_late else self.old), moment
        self._recover(folder, [without_dagster])

    def kill_after(self, seconds):
        folder = self.start.copy(self.scratch / "killed")
        command = Command(folder, "load")
        command.process.join(seconds)
        command.process.kill()
        is_killed = command.wait().status == -9
        assert folder.contents() in (self.old, self.new)
        self._recover(folder, [], is_killed)
        return is_killed

    def _recover(self, folder, prepare, is_killed=True):
        self.left["old" if folder.contents() == self.old else "new"] += is_killed
        run(folder, "load", prepare=prepare, status=self.status)
        assert folder.contents() == self.new
        assert folder.leftovers() == []
        shutil.rmtree(folder.root)


@pytest.fixture
def trial(request, first_day, tmp_path):
    if request.param == "first":
        return Trial(Folder.new(tmp_path / "start").land(1), tmp_path)
    start = first_day.copy(tmp_path / "start").land(2)
    if request.param == "blocked":
        return Trial(start.land("blocked"), tmp_path, status=1)
    return Trial(start, tmp_path)


@pytest.mark.parametrize(("trial", "few"), FEW.items(), ids=FEW, indirect=["trial"])
def test_a_kill_between_steps(trial, few):
    # The caches are written only when files have been still for a while.
    every = [m for m in trial.moments if not m.endswith(("contents", "idle"))]
    for moment in every if KILLS else few:
        trial.kill_at(moment)
    print(f"Kills left {dict(trial.left)}")


@pytest.mark.parametrize("trial", FEW if KILLS else ["first"], indirect=True)
def test_a_kill_at_a_random_moment(trial):
    """These run through Dagster, whose instance must survive as well."""
    started = time.monotonic()
    run(trial.start.copy(trial.scratch / "timed"), "load", status=trial.status)
    span, wanted = time.monotonic() - started, -(-KILLS // len(FEW)) or 1
    while trial.left.total() < wanted:
        if not trial.kill_after(random.uniform(0, span)):
            span *= 0.9
    print(f"Kills left {dict(trial.left)}")


@pytest.mark.parametrize("command", ["rollback", "prune --older-than 0", "rebuild"])
def test_a_kill_in_another_command(second_day, tmp_path, command):
    folder = second_day.copy(tmp_path / "project")
    kill = moments.at(f"before {RENAME}", moments.die)
    run(folder, *command.split(), prepare=[without_dagster, kill], status=-9)
    assert folder.contents() == second_day.contents()
    run(folder, "load", prepare=[without_dagster])
    assert set(folder.leftovers()) <= {"warehouse.before-rebuild.duckdb"}
