"""Records as they were delivered: read again for quarantine, and made a file again for replay."""

import json
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from warehouse.declarations.source import Source
from warehouse.records import PER_DELIVERY, PER_LINE, RECORD
from warehouse.screening import portions
from warehouse.screening.parts import Parts
from warehouse.screening.paths import path_columns
from warehouse.screening.types.rendering import as_text
from warehouse.sources.chunks import LINE, POINT_OR_THOUSANDS, SEMICOLONS
from warehouse.sources.delivery import Delivery
from warehouse.sources.formats import files

MALFORMED = "_malformed"
_SCHEMA = pl.Schema({RECORD: pl.Int64, "record": pl.String})


def delivered_text(
    source: Source, deliveries: Sequence[Delivery], records: pl.Series, folder: Path
) -> Path:
    """A folder of Parquet files, never empty, with `_record` and `record` for these records.

    `record` is a JSON object of each delivered column's text, or `{"_malformed": text}`.
    Raises UnreadableFile if a file has been spoiled since it was screened.
    """
    target = folder / "text"
    parts, waiting, size = Parts(target, compressed=True), [_SCHEMA.to_frame()], 0.0
    wanted = (records.cast(pl.Int64) // PER_LINE).unique().sort()
    for delivery in deliveries:
        base = delivery.id * PER_DELIVERY // PER_LINE
        start, stop = (wanted.search_sorted(base + n * PER_DELIVERY // PER_LINE) for n in (0, 1))
        if start == stop:
            continue
        for chunk in files.read(delivery.path, source, wanted[start:stop] - base):
            waiting += (found := _as_json(portions.as_portion(source, delivery, chunk), source))
            size += sum(frame.estimated_size() for frame in found)
            if size >= portions.SMALL_BYTES:
                parts.write(pl.concat(waiting))
                waiting, size = waiting[:1], 0
    parts.write(pl.concat(waiting))
    return target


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


def _as_json(portion: portions.Portion, source: Source) -> list[pl.DataFrame]:
    raw = portion.raw
    texts = [as_text(raw[name], source) for name in source.columns if name in raw.columns]
    if SEMICOLONS in raw.columns and any(t.str.contains(POINT_OR_THOUSANDS).any() for t in texts):
        texts.append(raw[SEMICOLONS])
    frames = [pl.DataFrame([raw[RECORD], *texts])] if texts else []
    frames += [lines.select(RECORD, pl.col("text").alias(MALFORMED)) for lines in portion.malformed]
    record = pl.struct(pl.exclude(RECORD)).struct.json_encode()
    return [frame.select(RECORD, record=record) for frame in frames]
