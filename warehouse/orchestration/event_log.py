"""Dagster's own SQLite event log, with its connections kept open for the length of a command.

Dagster makes a new SQLAlchemy engine for every event, which costs more than storing it.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self

import dagster as dg
import sqlalchemy
from dagster._core.storage.event_log import SqliteEventLogStorage

Opened = AbstractContextManager[sqlalchemy.Connection]

# Capturing the command's output would take the terminal, and its progress line, away from it.
_NO_CAPTURE = {
    "module": "dagster._core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}


def open_instance(home: Path) -> dg.DagsterInstance:
    """The instance in `home`. A storage that the user has chosen is left as it is."""
    overrides: dict[str, Any] = {"compute_logs": _NO_CAPTURE}
    settings = home / "dagster.yaml"
    if not settings.exists() or "storage" not in settings.read_text():
        config = {"base_dir": str(home / "history" / "runs")}
        overrides["event_log_storage"] = {"module": __name__, "class": "KeptOpen", "config": config}
    return dg.DagsterInstance.local_temp(str(home), overrides=overrides)


class KeptOpen(SqliteEventLogStorage):
    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self._engines: dict[str, sqlalchemy.Engine] = {}
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(inst_data=inst_data, **config_value)

    def run_connection(self, run_id: str | None = None) -> Opened:
        return self._kept(str(run_id), lambda: SqliteEventLogStorage.run_connection(self, run_id))

    def index_connection(self) -> Opened:
        return self._kept("", super().index_connection)

    def dispose(self) -> None:
        for engine in self._engines.values():
            engine.dispose()
        super().dispose()

    def _kept(self, shard: str, first: Callable[[], Opened]) -> Opened:
        if shard not in self._engines:
            with first() as connection:  # Dagster makes the file and its tables.
                url = connection.engine.url
            self._engines[shard] = sqlalchemy.create_engine(url, connect_args={"timeout": 30})
        return self._engines[shard].begin()
