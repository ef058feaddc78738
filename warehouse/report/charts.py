"""Draw the report's charts with Matplotlib. They hold dates and numbers, never a user's text."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from io import BytesIO
from math import ceil, nan
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from warehouse.report.answers import JudgedDay

COLOURS = {"Fatal": "#d03b3b", "Warning": "#e9a23b", "Informational": "#8fb4e3"}
_VERDICTS = {"passed": ("#2a78d6", 2.5), "not judged": ("#a3a8b0", 2.5), "failed": ("#d03b3b", 6)}
_LEFT, _RIGHT = 0.1, 0.02
"""The margins, as shares of the width."""

_STYLE = {
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.edgecolor": "#c9cdd3",
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#eceef1",
    "xtick.color": "#c9cdd3",
    "xtick.labelcolor": "#5f6672",
    "ytick.labelcolor": "#5f6672",
    "ytick.left": False,
}


class Chart(NamedTuple):
    source: str
    """An SVG image, as a data URI."""
    tips: list[str]
    """What to say of each of its equal columns."""
    margins: tuple[float, float] = (_LEFT, _RIGHT)


def figure_text(value: float) -> str:
    return f"{value:,.{4 if abs(value) < 10 else 2}f}".rstrip("0").rstrip(".")


@mpl.rc_context(_STYLE)  # type: ignore[arg-type]
def bars(periods: Sequence[date], counts: Mapping[str, Mapping[date, int]], form: str) -> Chart:
    """Events in each period, stacked by severity. `form` is how a period is written."""
    axes = _axes(periods, form)
    tops = [0] * len(periods)
    for severity, counted in counts.items():
        boxes = []
        for x, period in enumerate(periods):
            low, tops[x] = tops[x], tops[x] + counted[period]
            if tops[x] > low:
                boxes.append((x, low, tops[x]))
        _fill(axes, boxes, 0.8, COLOURS[severity])
    tips = [
        f"{period:{form}}: " + ", ".join(f"{n[period]:,} {name}" for name, n in counts.items())
        for period in periods
    ]
    return Chart(_finish(axes, 0, max(*tops, 1), whole=True), tips)


@mpl.rc_context(_STYLE)  # type: ignore[arg-type]
def band(judged: Sequence[JudgedDay]) -> Chart:
    """Each day's value, over the band that it had to stay within."""
    first, by_day = judged[0].day, {one.day: one for one in judged}
    days = [first + timedelta(n) for n in range((judged[-1].day - first).days + 1)]
    figures = [0, *(figure for one in judged for figure in one[2:] if figure is not None)]
    bottom, top = min(figures), max(figures)
    top = top if top > bottom else 1
    axes = _axes(days, "%b %d")
    boxes = []
    for one in judged:
        if one.low is not None or one.high is not None:
            x = (one.day - first).days
            low = bottom if one.low is None else one.low
            high = top + (top - bottom) if one.high is None else one.high
            boxes.append((x, low, high))
    _fill(axes, boxes, 1, "#e0ecfa")
    valued = {one.day: one.value for one in judged if one.value is not None}
    axes.plot([valued.get(day, nan) for day in days], color="#9db4d0", linewidth=0.8)
    for verdict, (colour, size) in _VERDICTS.items():
        marked = [day for day in valued if by_day[day].verdict == verdict]
        points = [(day - first).days for day in marked], [valued[day] for day in marked]
        axes.plot(*points, "o", color=colour, markersize=size, markeredgewidth=0.5, clip_on=False)
    tips = [f"{day}: {describe(by_day[day]) if day in by_day else 'not judged'}" for day in days]
    return Chart(_finish(axes, bottom, top, whole=top > 3), tips)


def describe(judged: JudgedDay) -> str:
    value, low, high = (None if figure is None else figure_text(figure) for figure in judged[2:])
    if judged.verdict == "not judged":
        return f"{value}, not judged" if value else "not judged"
    value = value or "the value of one row"
    if not (low or high):
        return f"{value}, against the value of one row"
    limits = f"{low} to {high}" if low and high else f"at least {low}" if low else f"below {high}"
    return f"{value}, expected {limits}"


def _axes(periods: Sequence[date], form: str) -> Axes:
    axes = Figure(figsize=(5.4, 1.6)).add_axes((_LEFT, 0.16, 1 - _LEFT - _RIGHT, 0.78))
    step = ceil(len(periods) / 5)
    ticks = range(len(periods) - 1 - len(periods) // 14, -1, -step)
    axes.set_xticks(ticks, [f"{periods[tick]:{form}}" for tick in ticks])
    axes.set_xlim(-0.5, len(periods) - 0.5)
    return axes


def _fill(axes: Axes, boxes: Sequence[tuple[int, float, float]], width: float, colour: str) -> None:
    """Boxes, each `(x, low, high)`, as one path: that is small, and shows no seams."""
    half = width / 2
    corners = [
        [(x - half, low), (x - half, high), (x + half, high), (x + half, low)]
        for x, low, high in boxes
    ]
    if corners:
        path = Path.make_compound_path_from_polys(np.array(corners))
        axes.add_artist(PathPatch(path, facecolor=colour, linewidth=0))


def _finish(axes: Axes, bottom: float, top: float, *, whole: bool) -> str:
    room = (top - bottom) * 0.06
    axes.set_ylim(bottom - room * (bottom < 0), top + room)
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=whole))
    axes.yaxis.set_major_formatter(lambda value, _: _abbreviated(value))
    image = BytesIO()
    figure = axes.get_figure(root=True)
    assert figure
    figure.savefig(image, format="svg", metadata={"Date": None}, transparent=True)
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"


def _abbreviated(value: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}"
