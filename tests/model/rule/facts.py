"""The rows of a fact or a bridge, from all that has been stated about them."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from tests.model.rule.log import UNSAID, Blocked, Record


@dataclass
class Row:
    values: dict
    record: Record
    """The record that first said this."""


def events(table, source):
    """Without a key, each standing statement is a row, unless another file had it first."""
    standing = [statement for statement in source.statements if statement.stands]
    if table.overlap != "drop":
        return standing
    seen, found = defaultdict(Counter), []
    for statement in standing:
        copies = seen[statement.subject]
        most = max(copies.values(), default=0)
        copies[statement.delivery.file] += 1
        if copies[statement.delivery.file] > most:
            found.append(statement)
    return found


def changes_by_key(table, source):
    """The standing statements of each key, from first to last."""
    standing = [statement for statement in source.statements if statement.stands]
    if "basket" in table.columns:
        standing = sorted([*standing, *_restated(table, source)], key=lambda s: s.at)
    found = defaultdict(list)
    for statement in sorted(standing, key=lambda s: s.subject if table.changed_at else ()):
        found[statement.key].append(statement)
    return found


def row_of(table, changes):
    """The row that one key's changes leave, if any."""
    row = None
    for statement in changes:
        record = statement.record
        if record.is_deletion or statement.is_absence:
            row = None
            continue
        before = row.values if row else dict.fromkeys(record.values)
        kept = {
            column: before[column]
            for column, value in record.values.items()
            if value == UNSAID
            or (value is None and table.partial)
            or (column in table.keep_first and before[column] is not None)
        }
        is_repeat = row and row.record.values == record.values
        row = Row(record.values | kept, row.record if is_repeat else record)
    return row


def check_weights(table, rows):
    totals = Counter()
    for row in rows:
        totals[row.values["basket"]] += row.values["weight"]
    if set(totals.values()) - {1}:
        raise Blocked("WeightNotOne", table.source)


def _restated(table, source):
    """A delivery that restates a group says again all that it lists, and deletes the rest."""
    keys = {statement.key for statement in source.statements if statement.is_accepted}
    places = {}
    for delivery, listed in source.listings.items():
        for basket in {statement.key[0] for statement in listed} - {None}:
            lines = [s for s in listed if s.key[0] == basket]
            at = max(places.get((delivery.file, basket), lines[0].at), *(s.at for s in lines))
            places[delivery.file, basket] = at
            if _is_whole(table, lines) and not any(s.ended for s in lines):
                yield from (replace(s, at=at) for s in lines if s.is_accepted)
                for key in {key for key in keys if key[0] == basket} - {s.key for s in lines}:
                    yield replace(lines[0], key=key, at=at, record=Record(0, "", {}))


def _is_whole(table, lines):
    accepted = [statement.record.values for statement in lines if statement.is_accepted]
    if "weight" in table.columns:
        return sum(values["weight"] for values in accepted) == 1
    return accepted and not any(None in statement.key for statement in lines)
