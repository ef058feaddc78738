"""The templates that the report and the steward's page share. Jinja escapes what goes in."""

from datetime import datetime
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context

from warehouse.report import charts, words


@cache
def templates(*packages: str) -> Environment:
    """The report's own templates, and those of these other packages."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, "warehouse.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": "{:,}".format,
        "count_of": words.count_of,
        "plain": words.plain,
        "percent": words.percent,
        "time": "{:%Y-%m-%d %H:%M} UTC".format,
        "age": _age,
        "against_band": words.against_band,
    }
    environment.globals |= {"charts": charts, "EFFECTS": words.EFFECTS}
    return environment


@pass_context
def _age(context: Context, since: datetime) -> str:
    return words.age(since, context["now"])
