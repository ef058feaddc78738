"""Bring one holder's suspense up to date: who lacks a member now, and who has one at last."""

from typing import NamedTuple

from warehouse import sql
from warehouse.loading import waiting
from warehouse.loading.batch import Batch
from warehouse.loading.findings import COLUMNS
from warehouse.loading.holder import Holder
from warehouse.loading.references import Lookup, turned_away
from warehouse.loading.waiting import SUSPENSE
from warehouse.loading.work import Work, is_in, together


class Suspense(NamedTuple):
    records: Work
    """The `_record` of all that wait now."""
    entered: int
    released: int


def suspend(
    batch: Batch, holder: Holder, lookups: list[Lookup], candidates: Work, held: Work
) -> Suspense:
    """Of the records `held` so far, those that are not among the `candidates` wait no longer."""
    turned = turned_away(lookups, candidates, ("suspend",))
    suspended, released = Work(), 0
    if turned:
        every = sql.union([misses for _, misses in turned], ["_record"])
        suspended = batch.scratch("suspended", f"SELECT DISTINCT _record FROM {every} AS m")
    if held:
        is_released = f"{holder.own} AND {is_in(held.without(suspended))}"
        released = batch.retire(SUSPENSE, is_released, "released")
    failures = [lookup.failures(misses.without(held), Work()) for lookup, misses in turned]
    for (lookup, _), found in zip(turned, failures, strict=True):
        batch.findings.log(lookup.place, found)
    texts = waiting.as_text(candidates.among(suspended), holder)
    entered = waiting.hold(SUSPENSE, batch, holder, together(failures, list(COLUMNS)), texts)
    return Suspense(suspended, entered, released)
