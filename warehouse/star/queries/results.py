"""A Query's result for one table. It is stored, and is that table's feed."""

from collections.abc import Mapping
from dataclasses import replace

from warehouse import progress, sql
from warehouse.declarations.queries.plans import Plan
from warehouse.log.changes import Changes
from warehouse.log.deliveries.ledger import read_entries
from warehouse.log.deliveries.order import Order
from warehouse.log.feed import FED, Feed
from warehouse.log.relation import Relation
from warehouse.star.queries import traced, whole
from warehouse.star.queries.inputs import Input
from warehouse.star.queries.run import Run
from warehouse.star.target import Target


@progress.as_step("Running the query of {target.name}")
def refresh(
    changes: Changes, target: Target, plan: Plan, inputs: Mapping[str, Input], *, is_all: bool
) -> tuple[Relation, Relation]:
    """Bring the result up to date.

    Returns the records whose joined history has changed, and what the Query's schema finds in its
    new rows. Raises QueryHalts if the SQL cannot give the table its rows.
    """
    if plan.lineage:
        return traced.refresh(Run(changes, target, plan, inputs), is_all=is_all)
    if is_all or any(inputs[source.name].changed for source in target.source.sources):
        return Relation(), whole.refresh(changes, target, plan, inputs)
    return Relation(), Relation()


def as_feed(
    changes: Changes, target: Target, plan: Plan, orders: Mapping[str, Feed], rejoined: Relation
) -> Feed:
    """`orders` has each supplier's feed, with its deliveries in order as this table sees them."""
    columns = [*target.columns, *FED]
    records = changes.table(target.result).select(sql.names(columns))
    if plan.lineage:
        pairs = [
            [o.without_versions() if supply.is_current else o for o in (f.order, f.earlier_order)]
            for name, supply in plan.supplies.items()
            for f in [orders[name]]
        ]
        order, earlier = (Order.merged(pair[n] for pair in pairs) for n in (0, 1))
    else:
        entries = read_entries(changes.session, changes.state).get(target.source.name, [])
        order = Order.plain(entries)
        earlier = Order.plain(entry for entry in entries if entry.batch != changes.id)
    omittable = tuple(
        column
        for name, supply in plan.supplies.items()
        for column in orders[name].omittable
        if plan.lineage and plan.lineage.passed_on[name].get(column) == column
        if not supply.is_current
    )
    return Feed(
        target.columns,
        records,
        order,
        earlier,
        arriving=replace(
            records.where(f"_batch = {changes.id}"), count=changes.added[target.result]
        ),
        departed=changes.retired_from(target.result).select(sql.names(columns)),
        revisited=records.among(rejoined) if earlier.placed else Relation(),
        omittable=tuple(dict.fromkeys(omittable)),
        is_derived=True,
        rejoined=changes.table(target.rejoined) if plan.as_of else Relation(),
    )
