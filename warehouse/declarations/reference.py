"""A foreign key, and what to do when it is NULL or has no member."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import chain
from typing import Any, Literal

from warehouse.declarations.base import Declaration
from warehouse.declarations.columns import family, fits
from warehouse.declarations.errors import ErrorConfiguration
from warehouse.problems import suggest


@dataclass(frozen=True, eq=False)
class Reference(Declaration):
    """A foreign key. It gives a table the column `<role>_key`, which points into a dimension.

    Args:
        dimension: A `Dimension`, or `"self"` in a hierarchy.
        column: The table's column, or columns, that hold the member's natural key.
        by: The dimension's columns that `column` is matched with, in place of its natural key. With
            one `column` and several names here, the value may be in any of them. Two members that
            match are a `KeyDuplicate`, and the row is treated as `not_found` says.
        via: In place of `column`, another reference of the table, named by its dimension or its
            role. The row gets the member that this other member points at, as of the row's date.
        role: The name of the key column, without `_key`. By default it is the name of the
            dimension, or `parent` for `"self"`.
        not_found: What to do if no member has the key: make a `"placeholder"`, use the `"unknown"`
            member, `"suspend"` or `"reject"` the record, or `"halt"` the batch. With `by` or `via`
            there is no key for a placeholder, so the default is `"unknown"`.
        null: What to do if the key is NULL: use the `"unknown"` or the `"not_applicable"` member,
            look up `"zero_or_blank"`, `"reject"` the record, or `"halt"` the batch.
        not_applicable: Keys that mean that the reference does not apply, such as `["n/a"]`.
        as_of: The column whose time chooses the member's version. By default it is the fact's
            `date`. A date means the start of that day. A row without one points at the version that
            was current when it loaded.
        errors: An `ErrorConfiguration` for this reference.
        personal: The table's other columns that describe the member, and that `warehouse erase`
            clears.
    """

    dimension: Any
    column: Sequence[str] = ()
    _: KW_ONLY
    by: Sequence[str] = ()
    via: Any = None
    role: str | None = None
    not_found: Literal["placeholder", "unknown", "suspend", "reject", "halt"] = "placeholder"
    null: Literal["unknown", "not_applicable", "reject", "halt", "zero_or_blank"] = "unknown"
    not_applicable: Sequence[object] = ()
    as_of: str | None = None
    errors: ErrorConfiguration | None = None
    personal: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.dimension != "self" and getattr(self.dimension, "prefix", None) != "dim":
            self._refuse(f'it refers to a Dimension or to "self", not to {self.dimension!r}.')
        self._as_tuple("column", "by", "not_applicable", "personal")
        if self.via is None and not self.column:
            self._refuse("it needs the column that names the member, or via=.")
        if self.via is not None and (self.column or self.by):
            self._refuse("via= finds the member through another one. Leave out column and by=.")
        if (self.by or self.via) and self.not_found == "placeholder":
            self._set("not_found", "unknown")
        if self.role is not None:
            self._check_name(self.role)
        answers = ["placeholder", "unknown", "suspend", "reject", "halt"]
        self._check_choice("not_found", self.not_found, answers)
        answers = ["unknown", "not_applicable", "reject", "halt", "zero_or_blank"]
        self._check_choice("null", self.null, answers)
        self._check_kind("errors", filter(None, [self.errors]), ErrorConfiguration)

    def __str__(self) -> str:
        return f"Reference to {getattr(self.dimension, 'name', self.dimension)!r}"

    @property
    def key(self) -> str:
        """The column that holds the member's surrogate key."""
        return f"{self.role}_key"

    @property
    def check(self) -> str:
        """The name of its screen, and of its check in Dagster."""
        return f"{self.role}_reference"

    @property
    def not_applicable_keys(self) -> list[tuple[object, ...]]:
        """Each key that means "does not apply", with a value for every column."""
        return [tuple(k) if isinstance(k, tuple | list) else (k,) for k in self.not_applicable]

    @property
    def reads(self) -> Sequence[str]:
        """The table's columns that decide which member it is."""
        return self.via.reads if self.via else self.column

    @property
    def dimensions(self) -> list[Any]:
        """Each dimension on the way to the member."""
        return [*self.via.dimensions, *self.onward.dimensions] if self.via else [self.dimension]

    @property
    def matched_with(self) -> list[tuple[str, ...]]:
        """The dimension's columns that `column` must equal. If there are several sets, any."""
        if len(self.column) == 1 and self.by:
            return [(name,) for name in self.by]
        return [tuple(self.by or self.dimension.key)] if self.column else []

    @property
    def onward(self) -> "Reference":
        """The reference by which the dimension of `via` points at this one's."""
        middle = self.via.dimension
        found = [r for r in middle.references if r.dimension is self.dimension]
        named = found if len(found) == 1 else [r for r in found if r.role == self.role]
        if not found:
            self._refuse(f"it goes via {middle}, which has no reference to {self.dimension}.")
        if not named:
            roles = " or ".join(repr(reference.role) for reference in found)
            self._refuse(f"{middle} refers to it more than once. Choose with role={roles}.")
        return named[0]

    def _bound_to(self, table: Any, others: list["Reference"]) -> "Reference":
        is_own = self.dimension == "self"
        if is_own and table.prefix != "dim":
            table._refuse('only a Dimension can refer to "self".')
        bound = replace(
            self,
            dimension=table if is_own else self.dimension,
            role=self.role or ("parent" if is_own else self.dimension.name),
            as_of=self.as_of or getattr(table, "date", None),
        )
        bound._set("personal", tuple(c for c in self.personal if c not in self.column))
        if self.via is not None:
            bound = bound._bound_via(table, others)
        bound._check_against(table)
        return bound

    def _bound_via(self, table: Any, others: list["Reference"]) -> "Reference":
        found = [
            r for r in others if self.via in (r.role, r.dimension) and r.dimension is not table
        ]
        if len(found) != 1:
            roles = suggest(self.via, [reference.role for reference in others])
            table._refuse(f"via= of the {self} must name one of its other references. {roles}")
        as_of = self.as_of if self.as_of != getattr(table, "date", None) else found[0].as_of
        bound = replace(self, via=found[0], as_of=as_of)
        steps = (bound.via, bound.onward)
        can_be_void = any(r.null == "not_applicable" or r.not_applicable for r in steps)
        return replace(bound, null="not_applicable" if can_be_void else "unknown")

    def _check_against(self, table: Any) -> None:
        dimension = self.dimension
        table._check_columns(str(self), self.column, table.shown_columns)
        table._check_columns(f"personal of the {self}", self.personal, table.shown_columns)
        table._check_times(f"as_of of the {self}", [self.as_of])
        table._check_columns(f"by= of the {self}", self.by, dimension.shown_columns)
        if not self.via and len(self.column) != len(wanted := self.matched_with[0]):
            table._refuse(f"the {self} needs a column for each of {list(wanted)}.")
        pairs = (zip(self.column, columns, strict=False) for columns in self.matched_with)
        for column, key in chain.from_iterable(pairs):
            ours, theirs = table.columns[column], dimension.columns[key]
            # A placeholder stores the key in the dimension's type, so there it has to fit.
            is_held = self.not_found == "placeholder"
            if family(ours) != family(theirs) or (is_held and not fits(ours, theirs)):
                named = repr(key) if self.by else f"the key {key!r}"
                table._refuse(
                    f"{column!r} is {ours}, but {named} of {dimension} is {theirs}. "
                    "Declare both with one type."
                )
            if self.null == "zero_or_blank" and family(ours) not in ("number", "text"):
                table._refuse(f"{column!r} is {ours}, which has no zero or blank.")
        for values in self.not_applicable_keys:
            if len(values) != len(self.column):
                table._refuse(f"not_applicable needs a value for each of {list(self.column)}.")
            for column, value in zip(self.column, values, strict=True):
                table.check_values("not_applicable", column, [value])
        may_be_null = any(map(table.source.may_be_null, self.column))
        needs_unknown = self.not_found == "unknown" or (self.null == "unknown" and may_be_null)
        if needs_unknown and dimension.unknown == "none":
            table._refuse(
                f'the {self} sends keys to the unknown member, but it has unknown="none". '
                'Choose another null= or not_found=, or unknown="hidden".'
            )


def bound_to(table: Any, references: Sequence[Reference]) -> tuple[Reference, ...]:
    """The references as one table uses them, with every default filled in."""
    bound = {n: r._bound_to(table, []) for n, r in enumerate(references) if r.via is None}
    for number, reference in enumerate(references):
        if number not in bound:
            bound[number] = reference._bound_to(table, list(bound.values()))
    return tuple(bound[number] for number in sorted(bound))
