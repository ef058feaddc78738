"""Follow a custom check's query, to learn which record each of its verdicts is about.

A check returns a bare column of true and false. After a join or a sort, that column is no longer
in the order of the records. So the check is shown a stand-in for its frame, which builds the same
query a second time, over records that carry their row numbers.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

import polars as pl

ROW = "__row"

_KEEP_ORDER = {"cast", "drop", "fill_nan", "fill_null", "rename", "unnest", "with_row_index"}
_COMPUTE = {"select", "with_columns"}
_MOVE_ROWS = {"filter", "join", "join_asof", "join_where", "reverse", "sort", "unique"}
_MOVES_VALUES = re.compile(
    r"\.(sort|sort_by|reverse|shuffle|gather|python_udf)\(|(?<!is_in\(\[)\bSeries\b"
)
"""Parts of an expression that keep a column's length, but may put a value in another row."""


class Traced:
    """Stands in for a LazyFrame. A step that it cannot follow gives an ordinary frame."""

    def __init__(self, plain: pl.LazyFrame, numbered: pl.LazyFrame, is_moved: bool) -> None:
        self.plain = plain
        """The query as the check wrote it."""
        self.numbered = numbered
        """The same, with a column that holds each row's original number."""
        self.is_moved = is_moved
        """Whether the rows may have left their order."""

    @classmethod
    def of(cls, values: pl.LazyFrame) -> Self:
        # In a struct, the number is out of reach of a check that selects every numeric column.
        number = pl.struct(pl.int_range(pl.len(), dtype=pl.UInt32).alias(ROW))
        return cls(values, values.with_columns(number), is_moved=False)

    def lazy(self) -> Self:
        return self

    def pipe(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        return function(self, *arguments, **options)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.plain, name)
        return partial(self._step, name) if callable(found) else found

    def _step(self, name: str, /, *given: Any, **named: Any) -> Any:
        arguments = [_unwrapped(value) for value in given]
        options = {key: _unwrapped(value) for key, value in named.items()}
        plain = getattr(self.plain, name)(*arguments, **options)
        if name in _COMPUTE:
            if not _stays_in_its_row([*arguments, *options.values()], self.plain.collect_schema()):
                return plain
            options[ROW] = pl.col(ROW)
        elif name not in _KEEP_ORDER | _MOVE_ROWS:
            return plain
        numbered = getattr(self.numbered, name)(*arguments, **options)
        return Traced(plain, numbered, self.is_moved or name in _MOVE_ROWS)


def _unwrapped(value: Any) -> Any:
    if isinstance(value, Traced):
        return value.plain
    return list(value) if isinstance(value, Iterator) else value


def _stays_in_its_row(value: Any, schema: pl.Schema) -> bool:
    """Whether each row of what an argument of `select` computes belongs to that same row."""
    if isinstance(value, list | tuple):
        return all(_stays_in_its_row(each, schema) for each in value)
    if not isinstance(value, pl.Expr):
        return isinstance(value, str | int | float)
    if _MOVES_VALUES.search(str(value)) and not value.meta.is_row_separable(schema=schema):
        return False
    return value.meta.is_length_preserving(schema=schema) or value.meta.is_scalar(schema=schema)
