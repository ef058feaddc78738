"""Where a project keeps things, and the lock that makes its writers take turns."""

import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from warehouse.disk import lack_of_room, refuse_odd_path
from warehouse.problems import Problem


class Landing(NamedTuple):
    """How to list a source's files."""

    location: str | None = None
    """A URL or folder, in place of `landing/<source>/`."""
    sidecar: str | None = None
    """The suffix of the files that hold control totals."""
    unzips: bool = True


@dataclass(frozen=True)
class Project:
    root: Path
    declared_engine: str | None = None
    landings: Mapping[str, Landing] = field(default_factory=dict, compare=False, repr=False)
    """By source."""

    @property
    def landing(self) -> Path:
        return self.root / "landing"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def database(self) -> Path:
        return self.data / "warehouse.duckdb"

    @property
    def log(self) -> Path:
        return self.data / "log"

    @property
    def report(self) -> Path:
        return self.data / "report.html"

    @property
    def unfinished_erasure(self) -> Path:
        return self.data / ".erasing"

    @property
    def engine_url(self) -> str | None:
        return os.environ.get("WAREHOUSE_ENGINE") or self.declared_engine

    def dagster_home(self) -> Path:
        """The user's own Dagster instance, or else the project's, which sends no telemetry."""
        home = Path(os.environ.get("DAGSTER_HOME") or self.data / "dagster").expanduser().absolute()
        refuse_odd_path(home, r"\?|%[0-9A-Fa-f]{2}", "Dagster")
        if not home.exists():
            # Made aside, so that no crash and no other process finds it without its settings.
            draft = home.with_name(f".{home.name}.{os.getpid()}")
            try:
                draft.mkdir(parents=True, exist_ok=True)
                (draft / "dagster.yaml").write_text(
                    "telemetry: {enabled: false}\nnux: {enabled: false}\n"
                )
                draft.rename(home)
            except OSError:
                if not home.exists():
                    raise
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        return home

    def draft(self, name: str) -> Path:
        """Where the work folder of an unfinished load waits for its next step."""
        return self.data / f".draft-{name}"

    @contextmanager
    def writing(
        self, on_wait: Callable[[], None] = lambda: None, draft: str | None = None
    ) -> Iterator[Path]:
        """Wait for other writers, and yield a work folder that only this user can read.

        The folder is empty, unless the `draft` of that name is still there. Any other draft is
        deleted, since the star that it started from is about to change.
        """
        from filelock import FileLock, Timeout

        work = self.data / ".work"
        lock = FileLock(self.data / ".lock", thread_local=False)
        try:
            self.data.mkdir(exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                on_wait()
                lock.acquire()
            shutil.rmtree(work, ignore_errors=True)
            if draft and self.draft(draft).exists():
                self.draft(draft).rename(work)
            else:
                work.mkdir(mode=0o700)
            for stale in (*self.data.glob(".draft-*"), *self.data.glob(".dagster.*")):
                shutil.rmtree(stale, ignore_errors=True)
            for stale in self.data.glob(".cache/*.[0-9]*"):
                stale.unlink(missing_ok=True)
        except OSError as error:
            lock.release()
            raise Problem(
                f"Cannot write in {self.data}: {error.strerror}. Free some room, or mend its "
                "permissions.",
                is_shareable=True,
            ) from None
        try:
            yield work
        except Problem:
            raise
        except Exception as error:
            if problem := lack_of_room(error, self.data):
                raise problem from None
            raise
        finally:
            shutil.rmtree(work, ignore_errors=True)
            lock.release()

    def is_busy(self) -> bool:
        """Whether a writer is at work. The lock is tried only if there is a sign of one."""
        from filelock import FileLock, Timeout

        try:
            if (self.data / ".work").exists():
                with FileLock(self.data / ".lock", blocking=False):
                    pass
        except Timeout:
            return True
        return False

    def recall(self, name: str) -> dict[str, Any]:
        """A cache that saves time, and whose loss changes no result."""
        try:
            return dict(json.loads((self.data / ".cache" / name).read_text()))
        except (OSError, ValueError):
            return {}

    def remember(self, name: str, content: dict[str, Any]) -> None:
        draft = self.data / ".cache" / f"{name}.{os.getpid()}"
        with suppress(OSError):
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(json.dumps(content))
            draft.replace(draft.with_name(name))
        with suppress(OSError):
            draft.unlink()
