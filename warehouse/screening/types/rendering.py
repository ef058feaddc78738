"""The text that stands for a value from a typed format, with nothing lost."""

import polars as pl

from warehouse.declarations.source import Source
from warehouse.sources.chunks import POINT_OR_THOUSANDS

_DAY, _CLOCK = "%Y-%m-%d", "%H:%M:%S%.f"
_LAST_DAY = 95_000_000
"""Polars cannot write a date that is more days than this from 1970."""
_PER_DAY = {"ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}


def as_text(values: pl.Series, source: Source) -> pl.Series:
    """A column as text that the source's settings read back to the same values."""
    dtype = values.dtype
    if dtype.is_float() or dtype.is_decimal():
        text = values.cast(pl.String)
        if dtype.is_float():  # A spreadsheet holds the key 42 as 42.0.
            text = text.str.strip_suffix(".0")
        if source.decimal == "," and source.dtypes[values.name].is_numeric():
            return text.str.replace(".", ",", literal=True)
        if source.dtypes[values.name].is_integer():
            return text.str.replace(f"^-?{POINT_OR_THOUSANDS}$", "${0}0")
        return text
    if dtype in (pl.Date, pl.Datetime):
        if getattr(dtype, "time_zone", None) and source.dtypes[values.name] != pl.Date:
            values = values.dt.convert_time_zone("UTC")  # Some old offsets are not whole minutes.
        return _calendar(values)
    if dtype == pl.Time:
        return values.dt.to_string(_CLOCK)
    if dtype == pl.Duration:
        return values.dt.to_string("iso")
    if dtype == pl.Binary:
        try:
            return values.cast(pl.String)
        except pl.exceptions.PolarsError:
            return (r"\x" + values.bin.encode("hex")).alias(values.name)
    if dtype.is_nested():
        wrapped = values.to_frame("v").to_struct(values.name).struct.json_encode()
        return wrapped.str.slice(len('{"v":')).str.head(-1).set(values.is_null(), None)
    return values.cast(pl.String)


def _calendar(values: pl.Series) -> pl.Series:
    form, per_day = _DAY, 1.0
    if isinstance(dtype := values.dtype, pl.Datetime):
        form, per_day = f"{_DAY} {_CLOCK}{'%:z' * bool(dtype.time_zone)}", _PER_DAY[dtype.time_unit]
    value = pl.first()
    days = value.to_physical() / per_day
    is_near = days.abs() < _LAST_DAY
    near = pl.when(is_near).then(value).dt.to_string(form)
    far = days.cast(pl.String) + " days from 1970"
    return values.to_frame().select(pl.coalesce(near, far)).to_series()
