"""Time whole processes, and print tables of ratios. Linux only."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

PROGRAMS = Path(sys.executable).parent


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:,.0f} MB"


def measure(folder: Path, *command: object, **variables: str) -> Cost:
    with tempfile.TemporaryFile() as log:
        os.sync()
        started = time.perf_counter()
        words = [str(word) for word in command]
        child = subprocess.Popen(
            words, cwd=folder, env=os.environ | variables, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            log.seek(0)
            sys.exit(f"{' '.join(words)} failed:\n{log.read().decode()[-3000:]}")
    return Cost(seconds, usage.ru_maxrss / 1024)


def warehouse(folder: Path, *words: str) -> Cost:
    return measure(folder, PROGRAMS / "warehouse", *words)


def middle(costs: list[Cost]) -> Cost:
    return Cost(*map(median, zip(*costs, strict=True)))


def land(delivery: Path, project: Path) -> None:
    shutil.copytree(delivery, project / "landing", copy_function=os.link, dirs_exist_ok=True)


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))
