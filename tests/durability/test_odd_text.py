"""Quotes, keywords, braces and markup stay text: in columns, values, file names and paths."""

import csv
import json
import re
from functools import partial

import pytest

from tests.durability.commands import run, without_dagster
from tests.durability.star import Folder
from warehouse.engines import choose_engine
from warehouse.problems import WrongCall
from warehouse.project import Project
from warehouse.sql import quote

ODD = 'it\'s "x"; DROP TABLE t -- {a} {0} %s %41 \\n\\ <b>&amp; *?[c] $1\nnext'
FOLDER = ODD.replace("%41", "100%").replace("?", "").replace("\\", "")
KEY, VALUE, AMOUNT, DAY = "select", f"value {ODD}", f"amount {ODD}", "order by"
PARENT = f"from {ODD}"
ASSETS = """
import datetime as dt

import pandera.polars as pa

from warehouse import Dimension, Fact, Reference, Source, Warehouse, seven_rules

KEY, VALUE, AMOUNT, DAY, PARENT = {names!r}
groups = pa.DataFrameSchema({{PARENT: pa.Column(str), VALUE: pa.Column(str)}})
orders = pa.DataFrameSchema(
    {{
        KEY: pa.Column(str),
        PARENT: pa.Column(str),
        DAY: pa.Column(dt.date),
        AMOUNT: pa.Column(int, pa.Check.le({most})),
    }}
)
group = Dimension("group", Source("group", groups), key=PARENT, type2=[VALUE])
order = Fact(
    "order",
    Source("order", orders, error_limit=None, system=VALUE),
    key=KEY,
    date=DAY,
    references=[Reference(group, PARENT)],
    rules=seven_rules(AMOUNT),
)
star = Warehouse([group], [order])
defs = star.definitions()
"""
FILE = f"{ODD}.csv"


def declared(most):
    return ASSETS.format(names=(KEY, VALUE, AMOUNT, DAY, PARENT), most=most)


def deliver(folder, source, *rows):
    path = folder.root / "landing" / source / FILE
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def orders(*amounts):
    rows = [[f"{n}{ODD}", ODD, "2025-01-01", amount] for n, amount in enumerate(amounts)]
    return [[KEY, PARENT, DAY, AMOUNT], *rows]


@pytest.fixture
def odd(tmp_path):
    return Folder.new(tmp_path / FOLDER, declared(most=10))


def test_odd_text_stays_text(odd, tmp_path):
    direct = partial(run, odd, prepare=[without_dagster])
    rows = odd.rows

    def amounts():
        found = rows(f"SELECT {quote(KEY)}, {quote(AMOUNT)} FROM presentation.fact_order")
        return {key.removesuffix(ODD): amount for key, amount in found}

    deliver(odd, "order", *orders(1, 50, ODD))
    run(odd, "load")
    assert amounts() == {"0": 1}
    waiting = rows("SELECT source_file, record FROM quality.quarantine ORDER BY source_line")
    assert [(file, json.loads(text)[AMOUNT]) for file, text in waiting] == [
        (FILE, "50"),
        (FILE, ODD),
    ]
    event = "SELECT source_system, source_record_id, column_name, value FROM quality.error"
    assert (VALUE, f"2{ODD}", AMOUNT, ODD) in rows(event)

    deliver(odd, "order", *orders(2, 50, ODD))
    deliver(odd, "group", [PARENT, VALUE], [ODD, ODD])
    assert json.loads(direct("status", "--json"))["pending"] == [f"group/{FILE}", f"order/{FILE}"]
    direct("load")
    assert amounts() == {"0": 2}
    member = f"SELECT {quote(PARENT)}, {quote(VALUE)} FROM presentation.dim_group"
    assert rows(f"{member} WHERE group_key > 0") == [(ODD, ODD)]

    (odd.root / "landing" / "order" / FILE).unlink()  # So the replay reads quarantine's text.
    (odd.root / "assets" / "__init__.py").write_text(declared(most=100))
    direct("replay")
    assert amounts() == {"0": 2, "1": 50}

    direct("rollback", "--reason", ODD)
    direct("rollback")
    assert amounts() == {"0": 1}
    assert rows("SELECT reason FROM quality.batch WHERE batch_id = 3") == [(f"Rolled back: {ODD}",)]
    assert FILE.replace("\n", "\\n") in direct("status")
    direct("skip", "--undo", f"group/{FILE}")
    direct("prune", "--older-than", "0")
    assert odd.leftovers() == []
    assert (odd.data / "dagster" / "history" / "runs.db").exists()
    assert {p.name for p in tmp_path.iterdir()} == {FOLDER}


@pytest.mark.parametrize(("name", "odd"), [("why?", "?"), ("a\\b", "\\"), ("a%20b", "%20")])
def test_a_path_that_a_library_would_misread_is_refused(tmp_path, name, odd):
    project = Project(tmp_path / name)
    with pytest.raises(WrongCall, match=re.escape(f"has {odd} in it")):
        choose_engine(None, project.database)
        project.dagster_home()
    assert not project.root.exists()
