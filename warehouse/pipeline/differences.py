"""How a staged star differs from the published one, as its readers would see it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from warehouse import progress, sql
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.table import Table
from warehouse.layout import VERSION
from warehouse.log.changes import Changes
from warehouse.log.relation import Relation
from warehouse.quality.waiting import QUARANTINE, SUSPENSE

_EXAMPLES = 5


@dataclass(frozen=True)
class Difference:
    added: int = 0
    changed: int = 0
    removed: int = 0
    examples: Mapping[str, list[str]] = field(default_factory=dict)
    """For each of the three, a few keys, or for rows without a key their files and lines."""

    def __bool__(self) -> bool:
        return bool(self.added or self.changed or self.removed)

    def __str__(self) -> str:
        counted = {"added": self.added, "changed": self.changed, "removed": self.removed}
        told = []
        for kind, count in counted.items():
            some = ", ".join(self.examples.get(kind, []))
            lead = ", such as" if count > len(self.examples.get(kind, [])) else ":"
            told += [f"{count:,} {kind}" + f"{lead} {some}" * bool(some)] if count else []
        return "; ".join(told)


@progress.as_step("Comparing {table.table}")
def of_table(changes: Changes, table: Table, shape: Mapping[str, Any]) -> Difference:
    """Only the columns that the table's published `shape` had are compared."""
    published = {c for part in ("columns", "references", "dates") for c in shape.get(part, ())}
    compared = [c for c in table.layout if c in published or c in VERSION]
    identity = [table.surrogate_key] if isinstance(table, Dimension) else [*table.key]
    compared += ["_severity", "_flags"]
    return _difference(changes, f"presentation.{table.table}", identity, [*table.key], compared)


def of_waiting(changes: Changes) -> dict[str, Difference]:
    return {
        table.replace("ledger", "quality"): _difference(
            changes, table, ["_holder", "_record"], [], ["_holder", "_record"], "_listed"
        )
        for table in (QUARANTINE, SUSPENSE)
    }


def _difference(
    changes: Changes,
    table: str,
    identity: list[str],
    named_by: list[str],
    compared: list[str],
    is_shown: str = "TRUE",
) -> Difference:
    content = sql.hashed(compared, "r")
    # Rows without a key are told apart by their values, and equal ones by their number.
    which = sql.hashed(identity, "r") if identity else content
    copy = "0" if identity else f"row_number() OVER (PARTITION BY {content} ORDER BY r._record)"
    listed = f"""
        {which} AS which, {copy} AS copy, {content} AS content, r._record,
        {sql.as_text(named_by, "r")} AS name
    """
    new = changes.added_to(table).where(is_shown)
    old = changes.retired_from(table).where(f"_batch IS DISTINCT FROM {changes.id} AND {is_shown}")
    new, old = (changes.keep("side", rows.select(listed)) for rows in (new, old))
    same = ["which", "copy"]
    added, removed = new.unmatched(old, same), old.unmatched(new, same)
    changed = new.matching(old, same).unmatched(old, [*same, "content"])
    if not identity:  # A row of the same record is the same row.
        changed = added.among(removed)
        added, removed = added.without(changed), removed.without(changed)
    found = {"added": added, "changed": changed, "removed": removed}
    counts = {kind: changes.count(rows) for kind, rows in found.items()}
    examples = {kind: _examples(changes, found[kind]) for kind in found if counts[kind]}
    return Difference(**counts, examples=examples)


def _examples(changes: Changes, rows: Relation) -> list[str]:
    first = f"""
        SELECT name, min(_record) FROM {rows} AS r
        GROUP BY name, CASE WHEN name IS NULL THEN _record END ORDER BY 1, 2 LIMIT {_EXAMPLES}
    """
    return [
        repr(name) if name is not None else changes.place_of(record) if record else "NULL"
        for name, record in changes.session.rows(first)
    ]


def of_mart(changes: Changes, mart: str, query: str, columns: sql.Columns) -> Difference:
    """Floats are left out, as their sums depend on the order in which the engine adds them."""
    exact = [column for column, kind in columns.items() if kind not in ("DOUBLE", "FLOAT")]
    sides = [
        f"SELECT {sql.hashed(exact) if exact else 0} AS content FROM {rows} AS r"
        for rows in (f"({query})", f"presentation.{mart}")
    ]
    added, removed = (
        changes.session.value(f"SELECT count(*) FROM ({one} EXCEPT ALL {other}) AS r")
        for one, other in (sides, sides[::-1])
    )
    return Difference(added, 0, removed)
