"""The model as a whole: a landing folder, and a stack of published states."""

from copy import deepcopy
from dataclasses import dataclass, field
from datetime import timedelta

from tests.model.deliveries import File
from tests.model.tables import Dimension, Fact, Table


@dataclass
class State:
    tables: dict[str, Table]
    published: dict = field(default_factory=dict)
    """The rows of each `(source, file)`."""
    copies: set = field(default_factory=set)
    """The files that were skipped for repeating another."""
    batch: list[File] = field(default_factory=list)


class Star:
    def __init__(self, declared):
        tables = {}
        for settings in declared:
            target = tables.get(settings.refers_to)
            if settings.name == "invoices":
                tables[settings.name] = Table(settings)
            elif settings.name == "sales":
                tables[settings.name] = Fact(settings, target, tables.get("invoices"))
            else:
                tables[settings.name] = Dimension(settings, target)
        self.states = [State(tables)]
        self.landed, self.set_aside = {}, []
        self.least = 0
        """The smallest `size` that the schemas accept."""
        self.files = 0

    @property
    def state(self):
        return self.states[-1]

    @property
    def pending(self):
        return [
            (file, rows)
            for file, rows in self.landed.items()
            if self.state.published.get(file) != rows and (file, rows) not in self.set_aside
        ]

    def load(self, now, accept=False):
        """Publish what is pending, or raise Blocked and change nothing."""
        state = self._draft()
        for name, table in state.tables.items():
            files = []
            for (source, file), rows in sorted(self.pending):
                if source == name:
                    self.files += 1
                    instant = now + timedelta(microseconds=self.files)
                    files.append(File(source, file, self.files, instant, rows))
            state.batch += files
            table.may_delete_most = accept
            table.take(self._without_copies(state, table, files), self._verdict(table))
            state.published |= {(name, file.name): file.rows for file in files}
            self._settle(table)
        self.states.append(state)
        published = {(file.source, file.name) for file in state.batch}
        self.set_aside = [entry for entry in self.set_aside if entry[0] not in published]

    def replay(self):
        state = self._draft()
        for table in state.tables.values():
            table.replay(self._verdict(table))
            self._settle(table)
        self.states.append(state)

    def resolve(self, dimension, key, into):
        state = self._draft()
        state.tables[dimension].resolve(key, into)
        for table in state.tables.values():
            self._settle(table)
        self.states.append(state)

    def rollback(self):
        self.set_aside += [((f.source, f.name), f.rows) for f in self.states.pop().batch]

    def skip(self, file):
        self.set_aside.append((file, self.landed[file]))

    def bring_back(self, file):
        self.set_aside = [entry for entry in self.set_aside if entry[0] != file]

    def _draft(self):
        state = deepcopy(self.state)
        state.batch = []
        return state

    def _settle(self, table):
        if isinstance(table, Dimension | Fact):
            table.settle()

    def _verdict(self, table):
        def verdict(record):
            size = record.row["size"]
            if not record.key or isinstance(size, str) or (size or 0) < self.least:
                return "reject"
            answer = table.answer_to(record)
            return answer if answer in ("reject", "halt") else None

        return verdict

    def _without_copies(self, state, table, files):
        """A new fact file is skipped if another has its content, or had until just now."""
        if not isinstance(table, Fact):
            return files
        before = {f: rows for (source, f), rows in state.published.items() if source == "sales"}
        present = before | {file.name: file.rows for file in files if file.name in before}
        known = [
            *present.values(),
            *([] if table.settings.rewritten == "replace" else before.values()),
        ]
        kept = []
        for file in files:
            if file.name not in before and file.rows in known:
                state.copies.add(("sales", file.name))
                table.copied.add(self._original(table, files, file))
            else:
                kept.append(file)
                known.append(file.rows)
        return kept

    def _original(self, table, files, copy):
        """The number of the file that a copy repeats, which holds its records from now on."""
        versions = {f.name: f for state in self.states for f in state.batch if f.source == "sales"}
        now = [*(versions | {f.name: f for f in files}).values(), *versions.values()]
        return next(f.number for f in now if f.rows == copy.rows)
