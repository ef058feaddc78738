"""Values that must not disagree across loads: unique columns, and the levels of a hierarchy."""

from dataclasses import dataclass

from warehouse.declarations.dimension import Dimension
from warehouse.log.work import Work
from warehouse.pipeline.batch import Batch
from warehouse.star.holder import Holder


@dataclass(frozen=True)
class Dependency:
    """Rows that agree on `columns` must agree on `determined`."""

    columns: tuple[str, ...]
    determined: tuple[str, ...]
    action: str
    complaint: str


def dependencies(holder: Holder) -> list[Dependency]:
    table, on_error = holder.table, holder.source.sources[0].on_error
    if table is None:
        return []
    found = [
        Dependency(
            group,
            holder.key or ("_record",),
            on_error.get("unique") or on_error.get(group[0]) or "reject",
            "must be unique, and already belongs to",
        )
        for group in holder.source.unique
        if not holder.key or not set(holder.key) <= set(group)
    ]
    for level, parent in table.determines.items() if isinstance(table, Dimension) else ():
        found.append(Dependency((level,), (parent,), "reject", f"already has {parent}"))
    return found


def standing(batch: Batch, holder: Holder) -> Work:
    """The rows that stand for their key today."""
    rows = batch.table(holder.presented)
    if isinstance(holder.table, Dimension):
        key = holder.table.surrogate_key
        return rows.where(f"is_current AND NOT is_deleted AND NOT is_placeholder AND {key} > 0")
    return rows
