"""Pick records from the quarantine, and say what a steward wants done with them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from warehouse import sql
from warehouse.engines.base import Reader
from warehouse.log.corrections import DISMISS, FIX
from warehouse.problems import WrongCall
from warehouse.quality.waiting import QUARANTINE

FILE = "(source || coalesce('/' || source_file, ''))"

CAUSE = """
    CASE WHEN starts_with(split_part(reason, ':', 2), ' ''')
         THEN split_part(reason, ':', 1) || ': ' || split_part(reason, ''' in ', -1)
         ELSE split_part(reason, '''', 1) END
"""
"""A reason without the value that it quotes, so that records which fail alike share it."""


@dataclass(frozen=True)
class Selection:
    """The quarantined records that meet all of these conditions."""

    file: str | None = None
    """With its source, as in `sales/1.csv`."""
    line: int | None = None
    cause: str | None = None
    search: str | None = None
    """Text that its file's name, its values or its reason have, in upper or lower case."""
    source: str | None = None
    record: int | None = None
    """The number by which the log knows it."""
    stamp: str | None = None
    """What `measure` gave when the steward looked. If it differs now, nothing is done."""

    @classmethod
    def at(cls, place: str) -> Self:
        """`sales/1.csv:3` is one line, and `sales/1.csv` a whole file."""
        place = place.removeprefix("./").removeprefix("landing/")
        found = re.fullmatch("(.*):([0-9]{1,12})", place)
        return cls(found[1], int(found[2])) if found else cls(place)

    @property
    def rows(self) -> str:
        """A relation with the columns of `ledger.quarantine`."""
        equal = {FILE: self.file, "source_line": self.line, CAUSE: self.cause}
        equal |= {"source": self.source, "_record": self.record}
        tests = [f"{name} = {sql.literal(to)}" for name, to in equal.items() if to is not None]
        if self.search:
            wanted = f"lower({sql.literal(self.search)})"
            texts = ("record", "reason", "source_file")
            tests.append(sql.either(f"contains(lower({text}), {wanted})" for text in texts))
        return f"(SELECT * FROM {QUARANTINE} WHERE {' AND '.join(['_listed', *tests])})"

    def measure(self, reader: Reader) -> tuple[int, str]:
        """How many they are, and a stamp that differs once any has changed, gone or joined them."""
        listed = "count(*), max(_batch), sum(_record % 1000003)"
        [figures] = reader.rows(f"SELECT {listed} FROM {self.rows} AS q")
        return figures[0], "-".join(map(str, figures))


@dataclass(frozen=True)
class Correction:
    """Fix these records, by giving some columns new text. Without `values`, dismiss them."""

    selection: Selection
    reason: str
    values: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        if not self.reason.strip():
            raise WrongCall("Give a reason. It is kept with the decision.")
        if self.values is not None and not self.values:
            raise WrongCall("A fix needs a new value for at least one column.")

    @property
    def action(self) -> str:
        return DISMISS if self.values is None else FIX
