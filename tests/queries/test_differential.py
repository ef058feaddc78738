"""After every load of a random history, a table holds what DuckDB makes of its Query's SQL.

A history is one shape of SQL taken through one random series of loads. Several shapes share a
star, and so the cost of reading the files. QUERY_SEEDS=0:100 runs other seeds than the first.
"""

import datetime as dt
import os
import random
import re
from collections import Counter
from functools import cache

import duckdb
import pytest

from tests.harness import source
from tests.queries.shapes import HISTORIES, ONLY_ON_DUCKDB, SHAPES
from tests.trino import cluster
from warehouse import Dimension, Fact, Query, sql

SEEDS = range(*map(int, os.environ.get("QUERY_SEEDS", "0:1").split(":")))
ALL = SHAPES | ({} if cluster.URL else ONLY_ON_DUCKDB)
GROUPS, LOADS = (8, 2) if cluster.URL else (3, 4)
DAYS = [dt.date(2025, 1, day) for day in range(1, 10)]
COLUMNS = {
    "lines": "id, inv text?, qty int?, ts date, op",
    "heads": "inv, cust, status, ts date, op",
    "custs": "cust, city, ts date, op",
    "pays": "inv, paid int",
}
INVOICES, CUSTOMERS = ["I1", "I2", "I3"], ["C1", "C2", "C3"]
VALUES = {
    "lines": [["L1", "L2", "L3", "L4"], [*INVOICES, *INVOICES, None], [1, 2, 3, 4, None]],
    "heads": [INVOICES, CUSTOMERS, ["a", "a", "b"]],
    "custs": [CUSTOMERS, ["Oslo", "Rome", "Lima"]],
    "pays": [INVOICES, [1, 2, 3]],
}
STYLES = {
    "feed": {"changed_at": "ts", "deleted_when": {"op": "D"}},
    "files": {"deleted_when": {"op": "D"}},
    "rewritten": {"rewritten": "replace"},
    "fed": {},  # Its key is that of a fact that it feeds directly.
}


def _connect():
    """On tables this small, a second thread only costs."""
    return duckdb.connect(config={"threads": 1})


@cache
def declared(name, style):
    if name == "pays":
        return source(name, COLUMNS[name], key=[], overlap="keep")
    key = None if style == "fed" else COLUMNS[name].partition(",")[0]
    return source(name, COLUMNS[name], key=key, **STYLES[style])


def query_of(name, text, sources):
    """The Query, and its SQL with nothing left to fill in."""
    inner = {one: query_of(one, ALL[one][1], sources) for one in re.findall(r"\{(\w+)\}", text)}
    read = dict.fromkeys(re.findall(r"\b(lines|heads|custs|pays)\b|\{(\w+)\}", text))
    given = [sources[own] if own else inner[other][0] for own, other in read]
    own = text.format_map({one: f"q_{one}" for one in inner})
    plain = text.format_map({one: f"({whole})" for one, (_, whole) in inner.items()})
    return Query(f"q_{name}", own, sources=given), plain


class World:
    """Draws deliveries, and knows which records are current."""

    def __init__(self, site, draw, styles):
        self.site, self.draw, self.styles = site, draw, styles
        self.sources = {name: declared(name, styles.get(name)) for name in COLUMNS}
        self.loads = [{name: [] for name in COLUMNS}]
        """After each load that stands, each source's records in the order of delivery."""
        self.db = _connect()

    def declare(self, dimensions, facts=()):
        self.site.declare(dimensions, facts)
        if not self.site.url:
            self.site.engine.connect = _connect

    def step(self):
        """Load some files, or undo the last load."""
        draw, site = self.draw, self.site
        is_rewritten = "rewritten" in self.styles.values()  # A rollback sets its one file aside.
        if len(self.loads) > 2 and not is_rewritten and draw.random() < 0.15:
            site.rollback()
            self.loads.pop()
            return
        known = dict(self.loads[-1])
        names = [source.name for source in site.star.sources]
        count = draw.choice([len(names), len(names) - 1] if len(self.loads) == 1 else [1, 1, 2, 3])
        for name in draw.sample(names, min(max(count, 1), len(names))):
            known[name] = self._deliver(name, known[name])
        outcome = site.attempt(accept="Small tables lose half of their rows easily.")
        assert outcome.status == "published", outcome.reasons
        self.loads.append(known)

    def _deliver(self, name, earlier):
        draw, style = self.draw, self.styles.get(name)
        records = []
        for _ in range(draw.randint(1, 3) if earlier else 5):
            record = [draw.choice(values) for values in VALUES[name]]
            is_deletion = style in ("feed", "files") and draw.random() < 0.2
            records.append(record + ([draw.choice(DAYS), "UD"[is_deletion]] if style else []))
        if style == "rewritten":
            records = [record for record in earlier if draw.random() < 0.8] + records
        if style:
            records = list({(r[0], r[-2] if style == "feed" else 0): r for r in records}.values())
        lines = [",".join("" if value is None else str(value) for value in r) for r in records]
        # A rejected record changes nothing. It also makes each file differ from all others.
        lines.append(f"X{self.site.delivered},broken")
        self.site.deliver(name, lines, "all.csv" if style == "rewritten" else None)
        return records if style == "rewritten" else earlier + records

    def current(self, name, day=dt.date.max):
        """As of a day. A joined row's first live record covers all earlier time."""
        records, style = self.loads[-1][name], self.styles.get(name)
        if style == "feed":
            said = {(r[0], r[-2], r[-1]): r for r in records}  # A deletion follows a tie.
            last = {(r[0], r[-2]): r for r in sorted(said.values(), key=lambda r: r[-1] == "D")}
            ordered = sorted(last.values(), key=lambda r: r[-2])
            first = {r[0]: r for r in reversed(ordered) if r[-1] == "U" and name != "lines"}
            records = [r for r in ordered if r[-2] <= day or r is first.get(r[0])]
        return (
            [r for r in {r[0]: r for r in records}.values() if r[-1] != "D"] if style else records
        )

    def show(self, day=dt.date.max):
        for name, one in self.sources.items():
            rows = sql.values(one.columns, self.current(name, day))
            self.db.execute(f"CREATE OR REPLACE TABLE {name} AS {rows}")

    def answer(self, text):
        return self.db.execute(text).fetchall()


