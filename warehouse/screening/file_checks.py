"""The tests that need a whole file: custom checks, checks on the frame, and uniqueness."""

from contextlib import suppress
from dataclasses import replace
from functools import cache, reduce
from operator import xor

import polars as pl

from warehouse.declarations.source import Source
from warehouse.records import REJECT
from warehouse.screening.checks.verdicts import Check, CheckError, checks_of
from warehouse.screening.failures import FailedTest, FileFault, action_for, mask
from warehouse.screening.row_checks import present_columns
from warehouse.screening.whole import WholeFiles
from warehouse.sources.delivery import Delivery

_ROW, _FILE, _ACCEPTABLE = "__row", "__file", "__acceptable"


class FileChecks:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._checks = [check for check in checks_of(source) if not check.is_row_wise]

    def __bool__(self) -> bool:
        return bool(self._checks or self._source.unique)

    def judge(self, files: WholeFiles) -> None:
        """Add to the failures of the files' records, and to the faults of the files."""
        present = present_columns(self._source, files.delivered)
        absent = [name for name in self._source.columns if name not in present]
        for check in self._checks:
            if check.column is None or check.column in files.delivered:
                _Trial(check, files, absent).run()
        for group in self._source.unique:
            if files.delivered.intersection(group):
                self._find_repeats([name for name in group if name in present], files)

    def _find_repeats(self, columns: list[str], files: WholeFiles) -> None:
        """The first acceptable copy stays. Hashes find the few records worth comparing."""
        keyed = files.values.select(*columns, files.delivery_ids.alias(_FILE))
        digest = reduce(xor, (pl.col(name).hash(n) for n, name in enumerate([*columns, _FILE])))
        hashes = keyed.select(digest).collect().to_series().sort(in_place=True)
        shared = hashes[1:].filter(hashes[1:] == hashes[:-1])
        if not len(shared):
            return
        suspects = keyed.with_row_index(_ROW).filter(digest.is_in(shared.implode())).collect()
        suspects = suspects.filter(~files.unreadable(columns).gather(suspects[_ROW]))
        is_acceptable = files.severity().gather(suspects[_ROW]) < REJECT
        suspects = suspects.with_columns(pl.when(is_acceptable).then(_ROW).alias(_ACCEPTABLE))
        repeats = suspects.filter(pl.col(_ROW) > pl.col(_ACCEPTABLE).min().over(*columns, _FILE))
        action = action_for(self._source, "unique", columns[0] if len(columns) == 1 else None)
        expectation = pl.lit("repeats an earlier record of the file, and must be unique.")
        failed = mask(files.height, repeats[_ROW])
        files.failures.append(
            FailedTest(failed, tuple(columns), "KeyDuplicate", action, expectation)
        )


class _Trial:
    """One check, run on each file in turn."""

    def __init__(self, check: Check, files: WholeFiles, absent: list[str]) -> None:
        self._check, self._files, self._absent = check, files, absent
        self._columns: list[str] | None = None
        self._unreadable = cache(lambda *columns: files.unreadable(list(columns)))
        self._failed, self._graded = list[pl.Series](), list[pl.Series]()

    def run(self) -> None:
        check, files = self._check, self._files
        for delivery, span in files.spans.items():
            try:
                self._judge(delivery, span)
            except CheckError as error:
                if span.stop > span.start:  # Few checks are written with an empty file in mind.
                    files.faults.append(FileFault(delivery, "halt", "CheckError", str(error)))
        if self._failed:
            failed = mask(files.height, pl.concat(self._failed))
            files.failures.append(check.failure(failed, self._columns or []))
        if self._graded:
            failure = check.failure(mask(files.height, pl.concat(self._graded)), [])
            files.failures.append(replace(failure, expectation=None))

    def _judge(self, delivery: Delivery, span: slice) -> None:
        check, height = self._check, span.stop - span.start
        values, failed = self._run_on(self._files.values.slice(span.start, height))
        check.require_count(len(failed), height)
        if not failed.any():
            return
        query = check.trace(values)
        if self._columns is None:
            self._columns = check.reads(values, query)
        columns = self._columns or self._needed(values, span)
        unread = self._unreadable(check.column, *columns)[span]
        if len(failed) == height and (height > 1 or not self._is_aggregate(values)):
            failed = check.aligned(failed, values, query)
            self._failed.append((failed & ~unread).arg_true() + span.start)
        elif not unread.any() or check.failing(values.filter(~unread)).any():
            self._fail_file(delivery, span)

    def _run_on(self, values: pl.LazyFrame) -> tuple[pl.LazyFrame, pl.Series]:
        """As in Pandera, a check does not see a column that the file lacks, unless it needs it."""
        if self._absent:
            with suppress(CheckError):
                return (seen := values.drop(self._absent)), self._check.failing(seen)
        return values, self._check.failing(values)

    def _needed(self, values: pl.LazyFrame, span: slice) -> list[str]:
        """Those of the columns with unreadable values that the check cannot run without."""
        needed = []
        for name in values.collect_schema():
            try:
                if self._unreadable(name)[span].any():
                    self._check.failing(values.drop(name))
            except CheckError:
                needed.append(name)
        return needed

    def _is_aggregate(self, record: pl.LazyFrame) -> bool:
        """One verdict for one record could be of either kind; two records tell them apart."""
        with suppress(CheckError):
            return len(self._check.failing(pl.concat([record, record]))) == 1
        return True

    def _fail_file(self, delivery: Delivery, span: slice) -> None:
        check = self._check
        action = "halt" if check.action == "reject" else check.action
        subject = f"The column {check.column}" if check.column else "The file"
        message = f"{subject} as a whole fails the check {check}."
        column = check.column or check.name
        self._files.faults.append(FileFault(delivery, action, "Invalid", message, None, column))
        if action != "halt":
            self._graded.append(pl.int_range(span.start, span.stop, eager=True))
