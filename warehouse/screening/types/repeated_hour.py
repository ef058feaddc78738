"""Tell, from the order of a file, which of its times belong after the clocks went back.

Only the hours that came twice are looked at one by one, and a year has one of them.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

Times = NDArray[np.int64]

_DISORDER = 60_000_000
"""A step back of up to so many microseconds is a late writer, and not the clocks."""


def is_second_time(files: pl.Series, first: pl.Series, second: pl.Series) -> pl.Series:
    """Whether each record's file shows that `second` is meant. The two readings are in UTC, and
    differ only in an hour that came twice."""
    times = pl.DataFrame({"file": files, "first": first, "second": second}).cast(pl.Int64)
    shift = pl.col("second") - pl.col("first")
    times = times.with_row_index().drop_nulls().with_columns(shift=shift)
    verdicts = np.zeros(len(first), bool)
    for file in times.filter((shift > 0).any().over("file")).partition_by("file"):
        if direction := _direction(file):
            rows, instants, shifts = (
                file[name].to_numpy()[::direction] for name in ("index", "first", "shift")
            )
            edges = np.flatnonzero(np.diff(shifts > 0, prepend=False, append=False))
            for start, stop in edges.reshape(-1, 2):
                turn = _turn(instants, start, stop, shifts[start])
                verdicts[rows[turn:stop]] = True
    return pl.Series(verdicts)


def _direction(file: pl.DataFrame) -> int:
    """1 if the file runs forward in time, -1 if backward, and 0 if it is in no such order.

    It may start again now and then, as it does for each of several meters.
    """
    is_repeated = file["shift"] > 0
    steps = file["first"].diff().filter(~(is_repeated & is_repeated.shift()))
    forward, backward = (steps > 0).sum(), (steps < 0).sum()
    if forward > 2 * backward or not backward:
        return 1
    return -1 if backward > 2 * forward else 0


def _turn(instants: Times, start: int, stop: int, shift: int) -> int:
    """Where the clocks go back, among consecutive times that came twice; `stop` if nowhere."""
    run = instants[start:stop]
    if np.ptp(run) >= shift:  # They are of different years.
        return stop
    back = np.flatnonzero(np.diff(run) < -_DISORDER)
    if len(back) == 1:
        return start + int(back[0]) + 1
    # Hourly readings do not step back. That hour has twice as many as the one before or after.
    half = len(run) // 2
    hours = [(instants[:start][::-1], run[0] - shift), (instants[stop:], run[0] + 2 * shift)]
    counts = [np.append(beside[: half + 1] == hour, False).argmin() for beside, hour in hours]
    is_doubled = (run == run[0]).all() and len(run) == 2 * max(counts)
    return start + half if is_doubled else stop
