"""The seven daily rules: five judge a day's figures, two judge each record."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from datetime import date, timedelta
from statistics import mean, median
from typing import Literal, NamedTuple

from warehouse.declarations.base import Declaration
from warehouse.problems import suggest

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_OUTLIER = 1.5
"""A trailing baseline leaves out a day that is this many times `within` from the week's median."""


class Figures(NamedTuple):
    """One day of one column."""

    records: float = 0
    nulls: float = 0
    zeros: float = 0
    total: float = 0.0


History = Callable[[date], Figures | None]
"""A day's figures, or None for a day before the feed began."""


class Verdict(NamedTuple):
    passed: bool | None
    """None when the day cannot be judged."""
    value: float | None = None
    baseline: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Rule(Declaration):
    _: KW_ONLY
    action: Literal["note", "flag", "halt"] = "flag"

    def __post_init__(self) -> None:
        self._check_choice("action", self.action, ["note", "flag", "halt"])

    @property
    def definition(self) -> str:
        settings = (f"{field.name}={getattr(self, field.name)!r}" for field in fields(self))
        return f"{type(self).__name__}({', '.join(settings)})"


@dataclass(frozen=True, kw_only=True)
class VolumeRule(Rule):
    """`days` are the weekdays that it judges: names, or numbers with Monday as 0."""

    days: Sequence[int | str] = tuple(range(7))

    def __post_init__(self) -> None:
        super().__post_init__()
        self._as_tuple("days")
        self._set("days", tuple(sorted({self._weekday(day) for day in self.days})))
        for setting in ("within", "below"):
            value = getattr(self, setting, 0)
            if type(value) not in (int, float) or value < 0:
                self._refuse(f"{setting} cannot be {value!r}. Give a share, such as 0.25.")
        self._check_choice(
            "baseline", getattr(self, "baseline", "weekday"), ["weekday", "trailing"]
        )

    @property
    def measure(self) -> str:
        """The column that it reads, or "" if it only counts rows."""
        return getattr(self, "column", "")

    def judge(self, day: date, today: Figures, history: History) -> Verdict:
        raise NotImplementedError

    def _weekday(self, day: int | str) -> int:
        for number, name in enumerate(WEEKDAYS):
            if str(day).lower() in (str(number), name, name[:3]):
                return number
        self._refuse(f"days holds {day!r}, which is not a weekday. {suggest(day, WEEKDAYS)}")


@dataclass(frozen=True)
class HasRows(VolumeRule):
    """A daily rule that fails for a day with no rows.

    Args:
        action: What a failure does: `"note"`, `"flag"` or `"halt"`.
        days: The weekdays to judge, as names or as numbers with Monday as 0.
    """

    def judge(self, day: date, today: Figures, history: History) -> Verdict:
        return Verdict(today.records > 0, today.records, low=1)


@dataclass(frozen=True)
class NullShare(VolumeRule):
    """A daily rule that fails for a day on which a column is mostly empty.

    Args:
        column: The column to watch.
        below: The share of a day's rows that are empty must be below this.
        zeros: Whether zero and the empty text count as empty, as NULL does.
        action: What a failure does: `"note"`, `"flag"` or `"halt"`.
        days: The weekdays to judge, as names or as numbers with Monday as 0.
    """

    column: str
    below: float = 0.99
    zeros: bool = True

    def judge(self, day: date, today: Figures, history: History) -> Verdict:
        if not today.records:
            return Verdict(None)
        share = (today.nulls + today.zeros * self.zeros) / today.records
        return Verdict(share < self.below, share, high=self.below)


