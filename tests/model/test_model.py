"""Random deliveries and commands, with the whole star compared to the model after each.

MODEL_SEQUENCES sets how many sequences run in all, MODEL_SEED which ones, and MODEL_STEPS how many
loads and commands follow the first load of each.
"""

import os
import shutil
import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

import pytest
from hypothesis import HealthCheck, Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tests.harness import Site, shown
from tests.model import scenarios
from tests.model.comparison import Comparison
from tests.model.deliveries import Blocked
from tests.model.star import Star
from tests.model.tables import Dimension
from warehouse.pipeline import upkeep
from warehouse.star.references.resolution import Resolution

SEQUENCES = int(os.environ.get("MODEL_SEQUENCES", 204))
SEED = int(os.environ.get("MODEL_SEED", 0))
STEPS = int(os.environ.get("MODEL_STEPS", 2))
PARTS = 2

# Hypothesis favours small and repeated values, which would leave most files empty or alike.
# So it draws one seed for each step, and the step's files come from that.
seeds = st.integers(0, 2**62)


class Deliveries(RuleBasedStateMachine):
    def __init__(self, scenario, salt):
        super().__init__()
        self.scenario, self.salt = scenario, salt
        self.site = Site(Path(tempfile.mkdtemp()))
        self.now = datetime(2025, 3, 1, 12)

    def teardown(self):
        shutil.rmtree(self.site.root)

    @initialize(number=seeds)
    def start(self, number):
        self.random = Random(f"{self.salt} {number}")
        self.declared = self.scenario(self.random)
        note("\n".join(map(str, self.declared)))
        self.model, self.comparison = Star(self.declared), Comparison(self.site)
        scenarios.declare(self.site, self.declared, self.model.least)
        self.deliver_and_load()

    @rule(number=seeds)
    def step(self, number):
        self.random.seed(f"{self.random.random()} {number}")
        command = self.random.choice([self.rollback, self.replay, self.resolve, *[None] * 5])
        if not (command and len(self.model.states) > 1 and command()):
            self.deliver_and_load()

    def deliver_and_load(self):
        for table in self.declared:
            for _ in range(self.random.choice([0, 1, 1, 2])):
                self.deliver(table)
        if self.model.set_aside and self.random.random() < 0.3:
            file, _ = self.random.choice(self.model.set_aside)
            note(f"bring back {file}")
            self.model.bring_back(file)
            upkeep.bring_back(self.site.project, self.site.engine, *file)
        if not self.model.pending:
            return self.deliver_and_load()
        accept = None
        while self.model.pending and (blocked := self.load(accept)):
            if blocked.can_accept and self.random.random() < 0.7:
                accept = "they have left"
            else:
                self.skip((blocked.file.source, blocked.file.name))

    def deliver(self, table):
        landed = {file: rows for file, rows in self.model.landed.items() if file[0] == table.name}
        file = table.name, f"{len(landed) + 1:03}.csv"
        if (
            rewritable := sorted(set(landed) - self.model.state.copies)
        ) and self.random.random() < 0.5:
            file = self.random.choice(rewritable)
        rows = scenarios.random_file(self.random, table, landed.get(file), list(landed.values()))
        self.model.landed[file] = rows
        lines = [",".join("" if v is None else str(v) for v in row.values()) for row in rows]
        note(f"deliver {'/'.join(file)}: {' / '.join(lines)}")
        self.site.deliver(table.name, lines, file[1])

    def load(self, accept):
        return self.run(lambda: self.model.load(self.now, accept), accept=accept)

    def run(self, on_model, **options):
        """Run one batch on both sides. If the model blocks it, return why."""
        note(f"batch on {shown(self.now)} {options}")
        blocked = None
        try:
            on_model()
        except Blocked as error:
            blocked = error
        outcome = self.site.attempt(now=self.now, **options)
        assert outcome.status == ("blocked" if blocked else "published"), outcome.reasons
        self.comparison.check(self.model.state)
        self.now += timedelta(days=1)
        return blocked

    def skip(self, file):
        note(f"skip {file}")
        self.model.skip(file)
        upkeep.skip(self.site.project, self.site.engine, *file, "it blocks the rest")

    def rollback(self):
        note("rollback")
        self.model.rollback()
        self.site.rollback()
        self.comparison.check(self.model.state)
        return True

    def replay(self):
        if self.random.random() < 0.8:
            note("mend the screen")
            self.model.least = -10
            scenarios.declare(self.site, self.declared, self.model.least)
        self.run(self.model.replay, replay=())
        return True

    def resolve(self):
        choices = [
            (name, key, into)
            for name, table in self.model.state.tables.items()
            if isinstance(table, Dimension)
            for key, versions in table.members.items()
            if versions[0].is_placeholder
            for into in [None, *filter(table.real_versions, table.members)]
        ]
        if choices:
            name, key, into = self.random.choice(choices)
            resolution = Resolution(name, (key,), None if into is None else (into,), "a typo")
            self.run(lambda: self.model.resolve(name, key, into), resolve=resolution)
        return bool(choices)


@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize("scenario", scenarios.SCENARIOS)
def test_the_star_agrees_with_the_model(scenario, part):
    wanted = -(-SEQUENCES // (len(scenarios.SCENARIOS) * PARTS))
    machines = []

    @seed(f"{SEED} {scenario.__name__} {part}")
    def machine():
        machines.append(Deliveries(scenario, (SEED, part)))
        return machines[-1]

    chosen = settings(
        max_examples=wanted,
        stateful_step_count=STEPS + 1,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(machine, settings=chosen, _min_steps=STEPS + 1)
    ran = [one for one in machines if hasattr(one, "model")]
    print(f"{len(ran)} sequences of {scenario.__name__} agree with the model")
    assert len(ran) >= wanted
