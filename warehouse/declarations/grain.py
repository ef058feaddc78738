"""The grain of some records: what one is about, and how those about one thing follow each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from warehouse import sql
from warehouse.records import ABSENT, LEFT_OUT


@dataclass(frozen=True)
class Grain:
    key: tuple[str, ...] = ()
    changed_at: tuple[str, ...] = ()
    deleted_when: Mapping[str, object] = field(default_factory=dict)
    duplicates: str = "reject"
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

    def is_marked_deleted(self, alias: str = "r") -> str:
        tests = [
            f"{alias}.{sql.quote(name)} IN ({sql.literals(mark if type(mark) is list else [mark])})"
            for name, mark in self.deleted_when.items()
        ]
        return f"coalesce({' AND '.join(tests)}, FALSE)" if tests else "FALSE"

    def is_deletion(self, alias: str = "r") -> str:
        """Whether a record removes its key: by its mark, or by being left out or absent."""
        is_gone = f"coalesce({alias}.__outcome IN ({sql.literals([LEFT_OUT, ABSENT])}), FALSE)"
        return f"({self.is_marked_deleted(alias)} OR {is_gone})"

    def sequence(self, alias: str = "r", direction: str = "") -> str:
        """Sorts one key's records, which have their place `__at`. A deletion follows a tie."""
        terms = sql.qualified(self.changed_at, alias)
        terms += [self.is_marked_deleted(alias)] if self.changed_at and self.deleted_when else []
        terms += [f"{alias}.__at", f"{alias}._record"]
        return ", ".join(f"{term} {direction}".strip() for term in terms)
