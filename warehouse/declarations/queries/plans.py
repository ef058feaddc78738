"""Decide which records of a source are current, and how each table's Query is kept up to date."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from warehouse.declarations.dimension import Dimension
from warehouse.declarations.grain import Grain
from warehouse.declarations.queries.lineage import JoinedSource, Lineage
from warehouse.declarations.queries.query import Query
from warehouse.declarations.source import Source
from warehouse.declarations.table import Table
from warehouse.problems import DeclarationError


@dataclass(frozen=True)
class Supply:
    """What a Query is given of a source whose records become its rows."""

    is_current: bool
    """Only its current records. Otherwise all, and the table picks among the rows made of them."""
    left_out: Literal["deletes", "blocks", "is ignored"] = "is ignored"
    """What a record that WHERE drops does to an earlier row of its key."""
    of_kind: str = "TRUE"
    """If WHERE fixes a part of the source's key: whether the record `r` has that value."""


@dataclass(frozen=True)
class Plan:
    sql: str
    """The Query's SQL, in the warehouse's time zone."""
    lineage: Lineage | None = None
    """Without it, the Query is run whole."""
    supplies: Mapping[str, Supply] = field(default_factory=dict)
    as_of: tuple[int, ...] = ()
    """The joined sources whose history becomes the dimension's."""
    uses: Sequence[JoinedSource] = ()
    """If it is run whole: each use of a source."""


def grain_of(source: Source, tables: Sequence[Table]) -> Grain | None:
    """What says which of a source's records are current, or None if nothing does."""
    drops_overlap = source.overlap == "drop"
    if source.key is not None:
        settings = tuple(source.key), tuple(source.changed_at or ()), source.deleted_when
        return Grain(*settings, drops_overlap=drops_overlap and not source.key)
    fed = [table for table in tables if table.source is source]
    grains = [t.grain for t in fed if not isinstance(t, Dimension)] or [t.grain for t in fed]
    if grains:
        return grains[0] if len({grain.identity for grain in grains}) == 1 else None
    if len(source.unique) == 1 and not any(map(source.may_be_null, source.unique[0])):
        return Grain(source.unique[0])
    return None


def plan_of(table: Table, grains: Mapping[str, Grain | None], timezone: str) -> Plan:
    from warehouse.declarations.queries import local_time, tracing  # SQLGlot is slow to import.

    query = table.source
    assert isinstance(query, Query)
    text, sources = query.whole_sql, {source.name: source.columns for source in query.sources}
    if timezone != "UTC":
        text, _ = local_time.in_zone(text, sources, query.returned, timezone)
    lineage = query.lineage and (query.lineage if text == query.whole_sql else query.traced(text))
    if lineage and lineage.is_distinct and not table.key:
        lineage = None
    supplies = {
        source.name: _supply(table, source, grains[source.name], lineage)
        for source in query.sources
        if lineage and source.name in lineage.suppliers
    }
    if not lineage or not all(supplies.values()):
        uses = tracing.uses(text, sources, list(query.columns))
        keyed = [source.name for source in query.sources if source.key]
        _refuse_history(table, [use for use in uses if use.source in keyed], supplies)
        return Plan(text, uses=uses)
    plan = Plan(text, lineage, {name: supply for name, supply in supplies.items() if supply})
    if not isinstance(table, Dimension):
        return plan
    keys = {
        number: grain.key
        for number, lookup in enumerate(lineage.lookups)
        if (grain := grains[lookup.source]) and grain.key
    }
    as_of: list[int] = []
    # History is followed record by record, so a member's row must come from one record.
    is_shared = table.snapshot and table.duplicates in ("first", "last") and lineage.filters
    is_followed = not (lineage.expands or lineage.is_distinct or is_shared)
    for _ in keys if is_followed else ():  # Each comes after the one that it is joined to.
        for number, key in keys.items():
            lookup = lineage.lookups[number]
            is_tied = lookup.supplier or lookup.parent in as_of
            if is_tied and set(key) <= set(lookup.picked_by) and number not in as_of:
                as_of.append(number)
    _refuse_history(table, [lineage.lookups[number] for number in keys.keys() - as_of])
    return replace(plan, lineage=query.traced(text, as_of), as_of=tuple(as_of)) if as_of else plan


def _supply(table: Table, source: Source, grain: Grain | None, lineage: Lineage) -> Supply | None:
    """None if the table can be right only by running its Query whole."""
    own, passed = table.grain, lineage.passed_on[source.name]
    key, changed_at = (tuple(map(passed.get, columns)) for columns in (own.key, own.changed_at))
    if own.is_snapshot:
        return Supply(False)
    if grain is None:
        return Supply(False, "blocks" if key and all(key) else "is ignored")
    if not grain.key:
        return Supply(False)
    fixed = {c: lineage.constants[c] for c in grain.key if c in lineage.constants and c not in key}
    has_its_key = {*key, *fixed} == set(grain.key)
    is_same = has_its_key and changed_at[:1] == grain.changed_at[:1]
    each_record = Supply(False, "deletes", " AND ".join(fixed.values()) or "TRUE")
    if not isinstance(table, Dimension):
        needs_all = own.is_partial or own.keep_first or own.has_groups
        return each_record if needs_all and is_same else Supply(True)
    if (is_same or (has_its_key and not grain.changed_at)) and not grain.is_snapshot:
        return each_record
    # Members that are drawn from a fact's records stay when those records are corrected.
    return Supply(False) if source.key is None and not has_its_key else None


def _refuse_history(
    table: Table, uses: list[JoinedSource], suppliers: Collection[str] = ()
) -> None:
    for use in uses:
        remedy = "Join that source on its whole key, with plain equalities"
        if use.source in suppliers:
            remedy = "Select that source's key and changed_at unchanged, as the dimension's own"
        for column in sorted(use.feeds & set(getattr(table, "type2", ()))):
            raise DeclarationError(
                f"{table}: its type 2 column {column!r} comes from the source {use.source!r}, "
                f"whose history cannot be followed through the SQL of {table.source}. {remedy}, "
                "or take the column out of type2."
            )
