"""What dimensions, facts and bridges have in common."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import ClassVar, Literal

from warehouse.declarations.base import HasColumns
from warehouse.declarations.columns import TIMES, family, name_fault
from warehouse.declarations.errors import ErrorConfiguration
from warehouse.declarations.grain import Grain
from warehouse.declarations.queries.query import Query
from warehouse.declarations.reference import Reference, bound_to
from warehouse.declarations.rules import NotFuture, NullShare, Rule, VolumeRule
from warehouse.declarations.source import Source
from warehouse.layout import TRAIL
from warehouse.records import DELETED

MOST_SCREENS = 60
"""A row's screens are gathered as the bits of one integer."""


@dataclass(frozen=True, eq=False, repr=False)
class Table(HasColumns):
    prefix: ClassVar[str]

    name: str
    source: Source | Query
    key: Sequence[str] = ()
    _: KW_ONLY
    changed_at: str | Sequence[str] | None = None
    partial: bool = False
    deleted_when: Mapping[str, object] = field(default_factory=dict)
    duplicates: Literal["reject", "halt", "first", "last"] = "reject"
    references: Sequence[Reference] = ()
    rules: Sequence[Rule] = ()
    errors: ErrorConfiguration | None = None

    def __post_init__(self) -> None:
        self._check_name(self.name)
        self._check_kind("source", [self.source], Source, Query)
        self._as_tuple("key", "references", "rules")
        self._check_mappings("deleted_when")
        self._follow_source()
        self._check_columns("key", self.key, self.columns)
        self._check_columns("changed_at", self.order_columns, self.columns)
        self._check_choice("partial", self.partial, [True, False])
        self._check_choice("duplicates", self.duplicates, ["reject", "halt", "first", "last"])
        self._check_kind("errors", filter(None, [self.errors]), ErrorConfiguration)
        self._check_kind("references", self.references, Reference)
        self.check_deletions(self.deleted_when)
        self._check_rules()
        self._set("references", bound_to(self, self.references))
        self._check_own()
        self._check_layout()
        for reference in self.references:
            for column in self.placing_columns.intersection(reference.personal):
                self._refuse(
                    f"personal of the {reference} names {column!r}, which a row needs for its key, "
                    "its date or another reference. Take it out of personal."
                )

    def __repr__(self) -> str:
        return f"<{self}>"

    @property
    def table(self) -> str:
        return f"{self.prefix}_{self.name}"

    @property
    def columns(self) -> dict[str, str]:
        return self.source.columns

    @property
    def order_columns(self) -> tuple[str, ...]:
        """`changed_at`: the time of a change, and then whatever breaks a tie."""
        named = self.changed_at or ()
        return tuple(named) if isinstance(named, list | tuple) else (named,)  # type: ignore[return-value]

    @property
    def timed_by(self) -> str | None:
        return next(iter(self.order_columns), None)

    @property
    def grain(self) -> Grain:
        drops_overlap = not self.key and self.source.sources[0].overlap == "drop"
        # Where a marker says "unchanged", NULL is free to clear a column.
        is_partial = self.partial and not self.source.sources[0].unchanged
        marks = self.deleted_when
        if isinstance(query := self.source, Query) and query.lineage and self.key and not marks:
            suppliers = [s for s in query.sources if s.name in query.lineage.suppliers]
            marks = {"__outcome": DELETED} if any(s.deleted_when for s in suppliers) else {}
        is_merged = self.partial and self.duplicates in ("reject", "last")
        settings = self.order_columns, marks, "merge" if is_merged else self.duplicates, is_partial
        return Grain(tuple(self.key), *settings, drops_overlap=drops_overlap)

    @property
    def dated_by(self) -> str | None:
        """The column that says on which day a record counts."""
        raise NotImplementedError

    @property
    def placing_columns(self) -> set[str]:
        """The columns that identify or order a row, or that its keys are looked up by."""
        found = {*self.grain.identity, *self.deleted_when, *getattr(self, "group", ())}
        found |= {c for r in self.references for c in (*r.column, r.as_of) if c}
        return found | {*getattr(self, "date_keys", {}).values()}

    @property
    def added_columns(self) -> list[tuple[str, str]]:
        """The columns that readers get beside the source's, with their types."""
        return [(reference.key, "BIGINT") for reference in self.references]

    @property
    def shown_columns(self) -> dict[str, str]:
        """The source's columns that readers see."""
        return self.columns

    @property
    def layout(self) -> dict[str, str]:
        return {**self.shown_columns, **dict(self.added_columns), "audit_key": "BIGINT"}

    @cached_property
    def named_rules(self) -> dict[str, Rule]:
        """Each rule under the name of its check, such as `sum_jump_billed`."""
        named: dict[str, Rule] = {}
        for rule in self.rules:
            words = re.findall("[A-Z][a-z]+", type(rule).__name__)
            words += re.findall("[A-Za-z0-9]+", getattr(rule, "column", ""))
            words += ["trailing"] * (getattr(rule, "baseline", None) == "trailing")
            name = "_".join(words).lower()
            named[name if name not in named else f"{name}_{len(named) + 1}"] = rule
        return named

    def _check_own(self) -> None:
        """Check what is particular to this kind of table."""

    def _check_times(self, setting: str, names: Sequence[str | None]) -> None:
        self._check_columns(setting, names, self.columns)
        for name in filter(None, names):
            if self.columns[name] not in TIMES:
                self._refuse(
                    f"{setting} names {name!r}, which is {self.columns[name]}. "
                    "Declare it as a date or a datetime in the schema."
                )

    def _follow_source(self) -> None:
        """By default, a table is keyed, ordered and deleted from as its source says."""
        source = self.source
        if isinstance(source, Source) and source.key:
            self._set("key", self.key or source.key)
            if set(self.key) == set(source.key):
                self._set("changed_at", self.changed_at or source.changed_at)
                self._set("deleted_when", self.deleted_when or source.deleted_when)
        elif isinstance(source, Query) and self.prefix == "dim" and not self.changed_at:
            self._set("changed_at", source.changed_at_of(self.key))

    def _check_rules(self) -> None:
        nested = [rule if isinstance(rule, list) else [rule] for rule in self.rules]
        self._set("rules", tuple(rule for rules in nested for rule in rules))
        self._check_kind("rules", self.rules, Rule)
        for rule in self.rules:
            if isinstance(rule, NotFuture):
                self._check_times(str(rule), rule.columns)
            if isinstance(rule, VolumeRule) and rule.measure:
                self._check_columns(str(rule), [rule.measure], self.columns)
                is_number = family(self.columns[rule.measure]) == "number"
                if not is_number and not isinstance(rule, NullShare):
                    self._refuse(f"{rule} sums {rule.measure!r}, which is not a number.")
        if len(self.rules) + len(self.references) > MOST_SCREENS:
            self._refuse(f"a table takes at most {MOST_SCREENS} references and rules together.")

    def _check_layout(self) -> None:
        added = [name for name, _ in self.added_columns]
        if fault := name_fault(added):
            self._refuse(f"{fault}. Give each reference to one dimension a role= of its own.")
        trail = ["audit_key", *TRAIL]
        if fault := name_fault([*self.shown_columns, *added, *trail]):
            self._refuse(
                f"{fault}: the source has one and the warehouse adds one. Give it another name "
                "in the schema, and map the header to it with the source's rename=."
            )
