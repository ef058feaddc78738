"""The date dimension: whole months, around every date that is in use."""

from itertools import pairwise

from warehouse import sql
from warehouse.declarations.fact import Fact
from warehouse.declarations.star import Star
from warehouse.log import clock
from warehouse.log.changes import Changes

_TABLE = "presentation.dim_date"
_LONGEST_GAP = 12
"""Months between two in use are filled in, unless so many that one must be a stray."""

_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"


def extend_calendar(changes: Changes, star: Star) -> None:
    used = [
        f"(SELECT DISTINCT {sql.quote(key)} // 100 AS month, FALSE AS is_there FROM {rows} AS r)"
        for table in star.tables
        if isinstance(table, Fact) and (rows := changes.added_to(f"presentation.{table.table}"))
        for key in table.date_keys
    ]
    there = f"(SELECT DISTINCT date_key // 100 AS month, TRUE AS is_there FROM {_TABLE})"
    found = changes.session.rows(
        f"SELECT * FROM {sql.union([there, *used])} AS months WHERE month > 0"
    )
    present = {_index(month) for month, is_there in found if is_there}
    wanted = {_index(month) for month, _ in found} | {
        changes.today.year * 12 + changes.today.month - 1
    }
    for before, after in pairwise(sorted(wanted)):
        wanted |= set(range(before, after)) if after - before <= _LONGEST_GAP else set()
    firsts = [(f"{index // 12:04}-{index % 12 + 1:02}-01",) for index in sorted(wanted - present)]
    if not firsts:
        return
    days = f"""(
        SELECT CAST(first + INTERVAL (ahead) DAY AS DATE) AS d, first
        FROM {sql.values({"first": "DATE"}, firsts)} AS months
        CROSS JOIN {sql.values({"ahead": "INTEGER"}, [(n,) for n in range(31)])} AS offsets
    ) AS days WHERE month(d) = month(first)"""
    attributes = {
        "date_key": clock.date_key("d"),
        "date": "d",
        "year": "year(d)",
        "quarter": "quarter(d)",
        "month": "month(d)",
        "month_name": sql.mapped("month(d)", enumerate(_MONTHS.split(), 1)),
        "day": "day(d)",
        "day_of_year": "dayofyear(d)",
        "day_of_week": "isodow(d)",
        "day_name": sql.mapped("isodow(d)", enumerate(_DAYS.split(), 1)),
        "iso_year": "isoyear(d)",
        "iso_week": "week(d)",
        "is_weekend": "isodow(d) >= 6",
    }
    changes.add(_TABLE, attributes, days)


def _index(month: int) -> int:
    """From yyyymm to a count of months."""
    return month // 100 * 12 + month % 100 - 1
