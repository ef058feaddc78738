"""Take the value of an upstream Dagster asset as a delivery."""

from pathlib import Path
from typing import Any

import polars as pl

from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.contents import hash_file
from warehouse.sources.delivery import Extract


def extract(frame: Any, target: Path) -> Extract:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if not hasattr(frame, "__arrow_c_stream__"):
        raise UnreadableFile(
            f"Its value is a {type(frame).__name__}. Return a Polars, pandas or Arrow frame."
        )
    try:
        with target.open("wb") as file:
            pl.DataFrame(frame).rechunk().write_parquet(file)
    except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
        raise UnreadableFile(f"The asset's frame cannot be stored as Parquet: {error}") from None
    return Extract(hash_file(target))
