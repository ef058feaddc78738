"""What readers see of a session's changes, and what it leaves behind."""

import datetime as dt
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest

from tests.trino import cluster
from warehouse.declarations.columns import sql_type
from warehouse.engines.trino import Trino
from warehouse.engines.trino.pointer import Claim
from warehouse.problems import Problem

pytestmark = cluster.needed

A, B = "presentation.a", "presentation.b"


@pytest.fixture
def engine(site):
    """With two tables that each hold the number 1."""
    engine = Trino(site.url)
    with engine.begin(Path("here")) as session:
        for table in (A, B):
            session.create(table, {"n": "BIGINT"})
            session.append(table, ["n"], "SELECT 1")
        session.publish()
    return engine


def seen(engine, table):
    return sorted(cluster.ask(f"SELECT * FROM {engine.address.shown(table)}"))


def listed(engine, schema):
    return {name for (name,) in cluster.ask(f"SHOW TABLES FROM {engine.address.schema(schema)}")}


def put(session, number, tables=(A, B)):
    for table in tables:
        session.remove(table, "TRUE")
        session.append(table, ["n"], f"SELECT {number}")


def test_queries_that_race_publishes_see_one_batch(engine):
    a, b = map(engine.address.shown, (A, B))
    is_over = threading.Event()

    def watch():
        answers = set()
        while not is_over.is_set():
            answers.add(tuple(cluster.ask(f"SELECT a.n, b.n FROM {a} a CROSS JOIN {b} b")))
        return answers

    with ThreadPoolExecutor() as pool:
        watchers = [pool.submit(watch) for _ in range(2)]
        try:
            for number in (2, 3, 4):
                with engine.begin(Path("here")) as session:
                    for table in (A, B) if number == 3 else ():
                        session.drop(table)
                        session.create(table, {"n": "BIGINT"})
                    put(session, number)
                    session.publish()
        finally:
            is_over.set()
    answers = set().union(*(watcher.result() for watcher in watchers))
    assert len(answers) > 1
    assert answers <= {((number, number),) for number in (1, 2, 3, 4)}


def test_the_version_moves_only_with_a_publish(engine):
    before = engine.version()
    with engine.begin(Path("here")) as session:
        put(session, 2, [A])
        assert engine.version() == before
        session.publish()
    assert engine.version() != before


def test_new_columns_and_tables_show_only_when_published(engine):
    with engine.begin(Path("here")) as session:
        session.add_columns(A, {"extra": "BIGINT"})
        session.replace("presentation.never", "SELECT 1 AS n")
        put(session, 2, [A])
        session.start_over()
        session.replace(B, "SELECT 'x' AS label, n FROM a")
        session.add_columns(A, {"extra": "VARCHAR"})
        session.append(A, ["n", "extra"], "SELECT 3, 'y'")
        assert seen(engine, A) == seen(engine, B) == [(1,)]
        session.publish()
    assert seen(engine, A) == [(1, None), (3, "y")]
    assert seen(engine, B) == [("x", 1)]
    assert listed(engine, "presentation") == {"a", "b"}


def test_a_writer_that_stops_as_it_publishes_leaves_the_old_star(engine, monkeypatch):
    def fail(*_, **__):
        raise Problem("The line is dead.")

    with monkeypatch.context() as patch, engine.begin(Path("here")) as session:
        patch.setattr(Claim, "publish", fail)
        session.replace(A, "SELECT 'x' AS label")
        session.replace("presentation.never", "SELECT 1 AS n")
        with pytest.raises(Problem):
            session.publish()
    assert seen(engine, A) == seen(engine, B) == [(1,)]
    with engine.begin(Path("here")) as session:
        put(session, 2, [A])
        session.publish()
    assert seen(engine, A) == [(2,)]
    assert listed(engine, "presentation") == {"a", "b"}


