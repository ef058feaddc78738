"""Find out by trial whether a check gives its verdicts in the order of the records.

This is for a check whose query cannot be traced, such as one that works in NumPy.
"""

from collections.abc import Callable
from math import ceil, log2

import polars as pl

Failing = Callable[[pl.LazyFrame], pl.Series]

_CERTAINTY_BITS = 16
"""A misplaced verdict survives a shuffle of n records about once in n, so small files get more."""


def is_aligned(failing: Failing, values: pl.LazyFrame, failed: pl.Series) -> bool:
    """`failed` is what `failing` gave for `values`: true for some records, and not for all."""
    rows = pl.int_range(len(failed), eager=True)
    shuffles = [rows.shuffle(seed) for seed in range(ceil(_CERTAINTY_BITS / log2(len(rows))))]

    def shuffled(order: pl.Series) -> pl.LazyFrame:
        return values.select(pl.all().gather(order))

    if all(failing(shuffled(order)).equals(failed.gather(order)) for order in shuffles):
        return True
    return all(_looks_only_back(failing, frame) for frame in [values, *map(shuffled, shuffles)])


def _looks_only_back(failing: Failing, values: pl.LazyFrame) -> bool:
    """Whether failures come with their own records and stay put, as those of a running total do."""
    failed = failing(values)
    rows = failed.arg_true()
    cuts = {row + step for row in (*rows.head(1), *rows.tail(1)) for step in (0, 1)} - {0}
    return all(failing(values.head(cut)).equals(failed.head(cut)) for cut in cuts)
