"""Fill the report's template. Jinja escapes everything that goes into it."""

from collections import Counter
from datetime import date, datetime, timedelta

from jinja2 import Environment, PackageLoader, StrictUndefined

from warehouse.engines.base import Reader
from warehouse.report import charts
from warehouse.report.answers import Trend, answers
from warehouse.report.search import SEVERITIES

_MONTHS_SHOWN = 60


def render(reader: Reader) -> str:
    found = answers(reader)
    environment = Environment(
        loader=PackageLoader("warehouse.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": "{:,}".format,
        "count_of": lambda count, noun: f"{count:,} {noun}{'s' * (count != 1)}",
        "percent": _percent,
        "time": "{:%Y-%m-%d %H:%M} UTC".format,
        "age": lambda since: _age(since, found["now"]),
        "describe": charts.describe,
        "band_chart": charts.band,
    }
    environment.globals |= {"SEVERITIES": SEVERITIES, "COLOURS": charts.COLOURS}
    return environment.get_template("report.html").render(
        found, trend_charts=_trend_charts(found["trend"])
    )


def _trend_charts(trend: Trend) -> dict[str, charts.Chart]:
    """Fatal events are drawn apart, because the others often outnumber them many times."""
    parts = {
        "Fatal events": {"Fatal": trend.events["Fatal"]},
        "Other events": {severity: trend.events[severity] for severity in SEVERITIES[1:]},
    }
    drawn = {
        f"{name} by day": charts.bars(trend.days, part, "%b %d") for name, part in parts.items()
    }
    if trend.first < trend.days[0]:
        months = [trend.last.replace(day=1)]
        while months[0] > trend.first and len(months) < _MONTHS_SHOWN:
            months.insert(0, (months[0] - timedelta(1)).replace(day=1))
        for name, part in parts.items():
            monthly = {severity: _by_month(counted) for severity, counted in part.items()}
            drawn[f"{name} by month"] = charts.bars(months, monthly, "%b %Y")
    return drawn


def _by_month(daily: Counter[date]) -> Counter[date]:
    monthly: Counter[date] = Counter()
    for day, count in daily.items():
        monthly[day.replace(day=1)] += count
    return monthly


def _percent(share: float | None) -> str:
    """Some is never rounded to none, nor most to all."""
    if not share or share == 1:
        return f"{share or 0:.0%}"
    return "<0.1%" if share < 0.001 else ">99.9%" if share > 0.999 else f"{share:.1%}"


def _age(since: datetime, now: datetime) -> str:
    hours = (now - since) // timedelta(hours=1)
    if hours < 2:
        return "under an hour" if hours < 1 else "1 hour"
    return f"{hours} hours" if hours < 48 else f"{hours // 24:,} days"
