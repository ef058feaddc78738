"""What the path of a delivery says about its date, and about its place among the others."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from posixpath import basename
from typing import Any

from warehouse.declarations.sources.date_formats import date_in

_YEAR_FIRST = re.compile(
    r"""(?<!\d) ((?:19|20)\d\d)
    (?: (0[1-9]|1[0-2]) (0[1-9]|[12]\d|3[01])?
      | (?:[-_./]|/month=) (0?[1-9]|1[0-2]) (?: (?:[-_./]|/day=) (0?[1-9]|[12]\d|3[01]) )? )
    (?: (?:T|/hour=) ([01]\d|2[0-3]) Z?
      | [-T_ /]? ([01]\d|2[0-3]) [-:_.]? ([0-5]\d) (?: [-:_.]? ([0-5]\d) (?:\.?(\d{3,9}))? )? Z? )?
    (?!\d)""",
    re.VERBOSE,
)
_EXTENSIONS = re.compile(r"(\.[A-Za-z][A-Za-z0-9]*)+$")
_NUMBER = re.compile(r"(\d+)")

Stamp = tuple[object, ...]
"""Sorts the paths of one family."""


@dataclass(frozen=True)
class PathRules:
    """The settings of a source that give meaning to paths."""

    order: str | None = None
    from_path: Mapping[str, str] = field(default_factory=dict)

    def dates(self, path: str) -> Stamp:
        """The dates in a path: the one that `order` describes, or else all that are year first."""
        if self.order in (None, "name", "arrival"):
            return _year_first(path)[1]
        found: datetime | None = date_in(path, self.order or "")
        return (found,) if found else ()

    def moment(self, path: str) -> datetime | None:
        """The last date in a path, with its time, if it names a day."""
        found: Any = (None, *self.dates(path))[-1]
        with suppress(ValueError):
            return datetime(*found[:6]) if isinstance(found, tuple) else found
        return None

    def rank(self, path: str) -> tuple[str, Stamp] | None:
        """The family of paths that this one is sorted among whenever it arrives, and its place."""
        if self.order == "name":
            return "", _split(path)
        if self.order == "arrival" or not (dates := self.dates(path)):
            return None
        return "" if self.order else _year_first(path)[0], dates

    def can_order(self, one: str, other: str) -> bool:
        """Whether the paths alone say which of two deliveries is later."""
        first, second = self.rank(one), self.rank(other)
        if first and second and first[0] == second[0] and first != second:
            return True
        parts = [_split(_EXTENSIONS.sub("", path)) for path in (one, other)]
        differing = [a for a, b in zip(*parts, strict=False) if a != b]
        return len(parts[0]) == len(parts[1]) and [type(a) for a in differing] == [int]

    def is_redated(self, old: str, new: str) -> bool:
        """Whether the new path gives the same records another date."""
        before, now = self.dates(old), self.dates(new)
        return bool(now and not set(before) <= set(now))

    def gives_same_values(self, old: str, new: str) -> bool:
        """Whether `from_path` finds in the new path nothing that contradicts the old."""
        for pattern in self.from_path.values():
            before, now = re.search(pattern, old), re.search(pattern, new)
            if before and now and (before.groups() or before[0]) != (now.groups() or now[0]):
                return False
        return True


def earlier_names(path: str) -> list[str]:
    """What a file may have been called before suffixes were added, as in `1.csv.gz.done`."""
    name = basename(path)
    ends = [found.start() for found in re.finditer(r"[._-]", name) if "." in name[: found.start()]]
    return [name, *(name[:end] for end in reversed(ends))]


def plain_name(path: str) -> str:
    return basename(path).removesuffix(".gz")


def extends(old: str, new: str) -> bool:
    """Whether the new path is the old one, with folders before it or suffixes after it."""
    return f"/{old.removesuffix('.gz')}" in f"/{new}"


@cache
def _year_first(path: str) -> tuple[str, Stamp]:
    """The path without its dates and extensions, and the dates."""
    dates = []
    for found in _YEAR_FIRST.finditer(path):
        *numbers, fraction = found.groups()
        parts = [int(number) for number in numbers if number]
        dates.append((*parts, *[0] * (6 - len(parts)), float(f"0.{fraction or 0}")))
    return _YEAR_FIRST.sub("\0", _EXTENSIONS.sub("", path)), tuple(dates)


def _split(path: str) -> Stamp:
    parts = _NUMBER.split(path.lower())
    return tuple(int(part) if index % 2 else part for index, part in enumerate(parts))
