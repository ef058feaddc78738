"""What the screens say of a record when it arrives, and why a batch may not be published."""

from collections import Counter, defaultdict
from dataclasses import replace
from datetime import date
from itertools import pairwise, permutations

from tests.model.rule.log import UNSAID, Blocked, Record
from tests.model.rule.order import can_order
from tests.model.rule.star import star

TYPES = {"size": int, "seq": int, "weight": float, "day": date, "changed": date, "ends": date}
NULLABLE = ("size", "name", "born", "ref", "ends", "note")
ACCEPTABLE = ("MassDeletion",)


def screened(table, least, line, text, fields):
    """`least` is the smallest size that passes. A deletion needs only its key and its order."""
    values, failed = dict.fromkeys([*table.columns, "note"], UNSAID), set()
    for column, field in fields.items():
        kind = TYPES.get(column, str)
        try:
            parse = date.fromisoformat if kind is date else kind
            values[column] = field if field == UNSAID else parse(field) if field else None
        except ValueError:
            values[column] = None
            failed.add(column)
        if values[column] is None and (column not in NULLABLE or column in table.key):
            failed.add(column)
    if isinstance(values.get("size"), int) and values["size"] < least:
        failed.add("size")
    record = Record(line, text, values)
    if record.is_deletion:
        values |= dict.fromkeys(failed)
        failed &= {*table.key, *table.changed_at}
    record.is_rejected = bool(failed)
    return record


def judge_arrivals(tables, log):
    """Complete the verdicts of the last batch, with those that look beyond the record."""
    *earlier, batch = log
    arriving = [(delivery, record) for delivery in batch.deliveries for record in delivery.records]
    arriving += [(delivery, record) for (delivery, _), record in batch.rescreened.items()]
    for delivery in batch.deliveries:
        _keep_decisions(delivery, earlier, batch)
    for number, table in enumerate(tables):
        parents = star(tables[:number], log) if table.not_found == "reject" else None
        for delivery, record in arriving if table.refers_to else ():
            if delivery.source == table.source and not record.is_deletion:
                is_null = record.values["ref"] is None and not table.partial
                record.is_rejected |= is_null and table.null == "reject"
                record.is_rejected |= bool(parents and parents.lacks(table, record))


def _keep_decisions(new, earlier, batch):
    """A line that a rewritten file only repeats stays fixed or dismissed."""
    versions = [d for one in earlier for d in one.deliveries if d.file == new.file]
    repeats = list(new.records)
    for old in versions[-1].records if versions else ():
        if not (repeat := next((r for r in repeats if r.text == old.text), None)):
            continue
        repeats.remove(repeat)
        was, now = (versions[-1], old.line), (new, repeat.line)
        for one in (one for one in earlier if not one.is_pruned):
            if was in one.fixed:
                batch.fixed.add(now)
                batch.rescreened[now] = replace(one.rescreened[was], line=repeat.line)
            if was in one.dismissed:
                batch.dismissed.add(now)
                repeat.is_rejected = True


def alters_rows(before, after):
    """Whether new declarations give other values in a column that is published."""

    def rows(found, table):
        return Counter(
            (*(row.values[column] for column in table.shown), getattr(row, "start", None))
            for row in found.rows[table.name]
        )

    return any(rows(before, table) != rows(after, table) for table in before.tables.values())


def objections(before, after, batch):
    """Every reason to block a batch, given the stars without it and with it."""
    for name, table in after.tables.items():
        source = after.sources[name]
        new = [delivery for delivery in source.times if delivery in batch.deliveries]
        found = {
            "OrderUnknown": table.key and _has_unknown_order(table, source, new),
            "FileRewritten": not (table.key or table.rewritten) and _is_rewritten(source, new),
            "FilesOverlap": not (table.key or table.overlap) and _overlaps(table, source, new),
            "MassDeletion": _deletes_most(before, after, name)
            or (table.snapshot and _lacks_most(source, new)),
        }
        yield from (Blocked(reason, table.source) for reason, holds in found.items() if holds)


def live(found, name):
    """The keys of a table's rows, or of a dimension's members that are not deleted."""
    table, rows = found.tables[name], found.rows[name]
    if table.kind == "dimension":
        rows = [r for r in rows if r.is_current and not (r.is_deleted or r.is_placeholder)]
    return Counter(tuple(row.values[column] for column in table.key) for row in rows)


def _has_unknown_order(table, source, new):
    for statements in source.by_key().values():
        same = defaultdict(list)
        for one in statements:
            if one.stands and one.delivery in new and one.at == source.times[one.delivery]:
                same[table.snapshot or one.subject].append(one)
        for ties in same.values():
            for one, other in [*pairwise(ties), *((one, ties[-1]) for one in ties)]:
                is_open = not can_order(table, one.delivery, other.delivery)
                if is_open and one.delivery is not other.delivery and _disagree(table, one, other):
                    return True
    return False


def _disagree(table, one, other):
    """Partial records disagree only where both give a value."""
    pairs = ((one.record.values.get(c), other.record.values.get(c)) for c in table.columns)
    return any(a != b and not (table.partial and {a, b} & {None, UNSAID}) for a, b in pairs)


def _is_rewritten(source, new):
    return any((old := source.previous[d]) and not d.text.startswith(old.text) for d in new)


def _overlaps(table, source, new):
    """Whether a new file has all the records that another has for some day, or the reverse."""
    if "day" not in table.columns:
        return False
    gone = {
        old
        for delivery, old in source.previous.items()
        if old and (table.rewritten == "replace" or delivery.text.startswith(old.text))
    }
    days = {}
    for delivery in set(source.times) - gone:
        for statement in source.listings[delivery]:
            if statement.is_accepted:
                of_day = days.setdefault(statement.record.values["day"], {})
                of_day.setdefault(delivery, Counter())[statement.record.text] += 1
    return any(
        one in new and one.file != other.file and (mine <= theirs or theirs <= mine)
        for of_day in days.values()
        for (one, mine), (other, theirs) in permutations(of_day.items(), 2)
    )


def _deletes_most(before, after, name):
    rows = live(before, name) if name in before.tables else Counter()
    deleted = (rows - live(after, name)).total()
    return deleted >= 5 and deleted * 2 > rows.total()


def _lacks_most(source, new):
    """Whether a new snapshot lacks more than half of what the one before it lists."""
    for earlier, later in pairwise(source.snapshots):
        parts = source.snapshots[earlier]
        listed = {s.key for part in parts for s in source.listings[part] if not s.is_absence}
        lacked = [
            s
            for s in source.listings[later]
            if s.is_absence and s.is_accepted and s.delivery is later and s.key in listed
        ]
        if later in new and len(lacked) * 2 > sum(len(part.records) for part in parts):
            return True
    return False
