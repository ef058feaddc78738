"""A project in a scratch folder, loaded without Dagster, and tables drawn as text."""

import datetime as dt
from decimal import Decimal

import pandera.polars as pa
import polars as pl

from warehouse import Source, Warehouse
from warehouse.engines import choose_engine
from warehouse.pipeline import rederiving, upkeep
from warehouse.pipeline.changing.plan import plan
from warehouse.pipeline.load import Load
from warehouse.quality.batch import Options

TYPES = {
    "text": str,
    "int": int,
    "float": float,
    "bool": bool,
    "date": dt.date,
    "time": dt.datetime,
    "money": pl.Decimal(12, 2),
}


def source(name, columns, **settings):
    """`source("sales", "id, amount int, note text?, email text!")`: ? is nullable, ! unique."""
    declared = {}
    for column in columns.split(","):
        label, kind, *_ = [*column.split(), "text"]
        declared[label] = pa.Column(
            TYPES[kind.strip("?!")], nullable="?" in kind, unique="!" in kind
        )
    return Source(name, pa.DataFrameSchema(declared), **{"error_limit": None} | settings)


def shown(value):
    """A value as the drawn tables write it: dates in 2025 lose their year, and NULL is a dot."""
    if value is None:
        return "."
    if isinstance(value, dt.datetime):
        if value.year in (1, 9999):
            return "-"
        return shown(value.date()) + (f"T{value:%H:%M}" if value.time() != dt.time() else "")
    if isinstance(value, dt.date):
        return value.isoformat().removeprefix("2025-")
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value.normalize():f}" if isinstance(value, Decimal) else str(value)


class Site:
    def __init__(self, root, engine=None):
        self.root, self.url = root, engine
        self.delivered = 0

    def declare(self, dimensions=(), facts=(), **settings):
        self.star = Warehouse(dimensions, facts, root=self.root, engine=self.url, **settings)
        self.project = self.star.project
        self.engine = choose_engine(self.url, self.project.database)

    def deliver(self, name, records, file=None):
        """Land a file of `A,1 / B,2` under the source's own header, and return its path."""
        declared = next(one for one in self.star.sources if one.name == name)
        header = ",".join(c for c in declared.columns if c not in declared.from_path)
        lines = records if isinstance(records, list) else records.split(" / ") if records else []
        self.delivered += 1
        path = self.project.landing / name / (file or f"{self.delivered}.csv")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join([header, *lines]) + "\n")
        return path

    def attempt(self, **options):
        with Load(self.star, self.project, self.engine, Options(**options)) as load:
            return load.run()

    def load(self, options=None, **deliveries):
        """Deliver a file to each named source, and load. The batch must get through, and verify."""
        for name, records in deliveries.items():
            self.deliver(name, records)
        outcome = self.attempt(**options or {})
        assert outcome.status != "blocked", outcome.reasons
        # A first batch derives everything from the log anyway.
        if outcome.status == "published" and outcome.batch_id > 1 and not self.url:
            assert self.verify() == {}
        return outcome

    def blocked(self, **deliveries):
        """The same, but the batch must be blocked and leave the star alone. Return the reasons."""
        before = self.snapshot()
        for name, records in deliveries.items():
            self.deliver(name, records)
        outcome = self.attempt()
        assert outcome.status == "blocked"
        assert self.snapshot() == before
        return "\n".join(outcome.reasons)

    def verify(self):
        """How each table differs from what the record log gives, in words."""
        found = rederiving.verify(self.star, self.project, self.engine)
        assert not found.obstacles
        return {name: str(difference) for name, difference in found.differences.items()}

    def plan(self, now=None):
        return plan(self.star, self.project, self.engine, now)

    def rollback(self):
        return upkeep.rollback(self.project, self.engine)

    def rows(self, query):
        with self.engine.read() as reader:
            return reader.rows(query)

    def value(self, query):
        return self.rows(query)[0][0]

    def snapshot(self, *schemas):
        """Every row of every table and view of `presentation`, or of these schemas."""
        reader = self.engine.read()
        if reader is None:
            return {}
        with reader:
            names = [t for t in reader.tables() if t.split(".")[0] in (schemas or ["presentation"])]
            return {name: sorted(reader.rows(f"SELECT * FROM {name}"), key=repr) for name in names}

    def expect(self, relation, drawing):
        """Compare a relation, in any order, with a table drawn under its column names."""
        header, *lines = [line.split() for line in drawing.strip().splitlines()]
        found = self.rows(f"SELECT {', '.join(header)} FROM {relation}")
        assert sorted([shown(value) for value in row] for row in found) == sorted(lines)

    def events(self, columns="source_line, error_reason"):
        return self.rows(
            f"SELECT {columns} FROM quality.error ORDER BY error_event_key, column_name"
        )
