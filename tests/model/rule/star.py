"""The rule itself: `star(tables, log)` is the star that these declarations and this log give."""

from dataclasses import dataclass, field, replace

from tests.model.rule import dimensions, facts
from tests.model.rule.dimensions import Version
from tests.model.rule.log import UNSAID
from tests.model.rule.statements import Source

UNKNOWN, NOT_APPLICABLE = -1, -2
NO_MEMBER = "n/a"
"""The key that every reference declares as not applicable."""


@dataclass
class Star:
    tables: dict
    sources: dict = field(default_factory=dict)
    rows: dict = field(default_factory=dict)
    """The rows of each fact, and the versions of each dimension."""
    aliases: dict = field(default_factory=dict)
    suspense: dict = field(default_factory=dict)
    forgotten: set = field(default_factory=set)
    """Each delivery and line that has been dismissed or pruned."""

    def quarantine(self):
        """Each delivery and record that waits there."""
        listed = {one.listed for source in self.sources.values() for one in source.quarantine()}
        return {(d, record) for d, record in listed if (d, record.line) not in self.forgotten}

    def members(self, name):
        return {row.values["id"] for row in self.rows[name] if not row.is_placeholder}

    def lacks(self, table, record):
        """Whether a record's reference names a key that means nobody yet."""
        key, name = record.values.get("ref"), table.refers_to
        if key in (None, UNSAID, NO_MEMBER) or record.is_deletion:
            return False
        return key not in self.members(name) and (name, key) not in self.aliases

    def member(self, table, key):
        """The natural key that a reference leads to, or the number of a special member."""
        name = table.refers_to
        if key == NO_MEMBER or (key is None and table.null == "not_applicable"):
            return NOT_APPLICABLE
        key = self.aliases.get((name, key), key)
        if key in self.members(name) or (key and table.not_found == "placeholder"):
            return key
        return UNKNOWN


def star(tables, log):
    """A dimension comes before the tables that refer to it."""
    found = Star({table.name: table for table in tables})
    for batch in log:
        found.forgotten |= batch.dismissed
        if batch.is_pruned:
            found.forgotten |= {(d, r.line) for d in batch.deliveries for r in d.records}
    for table in tables:
        source = found.sources[table.name] = Source(table, log)

        def waits(statement, table=table):
            return table.not_found == "suspend" and found.lacks(table, statement.record)

        derive = _dimension if table.kind == "dimension" else _fact
        found.rows[table.name], latest = derive(table, source, waits, log)
        found.suspense[table.name] = [statement for statement in latest if waits(statement)]
        if table.kind == "dimension":
            found.aliases |= _aliases(found, table.name, log)
    for table in tables:
        if table.refers_to:
            _add_placeholders(found, table)
    return found


def _dimension(table, source, waits, log):
    rows = [
        version
        for statements in source.by_key().values()
        for version in dimensions.versions(table, statements, waits, log[-1].now)
    ]
    latest = {s.subject[:-1]: s for s in source.statements if s.stands and not s.is_absence}
    return rows, latest.values()


def _fact(table, source, waits, log):
    if table.key:
        keys = facts.changes_by_key(table, source).values()
    else:
        keys = [[statement] for statement in facts.events(table, source)]
    if "weight" in table.columns:
        facts.check_weights(table, filter(None, (facts.row_of(table, each) for each in keys)))
    keys = [[_queried(table, statement) for statement in changes] for changes in keys]
    rows = [facts.row_of(table, [s for s in changes if not waits(s)]) for changes in keys]
    return [row for row in rows if row], [changes[-1] for changes in keys]


def _queried(table, statement):
    """A statement as the table's Query hands it on. One that WHERE leaves out is a deletion."""
    if not table.factor:
        return statement
    size = statement.record.values["size"]
    added = {"total": size and size * table.factor}
    added |= {"op": "D"} if size is not None and size == table.without else {}
    return replace(
        statement, record=replace(statement.record, values=statement.record.values | added)
    )


def _aliases(found, name, log):
    """A resolution holds until a real member has its key."""
    members = found.members(name)
    return {
        (dimension, key): into
        for batch in log
        for (dimension, key), into in batch.resolved.items()
        if dimension == name and key not in members
    }


def _add_placeholders(found, table):
    name = table.refers_to
    wanted = {found.member(table, row.values["ref"]) for row in found.rows[table.name]}
    wanted -= {UNKNOWN, NOT_APPLICABLE, *(row.values["id"] for row in found.rows[name])}
    blank = dict.fromkeys(found.tables[name].shown)
    found.rows[name] += [Version(blank | {"id": key}, is_placeholder=True) for key in wanted]
