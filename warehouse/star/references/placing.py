"""Put rows into a presented table, with their members' keys and their audit key."""

from collections.abc import Iterable
from contextlib import nullcontext

from warehouse import sql
from warehouse.declarations.fact import Fact
from warehouse.log import clock, corrections
from warehouse.log.changes import Changes
from warehouse.log.relation import Relation
from warehouse.records import CLEAN, FLAG, NOTE
from warehouse.star.references.lookup import Lookup
from warehouse.star.references.members import add_placeholders, audit_row
from warehouse.star.target import Target


class Placing:
    """`rows` have a NULL for each surrogate key that is to be looked up."""

    def __init__(
        self, changes: Changes, target: Target, lookups: list[Lookup], rows: Relation
    ) -> None:
        self.changes, self.target, self.lookups, self.rows = changes, target, lookups, rows
        self.row = getattr(target.table, "surrogate_key", "_record")
        """The column that tells the rows apart."""
        members = (changes.table(lookup.member.presented).count for lookup in lookups)
        is_larger = rows.count > max(members, default=0)
        self._joining = changes.session.streaming if is_larger else nullcontext
        with self._joining():
            self.misses = [lookup.misses(rows, peers=rows, row=self.row) for lookup in lookups]
        self.flagged = 0

    def hold_places(self) -> None:
        for lookup, misses in zip(self.lookups, self.misses, strict=True):
            if lookup.reference.not_found == "placeholder":
                add_placeholders(
                    self.changes, lookup.member, misses.where("answer = 'placeholder'")
                )

    def insert(self, given: Iterable[str]) -> int:
        """`given` are the columns that the rows have. Any other that is stored becomes NULL."""
        changes, target, table = self.changes, self.target, self.target.table
        if not self.rows:
            return 0
        layout = changes.state.layouts[target.presented]
        columns = {column: f"r.{sql.quote(column)}" for column in given if column in layout}
        joins = []
        for number, lookup in enumerate(self.lookups):
            key = lookup.reference.key
            columns[key] = f"coalesce({columns[key]}, {lookup.found(f'__m{number}')})"
            joins.append(lookup.join(f"__m{number}", self.rows))
        for key, column in table.date_keys.items() if isinstance(table, Fact) else ():
            day = clock.local_day(
                f"r.{sql.quote(column)}", target.columns[column], changes.timezone
            )
            columns[key] = clock.date_key(day)
        columns["audit_key"], audit_join = self._audit()
        origin = f"{self.rows} AS r {audit_join} {' '.join(joins)}"
        with self._joining():
            return changes.add(target.presented, columns, origin)

    def _audit(self) -> tuple[str, str]:
        """Add an audit row for each combination of screens that fired, and join rows to theirs."""
        changes, target = self.changes, self.target
        marked = [
            f"""(
                SELECT {self.row} AS __row, 0 AS fired, _severity AS graded, _flags, 0 AS grade
                FROM {self.rows} AS r WHERE _severity > {CLEAN} OR _flags IS NOT NULL
            )"""
        ]
        grade = f"CASE WHEN answer = 'placeholder' THEN {NOTE} ELSE {FLAG} END"
        marked += [
            f"(SELECT __row, {1 << bit}, 0, NULL, {grade} FROM {misses} AS m)"
            for bit, misses in enumerate(self.misses)
            if misses
        ]
        fired_screens = [lookup.screen for lookup in self.lookups]
        if fixed := corrections.decided(changes, corrections.FIX):
            mended = self.rows.where(f"{sql.origin_of('r')} IN (SELECT _record FROM {fixed} AS c)")
            bit = 1 << len(fired_screens)
            marked.append(f"(SELECT {self.row}, {bit}, 0, NULL, {NOTE} FROM {mended} AS m)")
            fired_screens.append("fixed")
        schemas = [
            target.source.sources[0],
            *filter(None, [getattr(target.source, "screens", None)]),
        ]
        signature = ["fired", "graded", "flags", "grade"]
        marks = changes.scratch(
            "marks",
            f"""
            SELECT __row, CAST(sum(fired) AS BIGINT) AS fired, max(graded) AS graded,
                   coalesce(max(_flags), '') AS flags, max(grade) AS grade
            FROM {sql.union(marked)} AS m GROUP BY __row
            """,
        )
        listed = sql.names(signature)
        query = f"SELECT {listed}, count(*) FROM {marks} GROUP BY {listed} ORDER BY {listed}"
        found = [(0, CLEAN, "", CLEAN, 0), *(changes.session.rows(query) if marks else [])]
        clean = changes.state.take("audit", len(found))
        rows = []
        for key, (fired, graded, flags, grade, count) in enumerate(found, clean):
            worst = max(graded, grade, FLAG if flags else CLEAN)
            screens = [f"{source.name}.schema" for source in schemas] if graded else []
            screens += [name for bit, name in enumerate(fired_screens) if fired >> bit & 1]
            rows.append(audit_row(changes, target, key, worst, [*screens, flags]))
            self.flagged += count * (worst >= FLAG)
        changes.write("presentation.dim_audit", rows)
        if not marks:
            return str(clean), ""
        kinds = dict.fromkeys([*signature, "audit_key"], "BIGINT") | {"flags": "VARCHAR"}
        keys = sql.values(kinds, [(*row[:4], key) for key, row in enumerate(found, clean)][1:])
        join = f"""LEFT JOIN (
            SELECT m.__row, k.audit_key
            FROM {marks} AS m JOIN {keys} AS k ON {sql.equal("m", "k", signature)}
        ) AS __audit ON __audit.__row = r.{self.row}"""
        return f"coalesce(__audit.audit_key, {clean})", join
