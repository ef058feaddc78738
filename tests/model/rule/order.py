"""Which of a source's deliveries is later, and which files only copy another."""

import re
from collections import Counter
from datetime import timedelta

BY_PATH = ("dates", "day first", "name", "parts")
"""The namings under which a file has its place whenever it arrives."""


def in_order(table, log):
    """Each delivery from first to last, with the time from which it holds.

    That is the time of its load, or else just before the delivery that follows it.
    """
    loaded = [
        (delivery, batch.now)
        for batch in log
        for delivery in batch.deliveries
        if delivery.source == table.source and not delivery.copies
    ]
    if table.naming in BY_PATH:
        loaded.sort(key=lambda pair: pair[0].day)
    times, limit = {}, None
    for delivery, now in reversed(loaded):
        limit = min(now, limit - timedelta(microseconds=1)) if limit else now
        times[delivery] = limit
    return dict(reversed(times.items()))


def as_taken(table, deliveries):
    """The files of one load, in the order in which it takes them."""
    if table.naming == "arrival":
        return sorted(deliveries, key=lambda delivery: delivery.modified)
    return sorted(deliveries, key=lambda delivery: _parts(delivery.path))


def can_order(table, one, other):
    """Whether anything says which of two files of one load is the later."""
    if table.naming == "arrival" or (table.naming in BY_PATH and one.day != other.day):
        return True
    first, second = (_parts(delivery.path.partition(".")[0]) for delivery in (one, other))
    differing = [a for a, b in zip(first, second, strict=False) if a != b]
    return len(first) == len(second) and [type(part) for part in differing] == [int]


def original_of(table, new, published, arriving):
    """The delivery that a fact's new file copies, if any.

    A file that comes back under another date says that a key's values have returned.
    """
    is_dated = table.naming in ("dates", "day first")
    held = {delivery.file: delivery for delivery in published}
    if table.kind == "dimension" or (table.key and is_dated) or new.file in held:
        return None
    rewrites = [delivery for delivery in arriving if delivery.file in held]
    if table.rewritten == "replace":
        held = {file: d for file, d in held.items() if file not in {r.file for r in rewrites}}
    for old in [*held.values(), *rewrites, *arriving[: arriving.index(new)]]:
        if new.records and _content(old) == _content(new):
            return old.copies or old
    return None


def _content(delivery):
    return delivery.header, Counter(record.text for record in delivery.records)


def _parts(path):
    return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", path)]
