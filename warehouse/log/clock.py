"""SQL that turns the warehouse's local days into UTC instants, and back."""

from datetime import date
from functools import cache, partial

import polars as pl

from warehouse import sql

BEGINNING = "CAST('0001-01-01 00:00:00' AS TIMESTAMP)"
END = "CAST('9999-12-31 00:00:00' AS TIMESTAMP)"
LATEST = "CAST('9999-12-30 00:00:00' AS TIMESTAMP)"
"""The last instant at which a version can begin."""


def instant(expression: str, kind: str, timezone: str) -> str:
    """A date or timestamp as a UTC timestamp. A date stands for the start of that local day."""
    stamp = f"CAST({expression} AS TIMESTAMP)"
    if kind != "DATE" or timezone == "UTC":
        return stamp
    start = sql.in_zone(stamp, "UTC", timezone)
    if not (days := _beginning_twice(timezone)):
        return start
    just_before = sql.in_zone(f"{stamp} - INTERVAL '1' SECOND", "UTC", timezone)
    return f"""
        CASE WHEN {expression} IN ({sql.literals(days)}) THEN {just_before} + INTERVAL '1' SECOND
             ELSE {start} END
    """


def local_day(expression: str, kind: str, timezone: str) -> str:
    """The day, in the warehouse's time zone, of a date or a UTC timestamp."""
    if kind == "DATE" or timezone == "UTC":
        return f"CAST({expression} AS DATE)"
    return f"CAST({sql.in_zone(expression, timezone, 'UTC')} AS DATE)"


def date_key(day: str) -> str:
    return f"CAST(coalesce(year({day}) * 10000 + month({day}) * 100 + day({day}), -1) AS INTEGER)"


@cache
def _beginning_twice(timezone: str) -> list[date]:
    """The days whose first hour is repeated, as in Havana. DuckDB would take the second."""
    days = pl.date_range(date(1900, 1, 1), date(2100, 1, 1), eager=True)
    in_zone = partial(days.cast(pl.Datetime).dt.replace_time_zone, timezone, non_existent="null")
    return days.filter(in_zone(ambiguous="earliest") < in_zone(ambiguous="latest")).to_list()
