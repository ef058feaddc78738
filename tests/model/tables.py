"""The model's second half: the dimensions and facts that the accepted records amount to."""

from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from itertools import count, groupby

from tests.model.deliveries import Blocked, Record, Source, last

UNKNOWN, NOT_APPLICABLE = -1, -2
BEGINNING, END = datetime.min, datetime(9999, 12, 31)
NOT_APPLICABLE_KEY = "-"
_SERIALS = count(1)


@dataclass
class Version:
    row: dict
    since: datetime = field(default=BEGINNING, compare=False)
    """The time of its first record, when it last changed."""
    start: datetime = BEGINNING
    end: datetime = END
    is_deleted: bool = False
    is_placeholder: bool = False
    serial: int | None = None
    """Stands for its surrogate key."""
    parent: int | None = field(default=None, compare=False)


def midnight(day):
    return datetime.combine(day, time())


class Table(Source):
    def __init__(self, settings, target=None):
        super().__init__(settings)
        self.target, self.suspense = target, []

    def sought(self, row):
        key = row.get("ref")
        return "" if key is None and self.settings.null == "zero_or_blank" else key

    def answer(self, row):
        """The setting that applies to a row whose reference has no real member, or None."""
        key = self.sought(row)
        if not self.target or key == NOT_APPLICABLE_KEY:
            return None
        if key is None:
            return None if self.settings.null == "not_applicable" else self.settings.null
        if self.target.real_versions(key):
            return None
        return "unknown" if key in self.target.aliases else self.settings.not_found

    def answer_to(self, record):
        says_nothing = record.deletes or (self.settings.partial and record.row.get("ref") is None)
        return None if says_nothing else self.answer(record.row)

    def look_up(self, row, is_in_force):
        key = self.sought(row)
        if key == NOT_APPLICABLE_KEY or (key is None and self.settings.null == "not_applicable"):
            return NOT_APPLICABLE
        if self.answer(row) == "placeholder":
            return self.target.placeholder(key).serial
        return next((v.serial for v in self.target.real_versions(key) if is_in_force(v)), UNKNOWN)


