"""The asset graph: staging, dimensions, placeholders, facts, quality and presentation.

Screens are checks that do not block, or they would keep `error_events` from recording them.
Only the gate blocks.
"""

from collections.abc import Callable, Iterator
from typing import Any

import dagster as dg

from warehouse.declarations.dimension import Dimension
from warehouse.declarations.query import Query
from warehouse.declarations.source import Source
from warehouse.declarations.star import Star
from warehouse.declarations.table import Table
from warehouse.layout import FIXED
from warehouse.loading.load import Load
from warehouse.loading.screens import Screen, screens_of
from warehouse.orchestration import results
from warehouse.sql import Columns

_LOAD = {"load"}
_EVENTS = "error_events"

Checks = list[tuple[Screen, dg.AssetCheckSpec]]


def build_assets(star: Star) -> list[dg.AssetsDefinition]:
    referred = [dimension for dimension in star.dimensions if star.referring_to(dimension)]
    staged = [
        *map(_source_asset, star.sources),
        *map(_query_asset, star.queries),
        *map(_table_asset, star.tables),
        *(_placeholder_asset(star, dimension) for dimension in referred),
    ]
    return [*staged, _events_asset(star, [asset.key for asset in staged]), _presentation(star)]


def build_constraint_checks(star: Star) -> list[dg.AssetChecksDefinition]:
    """Constraints are checked on the whole staged star, so they have a step of their own."""
    checks = [
        (screen, dg.AssetCheckSpec(screen.check, asset=table.table, description=screen.definition))
        for table in star.tables
        for screen in screens_of(table)
        if screen.kind == "constraint"
    ]

    @dg.multi_asset_check(
        specs=[spec for _, spec in checks], can_subset=True, required_resource_keys=_LOAD
    )
    def constraints(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        with context.resources.load.step("Checking constraints") as load:
            if load.begin():
                load.check()
                # The gate may have closed the batch already, so there are no samples.
                found = results.Found(load.batch.findings.failed, {})
                yield from _results(load, found, checks, context.selected_asset_check_keys)

    return [constraints] if checks else []


def _staged(
    name: str,
    group: str,
    description: str,
    deps: list[str],
    columns: Columns,
    screens: list[Screen],
    work: Callable[[Load], dict[str, Any]],
    find: Callable[[Load], results.Found] = lambda load: results.found_in(load.batch),
) -> dg.AssetsDefinition:
    checks = [
        (
            screen,
            dg.AssetCheckSpec(screen.check, asset=name, description=_verbatim(screen.definition)),
        )
        for screen in screens
        if screen.kind != "constraint"
    ]
    schema = results.column_schema(columns)
    spec = dg.AssetSpec(name, group_name=group, description=description, deps=deps, metadata=schema)

    @dg.multi_asset(
        name=name,
        specs=[spec],
        check_specs=[s for _, s in checks],
        can_subset=True,
        required_resource_keys=_LOAD,
    )
    def asset(context: dg.AssetExecutionContext) -> Iterator[Any]:
        with context.resources.load.step(f"Loading {name}") as load:
            batch = load.begin()
            metadata = work(load) if batch else {"nothing new": True}
            if context.selected_asset_keys:
                yield dg.MaterializeResult(asset_key=name, metadata=schema | metadata)
            if batch:
                yield from _results(load, find(load), checks, context.selected_asset_check_keys)

    return asset


def _source_asset(source: Source) -> dg.AssetsDefinition:
    def work(load: Load) -> dict[str, Any]:
        staging = load.stage(source)
        return {
            "dagster/row_count": sum(staging.read.values()),
            "files": len(staging.taken.arrivals),
        }

    description = f"What `{source.name}` delivered, typed and screened."
    return _staged(
        f"stg_{source.name}",
        "staging",
        description,
        [],
        source.columns,
        screens_of(source),
        work,
        lambda load: results.found_by(load.stage(source)),
    )


def _query_asset(query: Query) -> dg.AssetsDefinition:
    def work(load: Load) -> dict[str, Any]:
        derivation = load.derive(query)
        return {
            "dagster/row_count": derivation.derived.count,
            "derived again": derivation.revised.count,
        }

    deps = [f"stg_{source.name}" for source in query.sources]
    return _staged(
        f"stg_{query.name}",
        "staging",
        _verbatim(query.sql),
        deps,
        query.columns,
        screens_of(query),
        work,
    )


def _table_asset(table: Table) -> dg.AssetsDefinition:
    def work(load: Load) -> dict[str, Any]:
        load.place(table)
        return results.counts_of(load.batch, table.table)

    parents = {r.dimension.name for r in table.references if r.dimension is not table}
    deps = [f"stg_{table.source.name}", *(f"placeholder_{name}" for name in sorted(parents))]
    group = "dimensions" if isinstance(table, Dimension) else "facts"
    description = f"`{table.table}` as staged. Readers see it once the gate has passed."
    return _staged(table.table, group, description, deps, table.layout, screens_of(table), work)


def _placeholder_asset(star: Star, dimension: Dimension) -> dg.AssetsDefinition:
    referring = star.referring_to(dimension)

    def work(load: Load) -> dict[str, Any]:
        for table in referring:
            load.place(table)
        return results.waiting_on(load.batch, dimension.table)

    deps = [dimension.table, *dict.fromkeys(f"stg_{table.source.name}" for table in referring)]
    description = f"Members of `{dimension.table}` that are referred to, but have not arrived."
    key = {column: dimension.columns[column] for column in dimension.key}
    return _staged(
        f"placeholder_{dimension.name}", "placeholders", description, deps, key, [], work
    )


def _events_asset(star: Star, deps: list[dg.AssetKey]) -> dg.AssetsDefinition:
    screens = [screen for mart in star.marts for screen in screens_of(mart)]
    screens += [screen for audit in star.audits for screen in screens_of(audit)]
    checks = [
        (
            s,
            dg.AssetCheckSpec(
                s.name.replace(".", "_"), asset=_EVENTS, description=_verbatim(s.definition)
            ),
        )
        for s in screens
    ]
    schema = results.column_schema(_public(FIXED["quality.error_event"]))
    description = "One row for each screen that a record failed, kept whether or not the batch is."
    spec = dg.AssetSpec(
        _EVENTS, group_name="quality", description=description, deps=deps, metadata=schema
    )
    gate = dg.AssetCheckSpec(
        "gate", asset=_EVENTS, blocking=True, description="The whole batch may be published."
    )

    @dg.multi_asset(
        specs=[spec],
        check_specs=[gate, *(s for _, s in checks)],
        can_subset=True,
        required_resource_keys=_LOAD,
    )
    def error_events(context: dg.AssetExecutionContext) -> Iterator[Any]:
        with context.resources.load.step("Judging the batch") as load:
            found = []
            if load.begin():
                load.check()
                selected = context.selected_asset_check_keys
                found = list(_results(load, results.found_in(load.batch), checks, selected))
            outcome = load.judge()
        if context.selected_asset_keys:
            metadata = {"dagster/row_count": outcome.events, "batch": outcome.batch_id}
            yield dg.MaterializeResult(asset_key=_EVENTS, metadata=schema | metadata)
        yield from found
        if gate.key in context.selected_asset_check_keys:
            reasons = outcome.reasons or outcome.accepted
            if outcome.reasons:
                context.log.error("The batch is blocked: %r", outcome.reasons[0])
            yield dg.AssetCheckResult(
                asset_key=_EVENTS,
                check_name=gate.name,
                passed=not outcome.reasons,
                description=_verbatim("\n".join(reasons[:5])) if reasons else None,
                metadata={"reasons": results.reasons_table(reasons)} if reasons else {},
            )

    return error_events


def _presentation(star: Star) -> dg.AssetsDefinition:
    tables: dict[str, Columns] = {table.table: table.layout for table in star.tables}
    staged = set(tables)
    tables |= {name: _public(FIXED[f"presentation.{name}"]) for name in ("dim_date", "dim_audit")}
    tables |= {mart.table: star.results[mart] for mart in star.marts}
    specs = [
        dg.AssetSpec(
            ["presentation", name],
            group_name="presentation",
            description="Published with the whole star, or not at all.",
            deps=[_EVENTS, *({name} & staged)],
            metadata=results.column_schema(columns),
        )
        for name, columns in tables.items()
    ]

    @dg.multi_asset(specs=specs, can_subset=True, required_resource_keys=_LOAD)
    def publish(context: dg.AssetExecutionContext) -> Iterator[Any]:
        with context.resources.load.step("Publishing") as load:
            outcome = load.publish()
        rows = outcome.rows | getattr(load, "mart_rows", {})
        for spec in specs:
            if spec.key in context.selected_asset_keys:
                name = spec.key.path[-1]
                counted = {"dagster/row_count": rows[name]} if name in rows else {}
                yield dg.MaterializeResult(
                    asset_key=spec.key, metadata={**spec.metadata, **counted}
                )

    return publish


def _results(
    load: Load, found: results.Found, checks: Checks, selected: Any
) -> Iterator[dg.AssetCheckResult]:
    for screen, spec in checks:
        if spec.key in selected and (
            result := results.check_result(load.batch, found, screen, spec)
        ):
            yield result


def _public(columns: Columns) -> Columns:
    return {name: kind for name, kind in columns.items() if not name.startswith("_")}


def _verbatim(text: str) -> str:
    """Descriptions are read as Markdown, in which indented text stays text."""
    return "\n".join(f"    {line}" for line in text.strip().splitlines())
