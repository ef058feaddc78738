"""Put rows into a presented table, with their members' keys and their audit key."""

from contextlib import nullcontext

from warehouse import sql
from warehouse.declarations.fact import Fact
from warehouse.log.work import Work
from warehouse.pipeline.batch import Batch
from warehouse.records import CLEAN, FLAG, NOTE
from warehouse.star import clock
from warehouse.star.holder import Holder
from warehouse.star.references.lookup import Lookup
from warehouse.star.references.members import add_placeholders, audit_row


class Placing:
    """`rows` have the table's columns but `audit_key`, and a NULL for each key to look up."""

    def __init__(self, batch: Batch, holder: Holder, lookups: list[Lookup], rows: Work) -> None:
        self.batch, self.holder, self.lookups, self.rows = batch, holder, lookups, rows
        members = (batch.table(lookup.member.presented).count for lookup in lookups)
        is_larger = rows.count > max(members, default=0)
        self._joining = batch.session.streaming if is_larger else nullcontext
        with self._joining():
            self.misses = [lookup.misses(rows, peers=rows) for lookup in lookups]
        self.flagged = 0

    def hold_places(self) -> None:
        for lookup, misses in zip(self.lookups, self.misses, strict=True):
            if lookup.reference.not_found == "placeholder":
                add_placeholders(self.batch, lookup.member, misses.where("answer = 'placeholder'"))

    def insert(self) -> int:
        batch, holder, table = self.batch, self.holder, self.holder.table
        if not self.rows:
            return 0
        layout = batch.state.layouts[holder.presented]
        columns = {column: f"r.{sql.quote(column)}" for column in layout if column != "_batch"}
        joins = []
        for number, lookup in enumerate(self.lookups):
            key = lookup.reference.key
            columns[key] = f"coalesce({columns[key]}, {lookup.found(f'__m{number}')})"
            joins.append(lookup.join(f"__m{number}", self.rows))
        for key, column in table.date_keys.items() if isinstance(table, Fact) else ():
            day = clock.local_day(
                f"r.{sql.quote(column)}", holder.columns[column], batch.star.timezone
            )
            columns[key] = clock.date_key(day)
        columns["audit_key"], audit_join = self._audit()
        origin = f"{self.rows} AS r {audit_join} {' '.join(joins)}"
        with self._joining():
            return batch.add(holder.presented, columns, origin)

    def _audit(self) -> tuple[str, str]:
        """Add an audit row for each combination of screens that fired, and join rows to theirs."""
        batch, holder = self.batch, self.holder
        marked = [
            f"""(
                SELECT _record, 0 AS fired, _severity AS graded, _flags, 0 AS grade
                FROM {self.rows} AS r WHERE _severity > {CLEAN} OR _flags IS NOT NULL
            )"""
        ]
        grade = f"CASE WHEN answer = 'placeholder' THEN {NOTE} ELSE {FLAG} END"
        marked += [
            f"(SELECT _record, {1 << bit}, 0, NULL, {grade} FROM {misses} AS m)"
            for bit, misses in enumerate(self.misses)
            if misses
        ]
        signature = ["fired", "graded", "flags", "grade"]
        marks = batch.scratch(
            "marks",
            f"""
            SELECT _record, CAST(sum(fired) AS BIGINT) AS fired, max(graded) AS graded,
                   coalesce(max(_flags), '') AS flags, max(grade) AS grade
            FROM {sql.union(marked)} AS m GROUP BY _record
            """,
        )
        listed = sql.names(signature)
        query = f"SELECT {listed}, count(*) FROM {marks} GROUP BY {listed} ORDER BY {listed}"
        found = [(0, CLEAN, "", CLEAN, 0), *(batch.session.rows(query) if marks else [])]
        clean = batch.state.take("audit", len(found))
        rows = []
        for key, (fired, graded, flags, grade, count) in enumerate(found, clean):
            worst = max(graded, grade, FLAG if flags else CLEAN)
            screens = [f"{holder.source.sources[0].name}.schema"] if graded else []
            screens += [one.screen for bit, one in enumerate(self.lookups) if fired >> bit & 1]
            rows.append(audit_row(batch, holder, key, worst, [*screens, flags]))
            self.flagged += count * (worst >= FLAG)
        batch.write("presentation.dim_audit", rows)
        if not marks:
            return str(clean), ""
        kinds = dict.fromkeys([*signature, "audit_key"], "BIGINT") | {"flags": "VARCHAR"}
        keys = sql.values(kinds, [(*row[:4], key) for key, row in enumerate(found, clean)][1:])
        join = f"""LEFT JOIN (
            SELECT m._record, k.audit_key
            FROM {marks} AS m JOIN {keys} AS k ON {sql.equal("m", "k", signature)}
        ) AS __audit ON __audit._record = r._record"""
        return f"coalesce(__audit.audit_key, {clean})", join
