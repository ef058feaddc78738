"""Read the answer to each of the report's questions from the views in `quality`."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from warehouse import sql
from warehouse.declarations.errors import KEY_ERRORS
from warehouse.engines.base import Reader
from warehouse.log.state import State
from warehouse.quality.outcome import Cause
from warehouse.report import search
from warehouse.report.disclosure import DailySums, DeclaredNames

DAYS_SHOWN = 90
_WEEK = 7
_BATCHES_SHOWN = 8
_FAILURES_SHOWN = 5
_CAUSES_SHOWN = 20
_OPERATORS_WORDS = ("Accepted: ", "Rolled back: ")


@dataclass
class Ranked:
    """A place where errors arise, and how many of each severity and reason it has had."""

    names: tuple[str | None, ...]
    severities: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    last_batch_id: int = 0

    @property
    def total(self) -> int:
        return self.severities.total()


@dataclass
class Trend:
    """Events by severity and day of loading, from the first load to the last."""

    first: date
    last: date
    events: dict[str, Counter[date]]

    @property
    def days(self) -> list[date]:
        """The days to show: at least the two weeks that are compared."""
        count = min(max((self.last - self.first).days + 1, 2 * _WEEK), DAYS_SHOWN)
        return [self.last - timedelta(back) for back in reversed(range(count))]

    @property
    def this_week(self) -> int:
        return sum(self.events["Fatal"][day] for day in self.days[-_WEEK:])

    @property
    def week_before(self) -> int | None:
        """None if the warehouse is too young to have had one."""
        days = self.days[-2 * _WEEK : -_WEEK]
        return None if self.first > days[0] else sum(self.events["Fatal"][day] for day in days)


class JudgedDay(NamedTuple):
    day: date
    verdict: str
    value: float | None
    low: float | None
    high: float | None


@dataclass
class Band:
    """A volume rule's latest days."""

    table: str
    rule: str
    days: list[JudgedDay]

    @property
    def failed(self) -> list[JudgedDay]:
        return [day for day in self.days if day.verdict == "failed"]

    @property
    def judged(self) -> int:
        return sum(day.verdict != "not judged" for day in self.days)


def answers(reader: Reader) -> dict[str, Any]:
    """What the page shows. The star's own views do not exist until a batch is published."""
    present = reader.tables()

    def named(view: str, columns: str, rest: str) -> list[dict[str, Any]]:
        if f"quality.{view}" not in present:
            return []
        rows = reader.rows(f"SELECT {columns} FROM quality.{view} {rest}")
        names = [column.split()[-1] for column in columns.split(",")]
        return [dict(zip(names, row, strict=True)) for row in rows]

    declared = DeclaredNames(row["definition"] for row in named("dim_screen", "definition", ""))
    batches = [_without_messages(row) for row in search.batches(reader, most=_BATCHES_SHOWN)]
    published = map(_without_messages, search.batches(reader, "status = 'published'"))
    by_column = reader.rows(
        """
        SELECT target_table, column_name, severity, error_reason, failures, last_batch_id
        FROM quality.errors_by_column
        """
    )
    blocked = named("last_blocked", "batch_id, finished_at, is_last_batch", "")
    held = "source, count(*) AS records, min(since) AS since"
    return {
        "now": datetime.now(UTC).replace(tzinfo=None),
        "batches": batches,
        "batch_events": _events_by_batch(reader, batches[-1].batch_id),
        "published": next(published, None),
        "blocked": next(iter(blocked), None),
        "causes": _causes(reader, blocked[0]["batch_id"], declared) if blocked else [],
        "rejected": _rejected(reader, batches[0], declared),
        "sources": _ranked(
            reader.rows(
                """
                SELECT source_system, target_table, severity, severity, events, last_batch_id
                FROM quality.errors_by_source
                """
            )
        ),
        "columns": _ranked(row for row in by_column if declared.only(row[1])),
        "trend": _trend(reader),
        "bands": _bands(reader) if "quality.rule_band" in present else [],
        "late": named(
            "late_members",
            "dimension, target_table, role, waiting_as, members, records, since",
            "ORDER BY since, 1, 2, 3, 4",
        ),
        "quarantine": named("quarantine", held, "GROUP BY 1 ORDER BY 2 DESC, 1"),
        "flagged": named(
            "flagged_share",
            "target_table, records, flagged, share, target_table LIKE 'fact%' AS is_fact",
            "ORDER BY is_fact DESC, share DESC NULLS LAST, 1",
        ),
    }


