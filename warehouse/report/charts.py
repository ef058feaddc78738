"""Draw the charts of the report, the steward's page and Dagster, as SVG.

Positions across are percentages and heights are pixels, so a chart fills any width while its text
keeps its size. A chart holds dates and numbers, never a user's text.
"""

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from math import ceil, floor, log10
from typing import Any, NamedTuple

RED, BLUE, GREY, BAND = "#c8372d", "#2f6fce", "#98a1ae", "#dbe8fa"
_VERDICTS = {"passed": (BLUE, 2.5), "not judged": (GREY, 2.5), "failed": (RED, 4.5)}
_TOP, _BOTTOM, _HEIGHT = 8, 124, 148


class JudgedDay(NamedTuple):
    day: date
    verdict: str
    value: float | None
    low: float | None
    high: float | None


def bars(labels: Sequence[str], series: Mapping[str, Sequence[int]]) -> str:
    """A bar for each label, stacked from the counts that `series` has under each colour."""
    stacks = list(zip(*series.values(), strict=True))
    plot = _Plot(labels, [1, *map(sum, stacks)], is_whole=True)
    for column, stack in enumerate(stacks):
        low = 0
        for colour, count in zip(series, stack, strict=True):
            if count:
                plot.box(column, low, low := low + count, colour, width=0.7)
    return plot.svg()


def band(days: Sequence[JudgedDay]) -> str:
    """Each day's value, over the band that it had to stay within."""
    first, last = days[0].day.toordinal(), days[-1].day.toordinal()
    labels = [f"{date.fromordinal(day):%b %d}" for day in range(first, last + 1)]
    plot = _Plot(labels, (figure for day in days for figure in day[2:] if figure is not None))
    for one in days:
        if one.low is not None or one.high is not None:
            low = plot.bottom if one.low is None else one.low
            high = plot.top if one.high is None else one.high
            plot.box(one.day.toordinal() - first, low, high, BAND, width=1)
    for one in sorted(days, key=lambda one: one.verdict == "failed"):
        if one.value is not None:
            plot.dot(one.day.toordinal() - first, one.value, *_VERDICTS[one.verdict])
    return plot.svg()


def band_plot(days: list[tuple[Any, ...]]) -> str:
    """The same in Markdown. `days` are `(day, verdict, value, baseline, low, high)`."""
    chart = band([JudgedDay(*day[:3], *day[4:]) for day in days])
    picture = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="640" height="{_HEIGHT + 16}">'
        '<rect width="100%" height="100%" fill="white"/>'
        f'<svg x="56" y="8" width="568" overflow="visible">{chart}</svg></svg>'
    )
    encoded = b64encode(picture.encode()).decode()
    return f"![Each day's value against its band](data:image/svg+xml;base64,{encoded})"


class _Plot:
    """Equal columns, one for each label, against a scale that covers zero and all the figures."""

    def __init__(
        self, labels: Sequence[str], figures: Iterable[float], *, is_whole: bool = False
    ) -> None:
        self._labels, self._shapes = labels, list[str]()
        figures = [0, *figures]
        low, span = min(figures), max(figures) - min(figures) or 1
        unit = max(10.0 ** floor(log10(span / 3)), is_whole)
        step = next(unit * n for n in (1, 2, 5, 10) if unit * n * 4 >= span)
        self._ticks = [n * step for n in range(floor(low / step), ceil((low + span) / step) + 1)]
        self.bottom, self.top = self._ticks[0], self._ticks[-1]

    def box(self, column: int, low: float, high: float, colour: str, width: float) -> None:
        height = max(self._y(low) - self._y(high), 1)
        self._shapes.append(
            f'<rect x="{self._x(column + (1 - width) / 2)}" y="{self._y(low) - height:.1f}" '
            f'width="{self._x(width)}" height="{height:.1f}" fill="{colour}" '
            'shape-rendering="crispEdges"/>'
        )

    def dot(self, column: int, value: float, colour: str, radius: float) -> None:
        centre = f'cx="{self._x(column + 0.5)}" cy="{self._y(value)}"'
        self._shapes.append(f'<circle {centre} r="{radius}" fill="{colour}"/>')

    def svg(self) -> str:
        """The scale's labels stand to the left of the picture, which must leave them room."""
        count = len(self._labels)
        axes = [
            f'<line x2="100%" y1="{y}" y2="{y}" stroke="#e4e7ec"/>'
            f'<text x="-8" y="{y + 4}" text-anchor="end">{_abbreviated(tick)}</text>'
            for tick in self._ticks
            for y in [self._y(tick)]
        ]
        ends = {count // 2: (count // 2 + 0.5, "middle")}
        ends |= {0: (0, "start"), count - 1: (count, "end")} if count > 4 else {}
        axes += [
            f'<text x="{self._x(x)}" y="{_HEIGHT - 4}" text-anchor="{anchor}">'
            f"{self._labels[column]}</text>"
            for column, (x, anchor) in ends.items()
        ]
        return (
            f'<svg width="100%" height="{_HEIGHT}" overflow="visible" font-size="12" '
            f'font-family="sans-serif" fill="#5b6472">{"".join(axes + self._shapes)}</svg>'
        )

    def _x(self, column: float) -> str:
        return f"{100 * column / len(self._labels):.3f}%"

    def _y(self, figure: float) -> float:
        share = (figure - self.bottom) / (self.top - self.bottom)
        return round(_BOTTOM - share * (_BOTTOM - _TOP), 1)


def _abbreviated(value: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}"
