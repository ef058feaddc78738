"""The options of a Pandera schema that screening cannot honour, and so refuses."""

from collections.abc import Iterator
from typing import Any

import pandera.polars as pa

from warehouse.problems import suggest


def schema_faults(schema: pa.DataFrameSchema) -> Iterator[str]:
    """Each reason why a source cannot have this schema, with its remedy."""
    if schema.index is not None:
        yield "a file has no index. Remove index=, and declare its columns as columns."
    for name, column in schema.columns.items():
        dtype = schema.dtype or column.dtype
        if column.regex or dtype is None:
            yield f"column {name!r} needs a type and a plain name, not a pattern."
        elif not type(dtype).__module__.startswith("pandera."):
            yield (
                f"column {name!r} has the custom type {type(dtype).__name__}, whose coerce and "
                "check are not run. Declare a plain type, with a Check."
            )
    for owner in [schema, *schema.columns.values()]:
        yield from _shared_faults(owner)
    for group in unique_groups(schema):
        for name in group:
            if not isinstance(name, str) or name not in schema.columns:
                yield f"unique names {name!r}, not a column. {suggest(name, schema.columns)}"


def unique_groups(schema: pa.DataFrameSchema) -> list[tuple[str, ...]]:
    """The columns, alone or together, that the schema declares unique."""
    alone = [(name,) for name, column in schema.columns.items() if column.unique]
    joint = schema.unique or []
    groups = [joint] if all(isinstance(name, str) for name in joint) else joint
    return [*alone, *((each,) if isinstance(each, str) else tuple(each) for each in groups if each)]


def _shared_faults(owner: Any) -> Iterator[str]:
    """Those of the options that both a schema and a column have."""
    if owner.parsers or hasattr(owner, "parser"):
        yield "Pandera parsers are not run. Derive or change columns in a Query."
    if owner.report_duplicates not in ("all", "exclude_first"):
        yield (
            f"report_duplicates cannot be {owner.report_duplicates!r}: the first acceptable copy "
            "always stays. To keep the last record of a key, remove report_duplicates and unique, "
            "and give the table that key= and duplicates='last'."
        )
    for check in owner.checks:
        if check.groupby is not None:
            yield (
                f"the check {check.name} has groupby=, which Pandera ignores for Polars. "
                "Remove it, and group inside the check with over()."
            )