class Dimension(Table):
    """`size` is type 2, `born` type 0, and `name` and `ref` type 1."""

    def __init__(self, settings, target=None):
        super().__init__(settings, target)
        self.members, self.aliases, self.versions, self.silence = {}, {}, {}, {}
        self.admitted, self.lapsed, self.snapshots = [], [], []
        self.is_timed = "changed" in settings.columns
        self.may_delete_most = False

    def real_versions(self, key):
        versions = self.members.get(self.aliases.get(key, key), [])
        return [version for version in versions if not version.is_placeholder]

    def placeholder(self, key):
        row = dict.fromkeys(self.settings.columns) | {"id": key}
        version = Version(row, is_placeholder=True, serial=next(_SERIALS), parent=UNKNOWN)
        return self.members.setdefault(key, [version])[0]

    def time_of(self, record):
        if not self.is_timed:
            return record.at or record.file.instant
        if record.is_removal:
            changes = [r for r in self.accepted if r.key == record.key and not r.is_removal]
            return max(record.file.instant, max(map(self.time_of, changes)) + timedelta(0, 0, 1))
        return midnight(record.row["changed"])

    def lose(self, records, file, news):
        """A member that no file lists is deleted. Any other forgets what no file says of it."""
        for key in {record.key for record in records}:
            own = [record for record in self.accepted if record.key == key]
            held = [r for r in own if self.is_held(r)] + [r for r in news if r.key == key]
            if held:
                lost = [r for r in own if not self.is_held(r)]
                lost = [r for r in lost if self.is_timed or r.place > last(held).place]
                super().lose(lost, file, news)
            elif not max(own, key=lambda r: (self.time_of(r), r.place)).deletes:
                self._remove(key, file)

    def accept(self, records):
        if self.is_timed:  # A member that is listed again was never deleted.
            keys = {record.key for record in records}
            self.accepted = [r for r in self.accepted if not (r.is_removal and r.key in keys)]
        if self.settings.snapshot:
            self.accepted += records
        else:
            super().accept(records)

    def take(self, files, verdict):
        if not self.settings.snapshot:
            return super().take(files, verdict)
        known, self.accepted = self.accepted, []
        super().take(files, verdict)
        screened, self.accepted = self.accepted, known
        for file in files:
            heard = {record.key for record in file.records() if not verdict(record)}
            listed = {record.key for record in file.records()}
            self.silence[file.number] = listed - heard, heard if None in listed else None
            self._take_snapshot(file, [record for record in screened if record.file is file])

    def replay(self, verdict):
        count = len(self.accepted)
        super().replay(verdict)
        if self.settings.snapshot:
            self.accepted, entered = self.accepted[:count], self.accepted[count:]
            for record in entered:
                self._enter_late(record, record.file)

    def _is_silent(self, file, key):
        rejected, only = self.silence[file.number]
        return key in rejected or (only is not None and key not in only)

    def _enter_late(self, record, origin):
        """It takes the place of its file, and holds until the next snapshot that speaks of it."""
        own = sorted((r for r in self.accepted if r.key == record.key), key=self._order)
        until = min((t for t in map(self.time_of, own) if t > origin.instant), default=END)
        later = [f for f in self.snapshots if origin.instant < f.instant < until]
        record.at = origin.instant
        self.accepted.append(record)
        if following := next((f for f in later if not self._is_silent(f, record.key)), None):
            before = [r for r in own if self.time_of(r) <= origin.instant]
            if before and not before[-1].is_removal:
                self.accepted.append(Record(following, 1001, before[-1].row))
            else:
                self._remove(record.key, following)

    def _order(self, record):
        return self.time_of(record), record.place

    def _take_snapshot(self, file, records):
        """A rewritten snapshot applies what differs from what it said before.

        `snapshots` are those that came when no file of another name was newer.
        """
        versions = self.versions.setdefault(file.name, [])
        origin = next((f for f in reversed(self.snapshots) if f.name == file.name), None)
        if not origin or origin is self.snapshots[-1]:
            self.snapshots.append(file)
            origin = None

        def is_late(key):
            return origin and self._is_silent(origin, key) and self._is_silent(versions[-1], key)

        first = (versions or [file])[0].number
        earlier = [r for r in self.accepted if r.file.number < first or r.file.name == file.name]
        said = {record.key: record for record in sorted(earlier, key=self._order)}
        live = {key for key, record in said.items() if not record.deletes}
        listed = {row["id"] for row in file.rows}
        absent = set() if None in listed else live - listed
        if len(absent) * 2 > len(live) and not self.may_delete_most:
            raise Blocked(file, can_accept=True)
        for record in records:
            before = said.get(record.key)
            if is_late(record.key):
                self._enter_late(record, origin)
            elif not before or before.is_removal or before.row != record.row:
                self.accepted.append(record)
            else:
                before.lines[file.number] = record.line
        for key in absent:
            self._remove(key, file)
            if is_late(key):
                self._enter_late(self.accepted.pop(), origin)
        versions.append(file)

    def _remove(self, key, file):
        row = dict.fromkeys(self.settings.columns) | {"id": key}
        self.accepted.append(Record(file, 1000, row, is_removal=True))

    def settle(self):
        self._admit()
        records = sorted(self.admitted, key=lambda r: (r.key, self.time_of(r), r.place))
        old = self.members
        self.members = {k: versions for k, versions in old.items() if versions[0].is_placeholder}
        for key, own in groupby(records, lambda record: record.key):
            if not (versions := self._versions({self.time_of(r): r for r in own})):
                continue
            self.members[key] = versions
            self.aliases.pop(key, None)
            for before in old.get(key, []):
                heir = next(v for v in versions if v.start <= before.since < v.end)
                if not heir.serial:
                    heir.serial = before.serial
                    heir.since = before.since if heir == before else heir.since
            for version in versions:
                version.serial = version.serial or next(_SERIALS)
                if self.target:
                    end = version.end
                    version.parent = self.look_up(
                        version.row, lambda parent, end=end: parent.start < end <= parent.end
                    )

    def _admit(self):
        """A record waits for its parent until that comes, or a later file corrects the record."""
        self.admitted = [record for record in self.admitted if record in self.accepted]
        has_waited, self.suspense, self.lapsed = self.suspense + self.lapsed, [], []
        for record in [r for r in self.accepted if r not in self.admitted]:
            waits = self.answer_to(record) == "suspend"
            is_corrected = any(
                other.file.number > record.file.number and other.identity == record.identity
                for other in self.accepted
                if not (self.settings.snapshot and (other.is_removal or other.is_backdated))
            )
            if is_corrected and (waits or record in has_waited):
                self.lapsed.append(record)
            else:
                (self.suspense if waits else self.admitted).append(record)

    def _versions(self, records):
        versions, row, born = [], {}, []
        for at, record in records.items():
            if record.is_removal and all(version.is_deleted for version in versions):
                continue  # An absence alone makes no member.
            keeps = self.settings.partial or record.deletes
            row = {c: row.get(c) if keeps and v is None else v for c, v in record.row.items()}
            born.append(row["born"])
            before = versions[-1] if versions else None
            if before and (before.row["size"], before.is_deleted) == (row["size"], record.deletes):
                before.row = row
                continue
            if before:
                before.end = at
            versions.append(Version(row, at, at if before else BEGINNING, END, record.deletes))
        if not versions:
            return []
        first = next(filter(None, born), None) if self.settings.partial else born[0]
        latest = {column: row[column] for column in ("name", "ref") if column in row}
        for version in versions:
            version.row = version.row | latest | {"born": first}
        return versions

    def resolve(self, key, into):
        del self.members[key]
        self.aliases[key] = into


