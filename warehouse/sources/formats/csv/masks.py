"""Find and count one byte in a block of text, through masks of one bit a byte."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.uint64]

STRIDE = 1 << 18
"""So few bytes that what is computed from them stays in the processor's cache."""


def count(block: bytes, byte: int) -> int:
    """As `bytes.count`, several times as fast."""
    return sum(int(np.count_nonzero(found)) for found in _matches(block, byte))


def where(block: bytes, byte: int) -> Mask:
    """In words of 64 bits, with at least one bit to spare."""
    bits = [np.packbits(found, bitorder="little") for found in _matches(block, byte)]
    padding = np.zeros(8 - sum(map(len, bits)) % 8, np.uint8)
    return np.concatenate([*bits, padding]).view(np.uint64)


def total(mask: Mask) -> int:
    return int(np.bitwise_count(mask).sum())


def total_before(mask: Mask, places: NDArray[np.intp]) -> NDArray[np.int64]:
    """How many bits are set before each of these offsets."""
    words = places >> 6
    later = np.bitwise_count(mask[words] >> (places & 63).astype(np.uint64))
    return np.bitwise_count(mask).cumsum(dtype=np.int64)[words] - later


def offsets(mask: Mask) -> NDArray[np.intp]:
    """Where every set bit is."""
    return np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little").view(bool))


def from_odd_to_even(mask: Mask) -> Mask:
    """Set from the first set bit up to the second, the third to the fourth...: a running XOR."""
    inside = mask.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= inside << shift
    inside[1:] ^= -np.bitwise_xor.accumulate(inside[:-1] >> 63)
    return inside


def _matches(block: bytes, byte: int) -> Iterator[NDArray[np.bool_]]:
    data = np.frombuffer(block, np.uint8)
    return (data[at : at + STRIDE] == byte for at in range(0, len(data), STRIDE))
