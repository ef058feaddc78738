"""The one definition of which records count. It reads the log and the declarations, nothing else.

Each record gets a `__state`:

    accepted    It says something about its key. It is one of the key's *changes*.
    unchanged   It repeats the previous version of its file, whose record stands for it.
    duplicate   Another record of its own delivery has its key (and time).
    rejected    It failed a screen.
    void        It was the broken end of an upload that has since been completed.

It also gets its place `__at` in the order of deliveries, and `__ended` if a rewritten file has
withdrawn it. The latest change of a key that has not ended is that key's current record.
"""

from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

from warehouse import sql
from warehouse.declarations.grain import Grain
from warehouse.log.changes import Changes
from warehouse.log.current.states import States
from warehouse.log.current.terms import DELIVERY
from warehouse.log.feed import FED, Feed
from warehouse.log.relation import Relation, together


@dataclass(frozen=True)
class Classified:
    """Some keys' records. Most keys have a single one, which needs no sorting."""

    single: Relation
    """The accepted records that are alone with their key. They have only the feed's `columns`."""
    sorted: Relation
    """All others, with `__state`, `__at` and `__ended`, and:

    `__is_repeat`  The previous version of its file has the very same record.
    `__is_unchanged`  It is accepted, but equals the change before it.
    `__is_open`    It was turned away, and nothing has mended or replaced it since.
    `__kept`       The record of which it is a duplicate.
    `__has_vanished`  It stays, although the next version of its file lacks its key.
    """
    compared: Relation
    """Those of `sorted` whose key has a tie, a failure or a rewrite. The rest are all accepted."""
    deliveries: Relation
    columns: list[str]

    @property
    def changes(self) -> Relation:
        """The sorted records that say something, whether or not they have ended."""
        return self.sorted.where("__state = 'accepted'")

    @property
    def standing(self) -> Relation:
        """Every accepted record that has not ended, with the feed's columns."""
        return together([self.single, self.changes.where("__ended IS NULL")], self.columns)

    @property
    def placed_singles(self) -> Relation:
        """The single records, with their `__at`."""
        joined = f"""(
            SELECT r.*, d.__own_at AS __at FROM {self.single} AS r
            JOIN {self.deliveries} AS d ON d.__delivery = {sql.delivery_of("r")}
        )"""
        return Relation(joined, self.single.count)


def classify(changes: Changes, feed: Feed, grain: Grain, rows: Relation) -> Classified:
    """`rows` are all the feed's records of some keys, each with `__is_rejected`."""
    columns = [*feed.columns, *FED, "__is_rejected"]
    deliveries = _deliveries(changes, feed, grain)
    if not rows:
        return Classified(Relation(), Relation(), Relation(), deliveries, columns)
    states = States(feed, grain, deliveries)
    if _all_are_doubtful(feed, grain):
        found = changes.scratch("sorted", states.of_any(rows, columns))
        return Classified(Relation(), found, found, deliveries, columns)
    hashed = sql.hashed(grain.key or feed.columns)
    repeated = changes.repeated(rows, hashed) if grain.key or grain.drops_overlap else Relation()
    has_others = f"{hashed} IN (SELECT hashed FROM {repeated})" if repeated else "FALSE"
    doubt = _is_doubtful(feed, grain)
    if not (repeated and grain.changed_at and not grain.is_snapshot):
        found = changes.scratch(
            "sorted", states.of_any(rows.where(f"{doubt} OR {has_others}"), columns)
        )
        return Classified(_rest(rows, found), found, found, deliveries, columns)

    # A key's records at different times only follow each other, so they need no comparing.
    if ties := changes.repeated(rows, sql.hashed(grain.identity)):
        doubt += f" OR {sql.hashed(grain.identity)} IN (SELECT hashed FROM {ties})"
    found = Relation()
    if keys := changes.materialize("doubtful", rows.where(doubt).select(f"{hashed} AS hashed")):
        some = rows.where(f"{hashed} IN (SELECT hashed FROM {keys})")
        found = changes.scratch("sorted", states.of_any(some, columns))
    others = _rest(rows, found)
    several = others.where(has_others)
    several = replace(several, count=changes.count(several))
    single = replace(others.where(f"NOT {has_others}"), count=others.count - several.count)
    several = several if single else others
    every = together([found, states.of_ordinary(several, columns)])
    return Classified(single, every, found, deliveries, columns)


def _rest(rows: Relation, found: Relation) -> Relation:
    return replace(rows.without(found), count=rows.count - found.count)


def _all_are_doubtful(feed: Feed, grain: Grain) -> bool:
    placed = feed.order.placed
    return bool(
        ((grain.is_snapshot or grain.has_groups) and len(placed) > 1)
        or (grain.ends_at or feed.rejoined or (grain.has_groups and grain.changed_at))
        or (placed and len(_rewritten(feed)) == len(placed))
    )


def _is_doubtful(feed: Feed, grain: Grain) -> str:
    """Whether the record `r` may be anything but accepted, even if it has its key to itself."""
    tests = ["__is_rejected", *["__outcome IS NOT NULL OR __left_at IS NOT NULL"] * feed.is_derived]
    rewritten = _rewritten(feed)
    if not (grain.key or grain.drops_overlap):  # A copy may still hold a rewritten version.
        files = {feed.order.placed[number].file for number in rewritten}
        rewritten = feed.order.where(lambda one: one.file in files)
    return sql.either([*tests, sql.in_deliveries(rewritten)])


def _rewritten(feed: Feed) -> list[int]:
    return feed.order.where(lambda one: one.previous is not None or one.rewritten_at)


def _deliveries(changes: Changes, feed: Feed, grain: Grain) -> Relation:
    day = feed.columns[grain.changed_at[0]] if grain.is_dated else "DATE"
    zone = ZoneInfo(changes.timezone)
    rows = [
        (
            *(number, one.at, one.file, one.version, one.previous, one.rewritten_at),
            *(one.is_withdrawn, one.is_cut, one.snapshot, one.day, one.taken_at(zone)),
        )
        for number, one in feed.order.placed.items()
    ]
    return changes.listed(DELIVERY | {"__day": day, "__taken_at": "TIMESTAMP"}, rows)
