"""Users' own queries over the staged star: one kind is published, the other looks for faults."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from warehouse.declarations.base import Declaration
from warehouse.declarations.validation.binding import one_select


@dataclass(frozen=True, eq=False)
class _StarQuery(Declaration):
    name: str
    sql: str

    def __post_init__(self) -> None:
        self._check_name(self.name)
        self._set("sql", one_select(self, self.sql))


@dataclass(frozen=True, eq=False)
class Mart(_StarQuery):
    """A table that SQL builds from the star, such as a monthly summary. It becomes `mart_<name>`.

    It is built anew in every batch, and published together with the star.

    Args:
        name: The table's name, without `mart_`.
        sql: A SELECT over the tables of `presentation`, other marts included, by their bare names.
    """

    @property
    def table(self) -> str:
        return f"mart_{self.name}"


@dataclass(frozen=True, eq=False)
class Audit(_StarQuery):
    """A test of the whole star, written as SQL that returns the rows that are wrong.

    Args:
        name: The name that its events and its check in Dagster get.
        sql: A SELECT over the tables of `presentation`. Its first column identifies a row in the
            events.
        action: `"halt"` blocks the batch. `"flag"` and `"note"` only record an event for each row.
    """

    _: KW_ONLY
    action: Literal["note", "flag", "halt"] = "halt"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_choice("action", self.action, ["note", "flag", "halt"])
