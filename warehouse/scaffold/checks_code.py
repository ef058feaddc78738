"""The text of a proposed project's checks/ package."""

from collections.abc import Sequence

import polars as pl

from warehouse.scaffold import names
from warehouse.scaffold.column_types import MONEY
from warehouse.scaffold.proposal import Column, Proposal
from warehouse.scaffold.python_text import (
    assignment,
    call,
    comment,
    importing,
    listed,
    literal,
    module,
)

_PLAIN: dict[object, str] = {
    pl.String: "str",
    pl.Int64: "int",
    pl.Float64: "float",
    pl.Boolean: "bool",
}
_TIMES: dict[object, str] = {pl.Date: "date", pl.Datetime: "datetime", pl.Time: "time"}
_COUNTING = ("HasRows", "CountNearAverage")


def checks_files(tables: Sequence[Proposal]) -> dict[str, str]:
    return {"checks/schemas.py": _schemas(tables), "checks/rules.py": _rules(tables)}


def model_names(tables: Sequence[Proposal]) -> dict[Proposal, str]:
    found: dict[Proposal, str] = {}
    for table in (table for table in tables if table.files):
        name = table.source.title().replace("_", "")
        found[table] = names.free(name, {"Money", "Annotated", *found.values()})
    return found


def _schemas(tables: Sequence[Proposal]) -> str:
    columns = [column for table in tables for column in table.columns]
    times = {name for kind, name in _TIMES.items() if any(c.dtype == kind for c in columns)}
    # A field called `date` would hide the type of that name.
    prefix = "dt." if times & {column.name for column in columns} else ""
    has_decimals = any(column.dtype.is_decimal() for column in columns)
    standard = [
        "import datetime as dt" if prefix else importing("datetime", times),
        "from typing import Annotated" * has_decimals,
    ]
    libraries = "import pandera.polars as pa" + "\nimport polars as pl" * has_decimals
    money = f"Money = {_decimal(MONEY)}" * any(column.dtype == MONEY for column in columns)
    models = [
        "\n".join(
            [f"\nclass {name}(pa.DataFrameModel):"]
            + [line for column in table.columns for line in _field(column, prefix)]
        )
        for table, name in model_names(tables).items()
    ]
    return module("One Pandera schema for each source.", standard, libraries, money, *models)


def _field(column: Column, prefix: str) -> list[str]:
    kind = column.dtype.base_type()
    if isinstance(column.dtype, pl.Decimal):
        annotation = "Money" if column.dtype == MONEY else _decimal(column.dtype)
    else:
        annotation = _PLAIN.get(kind) or prefix + _TIMES[kind]
    setting = " = pa.Field(nullable=True)" * column.nullable
    return [*comment(column.note, "    "), f"    {column.name}: {annotation}{setting}"]


def _decimal(dtype: pl.Decimal) -> str:
    return f"Annotated[pl.Decimal, {dtype.precision}, {dtype.scale}]"


def _rules(tables: Sequence[Proposal]) -> str:
    used, rules = set[str](), []
    for table in (table for table in tables if table.is_steady):
        if table.measure:
            used.add("seven_rules")
            code = call("seven_rules", literal(table.measure.name))
        else:
            used.update(_COUNTING)
            code = listed(map(call, _COUNTING))
        rules.append(assignment(f"{table.name}_rules", code))
    docstring = "Checks that look beyond one record, such as at each day's volume."
    return module(docstring, [importing("warehouse", used)], *rules)
