"""Which tables read a source, and what follows from that for its files and its failures."""

from dataclasses import replace

from warehouse.declarations.dimension import Dimension
from warehouse.declarations.grain import Grain
from warehouse.declarations.source import Source
from warehouse.declarations.star import Star
from warehouse.declarations.table import Table
from warehouse.star.target import Target


def reporter(star: Star, source: Source) -> Target:
    """The one target that reports a source's failures.

    By choice that is a table that it feeds directly, and a fact rather than a dimension. A source
    that only Queries read reports for itself, and books to the table that a record would have fed.
    """
    tables = sorted(
        _reading(star, source), key=lambda t: (not _supplies(star, source, t), _is_dimension(t))
    )
    for table in tables:
        if table.source is source:
            return Target.of(table)
    grain = star.grains[source.name]
    plans = [star.plans[table.table] for table in tables]
    if not (grain and grain.key):
        grain = _naming(star, source, tables)
    elif all(
        source.name in plan.supplies and not plan.supplies[source.name].is_current for plan in plans
    ):
        grain = replace(grain, duplicates="first")  # Each table is given them, and judges them.
    picky = {
        table.table: plan.lineage.conditions[source.name]
        for table, plan in zip(tables, plans, strict=True)
        if plan.lineage and source.name in plan.lineage.conditions
    }
    others = [t.table for t in tables if _supplies(star, source, t) and t.table not in picky]
    booked_if = tuple(picky.items()) if len(tables) > 1 else ()
    return Target(
        f"stg_{source.name}", source, grain, None, [*others, tables[0].table][0], booked_if
    )


def grains_of(star: Star, source: Source) -> list[Grain]:
    """Each way in which the source's records are identified, ordered and deleted."""
    found = [star.grains[source.name]]
    for table in _reading(star, source):
        if table.source is source:
            found.append(table.grain)
        elif (lineage := table.source.lineage) and source.name in lineage.suppliers:  # type: ignore[union-attr]
            found.append(table.grain.in_source(lineage.passed_on[source.name]))
    return [grain for grain in found if grain]


def fact_keys(star: Star, source: Source) -> list[tuple[str, ...]]:
    """The key of each fact that would count the source's records twice if a file came twice."""
    grain = star.grains[source.name]
    return [
        tuple(table.key) if _supplies(star, source, table) else ()
        for table in _reading(star, source)
        if not _is_dimension(table)
        and (_supplies(star, source, table) or not (grain and grain.key))
    ]


def counting_events(star: Star, source: Source) -> str | None:
    """A table for which nothing tells a corrected record of this source from a new one."""
    grain = star.grains[source.name]
    for table in _reading(star, source):
        if table.source is source:
            is_keyless = not table.key
        elif grain and grain.key:
            is_keyless = False
        elif lineage := star.plans[table.table].lineage:
            summed = (one.source == source.name and not one.looked_up_by for one in lineage.lookups)
            is_keyless = any(summed) or (source.name in lineage.suppliers and not table.key)
        else:
            is_keyless = True
        if is_keyless:
            return table.table
    return None


def _naming(star: Star, source: Source, tables: list[Table]) -> Grain:
    """For a source without a key: the columns by which events and quarantine name a record."""
    for table in tables:
        if not (lineage := star.plans[table.table].lineage):
            continue
        passed = lineage.passed_on.get(source.name, {})
        if table.key and set(table.key) <= passed.keys():
            times = tuple(passed[column] for column in table.order_columns if column in passed)
            return Grain(tuple(passed[column] for column in table.key), times, duplicates="first")
        for lookup in lineage.lookups:
            if lookup.source == source.name and lookup.looked_up_by:
                return Grain(lookup.looked_up_by, duplicates="first")
    return Grain(next(iter(source.unique), ()), duplicates="first")


def _reading(star: Star, source: Source) -> list[Table]:
    return [table for table in star.tables if source in table.source.sources]


def _supplies(star: Star, source: Source, table: Table) -> bool:
    if table.source is source:
        return True
    supplies = star.plans[table.table].supplies
    return source.name in supplies if supplies else table.source.sources[0] is source


def _is_dimension(table: Table) -> bool:
    return isinstance(table, Dimension)
