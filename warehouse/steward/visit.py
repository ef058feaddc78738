"""One request to the page: what it asks, the warehouse as it is now, and how to answer."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from threading import Lock

from starlette.datastructures import QueryParams
from starlette.responses import HTMLResponse, Response

from warehouse.declarations.star import Star
from warehouse.engines import choose_engine
from warehouse.engines.base import Engine
from warehouse.layout import FORMAT_VERSION
from warehouse.problems import Problem, WrongCall
from warehouse.project import Project
from warehouse.quality.batch import Options
from warehouse.quality.decisions import decider
from warehouse.quality.outcome import Outcome
from warehouse.quality.quarantine import Selection
from warehouse.report import batches
from warehouse.report.page import templates
from warehouse.report.reading import Reading

PAGE_SIZE = 50


@dataclass(frozen=True)
class Steward:
    """What the page works on."""

    star: Star
    project: Project
    patterns: dict[str, str | None]
    """Which files are each source's."""
    run: Callable[[Options], Outcome]
    """Runs a batch, as the commands do."""
    acting: Lock = field(default_factory=Lock)

    @property
    def engine(self) -> Engine:
        return choose_engine(self.project.engine_url, self.project.database)


class Visit:
    def __init__(
        self, steward: Steward, path: str, given: QueryParams, url: Callable[..., str]
    ) -> None:
        self.steward, self.path, self.given, self.url = steward, path, given, url
        self._cleanup = ExitStack()

    def show(self, screen: Callable[["Visit"], Response]) -> Response:
        """The warehouse is open only while a screen is drawn."""
        with self._cleanup:
            try:
                return screen(self)
            except Problem as problem:
                status = 400 if isinstance(problem, WrongCall) else 409
                return self.render("problem.html", status, problem=str(problem))

    @cached_property
    def reading(self) -> Reading:
        reader = self.steward.engine.read()
        return Reading(reader and self._cleanup.enter_context(reader))

    @property
    def migrated(self) -> Reading:
        """The same, for a screen that needs the record log."""
        if self.reading.state.format < FORMAT_VERSION:
            raise Problem(
                "This screen needs the record log, which a warehouse of an earlier release gets "
                "with its next batch. The next load that has a new file will do, or else a replay."
            )
        return self.reading

    def number(self, name: str) -> int | None:
        if (text := self.given.get(name)) and not re.fullmatch("[0-9]{1,18}", text):
            raise WrongCall(f"The {name} in this address is not a number.")
        return int(text) if text else None

    @property
    def skipped(self) -> int:
        """How many rows the pages before this one have."""
        return (min(self.number("page") or 1, 1_000_000) - 1) * PAGE_SIZE

    @property
    def selection(self) -> Selection:
        texts = {name: self.given.get(name) or None for name in ("source", "file", "cause")}
        search = self.given.get("search", "").strip() or None
        return Selection(**texts, line=None, search=search, record=self.number("record"))

    def again(self, path: str | None = None, **changed: object) -> str:
        """An address for the same subject as this one's."""
        subject = ("source", "file", "cause", "search", "record", "dimension", "key")
        kept = {name: self.given.getlist(name) for name in subject}
        return self.url(path or self.path, **kept | changed)

    def render(self, template: str, status: int = 200, **found: object) -> Response:
        done = []
        if "done" in self.given and status == 200:
            done = batches.decisions(self.reading, "ORDER BY 1 DESC LIMIT 1", is_shared=False)
        shared = {
            "visit": self,
            "url": self.url,
            "now": datetime.now(UTC).replace(tzinfo=None),
            "user": decider(),
            "is_busy": self.steward.project.is_busy(),
            "done": done,
            "PAGE_SIZE": PAGE_SIZE,
        }
        page = templates(__package__).get_template(template).render(shared | found)
        return HTMLResponse(page.encode(errors="backslashreplace"), status)
