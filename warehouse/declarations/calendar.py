"""The days of `dim_date`, its fiscal periods, and the user's own columns."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

from warehouse.declarations.base import Declaration
from warehouse.declarations.fact import Fact
from warehouse.declarations.queries.query import Query
from warehouse.declarations.source import Source
from warehouse.layout import BATCH, FIXED

DIM_DATE = "presentation.dim_date"

_STANDARD = {name: kind for name, kind in FIXED[DIM_DATE].items() if name not in BATCH}
_FISCAL = dict.fromkeys(["fiscal_year", "fiscal_quarter", "fiscal_month"], "INTEGER")
_MOST_YEARS = 500


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CalendarDays(Fact):
    """The current record of each date in a calendar's source. It is loaded as a fact is."""

    prefix = "calendar"


@dataclass(frozen=True, eq=False, kw_only=True)
class Calendar(Declaration):
    """What `dim_date` holds, for `Warehouse(calendar=)`.

    Args:
        start: The first day, which must be given, as a date or as text such as
            `"2020-01-01"`.
        end: The last day, which must be given too. If a fact has a date outside these two,
            `dim_date` grows to reach it.
        fiscal_year_starts: The month in which the fiscal year begins, from 1 to 12. It gives the
            columns `fiscal_year`, `fiscal_quarter` and `fiscal_month`. A fiscal year is named for
            the year in which it ends.
        source: A `Source` or a `Query` with a column `date`, and at most one row for each date.
            Its other columns are added to `dim_date`, and are NULL on the days that it leaves
            out. If it has one of the fiscal columns, that takes the place of the computed one.
    """

    start: date | str | None = None
    end: date | str | None = None
    fiscal_year_starts: int = 1
    source: Source | Query | None = None
    days: CalendarDays | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        first, last = self.span
        if first > last:
            self._refuse(f"start is {first}, which is after end, {last}.")
        if last.year - first.year > _MOST_YEARS:
            self._refuse(f"start and end may be at most {_MOST_YEARS} years apart.")
        month = self.fiscal_year_starts
        if type(month) is not int or not 1 <= month <= 12:
            self._refuse(f"fiscal_year_starts is a month from 1 to 12, and cannot be {month!r}.")
        if self.source is None:
            return
        self._check_kind("source", [self.source], Source, Query)
        if self.source.columns.get("date") != "DATE":
            self._refuse(
                f"{self.source} needs a column 'date' that is declared as a date. If the files "
                "have another name for it, use rename=."
            )
        for name in self.own_columns:
            if name.lower() in _STANDARD or (name.lower() in _FISCAL and name not in _FISCAL):
                self._refuse(
                    f"dim_date has a column {name.lower()!r} already. Leave it out of the schema "
                    f"of {self.source}, or give it another name with rename=."
                )
        self._set("days", CalendarDays("days", self.source, key=["date"]))

    @property
    def span(self) -> tuple[date, date]:
        return self._day("start"), self._day("end")

    @property
    def own_columns(self) -> dict[str, str]:
        columns = self.source.columns if self.source else {}
        return {name: kind for name, kind in columns.items() if name != "date"}

    def _day(self, setting: str) -> date:
        given = getattr(self, setting)
        with suppress(ValueError):
            return date.fromisoformat(str(given))
        self._refuse(f"{setting} takes a date such as '2020-01-01', not {given!r}.")


def date_columns(calendar: Calendar | None) -> dict[str, str]:
    """The columns of `dim_date` that readers see."""
    return _STANDARD | (_FISCAL | calendar.own_columns if calendar else {})
