"""What the records of a change feed need not carry.

A deletion is screened only on its key and order columns. A value that is one of the source's
`unchanged` markers is no value at all, so it is not screened either.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_

import polars as pl

from warehouse.declarations.grain import Grain
from warehouse.declarations.source import Source
from warehouse.records import BARE, GRADES, REJECT, marker
from warehouse.screening.failures import WRONG_TYPE, FailedTest, mask
from warehouse.screening.portions import as_portion
from warehouse.screening.row_checks import Judged
from warehouse.screening.types.values import Typing
from warehouse.sources.chunks import Chunk, UnreadableFile
from warehouse.sources.delivery import Delivery
from warehouse.sources.formats import files, headers


class ChangeRecords:
    """`grains` say how the source's readers identify, order and delete, in its own columns."""

    def __init__(self, source: Source, grains: Sequence[Grain], timezone: str) -> None:
        self._source, self._typing = source, Typing(source, timezone)
        self._deleting = [grain for grain in grains if grain.deleted_when]
        self._identity = {column for grain in grains for column in grain.identity}
        self._needed = {c for g in self._deleting for c in (*g.identity, *g.deleted_when)}

    def read(self, delivery: Delivery) -> Iterator[Chunk]:
        """The chunks of a file. Where it has only deletions, it may lack the other columns."""
        chunks = files.read_delivery(delivery, self._source)
        try:
            yield next(chunks)
        except UnreadableFile as error:
            if not (self._deleting and error.reason == "SchemaDrift"):
                raise
            yield from self._deletions_alone(delivery, error)
        yield from chunks

    def excuse(self, judged: Judged) -> tuple[Judged, pl.Series | None]:
        """The portion without what is excused, and each record's `__omitted`, if any has one."""
        raw, values = judged.portion.raw, judged.values
        is_deletion, unchanged = self._deletions(values), self._unchanged(raw)
        if not unchanged and not is_deletion.any():
            return judged, None
        nowhere = is_bare = mask(raw.height)
        void, failures = self._defaulted(raw, is_deletion), list[FailedTest]()
        for failure in judged.failures:
            marks = [unchanged[name] for name in failure.columns if name in unchanged]
            failed = failure.failed & ~reduce(or_, marks, nowhere)
            others = [name for name in failure.columns if name not in self._needed]
            if failure.expectation is not None and (others or not failure.columns):
                excused, failed = failed & is_deletion, failed & ~is_deletion
                if GRADES[failure.action] >= REJECT:
                    is_bare = is_bare | excused
                if failure.reason not in ("Missing", WRONG_TYPE, "AmbiguousTime"):
                    void |= {name: void.get(name, nowhere) | excused for name in others}
            failures += [replace(failure, failed=failed)] if failed.any() else []
        void |= {name: void.get(name, nowhere) | marks for name, marks in unchanged.items()}
        values = values.with_columns(pl.when(~rows).then(name) for name, rows in void.items())
        listed = {marker(name): rows for name, rows in unchanged.items()} | {BARE: is_bare}
        texts = (pl.when(rows).then(pl.lit(text)) for text, rows in listed.items())
        omitted = pl.select(pl.concat_str(texts, ignore_nulls=True)).to_series()
        return replace(judged, values=values, failures=failures), omitted

    def _deletions(self, values: pl.DataFrame) -> pl.Series:
        tests = [
            pl.all_horizontal(_has(name, mark, values) for name, mark in grain.deleted_when.items())
            for grain in self._deleting
        ]
        if not tests:
            return mask(values.height)
        return values.select(pl.any_horizontal(tests).fill_null(False)).to_series()

    def _unchanged(self, raw: pl.DataFrame) -> dict[str, pl.Series]:
        """Where each column has a marker. A key or a time cannot be unchanged, only missing."""
        source = self._source
        found = {
            name: raw[name].cast(pl.String).str.strip_chars().is_in(source.unchanged)
            for name in (source.columns if source.unchanged else ())
            if name in raw.columns and name not in self._identity
            if raw[name].dtype in (pl.String, pl.Categorical, pl.Enum)
            or raw[name].dtype.is_numeric()
        }
        return {name: rows.fill_null(False) for name, rows in found.items() if rows.any()}

    def _defaulted(self, raw: pl.DataFrame, is_deletion: pl.Series) -> dict[str, pl.Series]:
        """Where a default stands in a deletion, which would overwrite the member's last value."""
        source = self._source
        names = [c for c in source.columns if c not in self._needed]
        names = [name for name in names if source.default(name) is not None]
        if not names or not is_deletion.any():
            return {}
        given = self._typing.parse(raw)[0]
        return {name: is_deletion & given[name].is_null() for name in names}

    def _deletions_alone(self, delivery: Delivery, refusal: UnreadableFile) -> Iterator[Chunk]:
        source = self._source
        others = [name for name in headers.required(source) if name not in self._needed]
        optional = source.schema.update_columns({name: {"required": False} for name in others})
        for chunk in files.read_delivery(delivery, replace(source, schema=optional)):
            lacks = [name for name in others if name not in chunk.records.columns]
            if lacks and not self._are_deletions(delivery, chunk):
                raise refusal
            yield chunk

    def _are_deletions(self, delivery: Delivery, chunk: Chunk) -> bool:
        raw = as_portion(self._source, delivery, chunk).raw
        return bool(raw.height and self._deletions(self._typing.read(raw)[0]).all())


def _has(name: str, mark: object, values: pl.DataFrame) -> pl.Expr:
    column = pl.col(name)
    if mark is ...:
        return column.is_not_null()
    if isinstance(dtype := values[name].dtype, pl.Datetime):
        column = column.dt.replace_time_zone(None) if dtype.time_zone else column
    elif dtype == pl.Enum:
        column = column.cast(pl.String)
    return pl.any_horizontal(column == one for one in (mark if type(mark) is list else [mark]))
