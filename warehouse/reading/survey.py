"""Tell, without parsing it, where the records of a well-quoted block of text start.

A block is looked at as bit masks, one bit a byte, so the cost does not grow with its quotes.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from warehouse.reading.blocks import CR, LF, count

QUOTE = ord('"')
Mask = NDArray[np.uint64]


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


def survey(block: bytes, separator: str) -> Survey | None:
    """None if some quote is neither at the edge of a field nor doubled."""
    if QUOTE not in block:
        return Survey(len(block), count(block, LF), count(block, ord(separator)))
    quotes, separators, breaks = (_mask(block, byte) for byte in (QUOTE, ord(separator), LF))
    inside = _from_odd_to_even(quotes)
    edges = quotes | separators | breaks | (_mask(block, CR) if CR in block else 0)
    after_edge = edges << 1 | np.append(np.uint64(1), edges[:-1] >> 63)
    before_edge = edges >> 1 | np.append(edges[1:] << 63, np.uint64(0))
    if (quotes & (inside & ~after_edge | ~inside & ~before_edge)).any():
        return None
    separators &= ~inside
    if not (breaks & inside).any():
        return Survey(len(block), _total(breaks), _total(separators))
    offsets = line_ends(block)
    is_quoted = inside.view(np.uint8)[offsets >> 3] >> (offsets & 7).astype(np.uint8) & 1
    bounds = np.append(0, np.flatnonzero(is_quoted == 0) + 1)
    size = int(offsets[bounds[-1] - 1]) + 1 if bounds[-1] else 0
    word, bit = divmod(size, 64)
    unfinished = _total(separators[word + 1 :]) + (int(separators[word]) >> bit).bit_count()
    return Survey(size, int(bounds[-1]), _total(separators) - unfinished, bounds[:-1])


def line_ends(block: bytes) -> NDArray[np.intp]:
    """The offset of each LF."""
    return np.flatnonzero(np.frombuffer(block, np.uint8) == LF)


def _mask(block: bytes, byte: int) -> Mask:
    """Where a byte occurs, in words of 64 bits, with at least one bit to spare."""
    bits = np.packbits(np.frombuffer(block, np.uint8) == byte, bitorder="little")
    return np.append(bits, np.zeros(8 - len(bits) % 8, np.uint8)).view(np.uint64)


def _from_odd_to_even(quotes: Mask) -> Mask:
    """Set from each opening quote up to its closing one: a running XOR."""
    inside = quotes.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= inside << shift
    inside[1:] ^= -np.bitwise_xor.accumulate(inside[:-1] >> 63)
    return inside


def _total(mask: Mask) -> int:
    return int(np.bitwise_count(mask).sum())
