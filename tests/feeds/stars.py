"""One feed, read by a fact or a dimension, directly or through a Query that changes nothing."""

import datetime as dt
import os

import pytest

from tests.harness import source
from warehouse import Dimension, Fact, Query, Source

FACT = "presentation.fact_sales"
MEMBERS = "presentation.dim_customer WHERE customer_key > 0"
ROUTES = ["direct", "query", "keyed source", "query of keyed source"]
IS_THOROUGH = bool(os.environ.get("THOROUGH_FEEDS"))


def variants(names, values, usually=1):
    """Parametrize with the first few values, or with all if THOROUGH_FEEDS is set."""
    return pytest.mark.parametrize(names, list(values)[: None if IS_THOROUGH else usually])


either_route = variants("route", ROUTES[:2])
every_route = variants("route", ROUTES)


def on(day):
    """The options of a load at noon on a day of 2025, or on a day with its year."""
    return {"now": dt.datetime.fromisoformat(f"{'2025-' * (len(day) == 5)}{day} 12:00")}


def fact(site, columns, route="direct", sources=None, **settings):
    feed, settings = _fed(columns, route, sources or {}, settings)
    site.declare(facts=[Fact("sales", feed, **settings)])


def dimension(site, columns, route="direct", sources=None, **settings):
    feed, settings = _fed(columns, route, sources or {}, settings)
    site.declare([Dimension("customer", feed, **settings)])


def _fed(columns, route, sources, settings):
    settings = {"key": "id", "changed_at": "at"} | settings
    if "keyed source" in route:
        moved = [name for name in ("key", "changed_at", "deleted_when") if name in settings]
        sources = sources | {name: settings[name] for name in moved}
        settings.pop("deleted_when", None)
        if route == "keyed source":
            del settings["changed_at"]
    make = source if isinstance(columns, str) else Source
    feed = make("feed", columns, **{"error_limit": None} | sources)
    return Query("plain", "SELECT * FROM feed", [feed]) if "query" in route else feed, settings


def land(site, name, text):
    """Deliver a file as it is written here, header and all."""
    path = site.project.landing / "feed" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "\n".join(line.strip() for line in text.replace(" / ", "\n").split("\n")) + "\n"
    )
