"""Refuse a file whose dates fit only with day and month the other way round.

Read one by one, `31/01/2025` would be rejected, while `03/02/2025` would load as a wrong day.
"""

import re
from functools import cache

import polars as pl

from warehouse.declarations.columns import TIMES
from warehouse.declarations.source import Source
from warehouse.declarations.sources.date_formats import DOTTED, day_part, pattern
from warehouse.sources.chunks import LINE, UnreadableFile

_MONTH, _NO_MONTH = "(?:0?[1-9]|1[0-2])", "(?:1[3-9]|2[0-9]|3[01])"
_SAMPLE = 500


class DateOrder:
    """Looks at one file, chunk by chunk, until a date proves each format right."""

    def __init__(self, source: Source) -> None:
        self._forms = {name: source.format_of(name) for name in source.columns}
        self._open: dict[str, list[str]] = {}
        for name, sql in source.columns.items():
            if sql in TIMES:
                self._open.setdefault(_two_way(self._forms[name]), []).append(name)
        self._against: dict[str, tuple[int, str]] = {}
        self._misread: set[str] = set()

    def see(self, records: pl.DataFrame) -> None:
        for form, names in [*self._open.items()]:
            given = (records.get_column(name) for name in names if name in records.columns)
            if any(self._proves(form, c, records) for c in given if c.dtype == pl.String):
                del self._open[form]

    def check(self) -> None:
        """To be called at the file's end."""
        for form, (line, name) in self._against.items():
            if form in self._open and form in self._misread:
                declared = self._forms[name]
                whole = declared if declared and day_part(declared) == form else form
                other = re.sub("%(-?)([dm])", lambda m: f"%{m[1]}{'dm'[m[2] == 'd']}", whole)
                raise UnreadableFile(
                    f"Its dates are read as {whole!r}, but this one fits only {other!r}, and none "
                    f"fits only {whole!r}. Others would load with day and month swapped. "
                    f"Set date_format={other!r}, or mend this date if it is a mistake.",
                    reason="WrongType",
                    line=line,
                    column=name,
                )

    def _proves(self, form: str, texts: pl.Series, records: pl.DataFrame) -> bool:
        """Whether some date fits only as it is read. If none does, note what the others show."""
        either, proof, against, differs = _patterns(form)
        if form == DOTTED:  # Most files have no such dates, and their first values show that.
            sample = texts.drop_nulls() if texts.has_nulls() else texts
            if not any(re.match(either, text) for text in sample.head(20).to_list()):
                return False
        spread = [texts.gather_every(len(texts) // _SAMPLE)] if len(texts) > _SAMPLE else []
        if any(part.str.contains(proof).any() for part in (*spread, texts)):
            return True
        if form not in self._against and (found := texts.str.contains(against)).any():
            self._against[form] = records[LINE].filter(found)[0], texts.name
        if form not in self._misread and texts.str.contains(differs).any():
            self._misread.add(form)
        return False


def _two_way(declared: str | None) -> str:
    """The format of a column's dates that could have day and month the other way round."""
    day = day_part(declared or "")
    return day if "%d" in day and "%m" in day and not re.match("%Y.*%m.*%d", day) else DOTTED


@cache
def _patterns(form: str) -> tuple[str, str, str, str]:
    """Any date; one that fits only so; one that fits only swapped; one that swapping changes."""

    def dates(*fields: tuple[str, str]) -> str:
        choices = "|".join(pattern(form, {"%d": day, "%m": month}) for day, month in fields)
        return rf"^\s*(?:{choices})(?:[^0-9]|$)"

    def months(numbers: set[int]) -> str:
        return f"(?:{'|'.join(f'0?{n}' for n in sorted(numbers))})"

    year, figure = set(range(1, 13)), "[0-9]{1,2}"
    return (
        dates((figure, figure)),
        dates((_NO_MONTH, _MONTH)),
        dates((_MONTH, _NO_MONTH)),
        dates(*((months({n}), months(year - {n})) for n in year)),
    )
