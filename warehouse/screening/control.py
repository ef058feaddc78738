"""Compare a file's records with the control totals that its sender states."""

import math
import re
from decimal import Decimal

import polars as pl

from warehouse.declarations.source import Source
from warehouse.declarations.sources.control import COUNT
from warehouse.screening.types.numbers import Exact
from warehouse.screening.types.rendering import as_text
from warehouse.sources import limits
from warehouse.sources.chunks import Chunk, UnreadableFile
from warehouse.sources.delivery import Delivery
from warehouse.sources.formats import files, totals
from warehouse.sources.formats.blocks import last_line, whole_text

_SUM = pl.Decimal(38, 12)


class ControlCheck:
    """Adds up one file, chunk by chunk. Rejected records count, as the sender counted them."""

    def __init__(self, source: Source, delivery: Delivery) -> None:
        self._source = source
        self._line: int | None = None
        self._number = Exact(_SUM, source.decimal, round=True)
        self._stated = self._read_stated(delivery)
        self._found = dict.fromkeys(self._stated, Decimal(0))
        self._unread = 0

    def see(self, chunk: Chunk) -> None:
        if not self._stated:
            return
        lines = chunk.malformed
        unread = 0 if lines is None else int((lines["message"] != totals.MESSAGE).sum())
        self._unread += unread
        for name in self._found:
            if name == COUNT:
                self._found[name] += chunk.records.height + unread
            elif name in chunk.records.columns:
                texts = as_text(chunk.records[name], self._source).str.strip_chars()
                texts = texts.filter(~texts.is_in(["", *self._source.nulls]))
                values = self._number.careful(texts)
                self._unread += values.null_count()
                self._found[name] += Decimal(values.sum())

    def check(self) -> None:
        """To be called at the file's end."""
        for name, stated in self._stated.items():
            found = self._found[name]
            if name == COUNT and found != stated:
                raise self._refusal(
                    f"It has {found:,} records, and its control total says {_shown(stated)}. "
                    "Deliver the whole file again."
                )
            if name != COUNT and not self._agree(name, found, stated):
                unread = f" {self._unread:,} of its lines cannot be added up." * bool(self._unread)
                raise self._refusal(
                    f"Its column {name!r} adds up to {_shown(found)}, and its control total says "
                    f"{_shown(stated)}.{unread} Mend the file, or deliver it again.",
                    name,
                )

    def _agree(self, name: str, found: Decimal, stated: Decimal) -> bool:
        """The sender's own sum of floats may be off in its last digits."""
        is_near = math.isclose(found, stated, rel_tol=1e-11, abs_tol=1e-8)
        return is_near if self._source.dtypes[name].is_float() else found == stated

    def _read_stated(self, delivery: Delivery) -> dict[str, Decimal]:
        """None are stated for records that are screened again, which have passed already."""
        control, encoding = self._source.control, self._source.encoding
        sidecar = delivery.file and delivery.file.sidecar
        if not control or delivery.is_work_file or (control.sidecar and not sidecar):
            return {}
        with files.refusing():
            if sidecar:
                where = f"Its sidecar {sidecar.name}"
                text = whole_text(sidecar.fetched(), encoding, limits.LINE_BYTES).decode()
                text = "\n".join(text.splitlines())
            else:
                where = "Its last line"
                self._line, text = last_line(delivery.fetched(), encoding)
        if not (match := re.search(control.pattern, text, re.MULTILINE)):
            raise self._refusal(
                f"{where} does not match the pattern of its control totals, so the file may be "
                "cut short. Deliver it again, or mend control=."
            )
        texts = pl.Series([match[name] for name in control.groups], dtype=pl.String)
        numbers = self._number.careful(texts.str.strip_chars())
        stated = dict(zip(control.groups, numbers, strict=True))
        for name in (name for name, value in stated.items() if value is None):
            raise self._refusal(
                f"{where} has no number for the group {name!r}. Mend it, control= or decimal=."
            )
        return stated

    def _refusal(self, message: str, column: str = "") -> UnreadableFile:
        return UnreadableFile(message, reason="ControlTotal", line=self._line, column=column)


def _shown(number: Decimal) -> str:
    return f"{number.normalize():,f}"
