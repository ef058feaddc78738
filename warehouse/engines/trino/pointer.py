"""The one row that says which version is published, and who may write the next.

Iceberg lets only one of two overlapping UPDATEs of a row commit, so each change here is a
compare-and-swap. A writer that has been taken over, rightly or not, can no longer publish.
"""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from warehouse.engines.base import SCHEMAS
from warehouse.engines.trino import settings
from warehouse.engines.trino.address import STORE
from warehouse.engines.trino.client import Client, Refused
from warehouse.engines.trino.manifest import Manifest
from warehouse.problems import Problem
from warehouse.sql import literal

POINTER = "pointer"

_ABSENT = ("TABLE_NOT_FOUND", "SCHEMA_NOT_FOUND")
_TAKEN_OVER = "Another machine has taken over writing this warehouse. Load again."


@dataclass(frozen=True)
class Pointer:
    published: Manifest
    claim: int
    """The last version number that was given to a writer."""
    writer: str | None


def read_pointer(client: Client) -> Pointer | None:
    query = f"SELECT claim, writer, version, void, contents FROM {client.address.stored(POINTER)}"
    try:
        [(claim, writer, *published)] = client.rows(query)
    except Refused as error:
        if error.code in _ABSENT:
            return None
        raise
    return Pointer(Manifest.parse(*published), claim, writer)


class Claim:
    """The right to write version `number`. Making one waits for any live writer to finish.

    `writer` names a machine and a project. The project's lock is held, so an earlier claim under
    the same name is a dead process's.
    """

    def __init__(self, client: Client, writer: str) -> None:
        self.client, self.writer = client, writer
        self._table, self._pulse = map(client.address.stored, (POINTER, "pulse"))
        self._patience = settings.patience()
        self.found = self._take()
        self.number = self.found.claim + 1
        self.start_beating()

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_ended": None, "_beating": None}

    def start_beating(self) -> None:
        self._ended = threading.Event()
        self._beating = threading.Thread(target=self._beat, daemon=True)
        self._beating.start()

    def renew(self) -> None:
        """Give up this number, and with it all that was written, for the next."""
        self._change(f"claim = {self.number + 1}")
        self.number += 1

    def confirm(self) -> None:
        if self.client.rows(f"SELECT claim FROM {self._table}") != [(self.number,)]:
            raise Problem(_TAKEN_OVER, is_shareable=True)

    def publish(self, manifest: Manifest, *, release: bool) -> None:
        void = ", ".join(map(str, manifest.void))
        self._change(
            f"version = {manifest.version}, void = CAST(ARRAY[{void}] AS array(bigint)), "
            f"contents = {literal(manifest.contents)}, writer = {'NULL' if release else 'writer'}"
        )

    def release(self) -> None:
        self._change("writer = NULL")

    def fall_silent(self) -> None:
        self._ended.set()
        self._beating.join()

    def _change(self, assignments: str) -> None:
        update = f"UPDATE {self._table} SET {assignments} WHERE claim = {self.number}"
        if not self.client.count(update):
            raise Problem(_TAKEN_OVER)

    def _take(self) -> Pointer:
        while True:
            found = self._wait_turn()
            try:
                if self.client.count(
                    f"""
                    UPDATE {self._table} SET claim = claim + 1, writer = {literal(self.writer)}
                    WHERE claim = {found.claim} AND version = {found.published.version}
                    """
                ):
                    return found
            except Refused:
                if read_pointer(self.client) == found:  # So it was not a race that was lost.
                    raise

    def _wait_turn(self) -> Pointer:
        last_sign, since = None, 0.0
        while True:
            found = read_pointer(self.client) or self._found_warehouse()
            if found.writer in (None, self.writer):
                return found
            if last_sign is None:
                logging.getLogger("warehouse").warning("Waiting for the load on %s.", found.writer)
            if (sign := (found.claim, self._read_pulse())) != last_sign:
                last_sign, since = sign, time.monotonic()
            elif time.monotonic() - since > self._patience:
                return found
            time.sleep(min(2, self._patience / 4))

    def _found_warehouse(self) -> Pointer:
        schemas = map(self.client.address.schema, (STORE, *SCHEMAS))
        try:
            self.client.together(f"CREATE SCHEMA IF NOT EXISTS {schema}" for schema in schemas)
            self.client.rows(
                f"""
                CREATE TABLE {self._table} WITH (format_version = 2) AS
                SELECT BIGINT '0' AS version, CAST(ARRAY[] AS array(bigint)) AS void,
                       VARCHAR '{{}}' AS contents, BIGINT '0' AS claim,
                       CAST(NULL AS varchar) AS writer
                """
            )
        except Refused:
            if found := read_pointer(self.client):  # Another machine was first.
                return found
            raise
        return Pointer(Manifest(), 0, None)

    def _beat(self) -> None:
        """Show that this writer lives, in a view: replacing one leaves no files behind."""
        for beat in count():
            if self._ended.wait(self._patience / 4):
                return
            with suppress(Problem):
                self.client.rows(
                    f"CREATE OR REPLACE VIEW {self._pulse} AS SELECT '{self.number}.{beat}' AS beat"
                )

    def _read_pulse(self) -> object:
        with suppress(Refused):
            return self.client.rows(f"SELECT beat FROM {self._pulse}")
        return None
