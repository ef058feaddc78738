"""Choose each column's type. What could be read in two ways, or would be altered, stays text."""

import re
from contextlib import suppress
from datetime import datetime

import polars as pl

from warehouse.scaffold import names
from warehouse.scaffold.profiling.tally import (
    BOOLEAN,
    CLOCK,
    DAY_FIRST,
    FORMS,
    INTEGERS,
    MONTH_FIRST,
    NUMBERS,
    Tally,
)
from warehouse.scaffold.proposal import Column, Hints, Proposal
from warehouse.screening.types.kind import Kind

MONEY = pl.Decimal(18, 2)
_MONEY_WHOLE = 16
_FEW_PLACES, _FRACTION = 4, pl.Decimal(18, 6)
"""A fraction with so few places is kept exactly, with room for more in a later file."""
_MOST_DIGITS = 38
_MOST_PLACES = 9
"""An amount with more places than this came from a float."""


def is_few(count: int, total: int) -> bool:
    """Whether these are exceptions: one in ten alone, or several up to one in twenty."""
    return count * (10 if count == 1 else 20) <= total


def choose_types(table: Proposal, tallies: dict[Column, Tally], hints: Hints) -> None:
    """What one column proves about the decimal mark or the order of a date holds for the others."""
    amounts = [tally for column, tally in tallies.items() if not _is_code(column)]
    marks = {mark for tally in amounts if (mark := _proven_mark(tally))}
    mark = min(marks, key=".,".index, default=hints.decimal)
    orders = {forms[0] in DAY_FIRST for t in tallies.values() if len(forms := _best_forms(t)) == 1}
    for column, tally in tallies.items():
        kind = tally.values and (
            _as_time(column, tally, orders, hints)
            or _as_boolean(column, tally)
            or _as_number(column, tally, mark, table.outline.separator)
        )
        column.nullable = bool(tally.empty or not tally.values or (kind and tally.spelled_null))
        if kind and (reading := tally.readings[kind]).missed:
            column.is_dirty = True
            column.note = (
                f"{reading.missed:,} of {tally.values:,} values cannot be read, such as "
                f"{_shown(reading.example)}. They load as NULL and are flagged; "
                "`warehouse errors` keeps their text."
            )
        elif not kind and tally.spelled_null and not column.note:
            column.note = "NA, N/A or NULL stays text here. If it means no value, set nulls=."
        if column.dtype.is_numeric() and mark and _needs(mark, tally, table.outline.separator):
            table.decimal = mark
    if table.decimal:
        table.notes.append(f"Some numbers can be read only with decimal={mark!r}.")


def _is_code(column: Column) -> bool:
    return column.is_identifier or bool(names.LABEL.search(column.name))


def _fits(tally: Tally, kind: Kind) -> bool:
    return is_few(tally.missed(kind), tally.values)


def _proven_mark(tally: Tally) -> str | None:
    point, comma = tally.missed(NUMBERS["."]), tally.missed(NUMBERS[","])
    mark = "." if point < comma else ","
    return mark if point != comma and _fits(tally, NUMBERS[mark]) else None


def _needs(mark: str, tally: Tally, separator: str | None) -> bool:
    is_marked = (mark == "," or separator == ";") and _has_points(tally)
    return is_marked or tally.missed(NUMBERS[mark]) < tally.missed(NUMBERS[None])


def _has_points(tally: Tally) -> bool:
    return tally.digits["."].places > 0


def _best_forms(tally: Tally) -> list[str]:
    """The formats that read most of a column of dates, if it needs one."""
    least = min(tally.missed(tally.instants[form]) for form in FORMS)
    if least == tally.missed(tally.instants[None]) or not is_few(least, tally.values):
        return []
    return [
        form for form in (*DAY_FIRST, *MONTH_FIRST) if tally.missed(tally.instants[form]) == least
    ]


def _as_time(column: Column, tally: Tally, orders: set[bool], hints: Hints) -> Kind | None:
    if tally.shapes["digits"] and not names.DAY.search(column.name):
        return None
    if not tally.missed(CLOCK):
        column.dtype = CLOCK.dtype
        return CLOCK
    forms = _best_forms(tally)
    if len(forms) > 1 and len(orders) == 1:
        forms = [form for form in forms if (form in DAY_FIRST) in orders]
    given = [
        form
        for form in hints.date_formats
        if _fits(tally, tally.instants[form])
        and tally.missed(tally.instants[form]) < tally.missed(tally.instants[None])
    ]
    if len(forms := given[:1] if len(forms) != 1 and given else forms) > 1:
        _doubt_date(column, tally.example, forms)
        return None
    form = forms[0] if forms else None
    is_day = not tally.shapes["clock"] and tally.missed(tally.dates[form]) == tally.missed(
        tally.instants[form]
    )
    kind = tally.dates[form] if is_day else tally.instants[form]
    reading = tally.readings[kind]
    if reading.shapes["dated"] and (_fits(tally, kind) or tally.is_mostly("dated")):
        _doubt_date(column, reading.example, _short_forms(reading.example))
    if reading.shapes["dated"] or not _fits(tally, kind):
        return None
    column.dtype, column.date_format = kind.dtype, form
    if form and form not in given:
        column.note = f"Read as {form}: some dates in this source fit no other order."
    return kind


