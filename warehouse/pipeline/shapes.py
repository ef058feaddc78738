"""Fit the stored tables to the declarations, and say which have to be derived again.

A table's *shape* is everything in the declarations that its rows depend on.
"""

import json
from contextlib import suppress
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import xxhash

from warehouse import sql
from warehouse.declarations.calendar import DIM_DATE, date_columns
from warehouse.declarations.column_notes import table_comments
from warehouse.declarations.columns import fits
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.queries.query import Query
from warehouse.declarations.star import Star
from warehouse.declarations.table import Table
from warehouse.layout import BATCH, FIXED, FORMAT_VERSION, KEY_MAP, LINEAGE, TRAIL, trail_of
from warehouse.log.changes import Changes
from warehouse.log.feed import FED
from warehouse.log.state import State
from warehouse.pipeline.readers import reporter
from warehouse.quality.screens import all_screens, screens_of
from warehouse.quality.waiting import QUARANTINE
from warehouse.star.target import Target

Shape = dict[str, Any]


@dataclass(frozen=True)
class Redeclared:
    whole: frozenset[str] = frozenset()
    """The tables of which every key is derived again."""
    since: dict[str, int] = field(default_factory=dict)
    """For those that have records to catch up on, the first batch that they have not judged."""


def fingerprint(star: Star) -> str:
    """Differs when the declarations ask for a batch, even with no new file."""
    shapes = {table.table: shape_of(star, table) for table in star.tables}
    members = [(d.unknown, d.unknown_name, dict(d.unknown_captions)) for d in star.dimensions]
    sources = [(s.name, s.files, s.error_limit) for s in star.sources]
    screens = [(screen.name, screen.definition) for screen in all_screens(star)]
    actions = [audit.action for audit in star.audits]
    declared: list[object] = [shapes, members, sources, actions, screens]
    declared.append(table_comments(star.tables))
    if calendar := star.calendar:
        declared.append([*map(str, calendar.span), str(calendar.fiscal_year_starts)])
    return xxhash.xxh3_64_hexdigest(json.dumps(declared, default=str).encode())


def shape_of(star: Star, table: Table) -> Shape:
    source, references = table.source, table.references
    shape = {
        "columns": table.columns,
        "key": table.key,
        "changed_at": table.order_columns,
        "deleted_when": repr(dict(table.deleted_when)),
        "timezone": star.timezone,
        "references": {r.key: [r.dimension.table, r.column, r.as_of] for r in references},
        "late members": {r.key: [r.not_found, r.null, r.not_applicable] for r in references},
        "dates": getattr(table, "date_keys", {}),
        "grain": asdict(table.grain),
        "group": [getattr(table, "group", None), getattr(table, "weight", None)],
        "sql": source.whole_sql if isinstance(source, Query) else None,
        "is_traced": table.table in star.plans and bool(star.plans[table.table].lineage),
        "sources": {
            s.name: [
                s.order,
                s.rewritten,
                s.overlap,
                s.columns,
                reporter(star, s).name,
                bool(s.database and s.database.cursor),
            ]
            + ([asdict(grain)] if source is not s and (grain := star.grains[s.name]) else [])
            for s in source.sources
        },
    }
    if isinstance(source, Query):
        shape["schema"] = [screen.definition for screen in screens_of(source)[1:]]
    shape["lookups"] = {r.key: [r.by, r.via and r.via.key] for r in references if r.by or r.via}
    if isinstance(table, Dimension):
        shape |= {"type2": sorted(table.type2), "type0": sorted(table.type0)}
        shape |= {"snapshot": table.snapshot, "partial": table.partial}
    return dict(json.loads(json.dumps(shape, default=str)))


def changed_settings(stored: Shape, declared: Shape) -> list[str]:
    """A shape from format 1 says less, and what it does not say has not changed."""
    changed = [name for name, value in declared.items() if stored.get(name, value) != value]
    if "sql" in changed and _formatted(stored["sql"]) == _formatted(declared["sql"]):
        changed.remove("sql")
    return changed


def _formatted(query: str | None) -> str | None:
    """The same text for SQL that differs only in layout, comments and the case of keywords."""
    import sqlglot

    with suppress(sqlglot.errors.SqlglotError):
        return query and sqlglot.transpile(query, "duckdb", comments=False)[0]
    return query


