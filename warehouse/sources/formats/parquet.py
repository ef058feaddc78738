"""Read Parquet. Columns keep their types; a work file brings its lines in `_line`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from warehouse import progress
from warehouse.declarations.source import Source
from warehouse.sources import chunks, limits
from warehouse.sources.chunks import LINE, SEMICOLONS, Chunk, UnreadableFile
from warehouse.sources.formats import headers, parquet_footer
from warehouse.sources.formats.parquet_footer import Column, Sizes, query, quoted
from warehouse.sql import literal

BYTES_PER_VALUE = 12
LARGE_GROUP_BYTES = 128 << 20
"""Polars reads several row groups at once. Larger ones than this are read one by one."""

_LENGTHS: dict[type[pl.DataType], Callable[[pl.Expr], pl.Expr]] = {
    pl.String: lambda text: text.str.len_bytes(),
    pl.Binary: lambda text: text.bin.size(),
    pl.Categorical: lambda text: text.cat.len_bytes(),
    pl.Enum: lambda text: text.cat.len_bytes(),
}


def read_parquet(path: Path, source: Source) -> Iterator[Chunk]:
    every = parquet_footer.columns(path)
    own = {column.name: column for column in every if column.name in (LINE, SEMICOLONS)}
    others = [column for column in every if column.name not in own]
    names = [column.name for column in others]
    is_excerpt = LINE in own and source.columns.keys() >= set(names)
    if is_excerpt:
        source = replace(source, rename={})  # A work file's columns have been renamed already.
    header = headers.match(names, source, headers.required(source))
    wanted = own | {name: others[at] for name, at in header.positions.items()}
    sizes = _sizes(path, every, [*wanted.values()])
    is_delivered = not (is_excerpt or source.is_extracted)
    unpacked, packed = sizes.unpacked, path.stat().st_size
    if is_delivered:
        limits.check_repetition(packed, unpacked)
    done, rows = 0, sum(height for height, _ in sizes.groups) or 1
    with _opened(path, every, wanted) as scan:
        for batch in _batches(_numbered(scan, LINE in own), len(wanted) + 1, sizes):
            done += batch.height
            progress.report(progress.Read(path, done / rows))
            lengths = _text_lengths(batch)
            unpacked += int(lengths.sum())
            if is_delivered:
                limits.check_repetition(packed, unpacked)
            for records, size in _cut(batch, lengths):
                yield Chunk(records, None, header.extra, is_excerpt=is_excerpt, text_bytes=size)


def _sizes(path: Path, every: list[Column], wanted: list[Column]) -> Sizes:
    """Refuse what would not fit in memory, before any of it is unpacked there."""
    sizes = parquet_footer.sizes(path, {leaf for column in wanted for leaf in column.leaves})
    rows, packed = sum(height for height, _ in sizes.groups), path.stat().st_size
    if rows > limits.PARQUET_ROWS:
        raise UnreadableFile(f"It has more than {limits.PARQUET_ROWS:,} rows. Split it.")
    limits.check_row_group(packed, max((memory for _, memory in sizes.groups), default=0))
    unsure = [c for c in wanted if c.is_bulky or sizes.prefixed.intersection(c.leaves)]
    if not (unsure and rows):
        return sizes
    lengths = (f"coalesce(sum(strlen(#{every.index(c) + 1}::VARCHAR)), 0)" for c in unsure)
    [[more]] = query(f"SELECT {' + '.join(lengths)} FROM {_relation(path)}")
    groups = [(height, memory + more * height // rows) for height, memory in sizes.groups]
    limits.check_row_group(packed, max(memory for _, memory in groups))
    return replace(sizes, groups=groups, unpacked=sizes.unpacked + more)


def _relation(path: Path) -> str:
    return f"read_parquet({quoted(path)}, hive_partitioning = false)"


def _scan(path: Path, schema: pl.Schema | None = None) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False, schema=schema)


@contextmanager
def _opened(path: Path, every: list[Column], wanted: dict[str, Column]) -> Iterator[pl.LazyFrame]:
    """The wanted columns. Polars refuses a whole file over one type that it lacks, even in a
    column that nobody reads. DuckDB then copies the others out for it."""
    if all(column.suits_polars for column in every) and not parquet_footer.has_offset_zone(path):
        yield _typed(path, every, wanted)
        return
    values = []
    for number, (name, column) in enumerate(wanted.items()):
        if column.is_too_precise:
            raise UnreadableFile(
                f"Its column {column.name!r} is a decimal with room for more than 38 digits, "
                "which is the limit. Export it as text, or as a narrower decimal.",
                column=name,
            )
        value = f"#{every.index(column) + 1}"
        if column.is_uuid or not column.suits_polars:
            value += "::VARCHAR"
        values.append(f"timezone('UTC', {value})" if column.is_int96 else value)
        values[-1] += f" AS c{number}"
    with TemporaryDirectory() as folder:
        copy = Path(folder, "columns.parquet")
        query(
            f"COPY (SELECT {', '.join(values) or 'NULL'} FROM {_relation(path)})"
            f" TO {literal(str(copy))} (ROW_GROUP_SIZE 8192)"
        )
        yield _scan(copy).select(pl.nth(at).alias(name) for at, name in enumerate(wanted))


def _typed(path: Path, every: list[Column], wanted: dict[str, Column]) -> pl.LazyFrame:
    scan, values = _scan(path), []
    instants = [column.name for column in wanted.values() if column.is_int96]
    for name, column in wanted.items():
        value = pl.nth(every.index(column))
        if column.is_uuid:
            fields = "^(.{8})(.{4})(.{4})(.{4})"
            value = value.bin.encode("hex").str.replace(fields, "${1}-${2}-${3}-${4}-")
        values.append(value.alias(name))
    if not instants:
        return scan.select(values)
    # INT96 holds UTC, to the nanosecond, in any year. No one type of Polars holds all of that.
    schema = scan.collect_schema()
    zones = {name: getattr(schema[name], "time_zone", None) for name in instants}
    coarse, fine = (
        _scan(path, pl.Schema(schema | {n: pl.Datetime(unit, zones[n]) for n in zones})).select(
            values
        )
        for unit in ("us", "ns")
    )
    for name, column in wanted.items():
        if column.is_int96:
            coarse = _exact_instants(coarse, fine, name, zones[column.name] or "UTC")
    return coarse


def _exact_instants(coarse: pl.LazyFrame, fine: pl.LazyFrame, name: str, zone: str) -> pl.LazyFrame:
    """Timestamps; or their text, if any has digits beyond the microsecond."""
    instant, count = pl.col(name).dt.convert_time_zone(zone), pl.col(name).to_physical()
    is_held = count.is_between(1 - 2**63, 2**63 - 1, closed="none")
    rest = fine.select(__rest=pl.when(is_held).then(count % 1000).otherwise(0))
    if not rest.max().collect(engine="streaming").item():
        return coarse.with_columns(instant)
    digits = pl.col("__rest").cast(pl.String).str.zfill(3)
    text = instant.dt.to_string("%F %T%.6f") + digits + instant.dt.to_string("%:z")
    return pl.concat([coarse, rest], how="horizontal").with_columns(text).drop("__rest")


def _numbered(scan: pl.LazyFrame, has_lines: bool) -> pl.LazyFrame:
    if has_lines:
        _check_lines(scan, scan.collect_schema()[LINE])
    else:
        scan = scan.with_row_index(LINE, offset=1)
    return scan.with_columns(pl.col(LINE).cast(pl.Int64))


def _check_lines(scan: pl.LazyFrame, dtype: pl.DataType) -> None:
    line = pl.col(LINE).cast(pl.Int64)
    is_sound = line.is_between(0, limits.PARQUET_ROWS) & (line > line.shift(fill_value=-1))
    if not (dtype.is_integer() and scan.select(is_sound.fill_null(False).all()).collect().item()):
        raise UnreadableFile(
            f"Its column {LINE} stands for line numbers, but they do not rise. Drop or rename it.",
            column=LINE,
        )


def _batches(scan: pl.LazyFrame, columns: int, sizes: Sizes) -> Iterator[pl.DataFrame]:
    """At least one."""
    widths = [memory // height for height, memory in sizes.groups if height]
    rows = 1 + chunks.CHUNK_BYTES // max(BYTES_PER_VALUE * columns, max(widths, default=0) // 2)
    if sum(height for height, _ in sizes.groups) <= rows:
        yield scan.collect(engine="in-memory")
    elif all(memory <= LARGE_GROUP_BYTES for _, memory in sizes.groups):
        yield from scan.collect_batches(chunk_size=rows)
    else:
        start = 0
        for height, _ in sizes.groups:
            yield from scan.slice(start, height).collect().iter_slices(rows)
            start += height


def _text_lengths(batch: pl.DataFrame) -> np.ndarray:
    """Each row's bytes of text. Rows may share one long text, which takes no room until used."""
    lengths = [
        _LENGTHS[base](pl.nth(at)).cast(pl.Int64)
        for at, dtype in enumerate(batch.dtypes)
        if (base := dtype.base_type()) in _LENGTHS
    ]
    if not lengths:
        return np.zeros(batch.height, np.int64)
    return batch.select(pl.sum_horizontal(lengths)).to_series().to_numpy()


def _cut(batch: pl.DataFrame, lengths: np.ndarray) -> Iterator[tuple[pl.DataFrame, int]]:
    """Parts that each have a bounded amount of text, and that amount."""
    limit, start = 2 * chunks.CHUNK_BYTES, 0
    ends = list[int]()
    if lengths.sum() > limit:
        ends = (np.flatnonzero(np.diff(lengths.cumsum() // limit)) + 1).tolist()
    for end in [*ends, batch.height]:
        yield batch[start:end], int(lengths[start:end].sum())
        start = end
