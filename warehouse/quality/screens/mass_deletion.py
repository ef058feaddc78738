"""Block a batch that would delete more than half of a table, until someone gives `--accept`.

A snapshot that was cut short looks just like a mass deletion, so snapshots are checked one by one.
"""

from itertools import pairwise

from warehouse import sql
from warehouse.log.changes import Changes
from warehouse.log.current import Classified
from warehouse.log.feed import Feed
from warehouse.quality.findings import Failure
from warehouse.quality.screens.deliveries import name_of
from warehouse.records import ABSENT, record_of
from warehouse.star.target import Target

_FEWEST_DELETIONS = 5
"""Fewer rows than this are no mass deletion, even from a table that has hardly more."""


def shrunken_snapshots(
    changes: Changes, target: Target, feed: Feed, records: Classified
) -> list[Failure]:
    """A new snapshot lacks more than half of the members of the one before."""
    sizes: dict[int, int] = {}
    for placed in feed.order.placed.values():
        if placed.snapshot:
            sizes[placed.snapshot] = sizes.get(placed.snapshot, 0) + placed.entry.records
    before = {later: sizes[earlier] for earlier, later in pairwise(sizes)}
    new = [number for number in feed.new_deliveries if number in before]
    if not new or not records.compared:
        return []
    of_key = f"PARTITION BY {sql.names(target.key)} ORDER BY __own_at"
    listings = records.compared.where("__state <> 'void'").select(
        f"""r.*, coalesce(lag(coalesce(__outcome, '')) OVER ({of_key}), '{ABSENT}') <> '{ABSENT}'
            AS __was_listed"""
    )
    counted = changes.session.rows(
        f"""
        SELECT __delivery, count(*) FROM {listings} AS r
        WHERE __outcome = '{ABSENT}' AND __state = 'accepted' AND __was_listed
          AND __delivery IN ({sql.literals(new)})
        GROUP BY 1 ORDER BY 1
        """
    )
    return [
        _mass_deletion(target, name_of(feed.order.placed[number]), count, before[number], number)
        for number, count in counted
        if count * 2 > before[number]
    ]


def mass_deletion(target: Target, feed: Feed, deleted: int, before: int) -> list[Failure]:
    """A batch deletes more than half of a table, in whatever way."""
    if deleted < _FEWEST_DELETIONS or deleted * 2 <= before:
        return []
    files = [feed.order.placed[number] for number in feed.new_deliveries]
    if len(files) != 1 or not files[0].entry.source_file:
        return [_mass_deletion(target, "This batch", deleted, before, None)]
    return [_mass_deletion(target, name_of(files[0]), deleted, before, files[0].entry.delivery_id)]


def _mass_deletion(
    target: Target, cause: str, count: int, size: int, delivery: int | None
) -> Failure:
    kind = "members" if hasattr(target.table, "surrogate_key") else "rows"
    message = (
        f"{cause} would delete {count:,} of the {size:,} {kind} of {target.name}. If that is "
        "right, load with --accept REASON; if not, deliver the whole file."
    )
    record = record_of(delivery) if delivery else None
    return Failure(
        target.screen("deletions"), "MassDeletion", "halt", message, record, can_accept=True
    )