def described_changes(star: Star, state: State) -> dict[str, str]:
    """Each table that is new, changed or no longer declared, with the change in words."""
    if state.format < FORMAT_VERSION:
        from warehouse.pipeline.migration.shapes import converted

        state = replace(state, shapes=converted(state))
    changed, declared = changed_tables(star, state), {t.table: t for t in star.tables}
    found = {name: "new" for name in declared if name not in state.shapes}
    found |= {name: "removed" for name in state.shapes if name not in declared}
    for name, settings in changed.items():
        old, new = state.shapes[name]["columns"], declared[name].columns
        told = [f"new column {column}" for column in new if column not in old]
        told += [f"no column {column}" for column in old if column not in new]
        told += [f"{c} was {old[c]}, is {new[c]}" for c in new if old.get(c, new[c]) != new[c]]
        # These follow from the others, where there are any.
        own = [s for s in settings if s not in ("columns", "sources", "grain", "is_traced")]
        found[name] = "; ".join(
            [f"changed {', '.join(own or settings)}"] * bool(own or not told) + told
        )
    return found


def changed_tables(star: Star, state: State) -> dict[str, list[str]]:
    """The published tables that are declared otherwise now, each with the settings that differ."""
    stored = {t: state.shapes[t.table] for t in star.tables if t.table in state.shapes}
    changed = {t.table: changed_settings(old, shape_of(star, t)) for t, old in stored.items()}
    return {name: settings for name, settings in changed.items() if settings}


def narrowed_types(star: Star, state: State) -> list[str]:
    """The columns whose new type cannot hold every value of the old."""
    return [
        f"{table.table}: the type of {column!r} was {old}, and is {kind}"
        for table in star.tables
        for column, kind in table.columns.items()
        if not fits(
            old := state.shapes.get(table.table, {}).get("columns", {}).get(column, kind), kind
        )
    ]


def prepare(changes: Changes, star: Star, rebuilt: set[str] | None) -> Redeclared:
    """Create and alter tables as the declarations ask. `rebuilt` are derived in any case."""
    state, declarations = changes.state, fingerprint(star)
    if state.declarations != declarations or rebuilt:
        kept = ["shapes", "marts", "timezone", "declarations", "views", "path_rules"]
        kept += ["undeclared_marts"]
        undo = {name: deepcopy(getattr(state, name)) for name in kept}
        state.undo[str(changes.id)] = undo | {"replaced": {}}
    state.declarations, state.timezone = declarations, star.timezone
    state.sources = {s.name: s.files for s in star.sources if not s.is_extracted}
    known = dict([*state.undeclared_marts, *state.marts])
    state.marts = [(mart.table, mart.sql) for mart in star.marts]
    state.undeclared_marts = [one for one in known.items() if one[0] not in dict(state.marts)]
    state.path_rules = path_rules(star)
    if star.calendar or trail_of(DIM_DATE) in state.layouts:
        _fit_dates(changes, date_columns(star.calendar) | BATCH)
    for name, columns in FIXED.items():
        changes.ensure(name, columns)

    whole, since = set(rebuilt or ()), {}
    for table in star.tables:
        name, declared = table.table, shape_of(star, table)
        stored = state.shapes.get(name)
        settings = changed_settings(stored or {}, declared)
        if stored is None or {"key", "changed_at"} & set(settings):
            since[name] = 0
        elif "paused_at" in stored:
            since[name] = stored["paused_at"]
        if settings or name in since:
            whole.add(name)
        if name in whole or stored != declared:
            _fit(changes, Target.of(table), star, settings, drops_columns=name in (rebuilt or ()))
        if name not in (rebuilt or ()):  # A key that is no longer declared still points somewhere.
            stale = (stored or {}).get("stale references", {}) | (stored or {}).get(
                "references", {}
            )
            stale = {key: to for key, to in stale.items() if key not in declared["references"]}
            declared |= {"stale references": stale} if stale else {}
        state.shapes[name] = declared
    for name in state.shapes.keys() - {table.table for table in star.tables}:
        state.shapes[name].setdefault("paused_at", changes.id)
    if str(changes.id) in state.undo:
        for source in star.sources:
            if reporter(star, source).table:
                own = f"_holder = {sql.literal(f'stg_{source.name}')}"
                changes.retire(QUARANTINE, own, "booked to another table")
    return Redeclared(frozenset(whole), since)


