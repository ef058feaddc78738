"""Draw the steps that are running on the terminal, a line each, and clear them afterwards."""

import logging
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from warehouse.cli.output import one_line, printable
from warehouse.progress import PROGRESS, Counted, Finished, Read, Started

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


def show_progress() -> None:
    PROGRESS.addHandler(_Display())
    PROGRESS.setLevel(logging.DEBUG)
    PROGRESS.propagate = False


class _Files:
    """The bytes that a step has read. A file that is read twice counts once."""

    def __init__(self, paths: list[Path]) -> None:
        self.sizes, self._shares = dict.fromkeys(paths, 0), dict.fromkeys(paths, 0.0)
        for path in paths:
            with suppress(OSError):  # The reader will say what is wrong.
                self.sizes[path] = path.stat().st_size
        self.done, self.total = 0.0, sum(self.sizes.values())

    def add(self, read: Read) -> None:
        gain = max(0, min(read.share, 1) - self._shares[read.file])
        self._shares[read.file] += gain
        self.done += gain * self.sizes[read.file]


class _Display(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._running: dict[Started, tuple[TaskID, int | None, _Files]] = {}
        """Each step's line, thread and files."""

    @cached_property
    def _lines(self) -> "Progress":
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        return Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(20),
            TextColumn("{task.fields[amount]}"),
            TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )

    def emit(self, record: logging.LogRecord) -> None:
        match event := vars(record)["progress"]:
            case Started():
                self._start(event, record.thread)
            case Finished():
                self._lines.remove_task(self._running.pop(event.step)[0])
                if not self._running:
                    self._lines.stop()
            case Read():
                for line, _, files in self._running.values():
                    if event.file in files.sizes:
                        files.add(event)
                        self._show_bytes(line, files)
            case Counted(done, total, unit):
                own = [
                    line for line, thread, _ in self._running.values() if thread == record.thread
                ]
                for line in own[-1:]:
                    amount = f"{done:,} of {total:,} {unit}"
                    self._lines.update(
                        line, completed=done, total=total, amount=amount, refresh=True
                    )

    def _start(self, step: Started, thread: int | None) -> None:
        if not self._running:
            self._lines.start()
            self._lines.console.show_cursor()  # Ctrl-C ends a load at once, with no tidying up.
        line = self._lines.add_task(printable(one_line(step.name)), total=None, amount="")
        self._running[step] = line, thread, (files := _Files([*step.files]))
        if step.files:
            self._show_bytes(line, files)
            self._lines.refresh()

    def _show_bytes(self, line: "TaskID", files: _Files) -> None:
        from rich.filesize import decimal

        amount = f"{decimal(round(files.done))} of {decimal(files.total)}"
        # Rich stops the clock of a task that is complete, and records are screened after reading.
        self._lines.update(line, completed=files.done, total=files.total + 1, amount=amount)
