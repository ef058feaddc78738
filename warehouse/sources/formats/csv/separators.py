"""A separator of several bytes is read as a stand-in of one, which the parser needs."""

from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from warehouse.declarations.source import Source
from warehouse.sources.chunks import Chunk
from warehouse.sources.formats.blocks import BlockFault

STAND_IN = "\x01"


@dataclass(frozen=True)
class LongSeparator:
    text: str

    @classmethod
    def of(cls, source: Source) -> Self | None:
        separator = source.separator or ""
        return cls(separator) if len(separator.encode()) > 1 else None

    def shorten(self, block: bytes) -> bytes:
        stand_in = STAND_IN.encode()
        shortened = block.replace(self.text.encode(), stand_in)
        if STAND_IN not in self.text and (at := block.find(stand_in)) >= 0:
            raise BlockFault(
                f"It has the control character U+0001, which cannot be read with the separator "
                f"{self.text!r}. Remove it.",
                block.count(b"\n", 0, at),
            )
        return shortened

    def restore(self, chunk: Chunk) -> Chunk:
        """Put the separator back where it was in quotes, and in the lines that are no records."""
        restored = pl.col(pl.String).str.replace_all(STAND_IN, self.text, literal=True)
        records, malformed, saying_total = (
            None if frame is None else frame.with_columns(restored)
            for frame in (chunk.records, chunk.malformed, chunk.saying_total)
        )
        assert records is not None
        return replace(chunk, records=records, malformed=malformed, saying_total=saying_total)
