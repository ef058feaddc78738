"""The moments of a load at which a test can step in, found by wrapping the product from outside."""

import os
import signal
from collections import Counter
from functools import partial, wraps
from pathlib import Path

import dagster as dg

from warehouse.engines.duckdb.session import DuckDBSession
from warehouse.pipeline import staging
from warehouse.pipeline.load import Load
from warehouse.pipeline.steps import Steps

_WRAPPED = {
    Load: ["begin", "judge", "publish"],
    Steps: ["stage", "derive", "place", "check"],
    DuckDBSession: ["__init__", "start_over", "publish", "close"],
    dg.DagsterInstance: ["create_run_for_job"],
    staging: ["screen"],
    os: ["fsync", "replace"],
}


def watch(notice):
    """Call `notice` with the name of each moment, such as `before Steps.stage claims`."""
    seen = Counter()

    def wrap(owner, name):
        original = getattr(owner, name)

        @wraps(original)
        def wrapper(*args, **settings):
            label = f"{owner.__name__.rpartition('.')[2]}.{name} {_subject(name, args)}".strip()
            seen[label] += 1
            # A step is asked for many times, but runs once.
            is_repeat = seen[label] > 1 and owner in (Load, Steps)
            label += f" #{seen[label]}" * (seen[label] > 1)
            is_repeat or notice(f"before {label}")
            result = original(*args, **settings)
            is_repeat or notice(f"after {label}")
            return result

        setattr(owner, name, wrapper)

    for owner, names in _WRAPPED.items():
        for name in names:
            wrap(owner, name)


def _subject(name, args):
    if name == "replace":
        return Path(args[1]).name
    named = (getattr(arg, "name", None) for arg in args)
    return next((name for name in named if isinstance(name, str)), "")


def at(moment, action):
    """A `prepare` that calls `action` at one moment."""
    return partial(watch, partial(_act, moment, action))


def listing(file):
    """A `prepare` that writes each moment to a file."""
    return partial(watch, partial(_note, file))


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def _act(wanted, action, moment):
    if moment == wanted:
        action()


def _note(file, moment):
    with file.open("a") as notes:
        print(moment, file=notes)
