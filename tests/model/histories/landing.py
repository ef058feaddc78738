"""What people and programs do to the files of one source."""

import gzip
import os
from dataclasses import dataclass, field
from datetime import date
from itertools import count
from posixpath import basename

from tests.model.histories import records
from tests.model.rule.gate import screened
from tests.model.rule.log import Delivery, Record
from tests.model.rule.order import BY_PATH

_WORDS = ["north", "south", "east", "west", "late", "extra", "final", "again", "other", "more"]
_NUMBERS = count(1)
_FILES = 10


@dataclass(eq=False)
class File:
    number: int
    path: str
    day: date
    header: tuple
    rows: list = field(default_factory=list)
    text: str = ""
    modified: int = 0
    is_there: bool = True
    is_frozen: bool = False
    """Whether a change to it would be a new file to the warehouse, and so to any observer."""
    has_moved: bool = False
    """Whether it has moved since the last load."""
    set_aside: set = field(default_factory=set)
    """The contents with which it was skipped or rolled back."""


class Landing:
    def __init__(self, history, name):
        self.history, self.random, self.name = history, history.random, name
        self.folder = history.site.project.landing / name
        self.days = self.random.sample(range(1, 29), _FILES)
        if self.random.random() < 0.3:
            self.days.sort()
        self.files = []

    @property
    def table(self):
        return next(table for table in self.history.tables if table.name == self.name)

    def published(self):
        return [d for batch in self.history.log for d in batch.deliveries if d.source == self.name]

    def pending(self):
        latest = {delivery.file: delivery.text for delivery in self.published()}
        return [
            file
            for file in self.files
            if file.is_there and file.text not in (latest.get(file.number), *file.set_aside)
        ]

    def delivery(self, file):
        delivery = Delivery(
            self.name, file.number, file.path, file.text, file.day, file.modified, []
        )
        for line, text in enumerate(file.text.splitlines()[1:], 2):
            delivery.records.append(self.record(delivery, Record(line, text, {})))
        return delivery

    def record(self, delivery, old, text=None):
        """A record as today's screens see it, perhaps with another text."""
        fields = dict(zip(delivery.header, (text or old.text).split(","), strict=True))
        fields |= {"changed": str(delivery.day)} if self.table.snapshot == "dated" else {}
        return screened(self.table, self.history.least, old.line, text or old.text, fields)

    def note_load(self, batch):
        for file in self.files:
            file.has_moved = False
            if file.number in {delivery.file for delivery in batch.deliveries}:
                file.set_aside.clear()

    def note_rollback(self, delivery):
        file = next(file for file in self.files if file.number == delivery.file)
        file.set_aside.add(delivery.text)
        file.is_frozen |= file.path != delivery.path

    def act(self):
        """Do one thing to the folder."""
        random, pending = self.random, self.pending()
        there = [file for file in self.files if file.is_there]
        copies = {delivery.file for delivery in self.published() if delivery.copies}
        open_ = [f for f in there if not (f.is_frozen or f.has_moved or f.number in copies)]
        open_ *= self.table.snapshot != "timed"  # The manual leaves open what that would mean.
        settled = [file for file in there if file not in pending and not file.has_moved]
        choices = [(self.deliver, None)] * 6 * (len(self.files) < _FILES)
        for action, files, weight in [
            (self.resend, there if choices else [], 2),
            (self.rewrite, open_, 4),
            (self.mend, open_, 3),
            (self.grow, open_, 2),
            (self.move, settled, 2),
            (self.compress, [file for file in settled if file.path.endswith(".csv")], 1),
            (self.delete, there, 1),
        ]:
            choices += [(action, random.choice(files))] * weight if files else []
        if choices:
            action, file = random.choice(choices)
            self.history.features.add(action.__name__)
            action(file)

    def deliver(self, _=None):
        others = [row for file in self.files for row in file.rows]
        rows = records.new_rows(self.random, self.table, others)
        if self.table.snapshot == "timed":
            rows = list({row["id"]: row for row in rows}.values())
        is_cut = rows and len(rows[-1]["name"]) == 2 and self.random.random() < 0.2
        leaves_out = self.random.choice(["note", None])
        file = self._new_file(tuple(c for c in self.table.delivered if c != leaves_out))
        self._write(file, rows, _text(file, rows)[: -2 if is_cut else None])

    def resend(self, file):
        """The same records under a new name, perhaps in other bytes."""
        rows = self.random.choice([file.rows, file.rows[::-1]])
        text = _text(file, rows).replace("\n", self.random.choice(["\n", "\r\n"]))
        if any(batch.is_pruned for batch in self.history.log):  # Only its bytes are remembered.
            rows, text = file.rows, file.text
        self._write(self._new_file(file.header), rows, text)

    def rewrite(self, file):
        self._write(file, records.edited(self.random, self.table, file.rows))

    def mend(self, file):
        self._write(file, records.mended(self.random, file.rows))

    def grow(self, file):
        self._write(file, file.rows + records.new_rows(self.random, self.table, [])[:2])

    def move(self, file):
        """To another folder, under a longer name, or under quite another."""
        paths = [f"archive/{file.path}", f"{file.path}.done"]
        is_published = file.number in {delivery.file for delivery in self.published()}
        if self.table.naming not in BY_PATH and is_published and not file.set_aside:
            paths.append(f"renamed{_WORDS[self.files.index(file)]}.csv")
        path = self.random.choice(paths[:1] if basename(file.path).count(".") > 1 else paths)
        if path != file.path:
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / file.path).rename(self.folder / path)
            self._moved(file, path)

    def compress(self, file):
        plain = self.folder / file.path
        (self.folder / f"{file.path}.gz").write_bytes(gzip.compress(plain.read_bytes()))
        plain.unlink()
        self._moved(file, f"{file.path}.gz")
        file.is_frozen = True

    def delete(self, file):
        self.history.note(f"delete {self.name}/{file.path}")
        (self.folder / file.path).unlink()
        file.is_there = False

    def _moved(self, file, path):
        self.history.note(f"move {self.name}/{file.path} to {path}")
        file.path, file.has_moved = path, True
        file.is_frozen |= self.table.naming in BY_PATH or bool(file.set_aside)

    def _new_file(self, header):
        number = len(self.files)
        day = date(2025, 2, self.days[number])
        if self.table.naming == "parts" and self.files and self.random.random() < 0.5:
            day = self.random.choice(self.files).day
        name = {
            "parts": f"{day}/part-{number}",
            "numbers": number + 8,
            "dates": day,
            "day first": f"{day:%d-%m-%Y}",
            "name": f"take{day.day}",
        }.get(self.table.naming, _WORDS[number])
        self.files.append(File(next(_NUMBERS), f"{name}.csv", day, header))
        return self.files[-1]

    def _write(self, file, rows, text=None):
        text = text or _text(file, rows)
        if text == file.text:
            return
        file.rows, file.text, file.modified = rows, text, next(_NUMBERS)
        self.history.note(f"write {self.name}/{file.path}: {text!r}")
        (self.folder / file.path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / file.path).write_bytes(text.encode())
        os.utime(self.folder / file.path, (1_700_000_000 + file.modified,) * 2)


def _text(file, rows):
    lines = [file.header, *([row.get(column, "") for column in file.header] for row in rows)]
    return "".join(",".join(line) + "\n" for line in lines)