def _doubt_date(column: Column, example: str, forms: list[str]) -> None:
    options = " or ".join(f"--date-format '{form}'" for form in forms) or "--date-format"
    advice = f"To make it a date, run init again with {options}."
    if re.search(r"\.[0-9]{7}", example):
        advice = "It is finer than a microsecond: declare it a datetime, and list it in round=."
    column.may_be = "date"
    column.note = f"Text, since {_shown(example)} cannot be read for sure. {advice}"


def _short_forms(example: str) -> list[str]:
    """The formats with a two-digit year in which this date could be written."""
    forms, mark = [], re.findall("[-/.]|$", example)[0]
    for order in ("dmy", "mdy", "ymd", "dby"):
        with suppress(ValueError):
            form = mark.join(f"%{part}" for part in order)
            datetime.strptime(re.split("[ T](?=[0-9])", example)[0], form)
            forms.append(form)
    return forms


def _as_boolean(column: Column, tally: Tally) -> Kind | None:
    """A column of only `F`, or only `NO`, is as likely a sex or a country."""
    is_sure = tally.shapes["truth"] or (tally.shapes["yes"] and tally.shapes["no"])
    if tally.missed(BOOLEAN) or not is_sure or _is_code(column):
        return None
    column.dtype = BOOLEAN.dtype
    return BOOLEAN


def _as_number(
    column: Column, tally: Tally, mark: str | None, separator: str | None
) -> Kind | None:
    least = min(map(tally.missed, NUMBERS.values()))
    if column.note or names.LABEL.search(column.name):
        return None
    if not is_few(least, tally.values):
        if tally.is_mostly("figure") and not column.is_identifier:
            column.may_be, example = "number", _shown(tally.readings[NUMBERS[mark]].example)
            column.note = f"Text, since {example} is not a plain number. A Query can convert it."
        return None
    if tally.shapes["padded"]:
        column.note = "Text, to keep its leading zeros or signs."
        return None
    if column.is_identifier:
        is_marked = tally.digits["."].places > 1  # `42.0` is how a data frame writes 42.
        if tally.missed(INTEGERS[None]) or tally.shapes["exponent"] or is_marked:
            return None
        column.dtype = pl.Int64()
        return INTEGERS[None]
    kind = NUMBERS[mark]
    reading = tally.readings[kind]
    may_group = not mark and _has_points(tally)
    if reading.missed > least or reading.shapes["figure"] or (may_group and separator == ";"):
        column.may_be = "number"
        column.note = (
            f"Text, since {_shown(reading.example or tally.example)} cannot be read for sure. To "
            "make it a number, run init again with --decimal ',' or --decimal '.'."
        )
        return None
    if (dtype := _number_type(column, tally, mark)) is None:
        column.note = "Text, since no type of number holds all its digits."
        return None
    if may_group and separator:
        column.note = "If its point marks thousands, run init again with --decimal ','."
    column.dtype = dtype
    return kind


def _number_type(column: Column, tally: Tally, mark: str | None) -> pl.DataType | None:
    digits, given = tally.digits[mark or "."], column.given
    is_money = digits.are_cents or names.MONEY.search(column.name)
    if given and given.is_float() and digits.suit_float:
        return pl.Float64()
    if tally.shapes["exponent"]:
        return pl.Float64() if digits.suit_float else None
    if not digits.places and tally.missed(INTEGERS[mark]) == tally.missed(NUMBERS[mark]):
        return MONEY if is_money and digits.whole <= _MONEY_WHOLE else pl.Int64()
    is_exact = is_money or (given and given.is_decimal())
    if is_exact and digits.places <= MONEY.scale and digits.whole <= _MONEY_WHOLE:
        return MONEY
    if 0 < digits.places <= _FEW_PLACES and digits.whole <= _FRACTION.precision - _FRACTION.scale:
        return _FRACTION
    if digits.suit_float and digits.places and not (is_exact and digits.places <= _MOST_PLACES):
        return pl.Float64()
    fits = digits.whole + digits.places <= _MOST_DIGITS
    return pl.Decimal(_MOST_DIGITS, digits.places) if fits else None


def _shown(value: str) -> str:
    return repr(value[:40])
