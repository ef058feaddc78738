"""Screen one source's deliveries, and write them to the record log."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial

import polars as pl

from warehouse import sql
from warehouse.declarations.grain import Grain
from warehouse.declarations.source import Source
from warehouse.disk import lack_of_room
from warehouse.log import store
from warehouse.log.corrections import FIX
from warehouse.log.deliveries.arrivals import Arrival, on_hand
from warehouse.log.deliveries.copies import mark_copies
from warehouse.log.deliveries.ledger import DELIVERIES, Entry, Ledger
from warehouse.log.deliveries.order import arrange
from warehouse.log.erased import any_erased
from warehouse.log.feed import DERIVED, Feed
from warehouse.log.relation import Relation, together
from warehouse.pipeline.changing import rereading
from warehouse.pipeline.corrections import deciding, keeping
from warehouse.pipeline.readers import grains_of
from warehouse.quality.batch import Batch
from warehouse.quality.findings import COLUMNS
from warehouse.quality.waiting import QUARANTINE
from warehouse.records import LOGGED, REJECT
from warehouse.screening.paths import value_in_name
from warehouse.screening.screen import FileFault, Screened, screen
from warehouse.screening.text import restore
from warehouse.sources.delivery import Delivery

_FAULT_COLUMNS = {column: kind for column, kind in COLUMNS.items() if column != "record_id"}


@dataclass(frozen=True)
class Staged:
    """A source, once its deliveries of this batch are in the log."""

    source: Source
    entries: Sequence[Entry]
    earlier_entries: Sequence[Entry]
    records: Relation
    arriving: int = 0
    """How many entries this batch has added to the log."""
    departed: Relation = field(default_factory=Relation)
    """The entries that those replace, where records were screened again."""
    omittable: tuple[str, ...] = ()
    arrivals: Sequence[Arrival] = ()
    read: dict[int, int] = field(default_factory=dict)
    """How many records each screened delivery has."""
    faults: Relation = field(default_factory=Relation)
    file_faults: Sequence[FileFault] = ()

    def feed(self, batch: Batch, grain: Grain) -> Feed:
        day_of = None
        if grain.is_dated:
            day_of = partial(
                value_in_name, self.source, column=grain.changed_at[0], timezone=batch.timezone
            )
        order, earlier = (
            arrange(self.source, entries, is_snapshot=grain.is_snapshot, day_of=day_of)
            for entries in (self.entries, self.earlier_entries)
        )
        as_fed = f"r.*, {sql.selecting(sql.nulls(DERIVED))}"
        records = self.records.select(as_fed)
        return Feed(
            self.source.columns,
            records,
            order,
            earlier,
            arriving=replace(records.where(f"_batch = {batch.id}"), count=self.arriving),
            departed=self.departed.select(as_fed),
            omittable=self.omittable,
        )


def stage(
    batch: Batch,
    source: Source,
    ledger: Ledger,
    arrivals: Sequence[Arrival],
    fact_keys: Sequence[Sequence[str]],
) -> Staged:
    """`fact_keys` has the key of each fact that counts the source's records."""
    earlier = ledger.entries.get(source.name, [])
    size = sum(entry.records for entry in earlier)
    log, omittable = store.read(batch, source, size), store.omittable(batch.state, source)
    rescreened: list[Delivery] = []
    if batch.options.replays(source.name):
        rescreened = _to_replay(batch, source, ledger, log)
    elif batch.options.command == FIX:
        rescreened = deciding.to_screen(batch, source, log)
    elif batch.options.rebuild:
        rescreened = rereading.read_otherwise(batch.session, source, ledger, batch.timezone)
    if not arrivals and not rescreened:
        return Staged(source, earlier, earlier, log, omittable=omittable)
    screened = Screened(None, None, {}, [])
    new = [one.delivery for one in arrivals if not one.failure]
    if rescreened or new:
        given = batch.state, source, rescreened, new
        screened = rereading.screen_with_old_files(partial(_screen, batch, source), *given)
    for fault in screened.file_faults:
        if fault.reason == "CheckError" and (problem := lack_of_room(fault.message, batch.folder)):
            raise problem  # The disk is at fault, not the file.
    count, layout = sum(screened.read.values()), source.columns | LOGGED
    rows = as_screened = batch.stage("records", screened.records, layout, count)
    found = batch.stage("faults", screened.faults, _FAULT_COLUMNS, count)
    if any_erased(batch.state):
        from warehouse.pipeline.erasure.arrivals import without_people

        rows, found = without_people(batch, source, rows, found)

    arrivals = [
        replace(a, entry=replace(a.entry, records=screened.read.get(a.entry.delivery_id, 0)))
        for a in arrivals
    ]
    folder, readings = ledger.folder(source.name, source.files), [together([log, rows], [*layout])]
    if log and batch.table(store.RESCREENED):
        today = log.select(sql.selecting({c: sql.quote(c) for c in layout} | {"_batch": "0"}))
        readings = [rows, today, store.entries(batch.session, batch.state, source, size)]
    entries = mark_copies(batch.session, source, folder, arrivals, readings, fact_keys)
    reading = rereading.reading_of(source, batch.timezone)
    entries = [
        replace(e, instant=batch.next_instant(), _batch=batch.id, reading=reading) for e in entries
    ]
    batch.write(DELIVERIES, [asdict(entry) for entry in entries])

    copies = {entry.delivery_id: entry.same_as for entry in entries if entry.same_as}
    kept, departed = rows, Relation()
    if copies:
        kept = rows.where(f"NOT {sql.in_deliveries(copies)}")
        kept = replace(kept, count=count - sum(screened.read[number] for number in copies))
    if batch.options.command == FIX:
        deciding.refuse_failing(batch, rows, found)
    if rescreened:
        kept, departed = _rescreen(batch, source, rescreened, kept, log, reading)
    if rescreened and batch.options.rebuild:
        kept, decided = keeping.after_reading_again(batch, source, kept, log)
        found = found.without(decided)
    pairs = keeping.rewritten(earlier, entries)
    kept, decided = keeping.in_new_versions(batch, source, kept, log, pairs)
    if kept:
        store.append(
            batch,
            source.name,
            source.columns,
            kept,
            screened.records if kept is as_screened else None,
        )

    names = {entry.delivery_id: entry.source_file for entry in (*earlier, *entries)}
    again = {delivery.id for delivery in rescreened}
    faults = [
        fault
        for fault in screened.file_faults
        if fault.action == "halt" or fault.delivery.id not in {*again, *copies}
    ]
    for arrival in arrivals:
        if error := arrival.failure:
            details = error.reason, str(error), error.line, error.column
            faults.append(FileFault(arrival.delivery, "halt", *details))
        elif original := copies.get(arrival.entry.delivery_id):
            message = f"It has the same records as {names[original]}, so it is skipped."
            faults.append(FileFault(arrival.delivery, "note", "DuplicateFile", message))
    return Staged(
        source,
        [*earlier, *entries],
        earlier,
        store.read(batch, source, size + kept.count),
        kept.count,
        departed,
        store.omittable(batch.state, source),
        arrivals,
        {number: read for number, read in screened.read.items() if number not in copies},
        found.without(decided),
        faults,
    )


