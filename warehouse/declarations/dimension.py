"""A dimension: its members, and which of their changes are history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from warehouse.declarations.grain import Grain
from warehouse.declarations.table import Table
from warehouse.layout import VERSION


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dimension(Table):
    prefix = "dim"

    type2: Sequence[str] = ()
    type0: Sequence[str] = ()
    snapshot: bool = False
    ends_at: str | None = None
    """The column in which the source ends a version: its last day if that is a date, and the first
    instant after it if a timestamp. After it, and in a gap, the member is deleted."""
    determines: Mapping[str, str] = field(default_factory=dict)
    """Levels of a hierarchy: each value of a column must have one value of the other."""
    unknown: Literal["visible", "hidden", "none"] = "visible"
    unknown_name: str = "Unknown"
    unknown_captions: Mapping[str, str] = field(default_factory=dict)

    @property
    def surrogate_key(self) -> str:
        return f"{self.name}_key"

    @property
    def grain(self) -> Grain:
        settings = {"is_snapshot": self.snapshot, "is_dated": self.is_dated_snapshot}
        return replace(super().grain, ends_at=self.ends_at, **settings)  # type: ignore[arg-type]

    @property
    def dated_by(self) -> str | None:
        return self.timed_by

    @property
    def is_dated_snapshot(self) -> bool:
        """Whether each file's name says when the dimension looked like that."""
        return self.snapshot and all(self.timed_by in s.from_path for s in self.source.sources[:1])

    @property
    def added_columns(self) -> list[tuple[str, str]]:
        return [(self.surrogate_key, "BIGINT"), *super().added_columns, *VERSION.items()]

    @property
    def shown_columns(self) -> dict[str, str]:
        """A source's own `valid_from` or `is_deleted`, if it drives ours, is shown as ours."""
        ours = {self.timed_by} & {"valid_from"} | set(self.deleted_when) & {"is_deleted"}
        ours |= {self.ends_at} & {"valid_to"}
        return {name: kind for name, kind in self.columns.items() if name not in ours}

    @property
    def layout(self) -> dict[str, str]:
        return {self.surrogate_key: "BIGINT"} | super().layout

    def _check_own(self) -> None:
        if self.name.lower() in ("date", "audit"):
            self._refuse(f"the warehouse makes dim_{self.name} itself. Choose another name.")
        if not self.key:
            self._refuse("it needs key=, the column or columns that identify a member.")
        supplier = self.source.sources[0]
        if self.snapshot and supplier.database and supplier.database.cursor:
            self._refuse("a snapshot needs the whole table each time. Leave out cursor=.")
        self._check_choice("snapshot", self.snapshot, [True, False])
        self._check_times("ends_at", [self.ends_at])
        if self.ends_at and not self.changed_at:
            self._refuse("ends_at needs changed_at=, the column at which a version begins.")
        if self.type2 == "all":
            others = {*self.key, *self.order_columns, *self.deleted_when, self.ends_at}
            self._as_tuple("type0")
            self._set("type2", [c for c in self.shown_columns if c not in {*others, *self.type0}])
        self._as_tuple("type2", "type0")
        self._check_mappings("determines", "unknown_captions")
        self._check_times("changed_at", [self.timed_by])
        self._check_choice("unknown", self.unknown, ["visible", "hidden", "none"])
        self._check_columns(
            "determines", [*self.determines, *self.determines.values()], self.columns
        )
        taken = {*self.key, *self.order_columns}
        for setting in ("type2", "type0"):
            self._check_columns(setting, getattr(self, setting), self.shown_columns)
            for name in taken & set(getattr(self, setting)):
                self._refuse(f"{setting} names {name!r}, which is the key, changed_at or type 2.")
            taken |= set(self.type2)
