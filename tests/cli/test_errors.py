"""`warehouse errors`: which batch it shows, its filters, and its three forms of output."""

import csv
import io
import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from tests.harness import source
from warehouse import Dimension, Fact, Reference
from warehouse.cli import here, warehouse
from warehouse.problems import Problem, WrongCall
from warehouse.report import search


@pytest.fixture
def shop(site, monkeypatch):
    customer = Dimension("customer", source("customers", "customer"), key="customer")
    sales = source(
        "sales",
        "id, customer, units int, price int",
        system="till",
        on_error={"units": "flag"},
        error_limit=20,
    )
    site.declare(
        [customer], [Fact("sales", sales, key="id", references=[Reference(customer, "customer")])]
    )
    monkeypatch.setattr(here, "project", lambda: site.project)
    return site


@pytest.fixture
def loaded(shop):
    shop.load(customers="A", sales="S1,A,one,1 / S2,A,two,free / S3,B,1,1 / S4,A,1,1")
    return shop


def errors(*arguments):
    return CliRunner().invoke(warehouse, ["errors", *arguments], catch_exceptions=False)


def records(*arguments):
    found = json.loads(errors("--json", *arguments).stdout)
    return [failure["source_record_id"] for failure in found["failures"]]


def too_many():
    return [f"X{n},A,1,free" for n in range(21)]


def test_a_summary_comes_first_and_then_the_worst_failures(loaded):
    headline, *lines = errors().stdout.splitlines()
    assert headline.startswith("Batch 1, of ") and headline.endswith("was published.")
    assert [" ".join(line.split()) for line in lines[:10]] == [
        "",
        "4 failures:",
        "severity action screen column reason failures",
        "Fatal reject sales.schema price WrongType 1",
        "Fatal reject sales.schema units WrongType 1",
        "Warning flag sales.schema units WrongType 1",
        "Informational note fact_sales.customer_reference customer KeyNotFound 1",
        "",
        "sales/2.csv:3 S2 price = 'free' (WrongType, reject)",
        "'free' in price is not a number.",
    ]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--column units", "S2 S1"),
        ("--column price --column customer", "S2 S3"),
        ("--column units --severity warning", "S1"),
        ("--action note", "S3"),
        ("--reason KeyNotFound", "S3"),
        ("--screen fact_sales.customer_reference", "S3"),
        ("--system till --source sales --table fact_sales --record S1", "S1"),
        ("--source customers", ""),
        ("--file 2.csv --line 2", "S1"),
        ("--file sales/2.csv --line 2", "S1"),
        ("--file landing/sales/2.csv --line 2", "S1"),
        ("--file customers/2.csv", ""),
        ("--record o'brien", ""),
        ("--limit 3", "S2 S2 S1"),
        ("--limit 99999999999999999999999", "S2 S2 S1 S3"),
    ],
)
def test_filters(loaded, arguments, expected):
    assert records(*arguments.split()) == expected.split()


def test_a_long_list_is_fetched_in_pages_without_loss(shop, monkeypatch):
    monkeypatch.setattr(search, "_ROWS_AT_ONCE", 4)
    shop.load(customers="A", sales=[f"S{n},A,x,{'x' if n % 3 else 1}" for n in range(25)])
    rejected = [f"S{n}" for n in range(25) if n % 3 for _ in ("units", "price")]
    assert records("--limit", "0") == rejected + [f"S{n}" for n in range(0, 25, 3)]
    assert records("--limit", "7") == rejected[:7]


def test_a_clean_last_batch_is_named_and_the_one_before_shown(loaded):
    loaded.load(sales="S5,A,1,1")
    said = errors().stdout
    assert said.startswith("Batch 2,") and "It has no failures" in said and "sales/2.csv:3" in said
    assert errors("--csv").stdout.startswith("error_event_key,")
    assert "It has no failures" in errors("--csv").stderr
    assert errors("--batch", "last").stdout.endswith("No failures.\n")


def test_batches_are_chosen_and_a_record_is_followed_through_all(loaded):
    loaded.load(sales="S1,A,again,2")
    assert records() == ["S1"]
    assert records("--column", "price") == ["S2"]
    assert len(records("--batch", "1")) == 4
    assert len(records("--batch", "all")) == 5
    assert records("--record", "S1") == ["S1", "S1"]


def test_a_record_is_shown_as_it_waits_in_quarantine(loaded):
    said = errors("--record", "S2").stdout
    assert said.count("sales/2.csv:3 is in quarantine") == 1 and '"price":"free"' in said


def test_a_first_batch_that_is_blocked_says_why(shop):
    shop.deliver("sales", too_many())
    assert shop.attempt().status == "blocked"
    lines = errors().stdout.splitlines()
    assert lines[0].endswith("was blocked.") and "past error_limit=20" in lines[1]
    assert "(ErrorLimit, halt)" in lines[lines.index("The worst 10:") + 1]
    assert "X7" in errors("--record", "X7").stdout


def test_no_failures_at_all(shop):
    shop.load(customers="A")
    assert errors().stdout.endswith("No failures.\n")
    assert len(errors("--csv").stdout.splitlines()) == 1
    assert records() == []


def test_a_misspelt_name_gets_a_suggestion(loaded):
    assert "Did you mean 'units'?" in errors("--column", "unit").stdout


@pytest.mark.parametrize("arguments", ["--batch 9", "--batch 1;", "--csv --json"])
def test_wrong_calls(loaded, arguments):
    with pytest.raises(WrongCall):
        errors(*arguments.split())


def test_no_warehouse(shop):
    with pytest.raises(Problem, match="warehouse load"):
        errors()


def test_formulas_are_inert_in_csv_and_exact_in_json(shop):
    formulas = ["=1+1", "+A1", "-1+A1", "@SUM(A1)", "\uff1d1+1"]
    texts = [*formulas, "-1.5", "é"]
    shop.load(customers="A", sales=[f"S{n},A,1,{text}" for n, text in enumerate(texts)])
    rows = csv.DictReader(io.StringIO(errors("--csv").stdout))
    assert [row["value"] for row in rows] == [*(f"'{text}" for text in formulas), "-1.5", "é"]
    assert [one["value"] for one in json.loads(errors("--json").stdout)["failures"]] == texts


def test_control_characters_do_not_reach_the_terminal(shop):
    shop.load(customers="A", sales=['"S\x1b[2J\n1",A,1,\x1b]0;title\x07'])
    said = errors("--line", "2").stdout
    assert "S\\x1b[2J\\n1" in said and not {"\x1b", "\x07"} & set(said)


def test_nothing_heavy_is_imported(loaded):
    script = f"""
import sys
from pathlib import Path
from warehouse.cli import here, warehouse
here.project = lambda: here.Project(Path({str(loaded.root)!r}), {loaded.url!r})
warehouse(["errors", "--column", "unit"], standalone_mode=False)
assert not {{"dagster", "pandera", "polars", "starlette", "jinja2"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
