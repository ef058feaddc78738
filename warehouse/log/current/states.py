"""The statement that gives each record its state, by comparing it with the others of its key."""

from warehouse import sql
from warehouse.log.current.rewrites import Rewrites
from warehouse.log.current.terms import DELIVERY, Terms
from warehouse.log.feed import FED
from warehouse.log.relation import Relation
from warehouse.records import ABSENT, PER_DELIVERY

_ORDINARY = {
    "__delivery": "d.__delivery",
    "__own_at": "d.__own_at",
    "__at": "d.__own_at",
    "__ended": "CAST(NULL AS TIMESTAMP)",
    "__state": "'accepted'",
    "__content": "NULL",
    "__kept": "r._record",
    "__is_repeat": "FALSE",
    "__is_unchanged": "FALSE",
    "__is_open": "FALSE",
    "__has_vanished": "FALSE",
}
"""The columns that the statement adds, with their values where no other record has any bearing."""


class States(Terms):
    """Builds the statements. It runs nothing."""

    def of_any(self, rows: Relation, columns: list[str]) -> str:
        """`rows` must hold every record of their keys."""
        steps = {"listed": f"SELECT {sql.names(columns)} FROM {rows} AS r"}
        steps["entries"] = "SELECT * FROM listed"
        if self.grain.is_snapshot and len(self.order.placed) > 1:
            steps["entries"] += f" UNION ALL {self._absences()}"
        steps |= self._within_delivery()
        steps |= Rewrites(self.feed, self.grain, self.deliveries).steps()
        return sql.steps(steps | self._across_files(), self._result(columns))

    def of_ordinary(self, rows: Relation, columns: list[str]) -> Relation:
        """The same, for records that passed, tie with no other, and were not rewritten."""
        listed = f"{sql.names(columns, 'r')}, {sql.selecting(_ORDINARY)}"
        return Relation(f"(SELECT {listed} FROM {rows} AS r {self.join_delivery})", rows.count)

    def _absences(self) -> str:
        """A record for each member that a snapshot lacks.

        A snapshot with an unreadable key may list anyone, so its absences count as rejected.
        """
        grain, key = self.grain, sql.names(self.grain.key)
        unreadable = f"""
            SELECT d.__snapshot FROM {self.feed.records} AS r {self.join_delivery}
            WHERE {sql.any_null(grain.key, "r")} AND d.__snapshot IS NOT NULL
        """
        listed = sql.nulls({**self.feed.columns, **FED})
        listed |= {column: f"m.{sql.quote(column)}" for column in grain.key}
        listed |= {grain.changed_at[0]: "s.__day"} if grain.is_dated else {}
        listed |= {
            "_record": f"s.__delivery * {PER_DELIVERY}",
            "_severity": "CAST(0 AS TINYINT)",
            "__outcome": f"'{ABSENT}'",
            "__is_rejected": f"s.__delivery IN ({unreadable})"
            + " OR s.__day IS NULL" * grain.is_dated,
        }
        return f"""
            SELECT {sql.selecting(listed)}
            FROM (SELECT DISTINCT {key} FROM listed WHERE NOT {sql.any_null(grain.key)}) AS m
            CROSS JOIN {self.deliveries} AS s
            ANTI JOIN (
                SELECT {sql.names(grain.key, "r")}, d.__snapshot
                FROM listed AS r {self.join_delivery}
            ) AS p ON p.__snapshot = s.__delivery AND {sql.equal("p", "m", grain.key)}
            WHERE s.__snapshot = s.__delivery
        """

    def _within_delivery(self) -> dict[str, str]:
        """Number the records about one thing in each delivery. Slot 1 is the one that is kept."""
        grain = self.grain
        values = [c for c in self.feed.columns if not (grain.is_dated and c in grain.changed_at)]
        said = sql.hashed([*values, "_severity", "__omitted", "__outcome", "__is_rejected"], "r")
        content = f"CASE WHEN r.__text IS NULL THEN {said} ELSE hash(r.__text) END"
        subject = f"CASE WHEN {self.is_unnamed} THEN {content} END"
        if not grain.key:
            older = [c for c in self.feed.columns if c not in self.feed.omittable] or values
            subject = f"CASE WHEN r.__text IS NULL THEN {sql.hashed(older, 'r')} ELSE {content} END"
        elif grain.changed_at and grain.deleted_when:  # A deletion may tie with what it deletes.
            subject = f"coalesce({subject}, hash({grain.is_marked_deleted()}))"
        first = "r.__is_rejected, r.__outcome IS NOT NULL, r._record"
        first += " DESC" * (grain.duplicates == "last")
        in_delivery = f"PARTITION BY {self.subject}, r.__delivery ORDER BY {first}"
        return {
            "placed": f"""
                SELECT r.*, {sql.names(DELIVERY, "d")}, {content} AS __content,
                       {subject} AS __subject
                FROM entries AS r {self.join_delivery}
            """,
            "numbered": f"""
                SELECT r.*, row_number() OVER ({in_delivery}) AS __slot,
                       first_value(r._record) OVER ({in_delivery}) AS __kept
                FROM placed AS r
            """,
        }

    def _across_files(self) -> dict[str, str]:
        grain = self.grain
        is_duplicate = "r.__slot > 1 AND r.__outcome IS NULL"
        if not grain.key or grain.duplicates == "merge":
            is_duplicate = "FALSE"
        is_overlap = "FALSE"
        if grain.drops_overlap:
            stands = "r.__ended IS NULL AND NOT r.__is_void AND NOT r.__is_rejected"
            is_overlap = f"""r.__at > min(CASE WHEN {stands} THEN r.__at END)
                OVER (PARTITION BY r.__subject, r.__slot)"""
        # A rejected record whose time cannot be read is replaced by any later one of its key.
        latest = f"max(CASE WHEN NOT {self.is_absent} THEN r.__at END) OVER (PARTITION BY {{}})"
        is_replaced = "r.__is_relisted OR r.__rewritten_at IS NOT NULL"
        if grain.key:
            of_key, of_change = (sql.names(c, "r") for c in (grain.key, grain.identity))
            last = f"""CASE WHEN {self.is_unnamed} THEN {latest.format(of_key)}
                            ELSE {latest.format(of_change)} END"""
            is_replaced = f"""
                CASE WHEN {sql.any_null(grain.key, "r")}
                     THEN r.__rewritten_at IS NOT NULL
                       OR r.__delivery < max(r.__delivery) OVER ({self.line_up})
                     WHEN {self.is_unnamed} AND r.__rewritten_at IS NOT NULL THEN TRUE
                     ELSE r.__is_relisted OR ({last} > r.__at AND {last} <> r.__own_at) END
            """
        return {
            "judged": f"""
                SELECT r.*,
                       CASE WHEN r.__is_void THEN 'void'
                            WHEN r.__is_rejected THEN 'rejected'
                            WHEN {is_duplicate} THEN 'duplicate'
                            WHEN r.__is_repeat OR {is_overlap} THEN 'unchanged'
                            ELSE 'accepted' END AS __state,
                       r.__ended IS NULL AND NOT ({is_replaced}) AS __is_unanswered
                FROM versioned AS r
            """
        }

    def _result(self, columns: list[str]) -> str:
        grain = self.grain
        stands = "r.__state = 'accepted' AND r.__ended IS NULL"
        subject = self.subject if not grain.is_snapshot else sql.names(grain.key, "r")
        in_order = f"PARTITION BY {subject}, {stands} ORDER BY r.__at, r._record"
        is_unchanged = f"coalesce(r.__content = lag(r.__content) OVER ({in_order}), FALSE)"
        found = {name: f"r.{name}" for name in _ORDINARY} | {
            "__is_unchanged": f"{stands} AND {is_unchanged}" if grain.key else "FALSE",
            "__is_open": f"""r.__state IN ('rejected', 'duplicate') AND r.__is_unanswered
                AND NOT {self.is_absent}""",
            "__has_vanished": """r.__state IN ('accepted', 'unchanged') AND r.__ended IS NULL
                AND r.__rewritten_at IS NOT NULL AND NOT r.__is_relisted""",
        }
        return f"SELECT {sql.names(columns, 'r')}, {sql.selecting(found)} FROM judged AS r"
