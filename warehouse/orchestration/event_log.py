"""Keep the connections of Dagster's SQLite event log open for the length of a run.

Dagster makes a new SQLAlchemy engine for every event, which costs more than storing it.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

import dagster as dg
import sqlalchemy
from dagster._core.storage.event_log import SqliteEventLogStorage


@contextmanager
def kept_open(instance: dg.DagsterInstance) -> Iterator[None]:
    """Any other storage, and one that a later Dagster has reshaped, is left as it is."""
    storage = instance.event_log_storage
    if not (isinstance(storage, SqliteEventLogStorage) and hasattr(storage, "_connect")):
        yield
        return
    engines: dict[str, sqlalchemy.Engine] = {}
    connect_anew, lock = storage._connect, Lock()

    @contextmanager
    def connect(shard: str) -> Iterator[sqlalchemy.Connection]:
        with lock:
            if shard not in engines:
                with connect_anew(shard) as first:  # Dagster makes the file and its tables.
                    url = first.engine.url
                engines[shard] = sqlalchemy.create_engine(url, connect_args={"timeout": 30})
            with engines[shard].begin() as connection:
                yield connection
        os.utime(storage.path_for_shard(shard))  # The UI watches this file, not SQLite's log.

    vars(storage)["_connect"] = connect
    try:
        yield
    finally:
        vars(storage)["_connect"] = connect_anew
        for engine in engines.values():
            engine.dispose()
