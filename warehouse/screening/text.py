"""Records as they were delivered: kept as text for quarantine, and made a file again for replay."""

import json
from pathlib import Path

import polars as pl

from warehouse.declarations.source import Source
from warehouse.screening.paths import path_columns
from warehouse.screening.types.rendering import as_text
from warehouse.sources.chunks import LINE, POINT_OR_THOUSANDS, SEMICOLONS

MALFORMED = "_malformed"


def delivered_text(raw: pl.DataFrame, source: Source) -> pl.Series:
    """For each record, a JSON object of the text of each declared column that was delivered."""
    texts = [as_text(raw[name], source) for name in source.columns if name in raw.columns]
    if SEMICOLONS in raw.columns and any(t.str.contains(POINT_OR_THOUSANDS).any() for t in texts):
        texts.append(raw[SEMICOLONS])
    if not texts:
        return pl.Series("__text", ["{}"]).new_from_index(0, raw.height)
    return pl.DataFrame(texts).to_struct("__text").struct.json_encode()


def malformed_text() -> pl.Expr:
    """The same for a line that is no record."""
    return pl.struct(pl.col("text").alias(MALFORMED)).struct.json_encode().alias("__text")


def restore(source: Source, name: str, texts: pl.DataFrame, target: Path) -> None:
    """Write `_line` and `record` of the file called `name` as a work file to be screened again.

    Malformed lines are left out. So are optional columns that the file did not have.
    """
    record = pl.col("record")
    fields = pl.Struct(dict.fromkeys([MALFORMED, *source.columns], pl.String))
    values = texts.select(
        pl.col(LINE).cast(pl.Int64), record.str.json_decode(fields).struct.unnest()
    )
    keys = {column: json.dumps(column, ensure_ascii=False) + ":" for column in source.columns}
    kept = [
        column
        for column, declared in source.schema.columns.items()
        if declared.required or texts["record"].str.contains(keys[column], literal=True).any()
    ]
    values = values.filter(pl.col(MALFORMED).is_null()).select(LINE, *kept).sort(LINE)
    if texts["record"].str.contains(f'"{SEMICOLONS}":', literal=True).any():
        values = values.with_columns(pl.lit(True).alias(SEMICOLONS))
    target.parent.mkdir(parents=True, exist_ok=True)
    values.with_columns(path_columns(source, name)).write_parquet(target)
