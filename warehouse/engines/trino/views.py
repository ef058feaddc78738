"""The views that readers query, and how they change around the moment of publishing.

Views cannot change in the same commit as the pointer. So before it, each changed one is made to
show the right rows on either side of it, in the columns that it had; after it, in its new columns.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from warehouse.engines.base import SCHEMAS
from warehouse.engines.trino.client import Client
from warehouse.engines.trino.manifest import Manifest, StoredTable, nothing, stored_types
from warehouse.engines.trino.pointer import POINTER
from warehouse.engines.trino.reader import over_views
from warehouse.sql import Columns, literal, literals, nulls, quote, selecting

_IS_PUBLISHED = """__born <= __version AND NOT contains(__void, __born)
    AND (__died IS NULL OR __died > __version OR contains(__void, __died))"""


@dataclass
class Views:
    client: Client
    old: Manifest
    new: Manifest

    def __post_init__(self) -> None:
        old, new = self.old, self.new
        self._changed = [name for name, t in new.tables.items() if t != old.tables.get(name)]
        self._unsettled = [
            name
            for name in self._changed
            if (before := old.tables.get(name))
            and (before.stored_as or before.columns != new.tables[name].columns)
        ]
        redefined = [name for name, sql in new.views.items() if sql != old.views.get(name)]
        self._early = [] if self._unsettled else [v for v in redefined if v not in old.views]
        self._late = [*new.views] if self._unsettled else [v for v in redefined if v in old.views]
        self._gone = old.names - new.names

    @property
    def change_before(self) -> bool:
        return bool(self._changed or self._early)

    @property
    def change_after(self) -> bool:
        return bool(self._unsettled or self._late or self._gone)

    def before_publishing(self) -> None:
        self.client.together(self._bridge(name) for name in self._changed)
        self._define(self._early)

    def after_publishing(self) -> None:
        self.client.together(self._settled(name) for name in self._unsettled)
        self._define(self._late)
        self._drop(self._gone)

    def comment(self, name: str, comments: Mapping[str, str]) -> None:
        """Each comment is a commit of its own, so only those that differ are written."""
        view = self.client.address.shown(name)
        stored = {
            column: text for column, *_, text in self.client.rows(f"SHOW COLUMNS FROM {view}")
        }
        for column, text in comments.items():
            if stored.get(column.lower(), "") != text:
                subject = f"COLUMN {view}.{quote(column)}" if column else f"VIEW {view}"
                self.client.rows(f"COMMENT ON {subject} IS {literal(text)}")

    def repair(self) -> None:
        """Make the views those of the new version, wherever an interrupted writer left them."""
        self.client.together(self._settled(name) for name in self.new.tables)
        self._define([*self.new.views])
        address = self.client.address
        listed = self.client.rows(
            f"""
            SELECT table_schema || '.' || table_name
            FROM {quote(address.catalog)}.information_schema.views
            WHERE table_schema IN ({literals(address.prefix + schema for schema in SCHEMAS)})
              AND strpos(view_definition, '__star_warehouse') > 0
            """
        )
        self._drop({name.removeprefix(address.prefix) for (name,) in listed} - self.new.names)

    def _bridge(self, name: str) -> str:
        if name not in self._unsettled:
            return self._settled(name)
        old, new = self.old.tables[name], self.new.tables[name]
        sides = [
            self._rows(old, old.columns, f"__version < {self.new.version}"),
            self._rows(new, old.columns, f"__version >= {self.new.version}"),
        ]
        return self._creation(name, " UNION ALL ".join(sides))

    def _settled(self, name: str) -> str:
        table = self.new.tables[name]
        return self._creation(name, self._rows(table, table.columns))

    def _rows(self, table: StoredTable, columns: Columns, condition: str = "TRUE") -> str:
        kinds = stored_types(columns)  # REST and JDBC catalogs refuse a view of any other type.
        if not table.stored_as:
            return nothing(kinds)
        listed = nulls(kinds)
        for name in columns.keys() & table.columns.keys():
            cast = "CAST" if columns[name] == table.columns[name] else "TRY_CAST"
            listed[name] = f"{cast}({quote(name)} AS {kinds[name]})"
        stored = self.client.address.stored(table.stored_as)
        return f"""
            SELECT {selecting(listed)} FROM {stored} CROSS JOIN __star_warehouse
            WHERE {_IS_PUBLISHED} AND {condition}
        """

    def _creation(self, name: str, query: str) -> str:
        """The pointer comes first, so that a query sees no table as it was before the pointer."""
        address = self.client.address
        return f"""
            CREATE OR REPLACE VIEW {address.shown(name)} AS
            WITH __star_warehouse AS (
                SELECT version AS __version, void AS __void FROM {address.stored(POINTER)} LIMIT 1
            )
            {query}
        """

    def _define(self, views: list[str]) -> None:
        translator = over_views(self.client.address, self.new)
        self.client.together(
            self._creation(name, f"SELECT * FROM ({translator.query(self.new.views[name])})")
            for name in views
        )

    def _drop(self, views: set[str]) -> None:
        self.client.together(f"DROP VIEW IF EXISTS {self.client.address.shown(v)}" for v in views)
