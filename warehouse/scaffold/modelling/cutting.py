"""Dimensions that are selected from the records of a fact, as from a flat export."""

from collections.abc import Iterator
from dataclasses import replace

from warehouse.scaffold import names
from warehouse.scaffold.profiling.store import Store
from warehouse.scaffold.proposal import Link, Proposal


def cut_dimensions(fact: Proposal, store: Store) -> Iterator[Proposal]:
    """`customer_id` makes a dimension if it settles other columns that begin `customer_`."""
    for key in fact.columns:
        subject = names.stem(key.name)
        is_linked = any(key in link.columns for link in fact.links)
        if is_linked or not key.is_identifier or not 0 < key.distinct < fact.rows:
            continue
        alike = [
            column
            for column in fact.columns
            if column is not key
            and f"{column.name}_".startswith(f"{subject}_")
            and not (column.is_dirty or column.is_time or column.dtype.is_numeric())
        ]
        varying = store.varying(fact, [key], alike)
        settled = [column for column in alike if column not in varying]
        if settled and not names.EVENT.search(subject) and not fact.is_named_for(key):
            dimension = Proposal(
                names.table_name(subject, "member"),
                files=[],
                outline=fact.outline,
                encoding=fact.encoding,
                columns=[key, *settled],
                rows=key.distinct,
                cut_from=fact,
                key=[key],
                key_reason=f"it settles {', '.join(column.name for column in settled)}",
                is_dimension=True,
                kind_reason=f"repeated on the records of {fact.source}",
            )
            fact.links.append(Link([key], dimension, 1))
            yield dimension


def keep_every_record(dimension: Proposal) -> Proposal:
    """A dimension holds one record for a key. Where that leaves some out, a fact holds them all."""
    reason = f"it keeps the records that {dimension.key[0].name} does not tell apart"
    fact = replace(dimension, key=[], links=[], is_dimension=False, kind_reason=reason)
    dimension.cut_from, dimension.files = fact, []
    return fact
