"""Derive again what was computed from an erased person's values, without making a batch of it."""

from typing import Any

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.layout import trail_of
from warehouse.log.deliveries.ledger import Ledger
from warehouse.pipeline.changing.differences import measures, totals
from warehouse.pipeline.erasure.traces import Traces
from warehouse.pipeline.shapes import Redeclared
from warehouse.pipeline.steps import Steps
from warehouse.quality.batch import Batch


def affected(traces: list[Traces]) -> frozenset[str]:
    """The tables whose rows may change in other ways than by losing a value."""
    return frozenset(
        table.table
        for one in traces
        for table in one.star.tables
        if one.sources & {source.name for source in table.source.sources}
        if table.table in one.star.plans or (isinstance(table, Dimension) and table not in one.own)
    )


def figures(batch: Batch, traces: Traces, tables: frozenset[str]) -> dict[str, dict[str, Any]]:
    """What an erasure must leave as it is: facts' rows, measures and surrogate keys."""
    found, cleared = {}, traces.cleared()
    for table in batch.star.tables:
        if isinstance(table, Dimension) or table.table not in tables:
            continue
        personal = {column for reference in table.references for column in reference.personal}
        personal |= {c for one, columns in traces.in_tables if one is table for c in columns}
        summed = [
            column
            for column in measures(table)
            if column not in personal and not cleared.intersection(traces.copies(table, column))
        ]
        rows = batch.table(f"presentation.{table.table}")
        sums = totals(batch, rows, [*summed, *(reference.key for reference in table.references)])
        rounded = {c: f"{s:.11g}" if isinstance(s, float) else s for c, s in sums.items()}
        found[table.table] = rounded | {"rows": batch.count(rows)}
    return found


def derive(batch: Batch, ledger: Ledger, tables: frozenset[str]) -> list[str]:
    """Returns why some table cannot be derived."""
    if tables:
        Steps(batch, ledger, {}, Redeclared(tables), None).complete()
    return [
        block.reason for block in batch.findings.blocks if block.cause.screen.endswith(".joins")
    ]


def absorb(batch: Batch) -> None:
    """Make what was derived a part of the batches that are published, so that none can undo it.

    A new row takes the batch of the row that it replaces, and that row leaves the trail.
    """
    last = batch.session.value("SELECT max(batch_id) FROM quality.batch WHERE status = 'published'")
    is_new, is_retired = f"_batch = {batch.id}", f"retired_batch_id = {batch.id}"
    for table, layout in list(batch.state.layouts.items()):
        if "_batch" not in layout or table.startswith("history."):
            continue
        if trail_of(table) not in batch.state.layouts:
            values = {"_batch": "NULL"} | (
                {"batch_id": sql.literal(last)} if "batch_id" in layout else {}
            )
            batch.overwrite(table, is_new, values) if batch.added[table] else None
            continue
        if not batch.added[table] and not batch.retired[table]:
            continue
        own = f"{table.removeprefix('presentation.dim_')}_key"
        row_id = next(column for column in (own, "_record", "_batch") if column in layout)
        earlier = f"""
            SELECT {row_id} AS __row, min(_batch) AS __batch FROM {trail_of(table)}
            WHERE {is_retired} AND NOT {is_new} GROUP BY 1
        """
        listed = {column: sql.quote(column) for column in layout}
        listed["_batch"] = f"coalesce(o.__batch, {sql.literal(last)})"
        origin = f"{table} AS r LEFT JOIN ({earlier}) AS o ON o.__row = r.{row_id} WHERE {is_new}"
        rows = batch.scratch("absorbed", f"SELECT {sql.selecting(listed)} FROM {origin}")
        batch.session.remove(table, is_new)
        batch.session.append(table, list(layout), f"SELECT {sql.names(layout)} FROM {rows}")
        batch.session.remove(trail_of(table), is_retired)
    batch.state.counters["batch"] -= 1
