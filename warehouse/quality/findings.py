"""Failures that the screens find, on their way to becoming error events or blocking the batch."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from warehouse import sql
from warehouse.declarations.errors import KEY_ERRORS, ErrorConfiguration
from warehouse.log.changes import Changes
from warehouse.log.relation import Relation
from warehouse.quality.outcome import Cause
from warehouse.records import delivery_of, line_of

COLUMNS = {"_record": "BIGINT"} | dict.fromkeys(
    ("record_id", "screen", "column_name", "reason", "value", "action", "message"),
    "VARCHAR",
)
"""A relation of failures has these columns, and one row per failed column."""

Configurations = tuple[ErrorConfiguration | None, ...]


@dataclass(frozen=True)
class Place:
    """Where failures were found, and the error configurations there, the nearest first."""

    target_table: str
    source: str | None = None
    system: str | None = None
    errors: Configurations = ()


@dataclass(frozen=True)
class Failure:
    """One failure that is not a record's: of a file, a day, a limit or a constraint."""

    screen: str
    reason: str
    action: str
    message: str
    record: int | None = None
    record_id: str | None = None
    column_name: str | None = None
    value: str | None = None
    can_accept: bool = False


@dataclass(frozen=True)
class Block:
    reason: str
    cause: Cause = field(repr=False)
    can_accept: bool = False


@dataclass
class Findings:
    changes: Changes
    for_this_run: ErrorConfiguration | None
    for_the_warehouse: ErrorConfiguration | None
    logged: list[tuple[Place, Relation]] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    failed: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    """Failures by screen, reason and action, whether or not they are logged."""
    singles: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    """The same, of those that are not a record's."""
    by_screen: dict[str, list[Relation]] = field(default_factory=lambda: defaultdict(list))
    """The logged relations in which each screen has failures."""
    verdicts: dict[str, Counter[str]] = field(default_factory=dict)
    """For each volume rule, how many days passed, failed and were not judged."""
    _key_errors: Counter[tuple[ErrorConfiguration, str]] = field(default_factory=Counter)

    def report(self, place: Place, failures: list[Failure]) -> None:
        rows: list[tuple[object, ...]] = []
        files = self._files() if any(f.action == "halt" and f.record for f in failures) else {}
        for one in failures:
            # The part of the record's number keeps apart the events of one file or line.
            self.singles[one.screen, one.reason, one.action] += 1
            record = -self.singles.total() if one.record is None else one.record + len(rows) % 1000
            details = (one.column_name, one.reason, one.value, one.action, one.message)
            rows.append((record, one.record_id, one.screen, *details))
            self.failed[one.screen, one.reason, one.action] += 1
            if one.action == "halt":
                record = one.record or 0
                where = files.get(delivery_of(record)), line_of(record) or None, one.column_name
                cause = Cause(one.screen, one.reason, *where)
                self.blocks.append(Block(one.message, cause, one.can_accept))
        for start in range(0, len(rows), 500):
            part = rows[start : start + 500]
            listed = Relation(sql.values(COLUMNS, part), len(part))
            if len(part) > 20:  # Or one statement would have to spell out every event, twice.
                listed = self.changes.materialize("reported", listed)
            self._keep(place, listed, {row[2] for row in part})

    def log(self, place: Place, failures: Relation, *, can_accept: bool = False) -> None:
        """Count records' failures, and keep those that the error configuration reports."""
        if not failures:
            return
        tally = self.changes.session.rows(
            f"""
            SELECT screen, reason, action, count(*), min(_record) FROM {failures} AS f
            GROUP BY screen, reason, action ORDER BY 5, 1, 2
            """
        )
        ignored, reported = [], 0
        for screen, reason, action, count, first in tally:
            self.failed[screen, reason, action] += count
            response = self._setting(place, KEY_ERRORS[reason])[0] if reason in KEY_ERRORS else None
            if action == "halt" or response == "stop":
                example, where = self._describe(failures, first, reason)
                cause = Cause(screen, reason, *where, count)
                others = f" ({count - 1:,} more like it)" if count > 1 else ""
                self.blocks.append(Block(f"{screen} halts at {example}{others}", cause, can_accept))
            elif response == "ignore":
                ignored.append(reason)
            elif reason in KEY_ERRORS:
                reported += count
        if ignored:
            failures = failures.where(f"reason NOT IN ({sql.literals(ignored)}) OR action = 'halt'")
        if tally:
            self._keep(place, self._within_limit(place, failures, reported), {t[0] for t in tally})

    def _keep(self, place: Place, failures: Relation, screens: set[object]) -> None:
        self.logged.append((place, failures))
        for screen in screens:
            self.by_screen[str(screen)].append(failures)

    def _setting(self, place: Place, name: str) -> tuple[object, ErrorConfiguration | None]:
        for configuration in (self.for_this_run, *place.errors, self.for_the_warehouse):
            if getattr(configuration, name, None) is not None:
                return getattr(configuration, name), configuration
        return None, None

    def _within_limit(self, place: Place, failures: Relation, reported: int) -> Relation:
        limit, owner = self._setting(place, "key_error_limit")
        if not reported or not owner or not isinstance(limit, int) or limit < 0:
            return failures
        scope = owner, place.target_table if owner in place.errors else ""
        room = limit - self._key_errors[scope]
        self._key_errors[scope] += reported
        if reported <= room:
            return failures
        if self._setting(place, "limit_action")[0] != "stop_logging":
            if room >= 0:
                reason = f"{place.target_table} has key errors past key_error_limit={limit}."
                cause = Cause(place.target_table, f"past key_error_limit={limit}")
                self.blocks.append(Block(reason, cause, can_accept=True))
            return failures
        is_capped = f"reason IN ({sql.literals(KEY_ERRORS)}) AND action <> 'halt'"
        first = (
            f"SELECT * FROM {failures} AS f WHERE {is_capped} ORDER BY _record LIMIT {max(room, 0)}"
        )
        return Relation(
            sql.union([failures.where(f"NOT ({is_capped})"), f"({first})"]), failures.count
        )

    def _files(self) -> dict[int, str]:
        query = "SELECT delivery_id, source || '/' || source_file FROM ledger.delivery"
        return dict(self.changes.session.rows(query))

    def _describe(
        self, failures: Relation, record: int, reason: str
    ) -> tuple[str, tuple[str | None, int | None, str | None]]:
        """A failure in words, and its file, line and column."""
        [(source, file, line, column, record_id, message)] = self.changes.session.rows(
            f"""
            SELECT d.source, d.source_file, {sql.line_of("f")}, f.column_name,
                   f.record_id, f.message
            FROM {failures} AS f
            LEFT JOIN ledger.delivery AS d ON d.delivery_id = {sql.delivery_of("f")}
            WHERE f._record = {record} AND f.reason = {sql.literal(reason)}
            ORDER BY f.action <> 'halt', f.column_name LIMIT 1
            """
        )
        if not file:
            return f"{record_id}: {message}", (None, None, column)
        return f"{source}/{file} line {line}: {message}", (f"{source}/{file}", line, column)
