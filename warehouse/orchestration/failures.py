"""How an error fails a step. Dagster stores the failure, so it must quote no delivered value."""

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import dagster as dg
from polars.exceptions import PanicException

from warehouse.problems import Problem

Result = TypeVar("Result")


def guarded(
    work: Callable[[], Result], on_error: Callable[[BaseException], None] = lambda _: None
) -> Result:
    """Run `work`. If it raises, only `on_error` gets the error itself."""
    try:
        return work()
    except (Exception, PanicException) as error:
        on_error(error)
        failure = dg.Failure(describe(error), allow_retries=not isinstance(error, Problem))
    raise failure  # Outside the handler, or Dagster would store the error as its context.


def describe(error: BaseException) -> str:
    """The message if it is known to hold no value. Otherwise the kind of error, and its place."""
    if isinstance(error, Problem) and error.is_shareable:
        return str(error)
    summary = error.summary if isinstance(error, Problem) else "An unexpected error occurred."
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = ", ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return (
        f"{summary} Its message may quote delivered values, so it is left out here. Run "
        f"`warehouse load` to read it. ({type(error).__name__} at {places})"
    )
