"""The grain of some records: what one is about, and how those about one thing follow each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from warehouse import sql
from warehouse.records import ABSENT, BARE, DELETED, LEFT_OUT

_GONE = (LEFT_OUT, ABSENT, DELETED)
IS_BARE = f"coalesce(contains(r.__omitted, '{BARE}'), FALSE)"


@dataclass(frozen=True)
class Grain:
    key: tuple[str, ...] = ()
    changed_at: tuple[str, ...] = ()
    deleted_when: Mapping[str, object] = field(default_factory=dict)
    duplicates: str = "reject"
    """A table's own setting, or "merge" if its records are partial."""
    is_partial: bool = False
    keep_first: tuple[str, ...] = ()
    is_snapshot: bool = False
    is_dated: bool = False
    """Whether a snapshot's `changed_at` is the date in its path."""
    has_groups: bool = False
    """Whether a delivery restates whole groups of records."""
    ends_at: str | None = None
    drops_overlap: bool = False
    """Whether, without a key, equal records of different files are one event."""

    @property
    def identity(self) -> tuple[str, ...]:
        """Two records that agree on these are about the same change, and the later corrects."""
        return (*self.key, *self.changed_at)

    @property
    def required(self) -> tuple[str, ...]:
        """A record cannot be placed without these. A column that breaks ties may be empty."""
        return (*self.key, *self.changed_at[:1])

    def in_source(self, passed_on: Mapping[str, str]) -> "Grain | None":
        """A Query's grain in the columns of its source, if the SQL passes them on unchanged."""
        if not {*self.identity, *self.deleted_when} <= passed_on.keys():
            return None
        key, changed_at = (
            tuple(passed_on[c] for c in each) for each in (self.key, self.changed_at)
        )
        return Grain(key, changed_at, {passed_on[c]: m for c, m in self.deleted_when.items()})

    def is_marked_deleted(self, alias: str = "r") -> str:
        tests = [
            f"{alias}.{sql.quote(name)} {_is_marked(mark)}"
            for name, mark in self.deleted_when.items()
        ]
        return f"coalesce({' AND '.join(tests)}, FALSE)" if tests else "FALSE"

    def is_deletion(self, alias: str = "r") -> str:
        """Whether a record removes its key: by its mark, or by being left out or absent."""
        is_gone = f"coalesce({alias}.__outcome IN ({sql.literals(_GONE)}), FALSE)"
        return f"({self.is_marked_deleted(alias)} OR {is_gone})"

    def in_file_order(self, alias: str = "r") -> list[str]:
        """Sorts the records of one place. They may come from several versions of its file."""
        return [*[sql.line_of(alias)] * (self.duplicates == "merge"), f"{alias}._record"]

    def sequence(self, alias: str = "r", direction: str = "") -> str:
        """Sorts one key's records, which have their place `__at`. A deletion follows a tie."""
        terms = sql.qualified(self.changed_at, alias)
        terms += [self.is_marked_deleted(alias)] if self.changed_at and self.deleted_when else []
        terms += [f"{alias}.__at", *self.in_file_order(alias)]
        listed = [f"{term} {direction}".strip() for term in terms]
        for tie in range(1, len(self.changed_at)):
            listed[tie] += " NULLS LAST" if direction else " NULLS FIRST"
        return ", ".join(listed)


def _is_marked(mark: object) -> str:
    if mark is ...:
        return "IS NOT NULL"
    return f"IN ({sql.literals(mark if type(mark) is list else [mark])})"
