"""Bring one holder's suspense up to date: who lacks a member now, and who has one at last."""

from typing import NamedTuple

from warehouse import sql
from warehouse.log.work import Work, together
from warehouse.pipeline.batch import Batch
from warehouse.quality import waiting
from warehouse.quality.findings import COLUMNS
from warehouse.quality.waiting import SUSPENSE
from warehouse.star.holder import Holder
from warehouse.star.references.lookup import Lookup, turned_away


class Suspense(NamedTuple):
    records: Work
    """The `_record` of all that wait now."""
    entered: int
    released: int


def suspend(
    batch: Batch, holder: Holder, lookups: list[Lookup], candidates: Work, held: Work
) -> Suspense:
    """Suspend the candidates that lack a member, and release every other record `held` so far."""
    turned = turned_away(lookups, candidates, ("suspend",))
    suspended = Work()
    if turned:
        every = sql.union([misses for _, misses in turned], ["_record"])
        suspended = batch.scratch("suspended", f"SELECT DISTINCT _record FROM {every} AS m")
    released = waiting.end(SUSPENSE, batch, holder, held.without(suspended), "released")
    failures = [lookup.failures(misses.without(held), Work()) for lookup, misses in turned]
    for (lookup, _), found in zip(turned, failures, strict=True):
        batch.findings.log(lookup.place, found)
    texts = waiting.as_text(candidates.among(suspended), holder)
    entered = waiting.hold(SUSPENSE, batch, holder, together(failures, list(COLUMNS)), texts)
    return Suspense(suspended, entered, released)
