"""Judge a table's days by its volume rules."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import pairwise

from warehouse import sql
from warehouse.declarations.rules import Figures, HasRows, Verdict, VolumeRule
from warehouse.log.relation import Relation
from warehouse.quality.batch import Batch, place_of
from warehouse.quality.findings import Failure
from warehouse.quality.screens.figures import DailyFigures
from warehouse.quality.screens.record_rules import flagged
from warehouse.star.target import Target

DAY = timedelta(1)
SILENCE = 28 * DAY
"""After this long without a row a feed begins anew, so a stray date is nobody's baseline."""

_TABLE = "quality.rule_verdict"
_WORDS = {True: "passed", False: "failed", None: "not judged"}

Span = tuple[date, date]


def judge_volume(
    batch: Batch,
    target: Target,
    entering: Relation,
    gone: Relation,
    stored: Relation,
    columns: list[str],
    counted: Relation | None = None,
) -> Relation:
    """Judge the days that these rows add to or pass over, and return them with their flags.

    They have these `columns`, and join the `stored` ones. If other rows than they count on their
    day, those are `counted`.
    """
    assert target.table
    rules = {n: r for n, r in target.table.named_rules.items() if isinstance(r, VolumeRule)}
    if not (entering or gone or counted or (rules and batch.options.watch)):
        return entering
    figures = DailyFigures(batch, target)
    filled_before = [day for day, figure in figures.of[""].items() if figure.records]
    added = figures.update(entering if counted is None else counted, gone, stored)
    calendar = _Calendar(figures, added, filled_before, batch.today)
    for check, rule in rules.items():
        verdicts = list(calendar.judge(rule, _judged(batch, target, check), batch.options.watch))
        _record(batch, target, check, rule, verdicts)
        failed = [
            first for (first, _), verdict in verdicts if verdict.passed is False and first in added
        ]
        if failed and rule.action != "note":
            is_flagged = f"{figures.day} IN ({sql.literals(failed)})"
            entering = flagged(entering, columns, target.screen(check), is_flagged)
    return entering


class _Calendar:
    def __init__(
        self, figures: DailyFigures, added: set[date], before: list[date], today: date
    ) -> None:
        self.figures, self.yesterday = figures, today - DAY
        self.filled = sorted(day for day, counted in figures.of[""].items() if counted.records)
        self.added = {day for day in added if day <= today}
        self.last_before = [max(past)] if (past := [day for day in before if day < today]) else []
        self.beginnings = self.filled[:1] + [b for a, b in pairwise(self.filled) if b - a > SILENCE]

    def judge(
        self, rule: VolumeRule, judged: list[Span], watch: bool
    ) -> Iterator[tuple[Span, Verdict]]:
        watch = watch and isinstance(rule, HasRows)
        starts = [*self.added, *self.last_before, *(last + DAY for _, last in judged[-1:])]
        if not starts or not (self.added or watch):
            return
        end = self.yesterday if watch else min(max(self.added), self.yesterday)
        unjudged = _subtract((min(starts), end), judged)
        days = {day for day in self.added if day <= end}
        for first, last in unjudged:
            filled = [day for day in self.filled if first - SILENCE <= day <= last]
            if isinstance(rule, HasRows):
                yield from self._empty_runs(rule, (first, last), filled)
            reach = 1 if isinstance(rule, HasRows) else SILENCE.days + 1
            near = {day + DAY * ahead for day in filled for ahead in range(reach)}
            days |= {day for day in near if first <= day <= last}
        for day in sorted(days):
            if day.weekday() in rule.days:
                yield (day, day), self._verdict(rule, day)

    def _empty_runs(
        self, rule: VolumeRule, span: Span, filled: list[date]
    ) -> Iterator[tuple[Span, Verdict]]:
        for first, last in _subtract(span, [(day, day) for day in filled]):
            week = (first + DAY * ahead for ahead in range(7))
            start = next((day for day in week if day.weekday() in rule.days), None)
            if start and start <= last:
                yield (start, last), self._verdict(rule, start)

    def _verdict(self, rule: VolumeRule, day: date) -> Verdict:
        counted = self.figures.of[rule.measure]
        began = (
            self.beginnings[max(bisect_right(self.beginnings, day) - 1, 0)] if self.filled else day
        )
        began = max(began, min(counted, default=day))

        def history(earlier: date) -> Figures | None:
            found = counted.get(earlier, Figures())
            return None if earlier < began else found if found.records else Figures()

        return rule.judge(day, history(day) or Figures(), history)


def _subtract(span: Span, holes: list[Span]) -> list[Span]:
    """What is left of a span of days. The holes are in order."""
    first, last = span
    left = []
    for start, stop in holes:
        if start > first:
            left.append((first, min(start - DAY, last)))
        first = max(first, stop + DAY)
    return [(a, b) for a, b in [*left, (first, last)] if a <= b]


def _judged(batch: Batch, target: Target, check: str) -> list[Span]:
    query = f"""
        SELECT DISTINCT day, last_day FROM {_TABLE}
        WHERE target_table = {sql.literal(target.name)} AND rule = {sql.literal(check)}
        ORDER BY 1, 2
    """
    return batch.session.rows(query) if batch.size_before(_TABLE) else []


def _record(
    batch: Batch, target: Target, check: str, rule: VolumeRule, verdicts: list[tuple[Span, Verdict]]
) -> None:
    rows, failures = [], []
    for (first, last), verdict in sorted(verdicts):
        figures = {name: value for name, value in verdict._asdict().items() if name != "passed"}
        named = {"target_table": target.name, "rule": check, "day": first, "last_day": last}
        rows.append(named | {"verdict": _WORDS[verdict.passed]} | figures)
        if verdict.passed is False:
            failures.append(
                Failure(
                    target.screen(check),
                    type(rule).__name__,
                    rule.action,
                    f"{target.name} {_explain(rule, first, last, verdict)}",
                    record_id=first.isoformat(),
                    column_name=rule.measure or None,
                    value=_number(verdict.value).replace(",", ""),
                    can_accept=True,
                )
            )
    batch.write(_TABLE, rows)
    batch.findings.verdicts[target.screen(check)] = Counter(_WORDS[v.passed] for _, v in verdicts)
    batch.findings.report(place_of(target), failures)


def _explain(rule: VolumeRule, first: date, last: date, verdict: Verdict) -> str:
    if isinstance(rule, HasRows):
        days = f"on {first}" if first == last else f"from {first} to {last}"
        return f"has 0 rows {days}; every day should have at least 1."
    value, baseline, low, high = map(_number, verdict[1:])
    if verdict.baseline is None:
        share = f"the share of {rule.measure} that is empty"
        return f"on {first}: {share} is {value}; it should be below {high}."
    what = f"the sum of {rule.measure}" if rule.measure else "the count of rows"
    limits = f"the limits are {low} and {high}"
    return f"on {first}: {what} is {value}, against a baseline of {baseline}; {limits}."


def _number(value: float | None) -> str:
    places = 4 if abs(value or 0) < 10 else 2
    return f"{value or 0:,.{places}f}".rstrip("0").rstrip(".")
