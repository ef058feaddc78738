"""A dimension: its members, and which of their changes are history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from warehouse.declarations.grain import Grain
from warehouse.declarations.table import Table
from warehouse.layout import VERSION


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dimension(Table):
    """A table of the things that facts are about, such as customers. It becomes `dim_<name>`.

    Each thing is a member, and each row is one version of a member. A column that is not listed in
    `type2` or `type0` is type 1: all of a member's versions show its latest value.

    Args:
        name: The table's name, without `dim_`.
        source: The `Source` or `Query` that feeds it.
        key: The natural key: the column or columns that identify a member.
        changed_at: The column that says when a record took effect. It decides which record of a key
            is the latest, in whatever order they arrive. In a list, further columns such as a log
            position break ties. Without it, the later file wins.
        partial: Whether NULL means that a column is unchanged. Records with the same key and
            `changed_at` are then merged, in the order of their delivery.
        deleted_when: What marks a record as a deletion, as `{column: mark}`. The mark is a value, a
            list of values, or `...` for any value that is not NULL. A deletion needs only its key
            and its `changed_at`.
        duplicates: What to do when one file has a key twice, with the same `changed_at`: `"reject"`
            the second record, `"halt"` the batch, or keep the `"first"` or the `"last"` with no
            event.
        references: A `Reference` for each dimension that the table points at.
        rules: The daily rules that watch the table, such as `seven_rules(...)`.
        errors: An `ErrorConfiguration` for the table's keys.
        type2: The columns whose history is kept. A change to one of them starts a new version,
            which dates from `changed_at` or else from its load. `"all"` means every column that is
            not in `type0`.
        type0: The columns that keep their first value.
        snapshot: Whether each delivery lists the whole dimension. A member that it lacks is then
            deleted.
        ends_at: The column in which the source says when a version ends. A date is its last day,
            and a timestamp is the first instant after it. The member counts as deleted from then
            until its next version, if it has one.
        determines: The levels of a hierarchy, such as `{"city": "country"}`. A record that gives a
            city a second country is rejected as a `KeyDuplicate`.
        unknown: Whether the unknown member is `"visible"` in the view `members_<name>` or
            `"hidden"`. With `"none"`, a reference that could need it is refused.
        unknown_name: The text that the unknown member has in each text column.
        unknown_captions: Its name in other languages, such as `{"de": "Unbekannt"}`. They are
            published in `presentation.member_captions`.
    """

    prefix = "dim"

    type2: Sequence[str] = ()
    type0: Sequence[str] = ()
    snapshot: bool = False
    ends_at: str | None = None
    determines: Mapping[str, str] = field(default_factory=dict)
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
                self._refuse(
                    f"{setting} names {name!r}, which is the key, changed_at or type 2. "
                    f"Take it out of {setting}."
                )
            taken |= set(self.type2)
