"""What a source has stated, once the versions of each file have been laid over each other."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from tests.model.rule.log import UNSAID, Delivery, Record
from tests.model.rule.order import in_order


@dataclass(eq=False)
class Statement:
    """A record, together with its repeats in the next versions of its file."""

    key: tuple
    subject: tuple
    """Statements with one subject are about the same change, and the later corrects."""
    record: Record
    delivery: Delivery
    at: datetime
    """Its place in the order of deliveries."""
    is_duplicate: bool = False
    ended: datetime | None = None
    """When a rewritten file withdrew it."""
    listed: tuple = ()
    """The delivery and record that last repeated it."""
    is_replaced: bool = False
    """Whether its file has been rewritten without it."""

    @property
    def is_absence(self):
        return not self.record.line

    @property
    def is_accepted(self):
        return not (self.record.is_rejected or self.is_duplicate)

    @property
    def stands(self):
        return self.is_accepted and not self.ended


class Source:
    """`statements` are in order. `listings` has those of each delivery, repeats included."""

    def __init__(self, table, log):
        self.table, self.times = table, in_order(table, log)
        self.rescreened = {at: record for batch in log for at, record in batch.rescreened.items()}
        self.snapshots = _snapshots(table, self.times)
        self.statements, self.listings, self.previous = [], {}, {}
        own = [d for batch in log for d in batch.deliveries if d.source == table.source]
        self.keys = {self._key(r) for delivery in self.times for r in self._records(delivery)}
        self.copied = {delivery.copies for delivery in own}
        latest, slots = {}, {}
        for delivery in (d for d in own if not d.copies):
            before = self.previous[delivery] = latest.get(delivery.file)
            slots[delivery] = self._read(delivery, slots.get(before, {}))
            self.listings[delivery] = list(slots[delivery].values())
            if before and before not in self.copied:
                self._rewrite(before, delivery)
            latest[delivery.file] = delivery
        self.statements.sort(key=lambda one: (one.at, one.record.line * table.is_merged))

    def _records(self, delivery):
        return [self.rescreened.get((delivery, r.line), r) for r in delivery.records]

    def _key(self, record):
        return tuple(record.values[column] for column in self.table.key)

    def _subject(self, record):
        table = self.table
        named = (*self._key(record), *(record.values[column] for column in table.changed_at))
        if not record.line and table.snapshot == "timed":
            return ("absent", *self._key(record), True)
        if not table.key or None in named:
            return ("text", record.text)
        return (*named, record.is_deletion and bool(table.changed_at))

    def _absences(self, delivery):
        """A snapshot says of each member that it lacks that it has gone, if it can be trusted."""
        listed = {self._key(r) for part in self.snapshots[delivery] for r in self._records(part)}
        blank = dict.fromkeys(self.table.columns)
        blank |= {"changed": delivery.day} if self.table.snapshot == "dated" else {}
        return [
            Record(0, "", blank | {"id": key[0]}, is_rejected=(None,) in listed)
            for key in sorted(self.keys - listed - {(None,)})
        ]

    def _read(self, delivery, before):
        """The statement of each record, by its subject and its number among those of one."""
        table, records = self.table, self._records(delivery)
        records = records[::-1] if table.duplicates == "last" and not table.is_merged else records
        records += self._absences(delivery) if delivery in self.snapshots else []
        numbers, found = defaultdict(int), {}
        unreadable = {
            old.listed[1].line: old for old in before.values() if old.subject[0] == "text"
        }
        for record in sorted(records, key=lambda record: record.is_rejected):
            subject = self._subject(record)
            slot = subject, numbers[subject]
            numbers[subject] += 1
            statement = old = before.get(slot)
            if not (old and _says(old.record) == _says(record)):
                if not old and table.key and not table.snapshot:
                    old = unreadable.get(record.line)
                keeps_place = old and (old.record.is_rejected or _agree(old.record, record))
                at = old.at if keeps_place else self.times[delivery]
                is_duplicate = bool(table.key and slot[1] and not table.is_merged)
                statement = Statement(
                    self._key(record), subject, record, delivery, at, is_duplicate
                )
                self.statements.append(statement)
            statement.listed = delivery, record
            found[slot] = statement
        return found

    def _rewrite(self, before, after):
        """Settle what becomes of the statements that a file's next version lacks."""
        now, time = self.listings[after], self.times[after]
        accepted = {statement.key for statement in now if statement.is_accepted}
        doubtful = {statement.key for statement in now} - accepted if self.table.key else set()
        for old in self.statements[:]:
            if old.delivery.file != before.file or old in now:
                continue
            is_lost_now = old in self.listings[before]
            old.is_replaced |= is_lost_now
            if any(old in self.listings.get(original, ()) for original in self.copied):
                continue  # A copy of the file still holds it.
            if is_lost_now and after.text.startswith(before.text):
                self.statements.remove(old)  # It was the broken end of an unfinished upload.
            elif self.table.rewritten == "replace" and not old.ended:
                stays = old.is_accepted and (self.table.snapshot or old.key in doubtful)
                old.ended = None if stays else time

    def by_key(self):
        found = defaultdict(list)
        for statement in self.statements:
            found[statement.key].append(statement)
        return found

    def quarantine(self):
        """The statements that were turned away, and that nothing has answered since."""
        is_tolerant = self.table.duplicates in ("first", "last")
        return [
            one
            for one in self.statements
            if (one.record.is_rejected or (one.is_duplicate and not is_tolerant))
            and not (one.is_absence or one.ended or self._is_answered(one))
        ]

    def _is_answered(self, one):
        if not one.key or None in one.key or (one.subject[0] == "text" and one.is_replaced):
            return one.is_replaced
        delivery, time = one.listed[0], self.times[one.listed[0]]
        related = [s for s in self.by_key()[one.key] if not s.is_absence]
        if one.subject[0] != "text":
            related = [s for s in related if s.subject[:-1] == one.subject[:-1]]
        listings = [statement.listed[0] for statement in related]
        is_relisted = any(d.file == delivery.file and self.times[d] > time for d in listings)
        return is_relisted or related[-1].at not in (one.at, time)


def _snapshots(table, times):
    """The parts of each snapshot, by the last of them. Files of one date are parts of one."""
    found = {}
    for delivery in times if table.snapshot else ():
        parts = {d.file: d for d in times if d.day == delivery.day}
        if len(parts) == 1:
            found[delivery] = [delivery]
        elif delivery is max(parts.values(), key=times.get):
            found[delivery] = list(parts.values())
    return found


def _says(record):
    return record.is_rejected, record.text


def _agree(one, other):
    """Whether two records differ only where one of them says nothing."""
    pairs = zip(one.values.values(), other.values.values(), strict=True)
    return all(a == b or UNSAID in (a, b) for a, b in pairs)
