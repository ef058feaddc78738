"""Unique values and hierarchies come out the same whether files load together or one by one."""

import random

import pytest

from tests.harness import Site, source
from tests.model.seeds import SEEDS
from warehouse import Dimension, Fact

COLUMNS = "id, email text?!, city, state, at int, op"
DATED = "id, email text?!, city, state, at date, op"


def declare(site, kind):
    settings = {"key": "id", "deleted_when": {"op": "D"}}
    levels = {"determines": {"city": "state"}}
    if kind == "fact":
        site.declare([], [Fact("t", source("t", COLUMNS), changed_at="at", **settings)])
    elif kind == "dated":
        site.declare([Dimension("t", source("t", DATED), changed_at="at", **settings, **levels)])
    else:
        records = source("t", COLUMNS, on_error={"unique": kind})
        site.declare([Dimension("t", records, **settings, **levels)])


def some_file(chance, number, kind):
    keys = chance.sample("ABCDEF", chance.randint(1, 3))
    at = f"2025-01-{number:02}" if kind == "dated" else number
    return [
        f"{key},{email},{chance.choice('xxy')},{chance.choice('PPPQ')},{at},{chance.choice('UUUUD')}"
        for key, email in zip(keys, chance.sample(["a", "b", "c", "d", "e", ""], 3), strict=False)
    ]


def result(site, kind):
    table = (
        "fact_t" if kind == "fact" else "dim_t WHERE t_key > 0 AND is_current AND NOT is_deleted"
    )
    rows = site.rows(f"SELECT id, email, city, state FROM presentation.{table} ORDER BY id")
    return rows, sorted(site.events("source_file, source_line, column_name, action"))


@pytest.mark.parametrize("kind", ["reject", "flag", "dated", "fact"])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_batch_is_judged_as_its_files_would_be(tmp_path, seed, kind):
    chance = random.Random(seed)
    apart, together = Site(tmp_path / "apart"), Site(tmp_path / "together")
    for site in apart, together:
        declare(site, kind)
    for place, number in enumerate(chance.sample(range(1, 9), 8)):
        records = some_file(chance, number, kind)
        apart.load(t=records)
        together.deliver("t", records)
        if place in (1, 7):
            together.load()
    assert result(together, kind) == result(apart, kind)
