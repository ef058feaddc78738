"""Screen one source's deliveries, enter them in the ledger, and offer them to its holders."""

from concurrent.futures import Executor
from datetime import timedelta
from pathlib import Path
from typing import Self

import polars as pl

from warehouse import sql
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.source import Source
from warehouse.disk import lack_of_room
from warehouse.layout import trail_of
from warehouse.log.deliveries import Arrival, Taken
from warehouse.log.ledger import Ledger
from warehouse.log.work import Work, together
from warehouse.pipeline.batch import Batch
from warehouse.pipeline.feed import Feed
from warehouse.problems import Problem
from warehouse.quality.findings import COLUMNS, Failure
from warehouse.quality.waiting import QUARANTINE
from warehouse.records import PER_DELIVERY, PER_LINE, REJECT
from warehouse.screening.screen import FileFault, Screened, screen
from warehouse.screening.text import delivered_text, restore
from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.delivery import Delivery
from warehouse.star.holder import Holder

_FAULT_COLUMNS = {c: t for c, t in COLUMNS.items() if c not in ("record_id", "record_time")}


class Staging:
    """Screening needs no engine, so it runs on `screener` while earlier sources' tables load."""

    def __init__(
        self, batch: Batch, source: Source, taken: Taken, holders: list[Holder], screener: Executor
    ) -> None:
        self.batch, self.source, self.taken = batch, source, taken
        self.reporter = min(holders, key=_claim_to_report)
        self.fresh = [a for a in taken.arrivals if not a.twin and not a.failure]
        self.replays = batch.options.replay is not None and (
            not batch.options.replay or source.name in batch.options.replay
        )
        self.behind = min(holder.covered for holder in holders)
        earlier = [delivery for delivery in taken.on_hand if delivery.id > self.behind]
        earlier += [d for d in self._to_replay() if d not in earlier] if self.replays else []
        self.deliveries = sorted(earlier, key=lambda d: d.id) + [a.delivery for a in self.fresh]
        self.records = self.faults = Work()
        self.read: dict[int, int] = {}
        given = source, self.deliveries, self._folder("screened"), batch.star.timezone, batch.now
        self._screening = screener.submit(screen, *given) if self.deliveries else None

    def finish(self, ledger: Ledger) -> Self:
        file_faults = self._take(self._screening.result()) if self._screening else []
        self._enter_in(ledger)
        self._report(file_faults, ledger)
        return self

    def feed(self, holder: Holder) -> Feed:
        on_hand = {delivery.id for delivery in self.taken.on_hand}
        whole = [d.id for d in self.deliveries if d.id in on_hand and d.id > holder.covered]
        whole += [arrival.delivery.id for arrival in self.fresh]
        whole = [delivery for delivery in whole if delivery in self.read]
        records = Work(self.records.sql, sum(self.read[delivery] for delivery in whole))
        again = Work()
        if len(whole) < len(self.read):
            records = records.where(f"{sql.delivery_of('r')} IN ({sql.literals(whole)})")
        if self.replays:
            waiting = self.batch.table(QUARANTINE).where(holder.own)
            again = self.batch.keep("replayed", self.records.among(waiting))
            records = together([records, again])
        previous = {a.delivery.id: a.previous for a in self.fresh if a.previous}
        return Feed(
            records,
            self.faults,
            logs_faults=holder is self.reporter,
            unreported=self._unreported(records)
            if holder.covered < self.reporter.covered
            else Work(),
            text_of=self._text_of,
            deliveries=whole,
            previous={d: p for d, p in previous.items() if d in whole and holder.covered},
            starts_over=holder.is_window and any(arrival.is_whole for arrival in self.fresh),
            again=again,
        )

    def _unreported(self, records: Work) -> Work:
        """Published records that the schema rejects now, and did not reject then."""
        batch, limit = self.batch, (self.reporter.covered + 1) * PER_DELIVERY
        rejected = records.where(f"_severity >= {REJECT} AND _record < {limit}")
        reported = batch.table(QUARANTINE), batch.table(trail_of(QUARANTINE))
        return batch.keep("unreported", rejected.without(*reported), ["_record"])

    def _folder(self, label: str) -> Path:
        folder = self.batch.folder / self.batch.name(label)
        folder.mkdir()
        return folder

    def _stage(self, label: str, folder: Path | None, columns: sql.Columns, count: int) -> Work:
        if folder is None:
            return Work()
        name = self.batch.name(label)
        self.batch.session.stage(name, folder, columns)
        return Work(f"work.{name}", count)

    def _take(self, screened: Screened) -> list[FileFault]:
        for fault in screened.file_faults:
            problem = lack_of_room(fault.message, self.batch.folder)
            if problem and fault.reason == "CheckError":
                raise problem  # The disk is at fault, not the file.
        halted = {fault.delivery.id for fault in screened.file_faults if fault.action == "halt"}
        self.read = {d: count for d, count in screened.read.items() if count or d not in halted}
        columns = {"_record": "BIGINT", "_severity": "TINYINT"} | self.source.columns
        count = sum(self.read.values())
        self.records = self._stage("records", screened.records, columns, count)
        self.faults = self._stage("faults", screened.faults, _FAULT_COLUMNS, count)
        return screened.file_faults

    def _text_of(self, records: Work) -> Work:
        wanted = self.batch.session.series(f"SELECT _record FROM {records} AS r").sort()
        try:
            folder = delivered_text(self.source, self.deliveries, wanted, self._folder("text"))
        except UnreadableFile as error:
            changed = f"A file of {self.source.name} changed while it was being read."
            raise Problem(f"{changed} {error}") from None
        return self._stage("text", folder, {"_record": "BIGINT", "record": "VARCHAR"}, len(wanted))

    def _to_replay(self) -> list[Delivery]:
        """The files of quarantined records: as landed if they are still there, else from text."""
        session, on_hand = self.batch.session, {d.id: d for d in self.taken.on_hand}
        waiting = f"""(
            SELECT {sql.delivery_of("q")} AS delivery_id, q.* FROM ledger.quarantine AS q
            WHERE q.source = {sql.literal(self.source.name)}
        )"""
        deliveries = []
        for number, name in session.rows(
            f"SELECT DISTINCT delivery_id, source_file FROM {waiting} AS w ORDER BY 1"
        ):
            if number not in on_hand:
                texts = session.rows(
                    f"""
                    SELECT source_line, min(record) FROM {waiting} AS w
                    WHERE delivery_id = {number} AND record IS NOT NULL GROUP BY 1 ORDER BY 1
                    """
                )
                frame = pl.DataFrame(texts, {"_line": pl.Int64, "record": pl.String}, orient="row")
                on_hand[number] = Delivery(number, name, self._folder("replay") / "text.parquet")
                restore(self.source, name, frame, on_hand[number].path)
            deliveries.append(on_hand[number])
        return deliveries

    def _enter_in(self, ledger: Ledger) -> None:
        rows = []
        for arrival in self.taken.arrivals:
            ledger.last_instant = max(
                self.batch.now, ledger.last_instant + timedelta(milliseconds=1)
            )
            rows.append(
                {
                    "delivery_id": arrival.delivery.id,
                    "source": self.source.name,
                    "source_file": arrival.delivery.name,
                    "content": arrival.content,
                    "records": self.read.get(arrival.delivery.id, 0),
                    "same_as": arrival.twin.id if arrival.twin else None,
                    "instant": ledger.last_instant,
                    "mark": arrival.mark,
                }
            )
        self.batch.write("ledger.delivery", rows)

    def _report(self, faults: list[FileFault], ledger: Ledger) -> None:
        new = {arrival.delivery.id for arrival in self.taken.arrivals}
        faults = [fault for fault in faults if fault.delivery.id in new or fault.action == "halt"]
        faults += [fault for arrival in self.taken.arrivals for fault in _faults_of(arrival)]
        present = {d.name for d in self.taken.on_hand} | {a.delivery.name for a in self.fresh}
        for name, version in ledger.files.get(self.source.name, {}).items():
            if version.id > self.behind and version.same_as is None and name not in present:
                message = "It can no longer be read as published, so a new table starts without it."
                faults.append(
                    FileFault(Delivery(version.id, name, Path()), "note", "FileGone", message)
                )
        self.batch.findings.report(self.reporter.place, [self.failure(fault) for fault in faults])

    def failure(self, fault: FileFault, *, can_accept: bool = False) -> Failure:
        where = f"{self.source.name}/{fault.delivery.name}"
        where += f" line {fault.line}" if fault.line else ""
        return Failure(
            f"{self.source.name}.structure",
            fault.reason,
            fault.action,
            f"{where}: {fault.message}",
            record=fault.delivery.id * PER_DELIVERY + (fault.line or 0) * PER_LINE,
            column_name=fault.column or None,
            can_accept=can_accept,
        )


def _claim_to_report(holder: Holder) -> tuple[int, bool, bool]:
    """Of a source's holders, one reports its faults: one that is not new, and by choice a fact."""
    return -holder.covered, not holder.table, isinstance(holder.table, Dimension)


def _faults_of(arrival: Arrival) -> list[FileFault]:
    if error := arrival.failure:
        return [
            FileFault(arrival.delivery, "halt", error.reason, str(error), error.line, error.column)
        ]
    if arrival.twin:
        message = f"It has the same content as {arrival.twin.name}, so it is skipped."
        return [FileFault(arrival.delivery, "note", "DuplicateFile", message)]
    return []
