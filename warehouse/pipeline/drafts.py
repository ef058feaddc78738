"""Store an unfinished load in its work folder, so that another process can go on with it.

The load is pickled whole, so no step has to say what it keeps. The declarations are left out, and
the next process puts its own in their place.
"""

import pickle
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from itertools import islice
from pathlib import Path
from typing import Any

import cloudpickle

from warehouse.declarations.base import Declaration
from warehouse.declarations.star import Star
from warehouse.engines.base import NUMBERS
from warehouse.pipeline.shapes import fingerprint
from warehouse.problems import Problem

_FILE = "load.pickle"


def store(folder: Path, state: object, star: Star, others: Sequence[object]) -> None:
    """`others` are, like the declarations, objects of which each process has its own."""
    numbers = {id(one): number for number, one in enumerate(_shared(star, others))}

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, one: object) -> int | None:
            return numbers.get(id(one))

    with (folder / _FILE).open("wb") as file:
        pickle.dump((fingerprint(star), next(NUMBERS)), file)
        Pickler(file).dump(state)


def restore(folder: Path, star: Star, others: Sequence[object]) -> Any:
    """What `store` was given, or None if the folder holds no draft."""
    if not (folder / _FILE).exists():
        return None

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> object:
            return shared[number]

    shared = _shared(star, others)
    with (folder / _FILE).open("rb") as file:
        declared, names_used = pickle.load(file)
        if declared != fingerprint(star):
            raise Problem("The declarations have changed.", is_shareable=True)
        deque(islice(NUMBERS, names_used), maxlen=0)  # The draft's scratch tables have these.
        return Unpickler(file).load()


def _shared(star: Star, others: Sequence[object]) -> list[object]:
    return [*others, *_declarations(star, set())]


def _declarations(value: Any, seen: set[int]) -> Iterator[Declaration]:
    """Every declaration in or below a value, in the same order in each process."""
    inner: Iterable[Any] = value.values() if isinstance(value, Mapping) else ()
    if isinstance(value, list | tuple):
        inner = value
    elif isinstance(value, Declaration) and id(value) not in seen:
        seen.add(id(value))
        yield value
        inner = [getattr(value, field.name, None) for field in fields(value)]  # type: ignore[arg-type]
    for one in inner:
        yield from _declarations(one, seen)
