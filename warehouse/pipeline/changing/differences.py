"""How a staged star differs from the published one, as its readers would see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from warehouse import progress, sql
from warehouse.declarations.calendar import DIM_DATE, Calendar, date_columns
from warehouse.declarations.columns import family, fits
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.table import Table
from warehouse.layout import VERSION
from warehouse.log.changes import Changes
from warehouse.log.relation import Relation, together
from warehouse.pipeline.changing import losses
from warehouse.pipeline.shapes import backup_of
from warehouse.quality.outcome import Difference, Example
from warehouse.quality.waiting import QUARANTINE, SUSPENSE

_EXAMPLES = 5
_KINDS = {
    "added": "old_id IS NULL",
    "changed": "old_id IS NOT NULL AND new_id IS NOT NULL",
    "removed": "new_id IS NULL",
}


@dataclass(frozen=True)
class Comparison:
    """Two sets of rows. Those that the sets are known to share may be left out of both."""

    old: Relation
    new: Relation
    columns: Sequence[str]
    row_id: str
    """A column that tells the rows of one side apart."""
    identity: Sequence[str] = ()
    """Rows that agree on these are the same row. Without it, those with one `row_id` are."""
    named_by: Sequence[str] = ()
    common_types: Mapping[str, str] = field(default_factory=dict)
    """For each column whose type differs between the sides, the type to compare it as."""

    def pairs(self, changes: Changes) -> Relation:
        """The `old_id` and `new_id` of each row that differs. One is NULL if a side lacks it."""
        old, new = (self._hashed(rows) for rows in (self.old, self.new))
        if not self.identity and old and new:  # Equal rows cancel out, wherever they come from.
            copy = "r.*, row_number() OVER (PARTITION BY content ORDER BY id) AS copy"
            old, new = (changes.materialize("side", rows.select(copy)) for rows in (old, new))
            same = ["content", "copy"]
            old, new = old.unmatched(new, same), new.unmatched(old, same)
        if not old or not new:
            old_id, new_id = ("id", "NULL") if old else ("NULL", "id")
            listed = f"CAST({old_id} AS BIGINT) AS old_id, CAST({new_id} AS BIGINT) AS new_id"
            return changes.materialize("pairs", (old or new).select(listed))
        return changes.scratch(
            "pairs",
            f"""
            SELECT o.id AS old_id, n.id AS new_id
            FROM {old} AS o FULL JOIN {new} AS n ON n.which = o.which
            WHERE o.content IS DISTINCT FROM n.content
            """,
        )

    def difference(self, changes: Changes, pairs: Relation) -> Difference:
        if not pairs:
            return Difference()
        tally = ", ".join(f"count(CASE WHEN {test} THEN 1 END)" for test in _KINDS.values())
        [counts] = changes.session.rows(f"SELECT {tally} FROM {pairs}")
        examples = [
            example
            for kind, count in zip(_KINDS, counts, strict=True)
            if count
            for example in self._examples(changes, kind, pairs)
        ]
        added, changed, removed = counts
        return Difference(added, changed, removed, examples)

    def _hashed(self, rows: Relation) -> Relation:
        def hashed(columns: Sequence[str]) -> str:
            return f"hash({', '.join(map(self._compared, columns)) or 0})"

        which = hashed(self.identity) if self.identity else f"r.{self.row_id}"
        return rows.select(
            f"r.{self.row_id} AS id, {which} AS which, {hashed(self.columns)} AS content"
        )

    def _compared(self, column: str) -> str:
        value, kind = f"r.{sql.quote(column)}", self.common_types.get(column)
        return f"CAST({value} AS {kind})" if kind else value

    def _examples(self, changes: Changes, kind: str, pairs: Relation) -> list[Example]:
        first = f"SELECT old_id, new_id FROM {pairs} WHERE {_KINDS[kind]} ORDER BY 1, 2"
        ids = changes.session.rows(f"{first} LIMIT {_EXAMPLES}")
        columns = list(dict.fromkeys([*self.named_by, *self.columns]))
        sides: list[dict[int, dict[str, Any]]] = []
        for rows, wanted in zip((self.old, self.new), zip(*ids, strict=True), strict=True):
            picked = rows.where(f"{self.row_id} IN ({sql.literals(wanted)})")
            query = f"SELECT {self.row_id}, {sql.names(columns)} FROM {picked} AS r"
            found = changes.session.rows(query) if wanted[0] is not None else []
            sides.append({row[0]: dict(zip(columns, row[1:], strict=True)) for row in found})
        examples = []
        for old_id, new_id in ids:
            old, new = sides[0].get(old_id, {}), sides[1].get(new_id, {})
            key = [(new or old)[column] for column in self.named_by]
            if key and None not in key:
                name = repr("|".join(map(str, key)))
            elif self.row_id == "_record":
                name = changes.place_of(new_id or old_id)
            else:
                name = "a row"
            examples.append(Example(kind, name, old, new))
        return examples


@progress.as_step("Comparing {table.table}")
def of_table(
    changes: Changes, table: Table, shape: Mapping[str, Any], *, lists_losses: bool = False
) -> Difference:
    """Only the columns that the table's published `shape` had are compared."""
    name, types = f"presentation.{table.table}", shape.get("columns", {})
    published = {c for part in ("columns", "references", "dates") for c in shape.get(part, ())}
    columns = [c for c in table.layout if c in published or c in VERSION or not shape]
    is_dimension = isinstance(table, Dimension)
    row_id = table.surrogate_key if isinstance(table, Dimension) else "_record"
    old, new = _retired(changes, name), changes.added_to(name)
    kept = changes.table(name).where(f"_batch IS DISTINCT FROM {changes.id}")
    if name in changes.state.undo.get(str(changes.id), {}).get("replaced", ()):
        backup = backup_of(name, changes.id)
        old = Relation(backup, changes.session.value(f"SELECT count(*) FROM {backup}"))
        new, kept = changes.table(name), Relation()
    keeps_key = list(table.key) == shape.get("key")
    comparison = Comparison(
        old.where(f"{row_id} > 0"),
        new.where(f"{row_id} > 0"),
        columns=[*columns, "_severity", "_flags"],
        row_id=row_id,
        identity=[row_id] if is_dimension else table.key if keeps_key else (),
        named_by=[c for c in table.key if c in columns],
        common_types={
            c: _common_type(types[c], kind)
            for c, kind in table.columns.items()
            if types.get(c, kind) != kind
        },
    )
    pairs = comparison.pairs(changes)
    if not (found := comparison.difference(changes, pairs)):
        return found
    now = measures(table)
    known = [c for c in now if family(types.get(c, "")) == "number"]
    before = totals(changes, together([old, kept], [row_id, *known]), known)
    before = before if shape else dict.fromkeys(now, 0)
    after = totals(changes, changes.table(name), now)
    found = replace(found, sums={c: (before.get(c), after[c]) for c in now})
    if not found.removed or not lists_losses:
        return found
    removed = pairs.where(_KINDS["removed"]).select(f"old_id AS {row_id}")
    lost = losses.by_cause(changes, table, shape, old.matching(removed, [row_id]))
    return replace(found, lost=lost)


