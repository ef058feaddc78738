"""Set apart the rows that say "total" or "sum", and whose measures add up the rows above them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from warehouse.declarations.source import Source
from warehouse.sources.chunks import LINE, Chunk

Sums = NDArray[np.float64]

MESSAGE = "This is a totals row, not a record. Export the file without totals."
_UNSURE = (
    "This may be a totals row. It says so, but a line above it cannot be read, so its sums cannot "
    "be checked. Mend that line, or export the file without totals."
)
_NO_LINES = pl.DataFrame(schema={LINE: pl.Int64, "text": pl.String, "message": pl.String})
_WORD = "(?:total[set]?|totaux|totaal|sums?|summ[ae]|suma|gesamt)"
WORDS = rf"(?i)(?:^|[^a-z])(?:grand|sub|zwischen|gesamt|end)?{_WORD}(?:[^a-z]|$)"
_ENDINGS = rf"(?i-u){_WORD}(?:\b|[_0-9])"
"""Far quicker to search for, since it begins with the word."""
_STEMS = (b"tota", b"sum", b"gesamt")
_SHORT = 1 << 17
_PIECE = 4 << 20

_NO_MEASURE = re.compile(
    r"(?i)(?:^|[^a-z])(?:id|key|no|nr|number|code|line|year|quarter|month|week|day"
    r"|price|rate|ratio|pct|percent|avg|average|mean|balance)(?:[^a-z]|$)"
)
"""The name of a number that a totals row may hold without its being a sum."""

_LEVELS = 64
"""A subtotal may cover the rows since any of so many earlier totals."""
_WINDOW = 128


def may_say_total(text: bytes) -> bool:
    """Far quicker than a look at each field. Polars copies the text, so it gets it in pieces."""
    if len(text) < _SHORT:
        return any(map(text.lower().__contains__, _STEMS))
    start = 0
    while start < len(text):
        end = text.find(b"\n", start + _PIECE) + 1 or len(text)
        if pl.Series([text[start:end]]).cast(pl.String).str.contains(_ENDINGS).item():
            return True
        start = end
    return False


def without_totals(read: Callable[[], Iterator[Chunk]], source: Source) -> Iterator[Chunk]:
    """Few files say "total", so nothing is added up until one does; it is then read again."""
    sums = None
    for index, chunk in enumerate(read()):
        if sums is None and chunk.saying_total is not None:
            sums = _RunningSums(source, chunk.records.columns)
            for earlier in islice(read(), index):
                sums.sift(earlier)
        yield sums.sift(chunk) if sums else chunk


class _RunningSums:
    """Each array has a sum for each number column, and then three counts: of the records, of
    those that say "total", and of the lines whose numbers cannot be read."""

    def __init__(self, source: Source, columns: list[str]) -> None:
        numbers = [name for name in columns if source.dtypes.get(name, pl.Null).is_numeric()]
        self._numbers, self._source = numbers, source
        self._must_add_up = np.array([not _NO_MEASURE.search(name) for name in numbers], bool)
        self._may_tell = self._must_add_up | ~self._must_add_up.any()
        self._all = np.zeros(len(numbers) + 3)
        self._starts = [self._all]
        """The sums at the top of the file, and at the last few totals rows."""

    def sift(self, chunk: Chunk) -> Chunk:
        if not self._numbers:
            return chunk
        records, saying = chunk.records, chunk.saying_total
        malformed = _NO_LINES if chunk.malformed is None else chunk.malformed
        lines = records[LINE].to_numpy()
        numbers, unread = zip(*(self._read(records[name]) for name in self._numbers), strict=True)
        says = np.isin(lines, [] if saying is None else saying[LINE])
        values = np.column_stack([*numbers, np.ones(len(lines)), says, np.sum(unread, axis=0)])
        above = np.nancumsum(np.vstack([self._all, values]), axis=0)
        places = np.searchsorted(lines, malformed[LINE].to_numpy())
        is_known = (malformed["message"] == MESSAGE).to_numpy()
        above[:, -1] += np.bincount(places[~is_known], minlength=len(above)).cumsum()
        found = self._totals(values, above, places[is_known])
        if saying is None or not found:
            return chunk
        messages = pl.DataFrame({LINE: lines[[*found]], "message": [*found.values()]})
        totals = saying.join(messages, LINE, maintain_order="left")
        return replace(
            chunk,
            records=records.filter(~pl.col(LINE).is_in(totals[LINE].implode())),
            malformed=malformed.merge_sorted(totals, LINE),
        )

    def _read(self, texts: pl.Series) -> tuple[Sums, NDArray[np.bool_]]:
        """The numbers, near enough to add up, and which of the values are none."""
        mark = self._source.decimal or "."
        numbers, is_unread = texts.cast(pl.Float64, strict=False), np.zeros(len(texts), bool)
        if mark != "." or numbers.null_count() > texts.null_count():
            digits = texts.str.replace_all(f"[^0-9{mark}]", "").str.replace(",", ".")
            signs = 1 - 2 * texts.str.contains("[(\u2212-]").cast(pl.Int8)
            loose = digits.cast(pl.Float64, strict=False) * signs
            loose = loose.set(texts.str.contains("[0-9].*[A-Za-z].*[0-9]").fill_null(False), None)
            numbers = numbers.fill_null(loose) if mark == "." else loose
            has_value = ~texts.str.contains(r"^\s*(?i:-|NA|N/A|NULL)?\s*$").fill_null(True)
            is_unread = (numbers.is_null() & has_value).to_numpy()
        is_left_out = ~numbers.is_finite() | texts.is_in([*self._source.nulls])
        return numbers.set(is_left_out.fill_null(False), None).to_numpy(), is_unread

    def _totals(self, values: Sums, above: Sums, known: NDArray[np.intp]) -> dict[int, str]:
        """The totals rows, with their messages. Plain ones stood before the `known` rows."""
        suspects, found = np.flatnonzero(values[:, -2]), {}
        left_out, at = np.zeros_like(self._all), 0
        for part, end in enumerate([*known, len(values)]):
            stop = np.searchsorted(suspects, end)
            while len(rows := suspects[at : min(stop, at + _WINDOW)]):
                is_sure, may_be = self._add_up(values[rows, :-3], above[rows] - left_out)
                if not may_be.any():
                    at += len(rows)
                    continue
                hit = int(may_be.argmax())
                at, row = at + hit + 1, rows[hit]
                found[row] = MESSAGE if is_sure[hit] else _UNSURE
                self._start_at(above[row] - left_out)
                left_out = left_out + np.nan_to_num(values[row])
            if part < len(known):
                self._start_at(above[end] - left_out)
        self._all = above[-1] - left_out
        return found

    def _start_at(self, sums: Sums) -> None:
        self._starts = [self._starts[0], *self._starts[1:][-_LEVELS:], sums]

    def _add_up(self, values: Sums, above: Sums) -> list[NDArray[np.bool_]]:
        """Whether each row's values are the sums since one of the starts; and whether they may
        be, with the lines that cannot be read."""
        since = above - np.array(self._starts)[:, None]
        sums, records, saying, unread = since[..., :-3], *np.moveaxis(since[..., -3:], -1, 0)
        is_sum = np.abs(sums - values) <= 0.005 + 1e-11 * np.abs(above[:, :-3])
        is_beyond = (unread > 0)[..., None] & (sums != 0) & (values * sums > sums * sums)
        verdicts = []
        for fits in (is_sum, is_sum | (is_beyond & self._must_add_up)):
            all_fit = (fits | np.isnan(values) | ~self._must_add_up).all(axis=-1)
            # Zeros prove nothing; nor does a name such as Total Gym, if every row has one.
            is_telling = (fits & (values != 0) & self._may_tell).any(axis=-1) & (records > saying)
            verdicts.append((all_fit & is_telling).any(axis=0))
        return verdicts
