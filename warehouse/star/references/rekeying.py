"""Move published rows when a late member or a late change alters what they should point at."""

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.layout import UNKNOWN
from warehouse.log.work import Work, together
from warehouse.pipeline.batch import Batch
from warehouse.star.holder import Holder
from warehouse.star.references.lookup import Lookup
from warehouse.star.references.placing import Placing


def move_rows(batch: Batch, holder: Holder, lookups: list[Lookup]) -> int:
    """Point published rows at the members and versions that they would have found today."""
    table = holder.table
    identifier = table.surrogate_key if isinstance(table, Dimension) else "_record"
    rows = batch.table(holder.presented)
    if isinstance(table, Dimension):
        rows = rows.where(f"{identifier} > 0 AND NOT is_placeholder")
    if not batch.size_before(holder.presented) or not rows:
        return 0
    strays = {
        lookup.reference.key: batch.scratch("strays", query)
        for lookup in lookups
        if (query := _strays(batch, lookup, rows, identifier))
    }
    if holder.unfilled:
        earlier = batch.keep("unfilled", rows.where(f"_batch <> {batch.id}"), [identifier])
        strays |= dict.fromkeys(holder.unfilled, earlier)
    if not (moving := together(list(strays.values()), [identifier])):
        return 0
    is_moving = f"{identifier} IN (SELECT {identifier} FROM {moving} AS m)"
    batch.retire(holder.presented, is_moving, "moved")
    columns = {c: f"r.{sql.quote(c)}" for c in batch.state.layouts[holder.presented]}
    for key, ids in strays.items():
        if ids:
            is_stray = f"r.{identifier} IN (SELECT {identifier} FROM {ids} AS s)"
            columns[key] = f"CASE WHEN {is_stray} THEN NULL ELSE {columns[key]} END"
    retired = batch.retired_from(holder.presented).where("retired_reason = 'moved'")
    moved = batch.scratch("moved", f"SELECT {sql.selecting(columns)} FROM {retired} AS r")
    placing = Placing(batch, holder, lookups, moved)
    placing.hold_places()
    return placing.insert()


def _strays(batch: Batch, lookup: Lookup, rows: Work, identifier: str) -> str | None:
    """The query for rows whose key for one reference is no longer the right one."""
    key, displaced = f"r.{sql.quote(lookup.reference.key)}", batch.displaced.get(lookup.member.name)
    suspects = []
    if displaced:
        suspects.append(
            f"""(
                SELECT r.* FROM {rows} AS r JOIN {displaced} AS d ON d.member_key = {key}
                WHERE d.is_void OR {lookup.is_dated}
            )"""
        )
    member = lookup.member
    has_members = batch.added[member.presented] > batch.counts[member.name].placeholders
    if has_members or batch.added[member.aliases]:
        suspects.append(str(rows.where(f"{key} = {UNKNOWN}")))
    if reclaimed := batch.retired_from(member.aliases):
        is_reclaimed = f"EXISTS (SELECT 1 FROM {reclaimed} AS a WHERE {lookup.equals('a')})"
        suspects.append(str(rows.where(is_reclaimed)))
    if not suspects:
        return None
    return f"""
        SELECT r.{identifier} FROM {sql.union(suspects)} AS r {lookup.join("__m", Work())}
        WHERE {key} <> {lookup.found("__m")}
    """
