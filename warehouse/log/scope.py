"""The keys whose rows a batch may change. A load derives only these; `rebuild` derives all."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from warehouse import sql
from warehouse.declarations.grain import Grain
from warehouse.log.changes import Changes
from warehouse.log.feed import Feed
from warehouse.log.relation import Relation, together


@dataclass(frozen=True)
class Scope:
    """All rows by default. It picks from anything that has the feed's columns and `_record`."""

    keys: Relation | None = None
    key: tuple[str, ...] = ()
    has_null: bool = False
    """Whether the records without a readable key are in it too."""
    condition: str | None = None

    @property
    def is_all(self) -> bool:
        return self.keys is None and self.condition is None

    def of(self, rows: Relation) -> Relation:
        rows = rows.where(self.condition) if self.condition else rows
        if self.keys is None:
            return rows
        unnamed = rows.where(sql.any_null(self.key, "r")) if self.has_null else Relation()
        picked = together([rows.matching(self.keys, self.key), unnamed])
        return Relation(picked.sql, min(picked.count, rows.count))


EVERYTHING = Scope()


def of_keys(changes: Changes, key: tuple[str, ...], rows: Iterable[Relation]) -> Scope:
    keys = changes.materialize("keys", together(list(rows), key))
    return Scope(keys, key, bool(changes.count(keys.where(sql.any_null(key, "r")))))


def touched(changes: Changes, feed: Feed, grain: Grain, others: Iterable[Relation] = ()) -> Scope:
    """The keys of what this batch has changed in the feed, and those of some `others`.

    The feed's records have `__is_rejected` here.
    """
    now, before = feed.order.placed, feed.earlier_order.placed
    baselines = _baselines(feed, grain)
    compared = set(baselines.values())
    moved = [n for n, one in before.items() if now.get(n) != one and n not in compared]
    moved += [n for n in compared if n in before and now[n].at != before[n].at]
    if grain.is_snapshot and (moved or len(baselines) < len(feed.new_deliveries)):
        return EVERYTHING  # It may lack any member.
    if grain.is_snapshot and changes.count(feed.departed.where(sql.any_null(grain.key, "r"))):
        return EVERYTHING
    arriving = feed.arriving
    if baselines:
        arriving = arriving.where(f"NOT {sql.in_deliveries(baselines)}")
    rows = [
        arriving,
        feed.departed,
        feed.revisited,
        *others,
        _differing(changes, feed, grain, baselines),
    ]
    rows += [feed.records.where(sql.in_deliveries(moved))] if moved else []
    if grain.key:
        return of_keys(changes, grain.key, rows)
    return _of_equal_records(changes, feed, grain, rows)


def _baselines(feed: Feed, grain: Grain) -> dict[int, int]:
    """For some new deliveries, the one whose records it mostly repeats to no effect."""
    placed = feed.order.placed
    found = {n: previous for n in feed.new_deliveries if (previous := placed[n].previous)}
    if not grain.is_snapshot:
        return found
    # A snapshot that goes last is compared with the one before, if that had the last word on all.
    numbers = list(placed)
    is_plain = all(one.snapshot == n for n, one in placed.items())
    files = [one.file for one in placed.values()]
    is_in_turn = sum(a != b for a, b in pairwise(files)) + 1 == len(set(files))
    if not is_plain or numbers[: len(feed.earlier_order.placed)] != list(feed.earlier_order.placed):
        return {}
    follows = {n: one for one, n in pairwise(numbers) if n not in feed.earlier_order.placed}
    return (follows if is_in_turn else {}) | found


def _differing(changes: Changes, feed: Feed, grain: Grain, baselines: dict[int, int]) -> Relation:
    """The records of each of these deliveries and its baseline that the other has not."""
    if not baselines or not feed.records:
        return Relation()
    sides = [(n, n, 1) for n in baselines] + [(old, n, -1) for n, old in baselines.items()]
    pairs = changes.listed(dict.fromkeys(["delivery", "pair", "side"], "BIGINT"), sides)
    rows = feed.records.where(sql.in_deliveries(number for number, *_ in sides))
    if grain.is_snapshot and changes.count(rows.where(sql.any_null(grain.key, "r"))):
        return feed.records  # What a snapshot lacks depends on whether all its keys are readable.
    values = [c for c in feed.columns if not (grain.is_dated and c in grain.changed_at)]
    subject = sql.hashed([c for c in grain.identity if c in values] or values, "r")
    content = sql.hashed([*values, "_severity", "__omitted", "__outcome"], "r")
    subjects = changes.scratch(
        "differing",
        f"""
        SELECT {subject} AS subject FROM {rows} AS r
        JOIN {pairs} AS p ON p.delivery = {sql.delivery_of("r")}
        GROUP BY 1, p.pair
        HAVING count(*) <> 2 OR sum(p.side) <> 0 OR min({content}) <> max({content})
            OR bool_or(r.__is_rejected OR r.__outcome IS NOT NULL)
        """,
    )
    return rows.where(f"{subject} IN (SELECT subject FROM {subjects})") if subjects else Relation()


def _of_equal_records(changes: Changes, feed: Feed, grain: Grain, rows: list[Relation]) -> Scope:
    """Without a key, a record bears only on equal ones, and mostly on those of its own file."""
    if not any(rows):
        return Scope(Relation())
    placed = feed.order.placed
    values = [c for c in feed.columns if c not in feed.omittable] or list(feed.columns)
    changed = together(rows, ["_record", *values])
    listed = f"SELECT DISTINCT {sql.delivery_of('r')} FROM {changed} AS r"
    numbers = {number for (number,) in changes.session.rows(listed)}
    files = {placed[number].file for number in numbers if number in placed}
    numbers |= set(feed.order.where(lambda one: one.file in files))
    tests = [] if grain.drops_overlap else [sql.in_deliveries(numbers)]
    if grain.drops_overlap or not numbers <= set(feed.new_deliveries):
        hashed = sql.hashed(values, "r")
        hashes = changes.scratch("hashes", f"SELECT {hashed} AS hashed FROM {changed} AS r")
        tests.append(f"{hashed} IN (SELECT hashed FROM {hashes})")
    return Scope(condition=" AND ".join(tests))
