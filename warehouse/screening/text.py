"""Records as they were delivered: kept as text for quarantine, and made a file again for replay."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path

import polars as pl

from warehouse.declarations.columns import stored_dtype
from warehouse.declarations.source import Source
from warehouse.records import (
    RECORD,
    line_of,
    marker,
)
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


def amend(
    source: Source,
    name: str,
    records: pl.DataFrame,
    texts: Mapping[str, str],
    typed: Collection[str],
    target: Path,
) -> None:
    """Write entries of the log, from the file called `name`, as a work file to be screened again.

    `texts` are new values for some columns. The others are as they were delivered, unless they are
    among the `typed`, or the log has kept no text. The entries must be alike in whether they have
    text, and in the columns that they omit.
    """
    text, omitted = records["__text"].cast(pl.String), records["__omitted"][0] or ""
    delivered = text.str.json_decode(pl.Struct(dict.fromkeys(source.columns, pl.String)))
    columns = [line_of(pl.col(RECORD)).alias(LINE)]
    for column, kind in source.columns.items():
        if column in texts:
            value = pl.lit(texts[column], pl.String)
        elif column in typed or (text.has_nulls() and marker(column) not in omitted):
            value = pl.col(column).cast(stored_dtype(kind))
            value = value.dt.replace_time_zone("UTC") if kind == "TIMESTAMP" else value
        elif marker(column) not in omitted:
            value = pl.lit(delivered.struct.field(column))
        elif source.schema.columns[column].required:
            value = pl.lit(next(iter(source.unchanged or ()), None), pl.String)
        else:
            continue
        columns.append(value.alias(column))
    if text.str.contains(f'"{SEMICOLONS}":', literal=True).any():
        columns.append(pl.lit(True).alias(SEMICOLONS))
    records.select(columns).with_columns(path_columns(source, name)).sort(LINE).write_parquet(
        target
    )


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
