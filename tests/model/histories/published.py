"""Read the published star, and compare its tables with the model's."""

from collections import Counter
from datetime import timedelta

from tests.model.rule.dimensions import END

PREFIXES = {"dimension": "dim", "fact": "fact", "bridge": "bridge"}
_SPAN = ["valid_from", "valid_to", "is_current", "is_deleted", "is_placeholder"]
_WAITING = ["source", "source_file", "source_line"]


def read(site, tables):
    """The rows of each table, of quarantine and of suspense, as dictionaries."""
    relations = {name: (f"quality.{name}", _WAITING) for name in ("quarantine", "suspense")}
    for table in tables:
        columns = [*table.shown, *["target_key"] * bool(table.refers_to)]
        relation = f"presentation.{PREFIXES[table.kind]}_{table.name}"
        if table.kind == "dimension":
            relation += f" WHERE {table.name}_key > 0"
            columns += [f"{table.name}_key", *_SPAN]
        else:
            relation += " LEFT JOIN presentation.dim_audit USING (audit_key)"
            columns += ["is_flagged", *["date_key"] * ("day" in table.columns)]
        relations[table.name] = relation, columns
    with site.engine.read() as reader:
        return {
            name: [
                dict(zip(columns, row, strict=True))
                for row in reader.rows(f"SELECT {', '.join(columns)} FROM {relation}")
            ]
            for name, (relation, columns) in relations.items()
        }


def compare(found, expected):
    for name, table in expected.tables.items():
        wanted = [_expected(expected, table, row) for row in expected.rows[name]]
        assert_same(name, [_found(found, table, row) for row in found[name]], wanted)
    quarantine = [(d.source, d.path, record.line) for d, record in expected.quarantine()]
    listed = [tuple(row.values()) for row in found["quarantine"]]
    if any(table.reads for table in expected.tables.values()):  # Each table lists its own.
        listed, quarantine = set(listed), set(quarantine)
    assert_same("quarantine", listed, quarantine)
    suspense = [name for name, waiting in expected.suspense.items() for _ in waiting]
    assert_same("suspense", [row["source"] for row in found["suspense"]], suspense)


def assert_same(name, found, expected):
    found, expected = Counter(found), Counter(expected)
    lines = [f"only published:   {row}" for row in (found - expected).elements()]
    lines += [f"only in the model: {row}" for row in (expected - found).elements()]
    assert not lines, "\n".join([f"{name} differs", *lines])


def target(found, table, row):
    """The version that a published row points at, unless that is a special member."""
    name = table.refers_to
    return next((v for v in found[name] if v[f"{name}_key"] == row["target_key"]), None)


def _expected(expected, table, row):
    listed = [row.values[column] for column in table.shown]
    member = expected.member(table, row.values["ref"]) if table.refers_to else None
    if table.kind == "dimension":
        listed += [_minute(row.start), _minute(row.end)]
        listed += [row.is_current, row.is_deleted, row.is_placeholder]
        member = -1 if row.is_placeholder and table.refers_to else member
    else:
        listed += [member == -1]
        listed += [int(f"{row.values['day']:%Y%m%d}")] if "day" in table.columns else []
    return " ".join(map(str, [*listed, "->", member]))


def _found(found, table, row):
    listed = [row[column] for column in table.shown]
    if table.kind == "dimension":
        listed += [_minute(row["valid_from"]), _minute(row["valid_to"])]
        listed += [row[column] for column in _SPAN[2:]]
    else:
        listed += [row["is_flagged"], *([row["date_key"]] if "day" in table.columns else [])]
    member = row.get("target_key")
    if table.refers_to and (version := target(found, table, row)):
        member = version["id"] if _is_in_force(version, row) else f"the wrong version {version}"
    return " ".join(map(str, [*listed, "->", member]))


def _is_in_force(version, row):
    """A fact points at the version of its day, and a version at its parent when it ended."""
    start, end = version["valid_from"], version["valid_to"]
    if row.get("is_current"):
        return version["is_current"]
    if "valid_to" in row:
        return start <= row["valid_to"] - timedelta(milliseconds=1) < end
    return "day" not in row or start <= start.combine(row["day"], END.time()) < end


def _minute(instant):
    """The deliveries of one load lie moments apart, and only their order is promised."""
    return (instant + timedelta(seconds=30)).isoformat(timespec="minutes")
