"""The model's first half: which delivered records count, and which wait in quarantine."""

from dataclasses import dataclass, field
from datetime import datetime


class Blocked(Exception):
    def __init__(self, file, can_accept=False):
        self.file, self.can_accept = file, can_accept


@dataclass(frozen=True)
class Settings:
    """One table and its source. Its key is `id`; `ref` refers to the dimension `refers_to`."""

    name: str
    columns: tuple[str, ...]
    rewritten: str | None = None
    duplicates: str = "reject"
    snapshot: bool = False
    partial: bool = False
    refers_to: str | None = None
    not_found: str = "placeholder"
    null: str = "unknown"
    join: str | None = None
    """How each record is joined to the header that its `invoice` names."""


@dataclass(frozen=True)
class File:
    source: str
    name: str
    number: int
    instant: datetime
    rows: tuple[dict, ...]

    def records(self):
        return [Record(self, line, row) for line, row in enumerate(self.rows, 2)]

    def __deepcopy__(self, _):
        return self


@dataclass(eq=False)
class Record:
    file: File
    line: int
    row: dict
    is_removal: bool = False
    """It stands for a member's absence, and no line stands for it."""
    lines: dict[int, int] = field(default_factory=dict)
    """Where it stands in each file that has delivered or repeated it."""
    at: datetime | None = None
    """The instant of the snapshot that it has entered late."""

    @property
    def is_backdated(self):
        return self.at is not None and self.at < self.file.instant

    @property
    def place(self):
        return self.file.number, self.line

    @property
    def key(self):
        return self.row["id"]

    @property
    def identity(self):
        return self.key, self.row.get("changed")

    @property
    def deletes(self):
        return self.is_removal or self.row.get("op") == "D"


def last(records):
    return max(records, key=lambda record: record.place, default=None)


class Source:
    """`verdict(record)` is None, "reject" or "halt", by the schema and the references."""

    def __init__(self, settings):
        self.settings = settings
        self.accepted, self.quarantine, self.corrected = [], [], []
        self.latest = {}
        """The number of each file's latest version."""
        self.copied = set()
        """The numbers of the versions that skipped files repeat."""

    def take(self, files, verdict):
        previous = {file.number: self.latest.get(file.name) for file in files}
        self.latest |= {file.name: file.number for file in files}
        news, rejected, said = [], [], []
        for file in files:
            good, bad = self._screen(file.records(), verdict, {})
            if before := previous[file.number]:
                good, bad, repeated = self._compare(file, before, good, bad)
                said += [record for record in file.records() if record.line not in repeated]
            else:
                said += file.records()
            news, rejected = news + good, rejected + bad
        if self.settings.rewritten == "replace":
            for file in files:
                lost = [r for r in self.accepted if previous[file.number] in r.lines]
                self.lose([r for r in lost if not self.is_held(r)], file, news)
        self.quarantine += rejected
        self.accept(news)
        for waiting in list(self.quarantine):
            later = [record for record in said if record.file.number > waiting.file.number]
            if waiting.key and any(record.identity == waiting.identity for record in later):
                self.quarantine.remove(waiting)
                self.corrected.append(waiting)

    def replay(self, verdict):
        waiting, self.quarantine = sorted(self.quarantine, key=lambda r: r.place), []
        news = []
        for number in sorted({record.file.number for record in waiting}):
            held = sorted((r for r in self.accepted if r.lines.get(number)), key=lambda r: r.place)
            standing = {record.identity: record.lines[number] for record in held}
            records = [record for record in waiting if record.file.number == number]
            good, bad = self._screen(records, verdict, standing, may_halt=False)
            news, self.quarantine = news + good, self.quarantine + bad
        self.accept(news)

    def accept(self, records):
        """A record that repeats the one before it changes nothing, but its file holds that one."""
        for record in records:
            rivals = [r for r in self.accepted if r.identity == record.identity]
            before = last(r for r in rivals if r.place < record.place)
            if before and before.row == record.row and not before.is_removal:
                before.lines[record.file.number] = record.line
            else:
                self.accepted.append(record)

    def lose(self, records, file, news):
        """These are in no file any longer."""
        self.accepted = [record for record in self.accepted if record not in records]

    def is_held(self, record):
        return any(number in record.lines for number in (*self.latest.values(), *self.copied))

    def _screen(self, records, verdict, standing, may_halt=True):
        duplicates, good, bad = self.settings.duplicates, {}, []
        for record in records:
            record.lines = {record.file.number: record.line}
            answer = verdict(record)
            if not answer and (record.identity in good or record.identity in standing):
                answer = duplicates
            if answer == "halt" and may_halt:
                raise Blocked(record.file)
            if answer in ("reject", "halt"):
                bad.append(record)
            elif not answer or (
                answer == "last" and record.line > standing.get(record.identity, 0)
            ):
                good[record.identity] = record
        return sorted(good.values(), key=lambda record: record.line), bad

    def _compare(self, file, before, good, bad):
        """Of a rewritten file: what is new, what waits, and the lines that say nothing new."""
        repeated = set()
        only_rejected = {name for r in file.records() for name in (r.key, r.identity)}
        only_rejected -= {name for r in good for name in (r.key, r.identity)}
        for old in [record for record in self.accepted if before in record.lines]:
            if same := next((r for r in good if r.row == old.row), None):
                old.lines[file.number] = same.line
                repeated.add(same.line)
            elif {old.key, old.identity} & only_rejected and self.settings.rewritten == "replace":
                old.lines[file.number] = 0  # It stays while its correction is rejected.
        return self._compare_rejected(file, before, good, bad, repeated)

    def _compare_rejected(self, file, before, good, bad, repeated):
        waiting = [r.row for r in self.quarantine if before in r.lines]
        still = {r.line for r in bad if r.row in waiting}
        for record in [r for r in good + bad if r.line not in repeated | still]:
            for old in self.corrected:
                if before in old.lines and old.row == record.row:
                    old.lines[file.number] = record.line
                    repeated.add(record.line)
        delivered = {record.identity for record in file.records()}
        has_all = self.settings.rewritten == "replace"
        self.quarantine = [
            record
            for record in self.quarantine
            if record.file.name != file.name
            or (record.key and record.identity not in delivered and not has_all)
        ]
        good, bad = ([r for r in some if r.line not in repeated] for some in (good, bad))
        return good, bad, repeated | still
