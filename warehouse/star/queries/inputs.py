"""A source as a Query reads it: its current records, or their history."""

from dataclasses import replace
from functools import cached_property

from warehouse import sql
from warehouse.declarations.grain import Grain
from warehouse.declarations.source import Source
from warehouse.log import latest, scope
from warehouse.log.changes import Changes
from warehouse.log.clock import BEGINNING, END
from warehouse.log.current import Classified, classify
from warehouse.log.feed import Feed
from warehouse.log.relation import Relation, together
from warehouse.log.scope import EVERYTHING, Scope
from warehouse.records import REJECT
from warehouse.star.dimensions.timeline import timeline


class Input:
    def __init__(self, changes: Changes, source: Source, grain: Grain | None, feed: Feed) -> None:
        self.changes, self.source = changes, source
        self.is_open = grain is None
        """Whether nothing says if a later record corrects an earlier one."""
        self.grain = replace(grain or Grain(), has_groups=False)
        is_rejected = f"r._severity >= {REJECT} OR {sql.any_null(self.grain.required, 'r')}"
        listed = f"r.*, {is_rejected} AS __is_rejected"
        self.feed = replace(feed, records=feed.records.select(listed))
        self._kept = {EVERYTHING: self.feed.records}

    @cached_property
    def touched(self) -> Scope:
        """The records that may be current now and were not, or the reverse."""
        if not self.feed.earlier_order.placed:
            return EVERYTHING
        return scope.touched(self.changes, self.feed, self.grain)

    @cached_property
    def changed(self) -> Relation:
        """All records, old and new, of what this batch has touched."""
        rows = [self._records(self.touched), self.feed.departed]
        return together(rows, ["_record", *self.source.columns])

    def around(self, records: Relation, columns: tuple[str, ...] = ()) -> Scope:
        """A scope with the keys that these records have in `columns`, by default in the key."""
        key = self.grain.key
        listed = sql.selecting(dict(zip(key, sql.qualified(columns or key, "r"), strict=True)))
        return (
            Scope(self.changes.materialize("keys", records.select(listed)), key)
            if key
            else EVERYTHING
        )

    def current(self, within: Scope = EVERYTHING) -> Relation:
        if within.is_all:
            return self._all_current
        return latest.current(self.changes, self.feed, self.grain, self._classified(within))

    def history(self, within: Scope) -> Relation:
        """Each state of each key, from `__from` to `__to`. The first covers all earlier time."""
        changes, grain, records = self.changes, self.grain, self._classified(within)
        columns = [*self.source.columns, "_record"]
        always = f"{sql.names(columns)}, {BEGINNING} AS __from, {END} AS __to"
        parts = [records.single.where(f"NOT {grain.is_marked_deleted()}").select(always)]
        if records.sorted:
            of_key = f"PARTITION BY {sql.names(grain.key, 'r')} ORDER BY r.__n"
            carried = [*columns, "_at", "_removed", "__n"]
            steps = {
                "timeline": timeline(self.feed, grain, records, Relation(), changes.timezone),
                "merged": latest.merged(self.feed, grain, "timeline", carried, of_key),
                "spans": f"""
                    SELECT r.*, coalesce(lead(r._at) OVER ({of_key}), {END}) AS __to,
                           min(CASE WHEN NOT r._removed THEN r._at END)
                               OVER (PARTITION BY {sql.names(grain.key, "r")}) AS __first
                    FROM merged AS r
                """,
            }
            result = f"""
                SELECT {sql.names(columns)},
                       CASE WHEN _at = __first THEN {BEGINNING} ELSE _at END AS __from, __to
                FROM spans WHERE NOT _removed AND _at < __to
            """
            parts.append(changes.scratch("states", sql.steps(steps, result)))
        return changes.materialize("history", together(parts))

    @cached_property
    def _all_current(self) -> Relation:
        return latest.current(self.changes, self.feed, self.grain, self._classified(EVERYTHING))

    def _classified(self, within: Scope) -> Classified:
        return classify(self.changes, self.feed, self.grain, self._records(within))

    def _records(self, within: Scope) -> Relation:
        if within not in self._kept:
            self._kept[within] = self.changes.materialize("records", within.of(self.feed.records))
        return self._kept[within]
