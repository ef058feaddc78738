"""What all declarations share: how they name themselves and refuse a mistake."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn, Self
from zoneinfo import ZoneInfo

from warehouse.declarations.columns import family
from warehouse.declarations.validation.timezones import suggest_timezone
from warehouse.problems import DeclarationError, suggest


class Declaration:
    """The base of frozen dataclasses that validate in `__post_init__`."""

    def __new__(cls, *args: Any, **settings: Any) -> Self:
        valid = [field.name for field in dataclasses.fields(cls) if field.init]  # type: ignore[arg-type]
        for setting in sorted(settings.keys() - set(valid)):
            label = f"{cls.__name__} {args[0]!r}" if args and type(args[0]) is str else cls.__name__
            raise DeclarationError(f"{label} has no setting {setting!r}. {suggest(setting, valid)}")
        return super().__new__(cls)

    def __str__(self) -> str:
        name = getattr(self, "name", None)
        return type(self).__name__ + (f" {name!r}" if name else "")

    def _refuse(self, fault: str) -> NoReturn:
        raise DeclarationError(f"{self}: {fault}".rstrip())

    def _set(self, setting: str, value: object) -> None:
        object.__setattr__(self, setting, value)

    def _as_tuple(self, *settings: str) -> None:
        """Let each setting be given as one item or as a list."""
        for setting in settings:
            value = getattr(self, setting)
            many = isinstance(value, list | tuple | set | frozenset)
            self._set(setting, () if value is None else tuple(value) if many else (value,))

    def _check_name(self, name: object) -> None:
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
            self._refuse(
                f"{name!r} cannot be a name. Begin with a letter; use letters, digits and _."
            )

    def _check_choice(self, setting: str, value: object, valid: Iterable[object]) -> None:
        if value not in (choices := list(valid)):
            self._refuse(f"{setting} cannot be {value!r}. {suggest(value, choices)}")

    def _check_columns(self, setting: str, names: Iterable[Any], valid: Iterable[str]) -> None:
        columns = list(valid)
        for name in names:
            if name is not None and name not in columns:
                self._refuse(f"{setting} names {name!r}, not a column. {suggest(name, columns)}")

    def _check_kind(self, setting: str, values: Iterable[object], *kinds: type) -> None:
        for value in values:
            if not isinstance(value, kinds):
                wanted = " or ".join(kind.__name__ for kind in kinds)
                shown = value if isinstance(value, Declaration) else repr(value)
                self._refuse(f"{setting} takes a {wanted}, not {shown}.")

    def _check_mappings(self, *settings: str) -> None:
        for setting in settings:
            self._set(setting, getattr(self, setting) or {})
            self._check_kind(setting, [getattr(self, setting)], Mapping)

    def _check_timezone(self, name: str) -> None:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, TypeError, OSError):
            self._refuse(f"{name!r} is not a time zone. {suggest_timezone(name)}")


class HasColumns(Declaration):
    """A source or a table."""

    @property
    def columns(self) -> dict[str, str]:
        """Each column's stored type."""
        raise NotImplementedError

    def check_deletions(self, deleted_when: Mapping[str, object]) -> None:
        """Each column has a value, a list of values, or `...` for any value."""
        self._check_columns("deleted_when", deleted_when, self.columns)
        for name, mark in deleted_when.items():
            if mark is not ...:
                self.check_values("deleted_when", name, mark if isinstance(mark, list) else [mark])

    def check_values(self, setting: str, column: str, values: Iterable[object]) -> None:
        """Refuse values that the column could never equal."""
        kinds = {"text": ["str"], "boolean": ["bool"], "number": ["int", "float", "Decimal"]}
        kind = self.columns[column]
        for value in values:
            if type(value).__name__ not in kinds.get(family(kind), ["date", "datetime"]):
                self._refuse(
                    f"{setting} compares {column!r}, which is {kind}, with {value!r}. "
                    "Give a value of the column's type."
                )
