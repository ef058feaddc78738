"""A rebuild reads published files again, if a source has new columns or is read in a new way."""

import json
import linecache
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import xxhash

from warehouse import sql
from warehouse.declarations.source import Source
from warehouse.engines.base import Reader
from warehouse.log import store
from warehouse.log.deliveries.arrivals import on_hand
from warehouse.log.deliveries.ledger import Ledger
from warehouse.log.state import State
from warehouse.screening.screen import Screened
from warehouse.sources.delivery import Delivery

_READING = (
    "columns rename sheet nulls unchanged date_format decimal round encoding separator header "
    "timezone from_path zero_or_blank widths footer_lines reader"
)


def read_otherwise(reader: Reader, source: Source, ledger: Ledger, timezone: str) -> list[Delivery]:
    """The published files that are still there, and were read with other columns or settings."""
    readings = {entry.delivery_id: entry.reading for entry in ledger.entries.get(source.name, [])}
    since = f"""
        SELECT delivery_id, reading FROM {store.RESCREENED}
        WHERE source = {sql.literal(source.name)} AND _record IS NULL ORDER BY _batch
    """
    readings |= dict(reader.rows(since)) if store.RESCREENED in ledger.state.layouts else {}
    reading = reading_of(source, timezone)
    if set(readings.values()) <= {reading}:
        return []
    return [delivery for delivery in on_hand(source, ledger) if readings[delivery.id] != reading]


def reading_of(source: Source, timezone: str) -> str:
    settings = [timezone, *(getattr(source, name) for name in _READING.split())]
    return xxhash.xxh3_64_hexdigest(json.dumps(settings, default=_as_plain).encode())


def screen_with_old_files(
    screen: Callable[[Source, Sequence[Delivery]], Screened],
    state: State,
    source: Source,
    old: Sequence[Delivery],
    new: Sequence[Delivery],
) -> Screened:
    """An old file may lack a column that was declared after it came. A new file may not."""
    optional = {name: {"required": False} for name in store.added_columns(state, source)}
    if not old or not optional:
        return screen(source, [*old, *new])
    first = screen(replace(source, schema=source.schema.update_columns(optional)), old)
    second = screen(source, new)
    for folder, other in ((first.records, second.records), (first.faults, second.faults)):
        for path in sorted(other.iterdir()) if folder and other else ():
            path.rename(f"{folder}/new_{path.name}")
    return Screened(
        first.records or second.records,
        first.faults or second.faults,
        first.read | second.read,
        first.file_faults + second.file_faults,
    )


def _as_plain(setting: object) -> object:
    """A `reader` is known by the text of its module, which may hold what it calls."""
    if isinstance(setting, Mapping):
        return dict(setting)
    function = getattr(setting, "func", setting)
    code = getattr(function, "__code__", None)
    lines = linecache.getlines(code.co_filename) if code else None
    return getattr(function, "__qualname__", type(function).__qualname__), lines