def test_another_machine_waits_for_a_live_writer_and_takes_over_from_a_silent_one(
    engine, monkeypatch
):
    monkeypatch.setenv("WAREHOUSE_TRINO_PATIENCE", "5")
    with ThreadPoolExecutor() as pool, engine.begin(Path("here")) as first:
        waiting = pool.submit(engine.begin, Path("there"))
        put(first, 2)
        with pytest.raises(TimeoutError):
            waiting.result(timeout=8)
        first.claim.fall_silent()
        with waiting.result() as second:
            put(second, 3, [B])
            put(first, 4, [A])
            with pytest.raises(Problem, match="taken over"):
                first.publish()
            second.publish()
    assert (seen(engine, A), seen(engine, B)) == ([(1,)], [(3,)])


def test_of_writers_that_begin_at_once_each_sees_the_one_before(engine):
    def add_one(machine):
        with engine.begin(Path(machine)) as session:
            put(session, session.value("SELECT n + 1 FROM a"), [A])
            session.publish()

    with ThreadPoolExecutor() as pool:
        list(pool.map(add_one, "xyz"))
    assert seen(engine, A) == [(4,)]


def test_compacting_leaves_only_the_published_rows(engine, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_TRINO_RETENTION", "0s")
    with engine.begin(Path("here")) as session:
        session.scratch("some", "SELECT * FROM a")
        put(session, 2)
    with engine.begin(Path("here")) as session:
        put(session, 3, [A])
        session.publish(compact=True)
    assert (seen(engine, A), seen(engine, B)) == ([(3,)], [(1,)])
    tables = listed(engine, "warehouse_store") - {"pointer", "pulse"}
    assert len(tables) == 2
    for table in tables:
        for part in (table, f"{table}$snapshots"):
            assert cluster.ask(f"SELECT count(*) FROM {engine.address.stored(part)}") == [(1,)]


def test_null_joins_null_even_when_the_scan_waits_for_a_dynamic_filter(site):
    engine = Trino(site.url)
    with engine.begin(Path("here")) as session:
        for table in (A, B):
            session.replace(table, "SELECT 1 AS n, CAST(NULL AS VARCHAR) AS note")
        session.publish()
    with engine.read() as reader:
        query = reader.translator.query(
            "SELECT count(*) FROM a JOIN b ON a.n = b.n AND a.note IS NOT DISTINCT FROM b.note"
        )
    waiting = {f"{engine.address.catalog}.dynamic_filtering_wait_timeout": "10s"}
    assert cluster.ask(query, waiting) == [(1,)]


def test_every_type_and_any_name_survive_staging(site, tmp_path):
    values = {
        'Odd, "name".x': ("é'\n", pl.String),
        "^a.*$": (-128, pl.Int8),
        "Größe": (-32768, pl.Int16),
        "select": (2**63 - 1, pl.Int64),
        "1st": (1.5, pl.Float32),
        "ratio %": (0.1, pl.Float64),
        "yes": (True, pl.Boolean),
        "money": (Decimal("-12.34"), pl.Decimal(12, 2)),
        "wide": (Decimal("1" * 30), pl.Decimal(38, 4)),
        "day": (dt.date(1, 1, 1), pl.Date),
        "early": (dt.datetime(1, 1, 1), pl.Datetime("us")),
        "late": (dt.datetime(9999, 12, 31, 23, 59, 59, 999999), pl.Datetime("us")),
        "time": (dt.time(23, 59, 1, 123456), pl.Time),
    }
    frame = pl.DataFrame([pl.Series(name, [v, None], kind) for name, (v, kind) in values.items()])
    for number, part in enumerate(frame.iter_slices(1)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    columns = {name: sql_type(kind) for name, kind in frame.schema.items()}
    engine = Trino(site.url)
    with engine.begin(Path("here")) as session:
        session.stage("files", tmp_path, columns)
        session.scratch("kept", "SELECT * FROM work.files")
        session.create(A, columns)
        assert session.append(A, list(columns), "SELECT * FROM work.kept") == 2
        session.publish()
    with engine.read() as reader:
        assert reader.rows('SELECT * FROM a ORDER BY "Größe"') == frame.rows()
    staged = Path(os.environ["WAREHOUSE_STAGING"]).glob(f"*/{engine.address.prefix}*/*")
    assert not list(staged)
