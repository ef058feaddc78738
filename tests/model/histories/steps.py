"""What happens in a history. A command returns whether there was anything for it to do."""

from collections import Counter
from datetime import datetime

from tests.model.histories import promises, records, stars
from tests.model.rule import gate
from tests.model.rule.log import Batch, Blocked
from tests.model.rule.star import star
from warehouse.pipeline import upkeep
from warehouse.pipeline.erasure.superseded import prune_log
from warehouse.quality.quarantine import Correction, Selection
from warehouse.star.references.resolution import Resolution


def run(history, steps):
    for landing in history.landings.values():
        landing.deliver()
    deliver_and_load(history)
    commands = [rollback, rollback, redeclare, redeclare, resolve, resolve, bring_back, bring_back]
    commands += [replay, replay, fix, fix, dismiss, rebuild, prune]
    for _ in range(steps):
        tried = history.random.sample(commands, 2) if history.random.random() < 0.55 else []
        if done := next((command for command in tried if history.log and command(history)), None):
            history.features.add(done.__name__)
        else:
            deliver_and_load(history)


def deliver_and_load(history):
    for landing in history.landings.values():
        for _ in range(history.random.choice([0, 1, 1, 2, 3])):
            landing.act()
    load(history)


def load(history):
    """Load, and do what an operator would until nothing blocks."""
    random, accept = history.random, None
    while objections := history.attempt(history.pending_batch(), accept=accept):
        landing = history.landings[objections[0].source]
        can_accept = all(objection.reason in gate.ACCEPTABLE for objection in objections)
        if can_accept and (random.random() < 0.7 or not landing.pending()):
            accept = "they have left"
            history.features.add("accept")
        elif random.random() < 0.7:
            skip(history, landing, landing.pending()[-1])
        else:
            landing.delete(landing.pending()[-1])


def skip(history, landing, file):
    history.note(f"skip {landing.name}/{file.path}")
    history.features.add("skip")
    upkeep.skip(history.site.project, history.site.engine, landing.name, file.path, "it blocks")
    file.set_aside.add(file.text)


def bring_back(history):
    files = [
        (landing, file)
        for landing in history.landings.values()
        for file in landing.files
        if file.is_there and file.text in file.set_aside and not file.is_frozen
    ]
    if files:
        landing, file = history.random.choice(files)
        history.note(f"bring back {landing.name}/{file.path}")
        upkeep.bring_back(history.site.project, history.site.engine, landing.name, file.path)
        file.set_aside.clear()
        load(history)
    return files


def rollback(history):
    if history.log[-1].is_pruned:
        return False
    history.note("rollback")
    history.site.rollback()
    history.earlier.pop()
    history.declare(history.earlier[-1][0])
    for delivery in history.log.pop().deliveries:
        history.landings[delivery.source].note_rollback(delivery)
    history.check()
    history.check_unchanged()
    return True


def replay(history):
    if not (waiting := history.model().quarantine()):
        return False
    if history.random.random() < 0.8:
        history.note("loosen the screen")
        history.least = -10
        history.declare(history.tables)
    again = {
        (delivery, record.line): history.landings[delivery.source].record(delivery, record)
        for delivery, record in waiting
    }
    history.attempt(Batch(history.now, rescreened=again), replay=())
    return True


def fix(history):
    """Only a fix that leaves nothing new in quarantine is allowed."""
    if not (chosen := _rejected_record(history)):
        return False
    delivery, record, place = chosen
    given = dict(zip(delivery.header, record.text.split(","), strict=True))
    [mended] = records.mended(history.random, [given])
    fixed = history.landings[delivery.source].record(delivery, record, ",".join(mended.values()))
    key = delivery, record.line
    batch = Batch(history.now, rescreened={key: fixed}, fixed={key})
    try:
        gate.judge_arrivals(history.tables, [*history.log, batch])
        left = star(history.tables, [*history.log, batch]).quarantine()
    except Blocked:
        return False
    if mended == given or left - history.model().quarantine():
        return False
    values = {column: value for column, value in mended.items() if value != given[column]}
    history.attempt(batch, correction=Correction(Selection.at(place), "asked", values))
    return True


def dismiss(history):
    if chosen := _rejected_record(history):
        delivery, record, place = chosen
        batch = Batch(history.now, dismissed={(delivery, record.line)})
        history.attempt(batch, correction=Correction(Selection.at(place), "a test record"))
    return chosen


def resolve(history):
    model = history.model()
    choices = [
        (table.name, key, into)
        for table in history.tables
        if table.kind == "dimension"
        for key in sorted(row.values["id"] for row in model.rows[table.name] if row.is_placeholder)
        for into in [None, *sorted(model.members(table.name))]
    ]
    if choices:
        name, key, into = history.random.choice(choices)
        resolution = Resolution(name, (key,), into and (into,), "a typo")
        history.attempt(Batch(history.now, resolved={(name, key): into}), resolve=resolution)
    return choices


def rebuild(history):
    if history.is_settled():
        history.attempt(Batch(history.now), rebuild=True, accept="it is due")
    return history.is_settled()


def prune(history):
    history.note("prune")
    upkeep.prune(history.site.project, history.site.engine, datetime(9000, 1, 1))
    prune_log(history.site.star, history.site.project, history.site.engine)
    for batch in history.log:
        batch.is_pruned = True
    found = history.check()
    history.check_unchanged()
    history.earlier[-1] = history.tables, found
    return True


def redeclare(history):
    """A change that alters rows blocks a load, and a rebuild then does what the plan said."""
    change, tables = stars.changed(history.random, history.tables)
    if not change or not history.is_settled() or history.log[0].is_pruned:
        return False
    history.features.add(change)
    batch, (_, before) = Batch(history.now), history.earlier[-1]
    is_altered = gate.alters_rows(history.model(), star(tables, history.log))
    history.declare(tables)
    plan = history.site.plan(history.now)
    if is_altered:
        outcome = history.site.attempt(now=history.now)
        assert "Redeclared" in {cause.reason for cause in outcome.causes}, "old and new rules mix"
    is_rebuilt = is_altered or plan.is_rebuild
    history.attempt(batch, rebuild=is_rebuilt, accept="it is meant")
    for table in tables:
        promises.plan_is_true(table, plan, before.get(table.name, []), history.earlier[-1][1])
    return history.random.random() < 0.7 or rollback(history)


def _rejected_record(history):
    """A record in quarantine that its file and line name, with that place."""
    waiting = {
        (delivery, record): f"{delivery.source}/{delivery.path}:{record.line}"
        for delivery, record in history.model().quarantine()
    }
    places = Counter(waiting.values())
    named = [(*one, at) for one, at in waiting.items() if one[1].is_rejected and places[at] == 1]
    return named and history.random.choice(sorted(named, key=lambda one: one[2]))
