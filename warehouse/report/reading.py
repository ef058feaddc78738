"""One look at the published warehouse, for a page that asks it many questions."""

from datetime import UTC, date, datetime
from functools import cached_property
from types import SimpleNamespace
from zoneinfo import ZoneInfo

from warehouse import sql
from warehouse.engines.base import Reader
from warehouse.log.state import State
from warehouse.report.disclosure import DeclaredNames

Row = SimpleNamespace


class Reading:
    """Before the first batch is published, or with no `reader`, some or all tables are absent."""

    def __init__(self, reader: Reader | None) -> None:
        self.reader, self.state = reader, State.read(reader)
        self.present = reader.tables() if reader else set()
        self.now = datetime.now(UTC).replace(tzinfo=None)

    def select(self, columns: str, table: str, rest: str = "", **computed: str) -> list[Row]:
        """`SELECT <columns>, <computed> FROM <table> <rest>`. An absent table has no rows."""
        if not self.reader or not (table in self.present or table.startswith("(")):
            return []
        listed = {column.rpartition(".")[2]: column for column in columns.split()} | computed
        rows = self.reader.rows(f"SELECT {sql.selecting(listed)} FROM {table} {rest}")
        return [Row(**dict(zip(listed, row, strict=True))) for row in rows]

    def day_of(self, instant: datetime) -> date:
        zone = ZoneInfo(self.state.timezone or "UTC")
        return instant.replace(tzinfo=UTC).astimezone(zone).date()

    @cached_property
    def screens(self) -> list[Row]:
        return self.select("screen_key name definition", "quality.dim_screen", "ORDER BY 1")

    @cached_property
    def declared(self) -> DeclaredNames:
        return DeclaredNames(screen.definition for screen in self.screens)
