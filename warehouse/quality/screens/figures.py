"""Each table's daily figures, kept up from what enters and leaves, so that no rule scans it."""

from collections import defaultdict
from datetime import date

from warehouse import sql
from warehouse.declarations.columns import family
from warehouse.declarations.rules import Figures, VolumeRule
from warehouse.log import clock
from warehouse.log.relation import Relation
from warehouse.quality.batch import Batch
from warehouse.star.target import Target

_TABLE = "quality.daily_change"
_SWAMPS = 1e6
"""A sum that has held a value this many times its own size is good to about ten digits."""


class DailyFigures:
    """`of[column][day]`; the column "" counts rows."""

    def __init__(self, batch: Batch, target: Target) -> None:
        assert target.table
        self.batch, self.target, self.dated_by = batch, target, target.table.dated_by
        self.of: dict[str, dict[date, Figures]] = defaultdict(dict)
        stored = f"""
            SELECT column_name, day, sum(records), sum(nulls), sum(zeros), coalesce(sum(total), 0)
            FROM {_TABLE} WHERE target_table = {sql.literal(target.name)} GROUP BY column_name, day
        """
        for column, day, *figures in batch.session.rows(stored) if batch.table(_TABLE) else []:
            self.of[column][day] = Figures(*figures)
        wanted = {rule.measure for rule in target.table.rules if isinstance(rule, VolumeRule)}
        self.kept, self.new = sorted(self.of), sorted((wanted | {""}) - set(self.of))

    @property
    def day(self) -> str:
        """The day on which the row `r` counts: by its date, or else the day of its load."""
        if not self.dated_by:
            return sql.literal(self.batch.today)
        kind = self.target.columns[self.dated_by]
        return clock.local_day(f"r.{sql.quote(self.dated_by)}", kind, self.batch.star.timezone)

    def update(self, entering: Relation, gone: Relation, stored: Relation) -> set[date]:
        """Count what enters and what has left, and return the days that gain rows."""
        if self.dated_by:
            self._count(stored, self.new, 1)
            self._count(gone, self.kept, -1)
            for column in self.kept if gone else ():
                self._count_again(stored, column, self._swamped(gone, column))
        return self._count(entering, [*self.kept, *self.new], 1)

    def _swamped(self, gone: Relation, column: str) -> list[date]:
        """The days that have lost a value so large that their sum had no room for the others."""
        if not column or family(self.target.columns[column]) != "number":
            return []
        largest = self.batch.session.rows(
            f"""
            SELECT __day, max(abs(CAST({sql.quote(column)} AS DOUBLE)))
            FROM {self._dated(gone)} AS r GROUP BY __day
            """
        )
        left = self.of[column]
        return [day for day, size in largest if (size or 0) > _SWAMPS * abs(left[day].total)]

    def _count_again(self, stored: Relation, column: str, days: list[date]) -> None:
        if not days:
            return
        is_spoiled = f"""
            target_table = {sql.literal(self.target.name)} AND column_name = {sql.literal(column)}
            AND day IN ({sql.literals(days)})
        """
        self.batch.retire(_TABLE, is_spoiled, "counted again")
        filled = [day for day in days if self.of[column][day].records]
        self.of[column] |= dict.fromkeys(days, Figures())
        if filled:
            self._count(stored.where(f"{self.day} IN ({sql.literals(filled)})"), [column], 1)

    def _dated(self, rows: Relation) -> Relation:
        dated = Relation(f"(SELECT r.*, {self.day} AS __day FROM {rows} AS r)", rows.count)
        return dated.where("year(__day) BETWEEN 2 AND 9998")

    def _count(self, rows: Relation, columns: list[str], sign: int) -> set[date]:
        if not rows or not columns:
            return set()
        measured = ", ".join(self._measures(column) for column in columns)
        counted = self.batch.session.rows(
            f"""
            SELECT __day, count(*), {measured}
            FROM {self._dated(rows)} AS r GROUP BY __day ORDER BY __day
            """
        )
        changes = []
        for day, records, *measures in counted:
            for number, column in enumerate(columns):
                change = Figures(*(sign * (n or 0) for n in (records, *measures[3 * number :][:3])))
                before = self.of[column].get(day, Figures())
                self.of[column][day] = Figures(
                    *(a + b for a, b in zip(before, change, strict=True))
                )
                named = {"target_table": self.target.name, "day": day, "column_name": column}
                changes.append(named | change._asdict())
        self.batch.write(_TABLE, changes)
        return {day for day, *_ in counted}

    def _measures(self, column: str) -> str:
        kind, name = family(self.target.columns[column]) if column else "", sql.quote(column)
        nulls = f"count(*) - count({name})" if column else "0"
        zero = {"number": "0", "text": "''"}.get(kind)
        zeros = f"count(CASE WHEN {name} = {zero} THEN 1 END)" if zero else "0"
        finite = f"greatest(least(coalesce(CAST(sum({name}) AS DOUBLE), 0), 1e300), -1e300)"
        return f"{nulls}, {zeros}, {finite if kind == 'number' else 0}"
