"""A fact table, and the bridge, which is a fact table of memberships."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from warehouse.declarations.columns import TIMES, family
from warehouse.declarations.grain import Grain
from warehouse.declarations.table import Table


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fact(Table):
    """A table of events and their measures, such as sales. It becomes `fact_<name>`.

    Args:
        name: The table's name, without `fact_`.
        source: The `Source` or `Query` that feeds it.
        key: The column or columns that identify a row, so that a later record corrects it. Without
            a key, every record is a row of its own.
        changed_at: The column that says when a record took effect, or its sequence number. It
            decides which record of a key is the latest, in whatever order they arrive. In a list,
            further columns such as a log position break ties. Without it, the later file wins.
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
        date: The column that says when the event happened. It gives `date_key`, chooses the
            versions that the row points at, and is the day that rules judge.
        dates: Further dates, as `{role: column}`. Each gives a column `<role>_date_key`. A NULL
            date has the key -1.
        keep_first: Columns that keep a key's first value that is not NULL, such as the day of a
            milestone.
        group: Columns that make a group, such as an order of several lines. A later delivery
            restates the whole group, so a row that it lacks is deleted.
    """

    prefix = "fact"

    date: str | None = None
    dates: Mapping[str, str] = field(default_factory=dict)
    keep_first: Sequence[str] = ()
    group: Sequence[str] = ()

    @property
    def grain(self) -> Grain:
        has_groups = bool(getattr(self, "weight", self.group))
        return replace(super().grain, keep_first=tuple(self.keep_first), has_groups=has_groups)

    @property
    def dated_by(self) -> str | None:
        return self.date

    @property
    def date_keys(self) -> dict[str, str]:
        """Each key into the date dimension, with the column that it comes from."""
        roles = {f"{role}_date_key": column for role, column in self.dates.items()}
        return ({"date_key": self.date} if self.date else {}) | roles

    @property
    def added_columns(self) -> list[tuple[str, str]]:
        return [*super().added_columns, *((key, "INTEGER") for key in self.date_keys)]

    def _check_own(self) -> None:
        self._check_mappings("dates")
        self._check_times("date", [self.date])
        self._check_times("dates", list(self.dates.values()))
        for role in self.dates:
            self._check_name(role)
        if not self.key and (self.changed_at or self.deleted_when or self.duplicates != "reject"):
            self._refuse(
                "changed_at, deleted_when and duplicates need key=, which identifies a row."
            )
        supplier = self.source.sources[0]
        cursor = supplier.database.cursor if supplier.database else None
        if cursor and not self.key and supplier.rewritten != "append":
            self._refuse(
                "with cursor=, an updated row comes again, and would count twice. Give the table's "
                "primary key as key=. If it has none, replace cursor= with rewritten='replace' on "
                "the source. After either, run `warehouse rebuild` if the fact has rows. If the "
                "table's rows are never updated, just add rewritten='append' to the source."
            )
        if cursor and not self.key and supplier.rename.get(cursor, cursor) not in supplier.columns:
            self._refuse(
                "nothing tells a new row from one that looks the same. "
                f"Give it a key=, or declare {cursor!r} in the schema."
            )
        self._as_tuple("keep_first", "group")
        for setting in ("keep_first", "group"):
            self._check_columns(setting, getattr(self, setting), self.columns)
        if not self.key and (self.partial or self.keep_first or self.group):
            self._refuse("partial, keep_first and group need key=.")
        if self.timed_by:
            kind = self.columns[self.timed_by]
            if kind not in TIMES and family(kind) != "number":
                self._refuse(f"changed_at is {kind}. It must be a time or a sequence number.")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Bridge(Fact):
    """A table that links many to many, such as claims to diagnoses. It becomes `bridge_<name>`.

    It takes all the settings of a `Fact`. By default its key is its group and its references.

    Args:
        group: The columns that say what is linked, such as the claim whose diagnoses are listed.
            With several references, the default is the columns of the first. With one, it is the
            first column that is not the reference's, the weight or the date.
        weight: A column of shares. In each group they must add up to 1, within 0.001, or the batch
            is blocked. A later delivery whose shares add up to 1 replaces the group's earlier rows.
    """

    prefix = "bridge"

    weight: str | None = None

    def _check_own(self) -> None:
        if not self.references:
            self._refuse(
                "it needs references=, with a Reference to the dimension that it links to."
            )
        self._as_tuple("group")
        self._check_columns("weight", [self.weight], self.columns)
        self._check_columns("group", self.group, self.columns)
        if self.weight and family(self.columns[self.weight]) != "number":
            self._refuse(f"weight names {self.weight!r}, which is not a number.")
        referring = [column for reference in self.references for column in reference.column]
        others = [name for name in self.columns if name not in (*referring, self.weight, self.date)]
        default = self.references[0].column if len(self.references) > 1 else tuple(others[:1])
        self._set("group", self.group or default)
        if not self.group:
            self._refuse(
                "its source needs a column that says which group a row belongs to, such as the "
                "claim of a diagnosis. Declare one in the schema, and name it in group=."
            )
        self._set("key", self.key or tuple(dict.fromkeys([*self.group, *referring])))
        super()._check_own()
