"""Screen a source's deliveries: files go in; typed, graded records and their faults come out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import polars as pl

from warehouse import progress
from warehouse.declarations.columns import stored_dtype
from warehouse.declarations.grain import Grain
from warehouse.declarations.source import Source
from warehouse.records import LOGGED, RECORD, REJECT, SEVERITY, marker
from warehouse.screening.change_records import ChangeRecords
from warehouse.screening.failures import FileFault, describe, describe_malformed, severity
from warehouse.screening.file_checks import FileChecks
from warehouse.screening.parts import Parts
from warehouse.screening.portions import FileGroup, Portion, Reception
from warehouse.screening.row_checks import Judged, RowChecks
from warehouse.screening.text import delivered_text, malformed_text
from warehouse.screening.whole import Held, WholeFiles
from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.delivery import Delivery

__all__ = ["FileFault", "Screened", "screen"]


@dataclass(frozen=True)
class Screened:
    records: Path | None
    """A folder of Parquet files with every record, as the record log keeps it."""
    faults: Path | None
    """A folder of Parquet files with a row for each failed column of each record: `_record`,
    `screen`, `column_name`, `reason`, `value`, `action`, `message`."""
    read: dict[int, int]
    """The records read from each delivery, malformed lines included."""
    file_faults: list[FileFault]


def screen(
    source: Source,
    deliveries: Sequence[Delivery],
    folder: Path,
    timezone: str,
    now: datetime,
    batch: int = 0,
    grains: Sequence[Grain] = (),
) -> Screened:
    """Screen the deliveries into `folder`. `timezone` is the warehouse's; `now` is naive UTC.

    `grains` are those by which tables read the source, in its own columns.
    """
    changes = ChangeRecords(source, grains, timezone)
    reception = Reception(source, deliveries, timezone, changes.read)
    screening = _Screening(source, folder, RowChecks(source, timezone, now), changes, batch)
    with progress.step(f"Reading {source.name}", [delivery.path for delivery in deliveries]):
        for group in reception.groups():
            records, faults = len(screening.records), len(screening.faults)
            try:
                reception.faults += screening.take(group)
            except (
                UnreadableFile,
                pl.exceptions.PolarsError,
                pl.exceptions.PanicException,
            ) as error:
                screening.records.truncate(records)
                screening.faults.truncate(faults)
                for delivery in group.deliveries:
                    reception.refuse(delivery, _as_refusal(error))
    file_faults = sorted(reception.faults, key=lambda fault: fault.delivery.id)
    return Screened(
        screening.records.folder(), screening.faults.folder(), reception.read, file_faults
    )


class _Screening:
    def __init__(
        self, source: Source, folder: Path, checks: RowChecks, changes: ChangeRecords, batch: int
    ) -> None:
        self._source, self._changes, self._batch = source, changes, batch
        self._row_checks, self._file_checks = checks, FileChecks(source)
        self._stored = {name: stored_dtype(sql) for name, sql in source.columns.items()}
        self._held = Parts(folder / "held")
        self.records = Parts(folder / "records", "lz4")
        self.faults = Parts(folder / "faults", "snappy")

    def take(self, group: FileGroup) -> list[FileFault]:
        """Write the group's records and their faults, and return the faults of its files."""
        if not self._file_checks:
            errors = group.each(lambda portion: self._write(self._row_checks.judge(portion)))
            return _check_errors(group, errors)
        try:
            files = WholeFiles(group, group.each(lambda portion: self._hold(group, portion)))
            self._file_checks.judge(files)
            return _check_errors(group, [self._write(j) for j in files.portions()]) + files.faults
        finally:
            self._held.truncate(0)

    def _hold(self, group: FileGroup, portion: Portion) -> Held:
        """Judge a portion, and let it wait for the rest of its file: on disk, if that is large."""

        def keep(frame: pl.DataFrame) -> pl.LazyFrame:
            if not group.is_large:
                return frame.lazy()
            return pl.scan_parquet(self._held.write(frame), glob=False)

        return Held.of(self._row_checks.judge(portion), keep)

    def _write(self, judged: Judged) -> list[str]:
        """Returns the errors of the checks that could not run on this portion."""
        judged, excused = self._changes.excuse(judged)
        raw, malformed = judged.portion.raw, judged.portion.malformed
        stored = (values.cast(self._stored[values.name]) for values in judged.values)
        grades = severity(judged.failures, raw.height).alias(SEVERITY)
        records = pl.DataFrame([raw[RECORD], grades, *stored])
        omitted = "".join(marker(name) for name in self._omitted(raw.columns)) or None
        if excused is not None:
            records = records.with_columns(__omitted=(excused + (omitted or "")).replace("", None))
        faults = describe(judged.failures, raw, self._source)
        is_rejected = grades >= REJECT
        rejected = []
        if is_rejected.any():
            texts = delivered_text(raw.filter(is_rejected), self._source)
            rejected.append(records.filter(is_rejected).with_columns(texts))
            records = records.filter(~is_rejected)
        if malformed:
            lines = pl.concat(malformed)
            grade = pl.lit(REJECT, pl.Int8).alias(SEVERITY)
            rejected.append(lines.select(RECORD, grade, malformed_text()))
            faults.append(describe_malformed(lines))
        self._log(records, omitted)
        if faults:
            self.faults.write(found := pl.concat(faults))
        if rejected:  # They get a part of their own, which is all that `prune` has to rewrite.
            reason = (pl.col("reason") + ": " + pl.col("message")).min().alias("__reason")
            fatal = found.filter(pl.col("action").is_in(["reject", "halt"])) if faults else None
            rows = pl.concat(rejected, how="diagonal")
            if fatal is not None:
                rows = rows.join(fatal.group_by(RECORD).agg(reason), RECORD, "left")
            self._log(rows, omitted)
        return judged.errors

    def _omitted(self, delivered: list[str]) -> list[str]:
        """The optional columns that a file's header leaves out, and for which no default stands."""
        source = self._source
        return [
            name
            for name, column in source.schema.columns.items()
            if not column.required and name not in delivered and source.default(name) is None
        ]

    def _log(self, records: pl.DataFrame, omitted: str | None) -> None:
        given = {"_batch": self._batch, "__omitted": omitted}
        columns = self._stored | {name: stored_dtype(kind) for name, kind in LOGGED.items()}
        missing = (
            pl.lit(given.get(name), dtype).alias(name)
            for name, dtype in columns.items()
            if name not in records.columns
        )
        if records.height:
            self.records.write(records.with_columns(missing))


def _as_refusal(error: BaseException) -> UnreadableFile:
    if isinstance(error, UnreadableFile):
        return error
    cause = str(error).partition("\n")[0]
    return UnreadableFile(f"It could not be screened: {cause}", reason="CheckError")


def _check_errors(group: FileGroup, portions: Iterable[list[str]]) -> list[FileFault]:
    messages = dict.fromkeys(message for errors in portions for message in errors)
    return [
        FileFault(delivery, "halt", "CheckError", message)
        for delivery in group.deliveries
        for message in messages
    ]
