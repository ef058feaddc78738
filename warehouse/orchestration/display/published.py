"""What the published star says about each asset and check.

A row count is the number of rows that the asset holds. A check's result is that of the last
published batch that gave it something to judge. Both are read from the warehouse, so they are
right after a rollback too.
"""

from collections import defaultdict
from functools import cached_property

from warehouse import sql
from warehouse.declarations.star import Star
from warehouse.engines.base import Reader
from warehouse.log.state import State
from warehouse.orchestration.display.results import Found
from warehouse.quality.screens import Screen

_BATCHES = "(SELECT batch_id FROM quality.batch WHERE status = 'published')"
_EVENTS = """
    quality.error_event AS e JOIN quality.dim_screen AS s ON s.screen_key = e.screen_key
"""
_OF_THE_WHOLE_STAR = ("constraint", "mart", "audit")


class Published:
    """`reader` may be a batch's draft, since every query picks the published batches."""

    def __init__(self, star: Star, reader: Reader | None, state: State) -> None:
        self.star, self.state = star, state
        self.reader = reader if state.layouts else None

    @cached_property
    def batch(self) -> int:
        """The last published batch, or 0."""
        return self._value(f"SELECT max(batch_id) FROM {_BATCHES} AS b")

    @property
    def is_blocked(self) -> bool:
        """Whether the last batch of all was blocked."""
        last = "SELECT status FROM quality.batch ORDER BY batch_id DESC LIMIT 1"
        return bool(self.reader) and self._rows(last) == [("blocked",)]

    def rows_in(self, table: str) -> int:
        marts = [f"presentation.{name}" for name, _ in self.state.marts]
        is_stored = table in self.state.layouts or table in marts
        return self._value(f"SELECT count(*) FROM {table}") if is_stored else 0

    def records_of(self, source: str) -> int:
        delivered = f"""
            SELECT sum(records) FROM ledger.delivery
            WHERE source = {sql.literal(source)} AND same_as IS NULL
        """
        return self._value(delivered) if self.batch else 0

    def found_by(self, screen: Screen) -> Found | None:
        """None if no published batch has given the screen anything to judge."""
        days = None
        if screen.kind == "volume rule":
            batch, days = self._verdicts.get(screen.name, (0, None))
        elif screen.kind in _OF_THE_WHOLE_STAR:
            batch = self.batch
        else:
            batch = max(self._last_changes[screen.owner], self._last_failures[screen.name])
        if not batch:
            return None
        if batch != self._last_failures[screen.name]:
            return Found({}, days=days)
        failures = f"""
            {_EVENTS} JOIN quality.error_event_detail AS d ON d.error_event_key = e.error_event_key
            WHERE e.batch_id = {batch} AND s.name = {sql.literal(screen.name)}
        """
        tally = self._rows(
            f"SELECT d.error_reason, e.action, count(*) FROM {failures} GROUP BY 1, 2"
        )
        sample = f"""
            SELECT e.source_file, e.source_line, d.column_name, d.error_reason, e.action
            FROM {failures} ORDER BY e.error_event_key, d.column_name LIMIT 10
        """
        failed = {(reason, action): count for reason, action, count in sorted(tally)}
        return Found(failed, sample, days, is_accepted=True)

    @cached_property
    def _last_changes(self) -> dict[str, int]:
        """The last batch that brought records to each source, Query and table."""
        parts = [
            "SELECT source AS name, _batch AS batch_id FROM ledger.delivery",
            """
            SELECT target_table, batch_id FROM quality.batch_table
            WHERE read + released + moved + deleted > 0
            """,
        ]
        if "ledger.rescreened" in self.state.layouts:
            parts.append("SELECT source, _batch FROM ledger.rescreened")
        last = self._last_batch_by_name(" UNION ALL ".join(parts))
        for query in self.star.queries:
            last[query.name] = max(last[source.name] for source in query.sources)
        return last

    @cached_property
    def _last_failures(self) -> dict[str, int]:
        return self._last_batch_by_name(f"SELECT s.name, e.batch_id FROM {_EVENTS}")

    @cached_property
    def _verdicts(self) -> dict[str, tuple[int, dict[str, int]]]:
        """Each volume rule's last batch, and how many days had each verdict in it."""
        found: dict[str, tuple[int, dict[str, int]]] = {}
        tally = f"""
            WITH judged AS (
                SELECT target_table || '.' || rule AS name, _batch, verdict, count(*) AS days
                FROM quality.rule_verdict WHERE _batch IN {_BATCHES} GROUP BY 1, 2, 3
            )
            SELECT * FROM judged QUALIFY _batch = max(_batch) OVER (PARTITION BY name)
        """
        for name, batch, verdict, days in self._rows(tally) if self.batch else ():
            found.setdefault(name, (batch, {}))[1][verdict] = days
        return found

    def _last_batch_by_name(self, query: str) -> dict[str, int]:
        last = f"""
            SELECT name, max(batch_id) FROM ({query}) AS named
            WHERE batch_id IN {_BATCHES} GROUP BY name
        """
        return defaultdict(int, self._rows(last) if self.batch else ())

    def _rows(self, query: str) -> list[tuple]:
        return self.reader.rows(query) if self.reader else []

    def _value(self, query: str) -> int:
        return int(self.reader.value(query) or 0) if self.reader else 0