def _screen(
    batch: Batch, source: Source, declared: Source, deliveries: Sequence[Delivery]
) -> Screened:
    given = batch.new_folder("screened"), batch.timezone, batch.now, batch.id
    return screen(declared, deliveries, *given, grains_of(batch.star, source))


def _rescreen(
    batch: Batch,
    source: Source,
    again: Sequence[Delivery],
    rows: Relation,
    log: Relation,
    reading: str,
) -> tuple[Relation, Relation]:
    """Note which entries of the log are replaced. Returns the new ones, and those."""
    own = {"source": sql.literal(source.name), "reading": sql.literal(reading)}
    if batch.options.rebuild:
        numbers = [delivery.id for delivery in again]
        listed = batch.listed({"delivery_id": "BIGINT"}, [[number] for number in numbers])
        batch.copy(store.RESCREENED, listed, ["delivery_id"], **own)
        return rows, log.where(sql.in_deliveries(numbers))
    rejected = log.where(f"_severity >= {REJECT}").among(_quarantined(batch, source))
    if batch.options.command == FIX:  # A table may have rejected a record that passed the schema.
        rejected = log
    rows = batch.materialize("replayed", rows.among(rejected))
    batch.copy(store.RESCREENED, rows, ["_record"], source=own["source"])
    return rows, batch.materialize("replaced", rejected.among(rows))


def _quarantined(batch: Batch, source: Source) -> Relation:
    return batch.table(QUARANTINE).where(f"source = {sql.literal(source.name)}")


def _to_replay(batch: Batch, source: Source, ledger: Ledger, log: Relation) -> list[Delivery]:
    """The files of quarantined records: as landed if they are still there, else from their text."""
    rejected = log.where(f"_severity >= {REJECT}")
    if not (rejected := batch.materialize("rejected", rejected.among(_quarantined(batch, source)))):
        return []
    landed = {delivery.id: delivery for delivery in on_hand(source, ledger)}
    names = {entry.delivery_id: entry.source_file for entry in ledger.entries[source.name]}
    deliveries = []
    listed = f"SELECT DISTINCT {sql.delivery_of('r')} FROM {rejected} AS r ORDER BY 1"
    for (number,) in batch.session.rows(listed):
        if number not in landed:
            texts = f"""
                SELECT {sql.line_of("r")}, __text FROM {rejected} AS r
                WHERE {sql.in_deliveries([number])} AND __text IS NOT NULL
            """
            frame = batch.session.frame(texts, ["_line", "record"]).cast({"record": pl.String})
            landed[number] = Delivery(
                number, names[number], batch.new_folder("replay") / "text.parquet"
            )
            restore(source, names[number], frame, landed[number].path)
        deliveries.append(landed[number])
    return deliveries
