"""The versions of a member, from all that has been stated about it."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta

from tests.model.rule.log import UNSAID

BEGINNING, END = datetime(1, 1, 1), datetime(9999, 12, 31)
_TICK = timedelta(milliseconds=1)


@dataclass
class Change:
    at: datetime
    values: dict | None
    """None says only that the member has gone."""
    is_deletion: bool = False


@dataclass
class Version:
    values: dict
    start: datetime = BEGINNING
    end: datetime = END
    is_current: bool = True
    is_deleted: bool = False
    is_placeholder: bool = False


def versions(table, statements, waits, now):
    """`waits` says whether a statement is in suspense, and `now` is the time of the last load."""
    accepted = [statement for statement in statements if statement.is_accepted]
    changes_of = _by_changed_at if table.changed_at else _by_delivery
    changes = (_by_newest if table.snapshot == "timed" else changes_of)(table, accepted, waits)
    horizon = _midnight(now.date() + timedelta(1))
    states = _states(table, changes)
    if not states:
        return []
    today = next((state for state in reversed(states) if state.at < horizon), states[0])
    own = {*table.type2, "changed", "seq", "op", "ends"}
    type1 = {column: value for column, value in today.values.items() if column not in own}
    type0 = {column: _first(table, states, column) for column in table.type0}
    found = []
    for before, state in zip([None, *states], states, strict=False):
        values = state.values | type1 | type0
        values = {column: None if value == UNSAID else value for column, value in values.items()}
        if not before:
            found.append(Version(values, is_deleted=state.is_deletion))
        elif _is_new_version(table, before, state):
            found[-1].end = state.at
            found.append(Version(values, state.at, is_deleted=state.is_deletion))
        else:  # A row that a daily snapshot repeats keeps the date on which it first said this.
            since = {"changed": found[-1].values["changed"]} if table.snapshot == "dated" else {}
            found[-1].values = values | since
    for version in found:
        version.is_current = version.start < horizon <= version.end
    return found


def _by_delivery(table, accepted, waits):
    """At any time, the member is as the latest statement that has not been withdrawn says."""
    changes, holding = [], None
    for at in sorted({s.at for s in accepted} | {s.ended for s in accepted if s.ended}):
        alive = [s for s in accepted if s.at <= at and not (s.ended and s.ended <= at)]
        if not alive:
            changes.append(Change(at, None, is_deletion=True))
        elif alive[-1] is not holding:
            # Of the statements of one place, one that waits leaves the one before it in force.
            heard = [s for s in alive if (s.at == at or s is alive[-1]) and not waits(s)]
            changes += [_change(table, statement, at) for statement in heard]
        holding = alive[-1] if alive else None
    return changes


def _by_changed_at(table, accepted, waits):
    """History is as the standing statements say, or else as the last to be withdrawn said."""
    standing = [statement for statement in accepted if not statement.ended]
    withdrawn_at = None if standing else max((s.ended for s in accepted), default=None)
    standing = standing or [statement for statement in accepted if statement.ended == withdrawn_at]
    heard = sorted((s for s in standing if not waits(s)), key=lambda statement: statement.subject)
    changes = [_change(table, s, _midnight(s.record.values["changed"])) for s in heard]
    lived = {change.at for change in changes if not change.is_deletion}
    if withdrawn_at and changes:
        last = max(_midnight(statement.record.values["changed"]) for statement in standing)
        changes.append(Change(max(withdrawn_at, last + _TICK), None, is_deletion=True))
    elif len(lived) == 1 and changes[-1].at in lived:
        _postpone_deletions(changes, heard)
    return _with_ends(changes) if "ends" in table.columns else changes


def _by_newest(table, accepted, waits):
    """The newest snapshot is the truth from its date on, which is in its path or of its load."""
    changes = []
    for statement in accepted:
        is_dated = table.naming in ("dates", "day first")
        taken = _midnight(statement.delivery.day) if is_dated else statement.at
        changes = [change for change in changes if change.at <= taken]
        new = _change(table, statement, taken)
        if waits(statement) or (changes and changes[-1].values == new.values):
            continue
        if not statement.is_absence:
            stated = _midnight(new.values["changed"])
            new.at = stated if not changes or stated > changes[-1].at else taken
        changes.append(new)
    return changes


def _postpone_deletions(changes, statements):
    """Deletions that would leave a member no live version date from their loads."""
    last = max(number for number, change in enumerate(changes) if not change.is_deletion)
    at = changes[last].at + _TICK
    for change, statement in zip(changes[last + 1 :], statements[last + 1 :], strict=True):
        change.at = at = max(at, statement.at)


def _with_ends(changes):
    """After the last day of a version the member is deleted, until the next begins."""
    found = []
    for change, until in zip(changes, [*(c.at for c in changes[1:]), END], strict=False):
        found.append(change)
        if change.is_deletion or not change.values["ends"]:
            continue
        if (end := _midnight(change.values["ends"] + timedelta(1))) < until:
            found.append(Change(end, None, is_deletion=True))
    return found


def _change(table, statement, at):
    if statement.is_absence:
        day = statement.record.values.get("changed")
        return Change(at, day and {"changed": day}, is_deletion=True)
    return Change(at, statement.record.values, statement.record.is_deletion)


def _states(table, changes):
    """What the member is like after each instant at which something changes."""
    states, said = [], dict.fromkeys(table.shown, UNSAID)
    for change, following in zip(changes, [*changes[1:], None], strict=False):
        before = said
        given = {c: v for c, v in (change.values or {}).items() if v != UNSAID}
        if change.is_deletion or table.partial:
            given = {c: v for c, v in given.items() if v is not None or said[c] == UNSAID}
        said = said | given
        is_only_gone = "id" not in (change.values or {})
        if is_only_gone and states:  # What it ties with has been taken back.
            said = states[-1].values | given
        elif change.is_deletion and states:
            said = said | {c: states[-1].values[c] for c, v in said.items() if v is None}
        if not (following and following.at == change.at) and (states or not is_only_gone):
            states.append(Change(change.at, said, change.is_deletion))
        elif change.is_deletion and not table.partial:  # A later record has corrected it.
            said = before
    return states


def _is_new_version(table, before, state):
    return state.is_deletion != before.is_deletion or any(
        before.values[column] not in (state.values[column], UNSAID) for column in table.type2
    )


def _first(table, states, column):
    for state in states:
        value = state.values[column]
        if value != UNSAID and not (value is None and (table.partial or state.is_deletion)):
            return value
    return None


def _midnight(day):
    return datetime.combine(day, time())
