"""The public names."""

import sys
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakSet

from warehouse.declarations.calendar import Calendar
from warehouse.declarations.dimension import Dimension
from warehouse.declarations.errors import ErrorConfiguration
from warehouse.declarations.fact import Bridge, Fact
from warehouse.declarations.marts import Audit, Mart
from warehouse.declarations.mirror import Mirror
from warehouse.declarations.queries.query import Query
from warehouse.declarations.reference import Reference
from warehouse.declarations.rules import (
    CountNearAverage,
    HasRows,
    NotFuture,
    NullShare,
    SumJump,
    SumNearAverage,
    UniqueIdentifier,
    seven_rules,
)
from warehouse.declarations.source import Source
from warehouse.declarations.sources.control import ControlTotals
from warehouse.declarations.sources.databases import Database, Postgres
from warehouse.declarations.star import Star
from warehouse.engines import choose_engine
from warehouse.problems import DeclarationError
from warehouse.project import Project

if TYPE_CHECKING:
    from dagster import Definitions

    from warehouse.orchestration.graph import Graph

__all__ = [
    "Audit",
    "Bridge",
    "Calendar",
    "ControlTotals",
    "CountNearAverage",
    "Database",
    "DeclarationError",
    "Dimension",
    "ErrorConfiguration",
    "Fact",
    "HasRows",
    "Mart",
    "Mirror",
    "NotFuture",
    "NullShare",
    "Postgres",
    "Query",
    "Reference",
    "Source",
    "SumJump",
    "SumNearAverage",
    "UniqueIdentifier",
    "Warehouse",
    "seven_rules",
]

_DEFINED: "WeakSet[Warehouse]" = WeakSet()
"""The warehouses that Dagster has been told of. Two in one folder would overwrite each other."""


@dataclass(frozen=True, eq=False)
class Warehouse(Star):
    """A whole star. A project's `assets` module sets `star = Warehouse(...)`.

    Args:
        dimensions: Its dimensions, in any order.
        facts: Its facts, in any order.
        bridges: Its bridges.
        marts: Its marts.
        audits: Its audits.
        timezone: The time zone that decides on which day something happened, such as
            `"Europe/Paris"`. Timestamps are stored in UTC.
        errors: An `ErrorConfiguration` for the whole star.
        calendar: A `Calendar`, which says what `dim_date` holds. By default that has the months
            that are in use.
        mirrors: Its `Mirror`s, the PostgreSQL databases that are kept equal to it.
        engine: A Trino URL. By default the star is in `data/warehouse.duckdb`.
        root: The project's folder. By default it is the one that holds `assets`, or else the
            current one.
    """

    _: KW_ONLY
    engine: str | None = None
    root: Path | str | None = None
    defined: "dict[tuple[str, ...], tuple[Graph, Definitions]]" = field(
        default_factory=dict, init=False, repr=False
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.root is None:
            assets = Path(getattr(sys.modules.get("assets"), "__file__", None) or "assets.py")
            self._set("root", assets.parents[assets.name == "__init__.py"])
        self._set("root", Path(self.root or "").absolute())
        if self.engine:
            choose_engine(self.engine, self.project.database)

    @property
    def project(self) -> Project:
        landings = {source.name: source.landing for source in self.sources}
        return Project(Path(self.root or ""), self.engine, landings)

    def definitions(self, key_prefix: str | Sequence[str] | None = None) -> "Definitions":
        """The assets, checks, resources, job, sensors and schedule that load this star.

        They merge with any other `Definitions`. With `key_prefix="sales"`, the asset `fact_orders`
        becomes `sales/fact_orders`, and the name of every group, resource, job, sensor and
        schedule begins with `sales_`.
        """
        from warehouse.orchestration.definitions import build_definitions
        from warehouse.orchestration.graph import Graph

        prefix = tuple(key_prefix.split("/") if isinstance(key_prefix, str) else key_prefix or ())
        for part in prefix:
            self._check_name(part)
        for other in _DEFINED:
            is_another = prefix not in other.defined and other is not self
            if is_another and other.root == self.root and any([prefix, *other.defined]):
                self._refuse(
                    f"another warehouse has its data in {self.root}. Give each a root= of its own."
                )
        _DEFINED.add(self)
        if prefix not in self.defined:
            graph = Graph(self, prefix)
            self.defined[prefix] = graph, build_definitions(graph, self.project)
        return self.defined[prefix][1]