@dataclass(frozen=True, kw_only=True)
class _NearAverage(VolumeRule):
    within: float = 0.25
    baseline: Literal["weekday", "trailing"] = "weekday"

    def judge(self, day: date, today: Figures, history: History) -> Verdict:
        is_weekly = self.baseline == "weekday"
        days_back = (7, 14, 21, 28) if is_weekly else range(1, 8)
        earlier = [history(day - timedelta(back)) for back in days_back]
        values = [self._value(figures) for figures in earlier if figures is not None]
        value = self._value(today)
        average = median if is_weekly else self._mean_without_outliers
        if len(values) < len(earlier) or not (usual := average(values)):
            return Verdict(None, value)
        low, high = usual - abs(usual) * self.within, usual + abs(usual) * self.within
        return Verdict(_at_most(low, value) and _at_most(value, high), value, usual, low, high)

    def _mean_without_outliers(self, values: list[float]) -> float:
        """A spike would fail the ordinary days after it. A lasting change moves the median."""
        middle = median(values)
        reach = abs(middle) * self.within * _OUTLIER
        return mean(value for value in values if abs(value - middle) <= reach)

    def _value(self, figures: Figures) -> float:
        return figures.total if self.measure else figures.records


@dataclass(frozen=True)
class CountNearAverage(_NearAverage):
    """A daily rule that fails for a day with an unusual number of rows.

    Args:
        within: The share by which a day may differ from its baseline.
        baseline: `"weekday"` is the median of the four previous same weekdays. `"trailing"` is the
            mean of the seven previous days, without outliers.
        action: What a failure does: `"note"`, `"flag"` or `"halt"`.
        days: The weekdays to judge, as names or as numbers with Monday as 0.
    """


@dataclass(frozen=True)
class SumNearAverage(_NearAverage):
    """A daily rule that fails for a day with an unusual sum.

    Args:
        column: The column to add up.
        within: The share by which a day may differ from its baseline.
        baseline: `"weekday"` is the median of the four previous same weekdays. `"trailing"` is the
            mean of the seven previous days, without outliers.
        action: What a failure does: `"note"`, `"flag"` or `"halt"`.
        days: The weekdays to judge, as names or as numbers with Monday as 0.
    """

    column: str


@dataclass(frozen=True)
class SumJump(VolumeRule):
    """A daily rule that fails when a day's sum is far from that of the day before.

    Args:
        column: The column to add up.
        within: The share of the earlier sum by which the two may differ.
        action: What a failure does: `"note"`, `"flag"` or `"halt"`.
        days: The weekdays to judge, as names or as numbers with Monday as 0.
    """

    column: str
    within: float = 1.0

    def judge(self, day: date, today: Figures, history: History) -> Verdict:
        before = history(day - timedelta(1))
        if before is None or not before.total or not today.records:
            return Verdict(None, today.total)
        room = abs(before.total) * self.within
        low, high = before.total - room, before.total + room
        passed = _at_most(low, today.total) and _at_most(today.total, high)
        return Verdict(passed, today.total, before.total, low, high)


@dataclass(frozen=True)
class UniqueIdentifier(Rule):
    """A rule that fails for a record that stands twice in a file, in a table without `key`.

    Args:
        action: What a failure does: `"note"`, `"flag"` or `"halt"`.
    """


@dataclass(frozen=True)
class NotFuture(Rule):
    """A rule that fails for a record with a date or a time in the future.

    Args:
        columns: The columns to watch. By default they are every timestamp and the table's date.
        action: What a failure does: `"note"`, `"flag"` or `"halt"`.
    """

    columns: Sequence[str] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self._as_tuple("columns")


def seven_rules(measure: str, *, timestamps: Sequence[str] = ()) -> list[Rule]:
    """All seven rules, each with its defaults.

    Args:
        measure: The column whose sums and empty values are watched.
        timestamps: The `columns` of `NotFuture`.
    """
    return [
        HasRows(),
        NullShare(measure),
        CountNearAverage(),
        SumNearAverage(measure),
        SumJump(measure),
        UniqueIdentifier(),
        NotFuture(timestamps),
    ]


def _at_most(small: float, large: float) -> bool:
    """A value on the very edge of its band passes, whatever floating point makes of it."""
    return small <= large + abs(large) * 1e-12
