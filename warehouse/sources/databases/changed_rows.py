"""Narrow an extract of every row to the rows that the last published extract did not have.

A cursor's high-water mark would miss a row that commits late, is backdated or is restored. So rows
are compared instead, by their hashes. Those are only a cache: without them every row is delivered
again, and the record log finds which it already has.
"""

from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import xxhash
from numpy.typing import NDArray

from warehouse.sources.delivery import Extract

Hashes = NDArray[np.uint64]


def content_of(extract: Path) -> str:
    """The same for the same rows, in whichever order the server sends them."""
    return _digest(np.sort(_hashes(extract)))


def keep_changed(extract: Path, mark: str | None, cache: Path) -> Extract | None:
    """Rewrite the extract with only its new and changed rows. None if it has none."""
    hashes = _hashes(extract)
    content = _digest(rows := np.sort(hashes))
    before = _recall(cache, mark)
    _remember(cache, content, rows, also=mark)
    # The log tells a row from its exact copy by their number, so it must see all of them.
    if before is not None and not _has_more_copies(rows, before):
        is_new = ~pl.Series(hashes).is_in(pl.Series(before).implode())
        if not is_new.any():
            return None
        changed = extract.with_suffix(".changed")
        numbered = pl.scan_parquet(extract, glob=False).with_row_index("__row")
        wanted = pl.col("__row").is_in(is_new.arg_true().implode())
        numbered.filter(wanted).drop("__row").sink_parquet(changed)
        changed.replace(extract)
    return Extract(content, mark=content)


def _hashes(extract: Path) -> Hashes:
    """Columns without a value do not count, so that adding an undeclared one changes nothing."""
    rows = pl.scan_parquet(extract, glob=False)
    names = [name for name, dtype in rows.collect_schema().items() if dtype != pl.Null]
    seed = xxhash.xxh3_64_intdigest(ascii(names).encode())
    hashed = rows.select(pl.struct(pl.selectors.by_name(names)).hash(seed))
    return hashed.collect(engine="streaming").to_series().to_numpy()


def _digest(rows: Hashes) -> str:
    return xxhash.xxh3_128_hexdigest(rows.data)


def _has_more_copies(rows: Hashes, before: Hashes) -> bool:
    """Whether a row that was there before is there more often now. Both are sorted."""
    repeated = np.unique(rows[1:][rows[1:] == rows[:-1]])
    now, then = (
        np.searchsorted(hashes, repeated, "right") - np.searchsorted(hashes, repeated)
        for hashes in (rows, before)
    )
    return bool(((then > 0) & (now > then)).any())


def _recall(cache: Path, mark: str | None) -> Hashes | None:
    with suppress(OSError):
        if mark and _digest(rows := np.fromfile(cache / mark, np.uint64)) == mark:
            return rows
    return None


def _remember(cache: Path, content: str, rows: Hashes, also: str | None) -> None:
    """Those of the last published extract stay too, as this one may never be published."""
    with suppress(OSError):
        cache.mkdir(parents=True, exist_ok=True)
        for stale in cache.iterdir():
            if stale.name != also:
                stale.unlink()
        rows.tofile(cache / content)
