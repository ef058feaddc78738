"""A foreign key, and what to do when it is NULL or has no member."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

from warehouse.declarations.base import Declaration
from warehouse.declarations.columns import family, fits
from warehouse.declarations.errors import ErrorConfiguration


@dataclass(frozen=True, eq=False)
class Reference(Declaration):
    dimension: Any
    """A Dimension, or "self" in a hierarchy."""
    column: Sequence[str]
    _: KW_ONLY
    role: str | None = None
    not_found: Literal["placeholder", "unknown", "suspend", "reject", "halt"] = "placeholder"
    null: Literal["unknown", "not_applicable", "reject", "halt", "zero_or_blank"] = "unknown"
    not_applicable: Sequence[object] = ()
    as_of: str | None = None
    errors: ErrorConfiguration | None = None
    personal: Sequence[str] = ()
    """The table's other columns that describe the member, and that `warehouse erase` clears."""

    def __post_init__(self) -> None:
        if self.dimension != "self" and getattr(self.dimension, "prefix", None) != "dim":
            self._refuse(f'it refers to a Dimension or to "self", not to {self.dimension!r}.')
        self._as_tuple("column", "not_applicable", "personal")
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

    def bound_to(self, table: Any) -> "Reference":
        """This reference as one table uses it, with every default filled in."""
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
        bound._check_against(table)
        return bound

    def _check_against(self, table: Any) -> None:
        dimension = self.dimension
        table._check_columns(str(self), self.column, table.shown_columns)
        table._check_columns(f"personal of the {self}", self.personal, table.shown_columns)
        table._check_times(f"as_of of the {self}", [self.as_of])
        if len(self.column) != len(dimension.key):
            table._refuse(f"the {self} needs a column for each of {list(dimension.key)}.")
        for column, key in zip(self.column, dimension.key, strict=True):
            ours, theirs = table.columns[column], dimension.columns[key]
            # A placeholder stores the key in the dimension's type, so there it has to fit.
            is_held = self.not_found == "placeholder"
            if family(ours) != family(theirs) or (is_held and not fits(ours, theirs)):
                table._refuse(
                    f"{column!r} is {ours}, but the key {key!r} of {dimension} is {theirs}. "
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
