"""Users' own queries over the staged star: one kind is published, the other looks for faults."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from warehouse.declarations.base import Declaration
from warehouse.declarations.binding import one_select


@dataclass(frozen=True, eq=False)
class _StarQuery(Declaration):
    name: str
    sql: str

    def __post_init__(self) -> None:
        self._check_name(self.name)
        self._set("sql", one_select(self, self.sql))


@dataclass(frozen=True, eq=False)
class Mart(_StarQuery):
    """Built before the gate, and published with the star as `presentation.mart_<name>`."""

    @property
    def table(self) -> str:
        return f"mart_{self.name}"


@dataclass(frozen=True, eq=False)
class Audit(_StarQuery):
    """Every row that it returns is an offence. The first column identifies the row."""

    _: KW_ONLY
    action: Literal["note", "flag", "halt"] = "halt"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_choice("action", self.action, ["note", "flag", "halt"])
