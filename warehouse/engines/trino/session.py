"""One writer's turn: claim a version number, write under it, then publish it or let it lapse."""

import logging
import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from warehouse import progress
from warehouse.engines.base import Session
from warehouse.engines.trino import settings, upkeep
from warehouse.engines.trino.address import Address
from warehouse.engines.trino.client import Client
from warehouse.engines.trino.dialect.translation import Translator
from warehouse.engines.trino.draft import Draft
from warehouse.engines.trino.manifest import StoredTable, numbered, shown_types
from warehouse.engines.trino.pointer import Claim
from warehouse.engines.trino.staging import StagingArea
from warehouse.engines.trino.views import Views
from warehouse.problems import Problem
from warehouse.sql import Columns

_Stage = Literal["writing", "in doubt", "published", "released", "closed"]

_COMPACT_EVERY = 50
"""Versions. Each adds small files to a dozen tables, which slow every query down."""


class TrinoSession(Session):
    def __init__(self, address: Address, folder: Path) -> None:
        self.translator = Translator(lambda table: self._work.get(table) or self.draft.rows(table))
        self._work: dict[str, str] = {}
        self._retention = settings.retention()
        with ExitStack() as cleanup:
            self.client = Client(address)
            cleanup.callback(self.client.close)
            self.claim = Claim(self.client, f"{socket.gethostname()} in {folder}")
            cleanup.callback(self.claim.fall_silent)
            self.published = self.claim.found.published
            if self.claim.found.writer:
                Views(self.client, self.published, self.published).repair()
            self._cleanup = cleanup.pop_all()
        self._stage: _Stage = "writing"
        self._start()

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.client.rows(self.translator.query(sql))

    def result(self, sql: str) -> Any:
        return self.client.frame(self.translator.query(sql))

    def tables(self) -> set[str]:
        return self.draft.manifest.names

    def stage(self, name: str, folder: Path, columns: Columns) -> None:
        self.translator.learn(f"work.{name.lower()}", shown_types(columns))
        query = self._staging.stage(name, self.claim.number, folder, columns)
        self._work[f"work.{name.lower()}"] = query

    def scratch(self, name: str, sql: str) -> int:
        table = f"work.{name.lower()}"
        query = self.translator.query(sql, kept_as=table)
        stored = self.client.address.stored(numbered(table, self.claim.number))
        count = self.client.count(f"CREATE TABLE {stored} AS {query}")
        self._work[table] = f"SELECT * FROM {stored}"
        return count

    def drop(self, name: str) -> None:
        self.draft.tables.pop(name.lower(), None)
        self.draft.manifest.views.pop(name.lower(), None)

    def create(self, table: str, columns: Columns) -> None:
        self.draft.tables[table.lower()] = StoredTable(shown_types(columns))
        self._learn(table)

    def add_columns(self, table: str, columns: Columns) -> None:
        self.draft.add_columns(table.lower(), columns)
        self._learn(table)

    def define_view(self, view: str, sql: str) -> None:
        self.draft.manifest.views[view.lower()] = sql

    def comment(self, table: str, comments: Mapping[str, str]) -> None:
        """Readers see views, which get their comments once they are published."""
        self._comments[table.lower()] = comments

    def replace(self, table: str, sql: str) -> int:
        count = self.draft.replace(table.lower(), self.translator.query(sql))
        self._learn(table)
        return count

    def append(self, table: str, columns: list[str], sql: str) -> int:
        return self.draft.append(table.lower(), columns, self.translator.query(sql))

    def remove(self, table: str, condition: str) -> int:
        return self.draft.remove(table.lower(), self.translator.condition(table, condition))

    def start_over(self) -> None:
        self.draft.discard()
        self.claim.renew()
        self._start()

    def suspend(self) -> None:
        """The claim stays. Other machines wait for it as they do for a writer that has died."""
        self._stage = "closed"
        self._cleanup.close()

    def resume(self, engine: object) -> None:
        self.claim.confirm()
        self.claim.start_beating()
        self._cleanup.callback(self.client.close)
        self._cleanup.callback(self.claim.fall_silent)
        self._stage = "writing"

    @progress.as_step("Publishing")
    def publish(self, *, compact: bool = False) -> None:
        manifest = self.draft.manifest
        views = Views(self.client, self.published, manifest)
        is_due = manifest.version // _COMPACT_EVERY > self.published.version // _COMPACT_EVERY
        is_all = not (views.change_after or compact or is_due or self._comments)
        self._stage = "in doubt"
        if views.change_before:
            self.claim.confirm()
            views.before_publishing()
        self.claim.publish(manifest, release=is_all)
        if is_all:
            self._stage = "released"
            return
        with _warning("The batch is published, but the next one must renew some views."):
            views.after_publishing()
            self._stage = "published"
        with _warning("The batch is published, but some comments are missing."):
            for table, comments in self._comments.items():
                views.comment(table, comments)
        if self._stage == "published" and (compact or is_due):
            with _warning("The change is published, but the store is not compacted."):
                upkeep.compact(self.client, manifest, self._retention)
                self.claim.publish(replace(manifest, void=[]), release=False)

    def publish_and_purge(self) -> None:
        """Old snapshots, and the statistics in their manifests, go only with their table."""
        self.draft.move_tables()
        self.publish()
        if self._stage == "in doubt":
            raise Problem("The change is published, but the old tables could not be dropped yet.")
        upkeep.drop_unused(self.client, self.claim.number, self.draft.manifest.stored)
        self._staging.clear(self.claim.number)

    def close(self) -> None:
        """A session in doubt keeps its claim and its tables, for the next one to sort out."""
        stage, self._stage = self._stage, "closed"
        if stage == "closed":
            return
        with self._cleanup, _warning("Some work files are left for the next load to remove."):
            if stage in ("writing", "published"):
                self.claim.release()
            if stage != "in doubt":
                # Queries that are running may still read the tables that have just been replaced.
                kept = self.published.stored
                if stage == "writing":
                    self.draft.discard()
                else:
                    kept |= self.draft.manifest.stored
                upkeep.drop_unused(self.client, self.claim.number, kept)
            if "_staging" in vars(self):
                self._staging.clear(self.claim.number)

    def _start(self) -> None:
        self._comments: dict[str, Mapping[str, str]] = {}
        self.draft = Draft(self.client, self.published, self.claim.number)
        for table in self.draft.tables:
            self._learn(table)

    def _learn(self, table: str) -> None:
        self.translator.learn(table.lower(), self.draft.tables[table.lower()].columns)

    @cached_property
    def _staging(self) -> StagingArea:
        return StagingArea(self.client)


@contextmanager
def _warning(consequence: str) -> Iterator[None]:
    """For work whose failure leaves the star sound."""
    try:
        yield
    except Problem as problem:
        logging.getLogger("warehouse").warning("%s %s", consequence, problem)