def measures(table: Table) -> list[str]:
    """A fact's numbers, other than those that identify or order something."""
    others = {*table.key, *table.order_columns, *table.deleted_when}
    others |= {column for reference in table.references for column in reference.column}
    numbers = [c for c, kind in table.columns.items() if family(kind) == "number"]
    return [] if isinstance(table, Dimension) else [c for c in numbers if c not in others]


def totals(changes: Changes, rows: Relation, columns: Sequence[str]) -> dict[str, Any]:
    if not rows or not columns:
        return dict.fromkeys(columns, 0)
    sums = ", ".join(f"coalesce(sum({column}), 0)" for column in sql.qualified(columns))
    [found] = changes.session.rows(f"SELECT {sums} FROM {rows} AS r")
    return dict(zip(columns, found, strict=True))


def of_waiting(changes: Changes) -> dict[str, Difference]:
    found, same = {}, ["_holder", "_record"]
    for table in (QUARANTINE, SUSPENSE):
        sides = _retired(changes, table).where("_listed"), changes.added_to(table).where("_listed")
        comparison = Comparison(*sides, same, "_record", same)
        found[table.replace("ledger", "quality")] = comparison.difference(
            changes, comparison.pairs(changes)
        )
    return found


def of_dates(changes: Changes, calendar: Calendar | None) -> dict[str, Difference]:
    if not calendar:
        return {}
    old, new = _retired(changes, DIM_DATE), changes.added_to(DIM_DATE).where("date_key > 0")
    comparison = Comparison(old, new, [*date_columns(calendar)], "date_key", ["date_key"], ["date"])
    return {"dim_date": comparison.difference(changes, comparison.pairs(changes))}


def of_mart(changes: Changes, old: Relation, new: Relation, columns: sql.Columns) -> Difference:
    """Rows that differ only in their numbers count as changed.

    Floats are compared as single precision, as their sums depend on the order of the additions.
    """
    numbers = [column for column, kind in columns.items() if family(kind) == "number"]
    labels = [column for column in columns if column not in numbers]
    floats = {c: "FLOAT" for c, kind in columns.items() if kind == "DOUBLE"}
    numbered = f"r.*, row_number() OVER (ORDER BY {sql.names(columns)}) AS __row"
    old, new = (changes.materialize("mart", rows.select(numbered)) for rows in (old, new))
    comparison = Comparison(old, new, [*columns], "__row", common_types=floats)
    pairs = comparison.pairs(changes)
    if not pairs:
        return Difference()
    of_label = f"PARTITION BY {sql.names(labels)}" if labels else ""
    copy = f"r.*, row_number() OVER ({of_label} ORDER BY __row) AS __copy"
    left, right = (
        changes.materialize(
            "mart", rows.matching(pairs.select(f"{own} AS __row"), ["__row"]).select(copy)
        )
        for rows, own in ((old, "old_id"), (new, "new_id"))
    )
    comparison = Comparison(left, right, [*columns], "__row", [*labels, "__copy"], labels, floats)
    before, after = (totals(changes, rows, numbers) for rows in (old, new))
    found = comparison.difference(changes, comparison.pairs(changes))
    return replace(found, sums={c: (before[c], after[c]) for c in numbers})


def _retired(changes: Changes, table: str) -> Relation:
    return changes.retired_from(table).where(f"_batch IS DISTINCT FROM {changes.id}")


def _common_type(old: str, new: str) -> str:
    if fits(old, new) or fits(new, old):
        return new if fits(old, new) else old
    return "DOUBLE" if family(old) == family(new) == "number" else "VARCHAR"
