"""The types that a column can have, and the names that the warehouse keeps for itself."""

import polars as pl

_SQL_TYPES: dict[type[pl.DataType], str] = {
    pl.String: "VARCHAR",
    pl.Categorical: "VARCHAR",
    pl.Enum: "VARCHAR",
    pl.Boolean: "BOOLEAN",
    pl.Int8: "TINYINT",
    pl.Int16: "SMALLINT",
    pl.Int32: "INTEGER",
    pl.Int64: "BIGINT",
    pl.UInt8: "SMALLINT",
    pl.UInt16: "INTEGER",
    pl.UInt32: "BIGINT",
    pl.UInt64: "DECIMAL(20,0)",
    pl.Float32: "FLOAT",
    pl.Float64: "DOUBLE",
    pl.Date: "DATE",
    pl.Datetime: "TIMESTAMP",
    pl.Time: "TIME",
}

_STORED: dict[str, pl.DataType] = {
    sql: dtype() for dtype, sql in reversed(_SQL_TYPES.items()) if dtype not in (pl.Enum,)
}

RESERVED = {
    "_at",
    "_batch",
    "_flags",
    "_line",
    "_malformed",
    "_record",
    "_removed",
    "_severity",
    "_since",
}
"""Bookkeeping columns. Any other name that the load uses beside a user's begins with `__`."""

TIMES = ("DATE", "TIMESTAMP")


def sql_type(dtype: pl.DataType) -> str | None:
    """The type in which values of a Polars type are stored, if they can be."""
    if isinstance(dtype, pl.Decimal):
        return f"DECIMAL({dtype.precision or 38},{dtype.scale})"
    return _SQL_TYPES.get(dtype.base_type())


def stored_dtype(sql: str) -> pl.DataType:
    """The Polars type that Parquet must hold for a column of this stored type."""
    if sql.startswith("DECIMAL"):
        precision, scale = sql.removeprefix("DECIMAL(").removesuffix(")").split(",")
        return pl.Decimal(int(precision), int(scale))
    return _STORED[sql]


def family(sql: str) -> str:
    """Types of one family can be compared with each other: `text`, `number`, `date`, ..."""
    if sql.endswith(("INT", "INTEGER", "FLOAT", "DOUBLE")) or sql.startswith("DECIMAL"):
        return "number"
    return "text" if sql == "VARCHAR" else sql.lower()


def fits(sql: str, other: str) -> bool:
    """Whether every value of one type is a value of the other."""
    whole = ["TINYINT", "SMALLINT", "INTEGER", "BIGINT"]
    if other.startswith("DECIMAL") and (sql in whole or sql.startswith("DECIMAL")):
        return all(a <= b for a, b in zip(_digits(sql), _digits(other), strict=True))
    wider = whole[whole.index(sql) :] if sql in whole else ["DOUBLE"] * (sql == "FLOAT")
    return sql == other or other in wider


def _digits(sql: str) -> tuple[int, int]:
    """How many digits an exact number may have before and after its point."""
    if not sql.startswith("DECIMAL"):
        return {"TINYINT": 3, "SMALLINT": 5, "INTEGER": 10, "BIGINT": 19}[sql], 0
    precision, scale = map(int, sql.removeprefix("DECIMAL(").removesuffix(")").split(","))
    return precision - scale, scale


def name_fault(names: list[str]) -> str | None:
    """Why these cannot be the columns of one table, if they cannot."""
    folded = [name.lower() for name in names]
    for name in names:
        if not name or name.lower() in RESERVED or name.startswith("__"):
            return f"the column name {name!r} is kept for bookkeeping"
        if folded.count(name.lower()) > 1:
            return f"two columns are named {name!r} (case does not tell them apart)"
    return None
