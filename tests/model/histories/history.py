"""One warehouse and the model's log side by side. Each batch goes to both, and they must agree."""

from dataclasses import fields
from datetime import datetime, timedelta
from random import Random

from tests.model.histories import promises, published, stars
from tests.model.histories.landing import Landing
from tests.model.histories.site import QuickSite
from tests.model.rule import gate, order
from tests.model.rule.log import Batch, Blocked
from tests.model.rule.star import star


class History:
    def __init__(self, seed, root):
        self.random, self.site = Random(seed), QuickSite(root)
        self.story, self.features = [], set()
        self.log, self.now = [], datetime(2025, 3, 1, 12)
        self.least = 0
        """The smallest size that the screens let through."""
        self.tables, self.owners = (), {}
        self.declare(stars.random_star(self.random))
        self.earlier = [(self.tables, {})]
        """What was declared and published before the first batch of the log, and after each."""
        self.landings = {table.name: Landing(self, table.name) for table in self.tables}

    def note(self, line):
        self.story.append(line)

    def declare(self, tables):
        stars.declare(self.site, tables, self.least)
        for table in (table for table in tables if table not in self.tables):
            given = {f.name: v for f in fields(table) if (v := getattr(table, f.name)) != f.default}
            self.note(f"declare {given}")
            self.features |= {f"{table.kind} with {column}" for column in given.pop("columns")}
            self.features |= {f"{name}={value}" for name, value in given.items()}
        self.tables = tables

    def model(self):
        return star(self.tables, self.log)

    def is_settled(self):
        return not any(landing.pending() for landing in self.landings.values())

    def pending_batch(self):
        batch = Batch(self.now)
        for landing in self.landings.values():
            table, earlier = landing.table, landing.published()
            taken = order.as_taken(table, [landing.delivery(file) for file in landing.pending()])
            for delivery in taken:
                delivery.copies = order.original_of(table, delivery, earlier, taken)
            batch.deliveries += taken
        return batch

    def attempt(self, batch, **options):
        """Returns what blocks the batch."""
        self.note(f"batch at {self.now} {options}")
        before, log = star(self.earlier[-1][0], self.log), [*self.log, batch]
        try:
            gate.judge_arrivals(self.tables, log)
            after = star(self.tables, log)
            objections = list(gate.objections(before, after, batch))
        except Blocked as objection:
            objections = [objection]
        if options.get("accept"):
            objections = [one for one in objections if one.reason not in gate.ACCEPTABLE]
        outcome = self.site.attempt(now=self.now, **options)
        self.features |= {f"blocked by {objection.reason}" for objection in objections}
        assert (outcome.status == "blocked") == bool(objections), (outcome.reasons, objections)
        if objections:
            assert {o.reason for o in objections} & {c.reason for c in outcome.causes}, outcome
            self.check_unchanged()
            return objections
        assert outcome.files == len(batch.deliveries), f"{outcome.files} files were taken"
        for landing in self.landings.values() if set(options) <= {"accept", "rebuild"} else ():
            landing.note_load(batch)
        if outcome.status == "published":
            self.log.append(batch)
            self._check_batch(outcome, before, after)
        elif self.log:  # With nothing new, no version may have come due either.
            published.compare(self.earlier[-1][1], after)
        self.now += timedelta(days=1)
        return []

    def check(self):
        """Compare every table with the model, and verify."""
        found = published.read(self.site, self.tables)
        published.compare(found, self.model())
        differences = self.site.verify()
        assert not differences, f"verify: {differences}"
        return found

    def check_unchanged(self):
        """The star is as the last batch of the log left it, surrogate keys included."""
        tables, before = self.earlier[-1]
        found = published.read(self.site, tables) if before else {}
        for name in (table.name for table in tables if before):
            published.assert_same(
                f"unchanged {name}", map(str, found[name]), map(str, before[name])
            )

    def _check_batch(self, outcome, *models):
        (tables, before), after = self.earlier[-1], self.check()
        self.earlier.append((self.tables, after))
        for table in self.tables:
            rows = before.get(table.name, []), after[table.name]
            if table in tables:
                promises.counts_are_true(table, outcome.counts, *rows, models)
            if table.kind == "dimension":
                promises.keys_stay(table, *rows, self.owners)
            elif table.refers_to and "day" not in table.columns:
                promises.undated_rows_stay(table, before, after)
