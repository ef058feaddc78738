"""A batch sees an erased person's stand-in wherever readers see NULL."""

from collections.abc import Iterator
from dataclasses import replace

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.table import Table
from warehouse.log import erased
from warehouse.log.changes import Changes
from warehouse.log.feed import FED, Feed
from warehouse.log.relation import Relation
from warehouse.records import REJECT
from warehouse.star.references.members import add_placeholders
from warehouse.star.target import Target

HIDDEN = "ledger.hidden"
"""Each stand-in that has been taken out of a presented table, and where it belongs."""

_COLUMNS = {"_holder": "VARCHAR", "row_id": "BIGINT", "name": "VARCHAR", "stand_in": "VARCHAR"}


def hide(changes: Changes) -> None:
    """Put NULL in place of each stand-in that readers would see."""
    for table, row_id, keys in _tables(changes):
        changes.ensure(HIDDEN, _COLUMNS)
        tests = {tuple(key): erased.has_stand_in(key) for key in keys}
        columns = {
            c: sql.either(t for key, t in tests.items() if c in key) for k in keys for c in k
        }
        rows = changes.scratch(
            "hidden", f"SELECT * FROM {table} WHERE {sql.either(tests.values())}"
        )
        for column, is_hidden in columns.items() if rows else ():
            listed = {"_holder": sql.literal(table), "row_id": row_id, "name": sql.literal(column)}
            listed["stand_in"] = f"CAST({sql.quote(column)} AS VARCHAR)"
            changes.add(HIDDEN, listed, f"{rows} WHERE {is_hidden}")
        values = {c: f"CASE WHEN NOT {t} THEN {sql.quote(c)} END" for c, t in columns.items()}
        _put(changes, table, row_id, rows, values)


def show(changes: Changes) -> None:
    """Undo `hide`."""
    for table, row_id, keys in _tables(changes) if HIDDEN in changes.state.layouts else ():
        own = f"{HIDDEN} AS h WHERE h._holder = {sql.literal(table)}"
        names = {column: f"__hidden_{n}" for n, column in enumerate({c for k in keys for c in k})}
        each = {
            name: f"max(CASE WHEN name = {sql.literal(column)} THEN stand_in END)"
            for column, name in names.items()
        }
        rows = changes.scratch(
            "shown",
            f"""
            SELECT r.*, {sql.names(each, "h")} FROM {table} AS r
            JOIN (SELECT row_id AS __row, {sql.selecting(each)} FROM {own} GROUP BY 1) AS h
              ON h.__row = r.{row_id}
            """,
        )
        types = changes.state.layouts[table]
        values = {c: f"coalesce({sql.quote(c)}, CAST({n} AS {types[c]}))" for c, n in names.items()}
        _put(changes, table, row_id, rows, values)
    if HIDDEN in changes.state.layouts:
        changes.session.remove(HIDDEN, "TRUE")


def without_people(changes: Changes, table: Table, feed: Feed) -> Feed:
    """A table's feed with no record of an erased member of its own, and no personal value."""
    if not erased.any_erased(changes.state):
        return feed
    if isinstance(table, Dimension) and _is_own(changes, table):
        feed = feed.without(changes, erased.has_stand_in(table.key))
    tests = {
        column: sql.either(
            erased.has_stand_in(r.column) for r in table.references if column in r.personal
        )
        for reference in table.references
        for column in reference.personal
    }
    listed = {column: sql.quote(column) for column in (*feed.columns, *FED)}
    listed |= {c: f"CASE WHEN NOT {test} THEN {listed[c]} END" for c, test in tests.items()}
    if not tests or not feed.is_derived:  # The log has no such value, but SQL may make one.
        return feed
    records, arriving = (r.select(sql.selecting(listed)) for r in (feed.records, feed.arriving))
    return replace(feed, records=records, arriving=arriving)


def add_members(changes: Changes, table: Table, feed: Feed) -> bool:
    """Give a row to each erased member whose first record has come since. Say if any has."""
    if not isinstance(table, Dimension) or not _is_own(changes, table):
        return False
    target, key = Target.of(table), table.surrogate_key
    real = changes.table(target.presented).where("NOT is_placeholder")
    stated = feed.records.where(
        f"{erased.has_stand_in(table.key)} AND __outcome IS NULL AND _severity < {REJECT}"
    )
    if not (new := changes.materialize("erased", stated.unmatched(real, target.key))):
        return False
    parts = {f"key_{n}": sql.quote(column) for n, column in enumerate(table.key)}
    add_placeholders(changes, target, new.select(f"_record, {sql.selecting(parts)}"))
    rows = changes.materialize("members", changes.table(target.presented).matching(new, target.key))
    changes.retire(target.presented, f"{key} IN (SELECT {key} FROM {rows})", "filled")
    columns = [c for c in changes.state.layouts[target.presented] if c != "_batch"]
    changes.copy(target.presented, rows, columns, is_placeholder="FALSE", is_deleted="TRUE")
    return True


def _is_own(changes: Changes, dimension: Dimension) -> bool:
    return list(dimension.key) in changes.state.erased_keys.get(dimension.table, ())


def _tables(changes: Changes) -> Iterator[tuple[str, str, list[list[str]]]]:
    """Each table that may hold stand-ins, the column that numbers its rows, and those keys."""
    for name, keys in changes.state.erased_keys.items():
        layout = changes.state.layouts.get(table := f"presentation.{name}", {})
        row_id = f"{name.removeprefix('dim_')}_key" if name.startswith("dim_") else "_record"
        if keys := [key for key in keys if set(key) <= layout.keys()]:
            yield table, row_id, keys


def _put(changes: Changes, table: str, row_id: str, rows: Relation, values: dict[str, str]) -> None:
    if rows:
        listed = {column: sql.quote(column) for column in changes.state.layouts[table]} | values
        changes.session.remove(table, f"{row_id} IN (SELECT {row_id} FROM {rows})")
        changes.session.append(table, list(listed), f"SELECT {sql.selecting(listed)} FROM {rows}")
