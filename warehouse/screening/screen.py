"""Screen a source's deliveries: files go in; typed, graded records and their faults come out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import polars as pl

from warehouse.declarations.columns import stored_dtype
from warehouse.declarations.source import Source
from warehouse.records import RECORD, REJECT, SEVERITY
from warehouse.screening.failures import FileFault, describe, describe_malformed, severity
from warehouse.screening.file_checks import FileChecks
from warehouse.screening.parts import Parts
from warehouse.screening.portions import FileGroup, Portion, Reception
from warehouse.screening.row_checks import Judged, RowChecks
from warehouse.screening.whole import Held, WholeFiles
from warehouse.sources.chunks import UnreadableFile
from warehouse.sources.delivery import Delivery

__all__ = ["FileFault", "Screened", "screen"]


@dataclass(frozen=True)
class Screened:
    records: Path | None
    """A folder of Parquet files with every record: `_record`, `_severity`, the declared columns."""
    faults: Path | None
    """A folder of Parquet files with a row for each failed column of each record: `_record`,
    `screen`, `column_name`, `reason`, `value`, `action`, `message`."""
    read: dict[int, int]
    """The records read from each delivery, malformed lines included."""
    file_faults: list[FileFault]


def screen(
    source: Source, deliveries: Sequence[Delivery], folder: Path, timezone: str, now: datetime
) -> Screened:
    """Screen the deliveries into `folder`. `timezone` is the warehouse's; `now` is naive UTC."""
    reception = Reception(source, deliveries, timezone)
    screening = _Screening(source, folder, timezone, now)
    for group in reception.groups():
        records, faults = len(screening.records), len(screening.faults)
        try:
            reception.faults += screening.take(group)
        except (UnreadableFile, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            screening.records.truncate(records)
            screening.faults.truncate(faults)
            for delivery in group.deliveries:
                reception.refuse(delivery, _as_refusal(error))
    file_faults = sorted(reception.faults, key=lambda fault: fault.delivery.id)
    return Screened(
        screening.records.folder(), screening.faults.folder(), reception.read, file_faults
    )


class _Screening:
    def __init__(self, source: Source, folder: Path, timezone: str, now: datetime) -> None:
        self._source = source
        self._row_checks, self._file_checks = RowChecks(source, timezone, now), FileChecks(source)
        self._stored = {name: stored_dtype(sql) for name, sql in source.columns.items()}
        self._held = Parts(folder / "held")
        self.records = Parts(folder / "records")  # Scanned several times, so left uncompressed.
        self.faults = Parts(folder / "faults", compressed=True)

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
        raw, malformed = judged.portion.raw, judged.portion.malformed
        stored = (values.cast(self._stored[values.name]) for values in judged.values)
        grades = severity(judged.failures, raw.height).alias(SEVERITY)
        records = pl.DataFrame([raw[RECORD], grades, *stored])
        faults = describe(judged.failures, raw, self._source)
        if malformed:
            lines = pl.concat(malformed)
            rejected = lines.select(RECORD, pl.lit(REJECT, pl.Int8).alias(SEVERITY))
            records = pl.concat([records, rejected], how="diagonal")
            faults.append(describe_malformed(lines))
        if records.height:
            self.records.write(records)
        if faults:
            self.faults.write(pl.concat(faults))
        return judged.errors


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