def drop_undeclared(changes: Changes, star: Star) -> None:
    """Drop the tables that are no longer declared, in a way that a rollback can undo."""
    state = changes.state
    for name in state.shapes.keys() - {table.table for table in star.tables}:
        del state.shapes[name]
        own = [f"presentation.{name}", *(f"ledger.{kind}_{name}" for kind in _OWN_TABLES)]
        for table in filter(state.layouts.__contains__, own):
            _set_aside(changes, table)
        for table, columns in FIXED.items():
            if "_holder" in columns and trail_of(table) in state.layouts:
                changes.retire(table, f"_holder = {sql.literal(name)}", "no longer declared")
    for mart, _ in state.undeclared_marts:
        changes.drop(f"presentation.{mart}")
    state.undeclared_marts = []


def path_rules(star: Star) -> dict[str, dict[str, Any]]:
    return {s.name: {"order": s.order, "from_path": dict(s.from_path)} for s in star.sources}


def backup_of(table: str, batch: object) -> str:
    """Where a table that a batch has replaced as a whole is kept for a rollback."""
    return f"history.before_{batch}_{table.replace('.', '_')}"


_OWN_TABLES = ("result", "rejoined", "aliases")


def _fit(
    changes: Changes, target: Target, star: Star, settings: list[str], *, drops_columns: bool
) -> None:
    table = target.table
    assert table
    own = {"_since": "TIMESTAMP"} if isinstance(table, Dimension) else {}
    _ensure(changes, target.presented, table.layout | LINEAGE | own | BATCH, drops_columns)
    if plan := star.plans.get(target.name):
        _ensure(changes, target.result, table.columns | FED, drops_columns)
        if "is_traced" in settings:
            changes.retire(target.result, "TRUE", "derived again")
        if plan.as_of:
            marks = {"_record": "BIGINT", "__outcome": "VARCHAR", "__as_of": "TIMESTAMP"}
            _ensure(changes, target.rejoined, table.columns | marks | BATCH, drops_columns)
    if isinstance(table, Dimension):
        keys = {f"key_{n}": table.columns[column] for n, column in enumerate(table.key)}
        into = {f"into_{n}": kind for n, kind in enumerate(keys.values())}
        _ensure(changes, target.aliases, keys | into | {"reason": "VARCHAR"} | BATCH, True)
        changes.ensure(target.key_map, KEY_MAP)
        if "key" in settings:
            changes.retire(target.aliases, "TRUE", "the key has changed")


def _fit_dates(changes: Changes, columns: sql.Columns) -> None:
    """Only a calendar changes days that are published, so only with one is there a trail."""
    changes.ensure(DIM_DATE, changes.state.layouts.get(DIM_DATE, columns), trailed=True)
    if changes.state.layouts[DIM_DATE] != columns:
        _ensure(changes, DIM_DATE, columns, drops_columns=True)


def _ensure(changes: Changes, table: str, columns: sql.Columns, drops_columns: bool) -> None:
    """Like `Changes.ensure`, but a column may also change its type or spelling, or go."""
    stored = changes.state.layouts.get(table, {})
    spelled = {name.lower(): name for name in columns}
    kept = {
        old: new
        for old in stored
        if (new := spelled.get(old.lower(), None if drops_columns else old))
    }
    layout = {new: columns.get(new, stored[old]) for old, new in kept.items()}
    is_widened = layout.keys() == stored.keys() and all(fits(stored[c], layout[c]) for c in layout)
    if is_widened and stored and (layout != stored or drops_columns):
        # No value is lost, so a rollback needs no copy. It also takes a rebuild's new columns away.
        for name in (table, trail_of(table)):
            before = changes.state.layouts[name]
            changes.state.undo[str(changes.id)].setdefault("widened", {})[name] = before
            changes.reshape(name, before | layout)
    elif layout != stored:
        _set_aside(changes, table)
        changes.ensure(table, layout, trailed=True)
        casts = {new: f"TRY_CAST({sql.quote(old)} AS {layout[new]})" for old, new in kept.items()}
        for name, listed in ((table, casts), (trail_of(table), casts | {c: c for c in TRAIL})):
            query = f"SELECT {sql.selecting(listed)} FROM {backup_of(name, changes.id)}"
            changes.session.append(name, list(listed), query)
            changes.forget(name)
    changes.ensure(table, columns, trailed=True)


def _set_aside(changes: Changes, table: str) -> None:
    """Drop a table and its trail, and keep copies of them."""
    for name in (table, trail_of(table)):
        layout, backup = changes.state.layouts[name], backup_of(name, changes.id)
        changes.state.undo[str(changes.id)]["replaced"][name] = layout
        changes.session.create(backup, layout)
        changes.session.append(backup, list(layout), f"SELECT {sql.names(layout)} FROM {name}")
        changes.drop(name)