@pytest.mark.parametrize("group", range(GROUPS))
@pytest.mark.parametrize("seed", SEEDS)
def test_a_table_holds_what_its_sql_gives_on_the_current_records(site, seed, group):
    draw = random.Random(f"{seed} {group}")
    styles = {name: draw.choice(list(STYLES)) for name in ("lines", "heads", "custs")}
    world, tables = World(site, draw, styles), {}
    for name in list(ALL)[group::GROUPS]:
        key, text = ALL[name]
        query, plain = query_of(name, text, world.sources)
        if key and name != "unnested" and "fed" not in styles.values() and draw.random() < 0.3:
            tables[Dimension(name, query, key=key.split())] = plain
        else:
            is_keyed = name != "unnested" and draw.random() < 0.7
            tables[Fact(name, query, key=key.split() * is_keyed)] = plain
    fed = [world.sources[name] for name, style in styles.items() if style == "fed"]
    facts = [Fact(f"all_{one.name}", one, key=next(iter(one.columns))) for one in fed]
    facts += [table for table in tables if isinstance(table, Fact)]
    draw.shuffle(facts)
    world.declare([table for table in tables if isinstance(table, Dimension)], facts)
    for _ in range(LOADS):
        world.step()
        world.show()
        with site.engine.read() as reader:
            for table, plain in tables.items():
                query = f"SELECT {sql.names(table.columns)} FROM presentation.{table.table}"
                if isinstance(table, Dimension):
                    query += f" WHERE is_current AND NOT is_deleted AND {table.surrogate_key} > 0"
                found, wanted = Counter(reader.rows(query)), Counter(world.answer(plain))
                assert found == wanted, (table, table.key, styles)
    assert site.url or site.verify() == {}


@pytest.mark.parametrize("seed", [seed + 2 for seed in SEEDS])
def test_a_dimension_holds_what_its_sql_gives_as_of_each_change(site, seed):
    draw = random.Random(f"{seed} history")
    world = World(site, draw, dict.fromkeys(("lines", "heads", "custs"), "feed"))
    dimensions = [
        Dimension(name, query_of(name, text, world.sources)[0], "id", changed_at="ts", type2="all")
        for name, text in HISTORIES.items()
    ]
    world.declare(dimensions)
    for _ in range(LOADS):
        world.step()
        states = {dimension: {} for dimension in dimensions}
        for day in DAYS:
            world.show(day)
            for one in dimensions:
                listed = f"SELECT id, {sql.names(one.type2)} FROM ({one.source.sql})"
                states[one][day] = {row[0]: row[1:] for row in world.answer(listed)}
        for one in dimensions:
            versions = site.rows(
                f"""
                SELECT id, CAST(valid_from AS DATE), is_deleted, {sql.names(one.type2)}
                FROM presentation.{one.table} WHERE {one.surrogate_key} > 0 ORDER BY 1, 2
                """
            )
            found = [(*row[:2], None if row[2] else row[3:]) for row in versions]
            assert from_first_life(found) == versions_of(states[one]), (one, world.loads[-1])
    assert site.url or site.verify() == {}


def from_first_life(versions):
    """A deletion that comes before any other record makes a version, which no SQL returns."""
    kept = []
    for member, start, values in versions:
        if kept and kept[-1][0] == member:
            kept.append((member, start, values))
        elif values:
            kept.append((member, dt.date.min, values))
    return kept


def versions_of(states):
    """A version wherever a member's row differs from the day before. None is a deleted one."""
    versions = []
    for member in sorted({member for rows in states.values() for member in rows}):
        before, is_first = None, True
        for day, rows in states.items():
            if rows.get(member) != before:
                before = rows.get(member)
                versions.append((member, dt.date.min if is_first else day, before))
                is_first = False
    return versions