def _events_by_batch(reader: Reader, first: int) -> dict[tuple[int, str], int]:
    query = f"""
        SELECT batch_id, severity, count(*) FROM quality.error_event
        WHERE batch_id >= {first} GROUP BY 1, 2
    """
    return {(batch, severity): count for batch, severity, count in reader.rows(query)}


def _without_messages(batch: search.BatchRow) -> search.BatchRow:
    """Of a batch's reason, keep only what an operator typed to accept it or to roll it back."""
    first = (batch.reason or "").partition("\n")[0]
    is_typed = batch.status != "blocked" and first.startswith(_OPERATORS_WORDS)
    return batch._replace(reason=first if is_typed else None)


def _causes(reader: Reader, batch_id: int, declared: DeclaredNames) -> list[str]:
    """A blocked batch's halting failures, by kind. Without any, its key errors."""
    preambles = {
        "action = 'halt'": [],
        f"error_reason IN ({sql.literals(KEY_ERRORS)})": [
            "No failure halts by itself. The error configuration stops the batch at a key error, "
            "or at their limit. These are its key errors."
        ],
    }
    for condition, preamble in preambles.items():
        rows = reader.rows(
            f"""
            SELECT screen, error_reason, source || '/' || source_file, min(source_line),
                   column_name, count(*)
            FROM quality.error WHERE batch_id = {batch_id} AND {condition}
            GROUP BY 1, 2, 3, 5 ORDER BY min(error_event_key), 5 LIMIT {_CAUSES_SHOWN}
            """
        )
        if rows:
            return preamble + [declared.describe(Cause(*row)) for row in rows]
    return []


def _rejected(
    reader: Reader, last: search.BatchRow, declared: DeclaredNames
) -> list[tuple[str, str | None, str]]:
    """Where the first rejected records of a batch that is still blocked are, and why."""
    if last.status != "blocked":
        return []
    matches = search.Matches(reader, {"batch_id": [last.batch_id], "action": ["reject"]})
    first = matches.listed(_FAILURES_SHOWN)
    return [(one.place, declared.only(one.column_name), one.error_reason) for one in first]


def _ranked(rows: Iterable[tuple[Any, ...]]) -> list[Ranked]:
    places: dict[tuple[Any, ...], Ranked] = {}
    for *names, severity, reason, count, batch_id in sorted(rows, key=repr):
        place = places.setdefault(tuple(names), Ranked(tuple(names)))
        place.severities[severity] += count
        place.reasons[reason] += count
        place.last_batch_id = max(place.last_batch_id, batch_id)
    return sorted(places.values(), key=lambda place: -place.total)


def _trend(reader: Reader) -> Trend:
    zone = ZoneInfo(State.read(reader).timezone or "UTC")
    (loads,) = reader.rows("SELECT min(started_at), max(started_at) FROM quality.batch")
    days = [time.replace(tzinfo=UTC).astimezone(zone).date() for time in loads]
    events: dict[str, Counter[date]] = {severity: Counter() for severity in search.SEVERITIES}
    for day, severity, count in reader.rows(
        "SELECT day, severity, events FROM quality.errors_by_day"
    ):
        events[severity][day] = count
        days.append(day)
    return Trend(min(days), max(days), events)


def _bands(reader: Reader) -> list[Band]:
    """A run of empty days, which is one verdict, is spread over its days."""
    rows = reader.rows(
        f"""
        SELECT target_table, rule, latest, day, last_day, verdict, value, baseline, low, high
        FROM (
            SELECT b.*, max(last_day) OVER (PARTITION BY target_table) AS latest
            FROM quality.rule_band AS b
        ) AS b
        WHERE date_diff('day', last_day, latest) < {DAYS_SHOWN} ORDER BY target_table, rule, day
        """
    )
    rules: dict[tuple[str, str], dict[date, JudgedDay]] = defaultdict(dict)
    sums = {table: DailySums(reader, table) for table in {row[0] for row in rows}}
    for table, rule, latest, first, last, verdict, *figures in rows:
        value, _, low, high = sums[table].shown(rule, *figures)
        for back in range((latest - last).days, min((latest - first).days + 1, DAYS_SHOWN)):
            day = latest - timedelta(back)
            rules[table, rule][day] = JudgedDay(day, verdict, value, low, high)
    return [Band(*names, sorted(days.values())) for names, days in rules.items()]
