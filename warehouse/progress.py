"""Say how far long work has got, through the logger `warehouse.progress`.

Work reports here whoever runs it, and `cli/progress.py` draws the reports on a terminal. Each
record has the attribute `progress`, which is one of the events below. They hold names and counts,
and never a delivered value.
"""

import inspect
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import NamedTuple, ParamSpec, TypeVar

PROGRESS = logging.getLogger("warehouse.progress")

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Started:
    name: str
    files: Sequence[Path]
    """The files that the step reads. Their bytes are its total."""


class Finished(NamedTuple):
    step: Started


class Read(NamedTuple):
    file: Path
    share: float


class Counted(NamedTuple):
    """How far the step that this thread started last has got."""

    done: int
    total: int
    unit: str


def report(event: Started | Finished | Read | Counted) -> None:
    if PROGRESS.level == logging.DEBUG:  # Only when asked by name, so that no other log fills up.
        PROGRESS.debug("%s", type(event).__name__, extra={"progress": event})


@contextmanager
def step(name: str, files: Sequence[Path] = ()) -> Iterator[None]:
    report(started := Started(name, files))
    try:
        yield
    finally:
        report(Finished(started))


def as_step(name: str) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Make each call of a function a step. The name may use its arguments: `Loading {table}`."""

    def decorate(work: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @wraps(work)
        def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            with step(name.format_map(inspect.signature(work).bind(*args, **kwargs).arguments)):
                return work(*args, **kwargs)

        return run

    return decorate
