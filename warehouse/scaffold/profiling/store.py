"""The records of every source in work files, so that none has to fit in memory."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from warehouse.declarations.source import Source
from warehouse.problems import WrongCall
from warehouse.records import RECORD
from warehouse.scaffold.profiling.sources import refusal
from warehouse.scaffold.proposal import Column, Proposal
from warehouse.screening.types.rendering import as_text
from warehouse.screening.types.values import Typing
from warehouse.sources.chunks import LINE, UnreadableFile
from warehouse.sources.formats import files

FILE = "file"
"""The column that numbers a source's files."""

_MEMORY = "1GB"
_BATCH = 500_000


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._parts: dict[Proposal, list[Path]] = {}
        self._sql = duckdb.connect(
            config={"memory_limit": _MEMORY, "temp_directory": str(folder / "spill")}
        )
        self._sql.execute("SET enable_progress_bar = false")

    def close(self) -> None:
        self._sql.close()

    def read(self, table: Proposal) -> None:
        """Keep the table's records as text, and count them."""
        source, parts = _first_reading(table), self._parts.setdefault(table, [])
        malformed, first = 0, ""
        for number, path in enumerate(table.files):
            try:
                for chunk in files.read(path, source):
                    records = chunk.records
                    texts = {FILE: pl.repeat(number, records.height, eager=True)}
                    for column in table.columns:
                        column.given = records[column.name].dtype
                        texts[column.slot] = as_text(records[column.name], source)
                    parts.append(self._folder / f"{table.source}-{len(parts)}.parquet")
                    pl.DataFrame(texts).write_parquet(parts[-1], compression="lz4")
                    table.rows += records.height
                    if (lines := chunk.malformed) is not None:
                        malformed += lines.height
                        first = first or f"{path.name} line {lines[LINE][0]}: {lines['message'][0]}"
            except UnreadableFile as error:
                raise WrongCall(refusal(path, error)) from None
        if malformed:
            table.notes.append(
                f"Lines that a load will reject: {malformed:,}. The first is {first}"
            )

    def values(self, table: Proposal, column: Column) -> Iterator[pl.DataFrame]:
        """The column's trimmed `text` with each value's `count`, one batch at a time."""
        scan = pl.scan_parquet(self._parts[table], glob=False, hive_partitioning=False)
        texts = scan.select(text=pl.col(column.slot).fill_null(""))
        for batch in texts.collect_batches(chunk_size=_BATCH):
            counted = batch.group_by("text", maintain_order=True).len("count")
            yield counted.with_columns(pl.col("text").str.strip_chars())

    def type(self, table: Proposal) -> None:
        """Give the records their proposed types, as a load would, and open them to queries."""
        typing = Typing(table.as_source(), "UTC")
        slots = {column.name: column.slot for column in table.columns}
        for part in self._parts[table]:
            texts = pl.read_parquet(part.read_bytes())
            raw = texts.rename({FILE: RECORD} | {slot: name for name, slot in slots.items()})
            typed = typing.read(raw)[0].rename(slots)
            typed.with_columns(texts[FILE]).write_parquet(part, compression="lz4")
        paths = [str(part) for part in self._parts[table]]
        self._sql.read_parquet(paths, hive_partitioning=False).create_view(table.source)

    def varying(self, table: Proposal, key: list[Column], columns: list[Column]) -> list[Column]:
        """Those of the columns that differ between two records with one key."""
        if not columns:
            return []
        tests = (f"min(hash({c.slot})) <> max(hash({c.slot}))" for c in columns)
        slots = ", ".join(column.slot for column in key)
        members = (
            f'SELECT {", ".join(tests)} FROM "{table.source}" '
            f"WHERE {key[0].slot} IS NOT NULL GROUP BY {slots}"
        )
        return list(compress(columns, self.row(f"SELECT bool_or(COLUMNS(*)) FROM ({members})")))

    def row(self, query: str) -> Sequence[Any]:
        """The one row of a query, in which each table goes by its source's name."""
        return self._sql.execute(query).fetchall()[0]


def _first_reading(table: Proposal) -> Source:
    """A reader tells titles and totals from records by where the numbers and dates belong, and
    notes by the columns that must have a value. So far, only the first few records say that."""
    outline, rough = table.outline, {"number": pl.Decimal(38, 0), "date": pl.Date()}
    kinds = {column: outline.kind(column.position) for column in table.columns}
    source = table.as_source({c: rough[kind] for c, kind in kinds.items() if kind in rough})
    cells = (cell for row in outline.records for cell in row)
    has_commas = any(re.fullmatch(r"\W*[\d. ]+,\d\d?\W*", cell) for cell in cells)
    return replace(source, decimal=",") if outline.separator and has_commas else source
