"""A rule's daily values against its band, as a picture that Dagster's Markdown can show."""

from base64 import b64encode
from typing import Any

_WIDTH, _HEIGHT, _LEFT, _MARGIN = 640, 180, 80, 20
_COLOURS = {"passed": "#2a78d6", "failed": "#d03b3b", "not judged": "#898781"}


def band_plot(days: list[tuple[Any, ...]]) -> str:
    """`days` are `(day, verdict, value, baseline, low, high)`, in order."""
    figures = [0, *(figure for day in days for figure in day[2:] if figure is not None)]
    bottom, top = min(figures), max(figures) or 1
    step = (_WIDTH - _LEFT - _MARGIN) / len(days)

    def y(figure: float) -> float:
        return round(_MARGIN + (top - figure) / (top - bottom) * (_HEIGHT - 2.5 * _MARGIN), 1)

    shapes = []
    for number, (_, verdict, value, _, low, high) in enumerate(days):
        x = round(_LEFT + number * step, 1)
        if low is not None or high is not None:
            upper, lower = y(top if high is None else high), y(bottom if low is None else low)
            size = f'width="{step:.1f}" height="{lower - upper:.1f}"'
            shapes.append(f'<rect x="{x}" y="{upper}" {size} fill="#dbe8f8"/>')
        if value is not None:
            centre = f'cx="{x + step / 2:.1f}" cy="{y(value)}"'
            shapes.append(f'<circle {centre} r="3" fill="{_COLOURS[verdict]}"/>')
    labels = [
        (_LEFT - 8, y(top) + 4, "end", f"{top:,.6g}"),
        (_LEFT - 8, y(bottom) + 4, "end", f"{bottom:,.6g}"),
        (_LEFT, _HEIGHT - 8, "start", days[0][0]),
        (_WIDTH - _MARGIN, _HEIGHT - 8, "end", days[-1][0]),
    ]
    shapes += [
        f'<text x="{x}" y="{y}" text-anchor="{end}">{text}</text>' for x, y, end, text in labels
    ]
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" '
        'font-family="sans-serif" font-size="12" fill="#52514e">'
        f'<rect width="100%" height="100%" fill="white"/>{"".join(shapes)}</svg>'
    )
    encoded = b64encode(svg.encode()).decode()
    return f"![Each day's value against its band](data:image/svg+xml;base64,{encoded})"
