"""The phrases that the steps of the definition share."""

from warehouse import sql
from warehouse.declarations.grain import Grain
from warehouse.log.feed import Feed
from warehouse.log.relation import Relation
from warehouse.records import ABSENT

DELIVERY = {
    "__delivery": "BIGINT",
    "__own_at": "TIMESTAMP",
    "__file": "BIGINT",
    "__version": "BIGINT",
    "__previous": "BIGINT",
    "__rewritten_at": "TIMESTAMP",
    "__is_withdrawn": "BOOLEAN",
    "__is_cut": "BOOLEAN",
    "__snapshot": "BIGINT",
}
"""What a record learns from the place of its delivery: see `Placed`."""


class Terms:
    """Each phrase is about the record `r`. `deliveries` has the columns of `DELIVERY`."""

    def __init__(self, feed: Feed, grain: Grain, deliveries: Relation) -> None:
        self.feed, self.grain, self.order, self.deliveries = feed, grain, feed.order, deliveries
        self.join_delivery = f"JOIN {deliveries} AS d ON d.__delivery = {sql.delivery_of('r')}"
        self.is_absent = f"coalesce(r.__outcome = '{ABSENT}', FALSE)"
        self.is_unnamed = sql.any_null(grain.required, "r") if grain.key else "TRUE"
        # Records that agree on these are about one thing. Without a key that takes equal values.
        self.subject = ", ".join([*sql.qualified(grain.identity, "r"), "r.__subject"])
        self.line_up = f"PARTITION BY {self.subject}, r.__slot, r.__file"
