"""Fit the declarations to what is stored: add what is new, and refuse what would reinterpret it."""

import json
from typing import Any

import xxhash

from warehouse.declarations.dimension import Dimension
from warehouse.declarations.fact import Fact
from warehouse.declarations.source import Source
from warehouse.declarations.star import Star
from warehouse.declarations.table import Table
from warehouse.layout import BATCH, FIXED, LINEAGE
from warehouse.log.changes import Changes
from warehouse.log.state import State
from warehouse.problems import DeclarationError
from warehouse.quality.screens import all_screens
from warehouse.star.holder import Holder


def holders_of(star: Star) -> dict[str, Holder]:
    """Every holder, in the order of loading."""
    holders: dict[str, Holder] = {}
    for table in sorted(star.tables, key=lambda table: isinstance(table, Dimension)):
        for source in table.source.sources if table.source in star.queries else ():
            holders.setdefault(f"stg_{source.name}", _kept_for_query(source, table))
    for table in star.tables:
        name = table.table
        holders[name] = Holder(name, table.source, table, name, (*table.key,), table.changed_at)
    return holders


def _kept_for_query(source: Source, table: Table) -> Holder:
    lineage = table.source.lineage  # type: ignore[union-attr]
    named_by = next((u.columns for u in lineage.lookups if u.source == source.name), ())
    timed_by = None
    if source.name in lineage.suppliers and set(table.key) <= set(source.columns):
        named_by = tuple(table.key)
        timed_by = table.changed_at if table.changed_at in source.columns else None
    named_by = named_by or next(iter(source.unique), ())
    return Holder(f"stg_{source.name}", source, None, table.table, named_by, timed_by)


def fingerprint(star: Star) -> str:
    """Differs when the declarations ask for a batch, even with no new file."""
    shapes = {name: _shape(holder) for name, holder in holders_of(star).items()}
    members = [(d.unknown, d.unknown_name, dict(d.unknown_captions)) for d in star.dimensions]
    sources = [(s.name, s.files, s.error_limit) for s in star.sources]
    others = sources, [a.action for a in star.audits]
    applicable = [r.not_applicable for table in star.tables for r in table.references]
    screens = [(screen.name, screen.definition) for screen in all_screens(star)]
    declared = json.dumps([shapes, members, others, applicable, screens], default=str)
    return xxhash.xxh3_64_hexdigest(declared.encode())


def check_shapes(star: Star, holders: dict[str, Holder], state: State) -> None:
    """Refuse declarations under which stored rows would mean something else."""
    conflicts = []
    if state.timezone not in (None, star.timezone):
        conflicts.append(
            f"the warehouse: timezone was {state.timezone!r}, and is {star.timezone!r}"
        )
    for name, holder in holders.items():
        stored, declared = state.shapes.get(name, {}), _shape(holder)
        conflicts += [
            f"{holder.table or holder.source}: {setting} was {stored[setting]}, and is {value}"
            for setting, value in declared.items()
            if stored.get(setting, value) != value
        ]
    for table in state.layouts.keys() - {holder.records for holder in holders.values()}:
        conflicts += [
            f"{holder.table or holder.source}: its name was spelled as in {table}"
            for holder in holders.values()
            if holder.records.lower() == table.lower()
        ]
    if conflicts:
        raise DeclarationError(
            "These changes would reinterpret what is stored:\n  "
            + "\n  ".join(conflicts)
            + "\nUndo them, or run `warehouse rebuild` to build anew from the landed files."
        )


def prepare_tables(changes: Changes, star: Star, holders: dict[str, Holder]) -> None:
    state = changes.state
    state.timezone = star.timezone
    state.sources = {s.name: s.files for s in star.sources if not s.database}
    state.marts = [(mart.table, mart.sql) for mart in star.marts]
    for table, columns in FIXED.items():
        changes.ensure(table, columns)
    for holder in holders.values():
        _prepare(changes, holder)


def _prepare(changes: Changes, holder: Holder) -> None:
    state, table = changes.state, holder.table
    shape = state.shapes[holder.name] = state.shapes.get(holder.name, {}) | _shape(holder)
    bookkeeping = LINEAGE | BATCH
    if isinstance(table, Dimension):
        bookkeeping |= {"_at": "TIMESTAMP", "_removed": "BOOLEAN"}
    if stored := state.layouts.get(holder.records):
        added = holder.source.columns.keys() - stored.keys()
        shape["since"] = shape.get("since", {}) | dict.fromkeys(added, state.last("delivery") + 1)
    changes.ensure(holder.records, holder.source.columns | bookkeeping, trailed=True)
    holder.columns = {
        c: t for c, t in state.layouts[holder.records].items() if c not in bookkeeping
    }
    holder.since = shape.get("since", {})
    holder.type2 = [c for c in holder.columns if shape.get(f"the history of {c!r}") == "type 2"]
    if table is None:
        return
    own = {"_since": "TIMESTAMP"} if isinstance(table, Dimension) else {}
    changes.ensure(holder.presented, table.layout | LINEAGE | own | BATCH, trailed=True)
    holder.roles = [c for c in state.layouts[holder.presented] if f"the key {c!r}" in shape]
    if isinstance(table, Dimension):
        replaces = any(source.rewritten == "replace" for source in table.source.sources)
        holder.can_delete = bool(
            shape.get("can_delete") or table.snapshot or table.deleted_when or replaces
        )
        shape["can_delete"] = holder.can_delete
        keys = {f"key_{n}": table.columns[column] for n, column in enumerate(table.key)}
        into = {f"into_{n}": kind for n, kind in enumerate(keys.values())}
        changes.ensure(holder.aliases, keys | into | {"reason": "VARCHAR"} | BATCH, trailed=True)


def _shape(holder: Holder) -> dict[str, Any]:
    """The settings that give stored rows their meaning, each worded for the refusal."""
    table = holder.table
    shape: dict[str, Any] = {f"the type of {c!r}": t for c, t in holder.source.columns.items()}
    shape |= {f"the spelling of {c.lower()!r}": c for c in holder.source.columns}
    if table is None:
        return shape
    shape |= {"key": list(table.key), "changed_at": table.changed_at}
    shape["deleted_when"] = repr(dict(table.deleted_when))
    for reference in table.references:
        target = f"{reference.dimension.table} by {list(reference.column)}"
        shape[f"the key {reference.key!r}"] = f"{target} as of {reference.as_of}"
    if isinstance(table, Fact):
        shape["date"] = table.date
        shape |= {f"the key {key!r}": f"the day of {c!r}" for key, c in table.date_keys.items()}
    if isinstance(table, Dimension):
        shape |= {"snapshot": table.snapshot, "partial": table.partial}
        for column in table.columns:
            kind = 2 if column in table.type2 else 0 if column in table.type0 else 1
            shape[f"the history of {column!r}"] = f"type {kind}"
    return shape
