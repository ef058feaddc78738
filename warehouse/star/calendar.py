"""The date dimension: the days of the calendar, and the months around every date that is in use."""

from calendar import monthrange
from collections.abc import Iterable
from datetime import date
from itertools import pairwise

from warehouse import sql
from warehouse.declarations.calendar import DIM_DATE, Calendar, date_columns
from warehouse.declarations.fact import Fact
from warehouse.declarations.star import Star
from warehouse.log import clock
from warehouse.log.changes import Changes
from warehouse.log.relation import Relation

_LONGEST_GAP, _LONGEST_GAP_IN_CALENDAR = 12, 1200
"""Months between two in use are filled in, unless so many that one must be a stray."""

_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"

_ATTRIBUTES = {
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


def extend_calendar(changes: Changes, star: Star) -> None:
    if star.calendar:
        _derive(changes, star.calendar)
        return
    used = [
        f"(SELECT DISTINCT {sql.quote(key)} // 100 AS month, 0 AS days FROM {rows} AS r)"
        for table in star.tables
        if isinstance(table, Fact) and (rows := changes.added_to(f"presentation.{table.table}"))
        for key in table.date_keys
    ]
    there = f"(SELECT date_key // 100 AS month, count(*) AS days FROM {DIM_DATE} GROUP BY 1)"
    found = changes.session.rows(
        f"SELECT * FROM {sql.union([there, *used])} AS months WHERE month > 0"
    )
    # A calendar that was declared earlier may have begun or ended within a month.
    whole = {_index(month) for month, days in found if days == monthrange(*divmod(month, 100))[1]}
    wanted = {_index(month) for month, _ in found} | {_index(_key(changes.today) // 100)}
    if missing := _filled(wanted, _LONGEST_GAP) - whole:
        days = _days_of(changes, missing).select(sql.selecting(_ATTRIBUTES))
        changes.copy(DIM_DATE, days.unmatched(changes.table(DIM_DATE), ["date_key"]), _ATTRIBUTES)


def _derive(changes: Changes, calendar: Calendar) -> None:
    """The table is small, so it is derived whole, and the rows that differ are replaced."""
    columns, before = date_columns(calendar), calendar.fiscal_year_starts - 1
    passed = f"((month(d) + {11 - before}) % 12)"
    values = _ATTRIBUTES | {
        "fiscal_year": f"year(d) + CASE WHEN month(d) > {before or 12} THEN 1 ELSE 0 END",
        "fiscal_quarter": f"{passed} // 3 + 1",
        "fiscal_month": f"{passed} + 1",
    }
    origin = f"{_wanted_days(changes, calendar).select(sql.selecting(values))} AS days"
    if calendar.days:
        origin += f" LEFT JOIN presentation.{calendar.days.table} AS own"
        origin += f" ON {sql.equal('own', 'days', ['date'])}"
    sides = dict.fromkeys(columns, "days") | dict.fromkeys(calendar.own_columns, "own")
    typed = {c: f"CAST({sides[c]}.{sql.quote(c)} AS {kind})" for c, kind in columns.items()}
    wanted = changes.scratch("days", f"SELECT {sql.selecting(typed)} FROM {origin}")
    same = changes.scratch(
        "same",
        f"""
        SELECT w.date_key FROM {wanted} AS w JOIN {DIM_DATE} AS s ON s.date_key = w.date_key
        WHERE {sql.alike("w", "s", columns)}
        """,
    )
    is_stale = f"date_key > 0 AND date_key NOT IN (SELECT date_key FROM {same})"
    changes.retire(DIM_DATE, is_stale, "changed")
    if same.count < wanted.count:
        changes.copy(DIM_DATE, wanted.unmatched(same, ["date_key"]), columns)


def _wanted_days(changes: Changes, calendar: Calendar) -> Relation:
    """From start to end, and on to the far end of the month of each date outside those."""
    first, last = map(_key, calendar.span)
    outside = [
        f"""(
            SELECT DISTINCT {key} AS date_key FROM presentation.{table}
            WHERE {key} > 0 AND ({key} < {first} OR {key} > {last})
        )"""
        for table, shape in changes.state.shapes.items()
        for key in sql.qualified(shape["dates"])
    ]
    ends = f"SELECT min(date_key), max(date_key) FROM {sql.union(outside)} AS used"
    found = changes.session.rows(f"{ends} GROUP BY date_key // 100") if outside else []
    used = {key for pair in found for key in pair}
    months = set(range(_index(first // 100), _index(last // 100) + 1))
    months = _filled(months | {_index(key // 100) for key in used}, _LONGEST_GAP_IN_CALENDAR)
    low = first if min([first, *used]) == first else 0
    high = last if max([last, *used]) == last else _key(date.max)
    return _days_of(changes, months).where(f"{clock.date_key('d')} BETWEEN {low} AND {high}")


def _filled(months: set[int], longest_gap: int) -> set[int]:
    gaps = (range(*pair) for pair in pairwise(sorted(months)))
    return months.union(*(gap for gap in gaps if len(gap) <= longest_gap))


def _days_of(changes: Changes, months: Iterable[int]) -> Relation:
    """Each day `d` of these months."""
    firsts = [date(index // 12, index % 12 + 1, 1) for index in sorted(months)]
    lengths = [(first, monthrange(first.year, first.month)[1]) for first in firsts]
    days = f"""(
        SELECT CAST(first + INTERVAL (ahead) DAY AS DATE) AS d
        FROM {changes.listed({"first": "DATE", "days": "INTEGER"}, lengths)} AS months
        CROSS JOIN {sql.values({"ahead": "INTEGER"}, [(n,) for n in range(31)])} AS offsets
        WHERE ahead < days
    )"""
    return Relation(days, 31 * len(firsts))


def _key(day: date) -> int:
    return day.year * 10_000 + day.month * 100 + day.day


def _index(month: int) -> int:
    """From yyyymm to a count of months."""
    return month // 100 * 12 + month % 100 - 1
