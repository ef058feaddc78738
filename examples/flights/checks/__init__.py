"""What a good record of each source looks like."""

from datetime import datetime

import pandera.polars as pa


class Airlines(pa.DataFrameModel):
    carrier: str
    name: str


class Airports(pa.DataFrameModel):
    faa: str
    name: str
    lat: float = pa.Field(in_range={"min_value": -90, "max_value": 90})
    lon: float = pa.Field(in_range={"min_value": -180, "max_value": 180})
    tzone: str = pa.Field(nullable=True)


class Planes(pa.DataFrameModel):
    tailnum: str
    year: int = pa.Field(nullable=True)
    manufacturer: str
    model: str
    seats: int = pa.Field(gt=0)


class Flights(pa.DataFrameModel):
    time_hour: datetime
    carrier: str
    flight: int
    tailnum: str = pa.Field(nullable=True)
    origin: str
    dest: str
    dep_time: int = pa.Field(nullable=True)
    dep_delay: int = pa.Field(nullable=True)
    arr_delay: int = pa.Field(nullable=True)
    distance: int = pa.Field(gt=0)