@dataclass
class Row:
    record: Record
    values: dict
    member: int | None = None
    """The serial of the version that it points at."""
    natural_key: str | None = None
    """That of the real member that it points at."""
    is_flagged: bool = False


class Fact(Table):
    def __init__(self, settings, target, headers=None):
        super().__init__(settings, target)
        self.headers, self.rows = headers, {}

    def joined(self, record):
        """A record with its header's columns, or None if an inner join finds no header."""
        if not self.headers:
            return record.row
        header = last(r for r in self.headers.accepted if r.key == record.row["invoice"])
        if not header and self.settings.join == "INNER":
            return None
        return record.row | {column: header and header.row[column] for column in ("ref", "day")}

    def answer_to(self, record):
        return None if self.headers else super().answer_to(record)

    def settle(self):
        def order(record):
            return record.identity, record.place

        old, self.rows, self.suspense = self.rows, {}, []
        for key, group in groupby(sorted(self.accepted, key=order), lambda record: record.key):
            own, row = list(group), old.get(key)
            if row and (row.record not in own or row.values != self.joined(row.record)):
                row = None
            if not self.joined(own[-1]):
                self.suspense.append(own[-1])
            winner = max(filter(self.joined, own), key=order, default=None)
            if not winner or winner.deletes:
                continue
            if self.answer(self.joined(winner)) == "suspend":
                self.suspense.append(winner)  # The row that it corrects stays meanwhile.
            elif not row or row.record is not winner:
                row = Row(winner, self.joined(winner))
            if row:
                self.rows[key] = row
                self._point(row)

    def _point(self, row):
        """A dated row follows history. Any other keeps its version, while that is its member's."""
        versions = self.target.real_versions(self.sought(row.values))
        natural_key = versions[0].row["id"] if versions else None
        is_kept = natural_key == row.natural_key and row.member in [v.serial for v in versions]
        if day := row.values.get("day"):
            row.member = self.look_up(row.values, lambda v: v.start <= midnight(day) < v.end)
        elif not is_kept:
            row.member = self.look_up(row.values, lambda version: version.end == END)
        row.natural_key, row.is_flagged = natural_key, row.member == UNKNOWN
