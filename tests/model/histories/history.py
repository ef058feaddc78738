"""One random history: files come and change, operators act, and the star must follow the rule."""

from dataclasses import fields
from datetime import datetime, timedelta
from random import Random

from tests.model.histories import promises, published, stars
from tests.model.histories.landing import Landing
from tests.model.histories.site import QuickSite
from tests.model.rule import gate, order
from tests.model.rule.log import Batch, Blocked
from tests.model.rule.star import star
from warehouse.pipeline import upkeep
from warehouse.star.references.resolution import Resolution


class History:
    def __init__(self, seed, root):
        self.random, self.site = Random(seed), QuickSite(root)
        self.story, self.features = [], set()
        self.log, self.now, self.least = [], datetime(2025, 3, 1, 12), 0
        self.pruned = []
        """The batches that can no longer be rolled back or replayed."""
        self.stars = [{}]
        """What was published after each batch of the log, and before the first."""
        self.owners = {}
        self.declare(stars.random_star(self.random))
        self.landings = {table.name: Landing(self, table.name) for table in self.tables}

    def run(self, steps):
        for landing in self.landings.values():
            landing.deliver()
        self.deliver_and_load()
        commands = [self.rollback] * 3 + [self.replay, self.resolve] * 2
        commands += [self.rebuild, self.prune, self.bring_back, self.bring_back]
        for _ in range(steps):
            command = self.random.choice(commands)
            if self.log and self.random.random() < 0.45 and command():
                self.features.add(command.__name__)
            else:
                self.deliver_and_load()

    def note(self, line):
        self.story.append(line)

    def declare(self, tables):
        self.tables = tables
        stars.declare(self.site, tables, self.least)
        for table in tables:
            given = {f.name: getattr(table, f.name) for f in fields(table)}
            given = {f.name: given[f.name] for f in fields(table) if given[f.name] != f.default}
            self.note(f"declare {given}")
            self.features |= {f"{table.kind} with {column}" for column in table.columns}
            self.features |= {
                f"{name}={value}"
                for name, value in given.items()
                if name not in ("name", "columns")
            }

    # Commands. Each returns whether there was anything for it to do.

    def deliver_and_load(self):
        for landing in self.landings.values():
            for _ in range(self.random.choice([0, 1, 1, 2, 3])):
                landing.act()
        self.load()

    def load(self):
        """Load, and do what an operator would until nothing blocks."""
        accept = None
        while objections := self.attempt(self.arrivals(), accept=accept):
            if all(o.reason in gate.ACCEPTABLE for o in objections) and self.random.random() < 0.7:
                accept = "they have left"
                self.features.add("accept")
            elif files := (landing := self.landings[objections[0].source]).pending():
                self.random.choice([self.skip, self.skip, Landing.delete])(landing, files[-1])
            else:
                accept = "it is due"

    def skip(self, landing, file):
        self.note(f"skip {landing.name}/{file.path}")
        self.features.add("skip")
        upkeep.skip(self.site.project, self.site.engine, landing.name, file.path, "it blocks")
        file.set_aside.add(file.text)

    def bring_back(self):
        files = [
            (landing, file)
            for landing in self.landings.values()
            for file in landing.files
            if file.is_there and file.text in file.set_aside and not file.is_frozen
        ]
        if files:
            landing, file = self.random.choice(files)
            self.note(f"bring back {landing.name}/{file.path}")
            upkeep.bring_back(self.site.project, self.site.engine, landing.name, file.path)
            file.set_aside.clear()
            self.load()
        return files

    def rollback(self):
        if self.log[-1] in self.pruned:
            return False
        self.note("rollback")
        self.site.rollback()
        self.stars.pop()
        for delivery in self.log.pop().deliveries:
            file = next(
                f for f in self.landings[delivery.source].files if f.number == delivery.file
            )
            file.set_aside.add(delivery.text)
            file.is_frozen |= file.path != delivery.path
        found = self.check()
        for name, rows in self.stars[-1].items():
            published.assert_same(f"rolled back {name}", map(str, found[name]), map(str, rows))
        return True

    def replay(self):
        if self.random.random() < 0.8:
            self.note("loosen the screen")
            self.least = -10
            stars.declare(self.site, self.tables, self.least)
        batch, arriving = Batch(self.now), {}
        for name, source in star(self.tables, self.log).sources.items():
            for delivery, record in (statement.listed for statement in source.quarantine()):
                original = next(r for r in delivery.records if r.line == record.line)
                if record not in self.forgotten():
                    header = delivery.text.splitlines()[0]
                    again = self.landings[name].record(
                        record.line, header, record.text, delivery.day
                    )
                    batch.replayed[original] = again
                    arriving.setdefault(name, []).append(again)
        self.attempt((batch, arriving), replay=())
        return True

    def resolve(self):
        now = star(self.tables, self.log)
        choices = [
            (table.name, row.values["id"], into)
            for table in self.tables
            if table.kind == "dimension"
            for row in sorted(now.rows[table.name], key=lambda row: row.values["id"])
            if row.is_placeholder
            for into in [None, *sorted(now.members(table.name))]
        ]
        if choices:
            name, key, into = self.random.choice(choices)
            resolution = Resolution(name, (key,), into and (into,), "a typo")
            self.attempt((Batch(self.now, resolved={(name, key): into}), {}), resolve=resolution)
        return choices

    def rebuild(self):
        if any(landing.pending() for landing in self.landings.values()):
            return False
        self.attempt((Batch(self.now), {}), rebuild=True, accept="it is due")
        return True

    def prune(self):
        self.note("prune")
        upkeep.prune(self.site.project, self.site.engine, datetime(9000, 1, 1))
        self.pruned = [*self.log]
        self.check()
        return True

    # One batch, on the model and on the product.

    def arrivals(self):
        """The batch of the pending files, and each source's records in it."""
        batch, arriving = Batch(self.now), {}
        for table in self.tables:
            landing = self.landings[table.name]
            taken = order.as_taken(table, [landing.delivery(file) for file in landing.pending()])
            for delivery in taken:
                delivery.copies = order.original_of(table, delivery, landing.published(), taken)
            batch.deliveries += taken
            arriving[table.name] = [record for delivery in taken for record in delivery.records]
        return batch, arriving

    def attempt(self, arrivals, **options):
        """Returns what blocks the batch."""
        batch, arriving = arrivals
        self.note(f"batch at {self.now} {options}")
        before, log = star(self.tables, self.log), [*self.log, batch]
        try:
            gate.reject_unplaceable(self.tables, log, arriving)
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
            if self.log:
                published.compare(published.read(self.site, self.tables), before, self.forgotten())
            return objections
        self.published(batch, outcome, (before, after), options)
        self.now += timedelta(days=1)
        return []

    def published(self, batch, outcome, models, options):
        for landing in self.landings.values():
            for file in landing.files:
                file.has_moved &= "replay" in options or "resolve" in options
                if file.number in {delivery.file for delivery in batch.deliveries}:
                    file.set_aside.clear()
        if outcome.status == "nothing new":
            assert not batch.deliveries, "nothing new"
            if self.log:
                published.compare(
                    published.read(self.site, self.tables), models[1], self.forgotten()
                )
            return
        assert outcome.files == len(batch.deliveries), f"{outcome.files} files were taken"
        self.log.append(batch)
        before, after = self.stars[-1], self.check()
        self.stars.append(after)
        for table in self.tables:
            rows = before.get(table.name, []), after[table.name]
            promises.counts_are_true(table, outcome.counts, *rows, models)
            if table.kind == "dimension":
                promises.keys_stay(table, *rows, self.owners)
            elif table.refers_to and "day" not in table.columns:
                promises.undated_rows_stay(table, before, after)

    def check(self):
        found = published.read(self.site, self.tables)
        published.compare(found, star(self.tables, self.log), self.forgotten())
        differences = self.site.verify()
        assert not differences, f"verify: {differences}"
        return found

    def forgotten(self):
        """The records whose text has been pruned."""
        found = {r for batch in self.pruned for d in batch.deliveries for r in d.records}
        return found | {record for batch in self.pruned for record in batch.replayed.values()}
