"""Which deliveries have been published, which are set aside, and so which are pending."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from warehouse.engines.base import Reader
from warehouse.log.state import State
from warehouse.project import Project
from warehouse.sources.contents import Contents
from warehouse.sources.landing import LandedFile, landed_files


class Published(NamedTuple):
    """The latest published version of a file."""

    id: int
    content: str
    same_as: int | None
    """The delivery whose content it repeats, if it was skipped for that."""
    mark: str | None


@dataclass
class Ledger:
    project: Project
    state: State
    files: dict[str, dict[str, Published]] = field(default_factory=dict)
    """By source, then by file."""
    set_aside: set[tuple[str, str, str]] = field(default_factory=set)
    covered: dict[str, int] = field(default_factory=dict)
    """For each holder, the last delivery that it had the chance to take."""
    maintained: set[str] = field(default_factory=set)
    """The declarations and key columns that the last published batch kept up."""
    last_instant: datetime = datetime.min
    order: dict[tuple[str, str], int] = field(default_factory=dict)
    """For a rebuild, each file's place in the order in which the files were first published."""

    def __post_init__(self) -> None:
        self.contents = Contents(self.project.recall("contents"))

    @classmethod
    def read(cls, project: Project, reader: Reader | None) -> "Ledger":
        ledger = cls(project, State.read(reader))
        if reader is None or not ledger.state.layouts:
            return ledger
        ledger.set_aside = set(
            reader.rows("SELECT source, source_file, content FROM ledger.set_aside")
        )
        if "ledger.delivery" not in ledger.state.layouts:
            return ledger
        for source, name, instant, *version in reader.rows(
            """
            SELECT source, source_file, instant, delivery_id, content, same_as, mark
            FROM ledger.delivery ORDER BY delivery_id
            """
        ):
            ledger.files.setdefault(source, {})[name] = Published(*version)
            ledger.last_instant = max(ledger.last_instant, instant)
        coverage = reader.rows(
            "SELECT name, max(delivery_id), max(_batch) FROM ledger.coverage GROUP BY name"
        )
        latest = max((batch for *_, batch in coverage), default=0)
        ledger.covered = {name: delivery for name, delivery, _ in coverage}
        ledger.maintained = {name for name, _, batch in coverage if batch == latest}
        return ledger

    def landed(self, source: str, pattern: str | None) -> Iterator[tuple[LandedFile, str]]:
        """A source's files, each with the hash of its content."""
        files = landed_files(self.project.landing / source, pattern)
        for file in sorted(files, key=lambda f: self.order.get((source, f.name), len(self.order))):
            yield file, self.contents.of(file)

    def emptied(self) -> "Ledger":
        """What a rebuild starts from. It gives out no key again, and keeps the order of files."""
        files = ((source, name) for source, names in self.files.items() for name in names)
        order = {file: place for place, file in enumerate(files)}
        state = State(counters=self.state.counters)
        return Ledger(self.project, state, set_aside=self.set_aside, order=order)

    def is_pending(self, source: str, name: str, content: str) -> bool:
        published = self.files.get(source, {}).get(name)
        is_published = published is not None and published.content == content
        return not is_published and (source, name, content) not in self.set_aside

    def ready(
        self, source: str, landed: Iterable[tuple[LandedFile, str]], settle: float
    ) -> Iterator[tuple[LandedFile, str]]:
        """The pending files, up to the first that has not been still for `settle` seconds."""
        for file, content in landed:
            if self.is_pending(source, file.name, content):
                if settle and file.age < settle:
                    return  # Files after it wait too, or the order would change.
                yield file, content

    def remember_contents(self) -> None:
        if self.contents.seen != self.contents.known:
            self.project.remember("contents", self.contents.seen)
