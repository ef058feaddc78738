"""Tell, without parsing it, where the records of a well-quoted block of text start.

A block is looked at as bit masks, one bit a byte, so the cost does not grow with its quotes.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from warehouse.sources.formats.blocks import CR, LF
from warehouse.sources.formats.csv.dialect import Dialect
from warehouse.sources.formats.csv.masks import (
    count,
    from_odd_to_even,
    offsets,
    total,
    total_before,
    where,
)

QUOTE = ord('"')


@dataclass(frozen=True)
class Survey:
    """The whole records at the front of a block."""

    size: int
    lines: int
    separators: int
    """Those outside quotes."""
    starts: NDArray[np.int64] | None = None
    """Each record's first line, counted from 0; None if each line is one record."""

    @property
    def records(self) -> int:
        return self.lines if self.starts is None else len(self.starts)


def survey(block: bytes, dialect: Dialect) -> Survey | None:
    """None if some quote is neither at the edge of a field nor doubled, or may be a mistake."""
    separator = ord(dialect.separator)
    if QUOTE not in block:
        return Survey(len(block), count(block, LF), count(block, separator))
    quotes, separators, breaks = (where(block, byte) for byte in (QUOTE, separator, LF))
    inside = from_odd_to_even(quotes)
    edges = quotes | separators | breaks | (where(block, CR) if CR in block else 0)
    after_edge = edges << 1 | np.append(np.uint64(1), edges[:-1] >> 63)
    before_edge = edges >> 1 | np.append(edges[1:] << 63, np.uint64(0))
    if (quotes & (inside & ~after_edge | ~inside & ~before_edge)).any():
        return None
    if not (breaks & inside).any():
        return Survey(len(block), total(breaks), total(separators & ~inside))
    bounds = np.append(0, offsets(breaks & ~inside) + 1)
    lines = total_before(breaks, bounds)
    spans = np.diff(lines)
    # Lines that would each be a record without the quotes need a closer look.
    in_all = np.diff(total_before(separators, bounds))
    if dialect.header.figures and ((spans > 1) & (in_all == spans * (dialect.width - 1))).any():
        return None
    outside = total_before(separators & ~inside, bounds[-1:])
    return Survey(int(bounds[-1]), int(lines[-1]), int(outside[0]), lines[:-1])
