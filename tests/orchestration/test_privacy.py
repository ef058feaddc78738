"""No delivered value reaches Dagster's storage or the report, however it fails."""

import base64
import re

import dagster as dg
import pandera.polars as pa
import polars as pl
import pytest

from tests.harness import source
from tests.projects import Folder
from warehouse import (
    Audit,
    Dimension,
    ErrorConfiguration,
    Fact,
    Mart,
    Query,
    Reference,
    Source,
    SumJump,
)
from warehouse.pipeline.load import Load
from warehouse.problems import Problem, QueryFailed
from warehouse.report import write_report

MARKER = re.compile(r"zq_?[a-z]+_zq|987,?654\b", re.IGNORECASE)


@pytest.fixture(autouse=True)
def nothing_is_printed(capfd):
    """What a run prints becomes its compute log."""
    yield
    assert not MARKER.findall("".join(capfd.readouterr()))


def run(site, **config):
    """Load through Dagster, and return all that it stored, and the report."""
    home = site.root / "dagster"
    home.mkdir(exist_ok=True)
    job = site.star.definitions().resolve_job_def("load")
    with dg.DagsterInstance.local_temp(str(home)) as instance:
        settings = {"resources": {"load": {"config": config}}}
        result = job.execute_in_process(settings, instance=instance, raise_on_error=False)
        events = [entry.to_json() for entry in instance.all_logs(result.run_id)]
    write_report(site.project, target=home / "report.html")
    return result, "\n".join([*events, stored_in(home)])


def stored_in(folder):
    text = "\n".join(f.read_bytes().decode("latin-1") for f in folder.rglob("*") if f.is_file())
    pictures = re.findall(r"svg\+xml;base64,([\w+/]{4}(?:[\w+/=]{4})*)", text)
    labels = (re.findall(rb">([^<]+)<", base64.b64decode(picture)) for picture in pictures)
    return text + repr(list(labels))


def in_quality(site):
    return set(MARKER.findall(repr(site.rows("SELECT * FROM quality.error"))))


def declare_everything(site, action):
    checks = {
        "code": pa.Column(str, pa.Check.isin(["ok"])),
        "note": pa.Column(str, pa.Check(lambda v: v == "ok", element_wise=True), nullable=True),
        "mail": pa.Column(str, unique=True, nullable=True),
    }
    schema = source("sales", "id, shop, amount int").schema.add_columns(checks)
    sales = Source("sales", schema, error_limit=None, on_error=dict.fromkeys(checks, action))
    shop = Dimension("shop", source("shops", "shop, city"), key="shop")
    fact = Fact("sales", sales, key="id", references=[Reference(shop, "shop")])
    audit = Audit("all", "SELECT id, shop FROM fact_sales", action=action.replace("reject", "flag"))
    site.declare([shop], [fact], audits=[audit])
    site.deliver("shops", "zq_member_zq,zq_city_zq / zq_member_zq,zq_other_zq")
    records = [
        "zq_key_zq,zq_missing_zq,zq_type_zq,ok,,",
        "2,north,1,zq_check_zq,,b",
        "3,north,1,ok,zq_custom_zq,c",
        "4,north,1,ok,,zq_unique_zq",
        "5,north,1,ok,,zq_unique_zq",
        "zq_twice_zq,north,1,ok,,d",
        "zq_twice_zq,north,2,ok,,e",
        "zq_audited_zq,zq_late_zq,1,ok,,f",
        "9,zq_malformed_zq,1,ok,,,,,,x",
    ]
    site.deliver("sales", records)
    site.deliver("sales", "", "drift.csv").write_text(
        "id,shop,amount,code,note,mail,zq_header_zq\n10,north,1,ok,,,zq_undeclared_zq\n"
    )


@pytest.mark.parametrize("action", ["reject", "halt"])
def test_failing_values_keys_and_headers_stay_in_quality(site, action):
    declare_everything(site, action)
    result, shared = run(site)
    assert result.success == (action == "reject")
    assert not MARKER.findall(shared)
    kinds = ["key", "type", "check", "custom", "unique", "twice", "audited", "late", "malformed"]
    assert in_quality(site) >= {f"zq_{kind}_zq" for kind in [*kinds, "header", "member"]}
    if action == "halt":
        assert shared.count("sales.schema: Invalid in code, at sales/2.csv line 3") >= 3


def test_what_an_engine_or_a_check_says_of_a_value_stays_in_quality(site):
    def raises(data):
        raise ValueError(data.lazyframe.collect()["text"][0])

    checks = [
        pa.Check(raises),
        pa.Check(lambda data: data.lazyframe.select(pl.col("text").cast(pl.Int64) > 0)),
        pa.Check(lambda value: int(value) > 0, element_wise=True),
    ]
    checked = Source("checked", pa.DataFrameSchema({"text": pa.Column(str, checks)}))
    query = Query("cast", "SELECT CAST(text AS INTEGER) AS n FROM raw", [source("raw", "text")])
    facts = [Fact("checked", checked), Fact("cast", query), Fact("plain", source("plain", "a, b"))]
    site.declare(
        facts=facts,
        marts=[Mart("numbers", "SELECT CAST(a AS INTEGER) AS n FROM fact_plain")],
        audits=[Audit("numbers", "SELECT a FROM fact_plain WHERE CAST(b AS INTEGER) > 0")],
    )
    site.deliver("checked", "zq_raised_zq")
    site.deliver("raw", "zq_query_zq")
    site.deliver("plain", "zq_mart_zq,zq_audit_zq")
    site.deliver("plain", "").write_text("zq_headless_zq,1\nx,2\n")
    result, shared = run(site)
    assert not result.success
    assert not MARKER.findall(shared)
    assert in_quality(site) >= {f"zq_{k}_zq" for k in ["raised", "query", "mart", "audit"]}
    assert "mart_numbers.builds: QueryFailed" in shared


def test_a_key_error_that_stops_the_batch_is_named_without_its_key(site):
    shop = Dimension("shop", source("shops", "shop"), key="shop")
    fact = Fact("sales", source("sales", "id, shop"), references=[Reference(shop, "shop")])
    site.declare([shop], [fact], errors=ErrorConfiguration(key_not_found="stop"))
    site.deliver("sales", "1,zq_late_zq")
    _, shared = run(site)
    assert not MARKER.findall(shared)
    reason = "shop matches no member, in <code>sales/1.csv</code> on line 2"
    assert reason in (site.root / "dagster" / "report.html").read_text()
    result, shared = run(site, errors={"key_not_found": "report", "key_error_limit": 0})
    assert not result.success and "past key_error_limit=0" in shared
    result, shared = run(site, errors={"key_not_found": "report", "key_error_limit": 0}, accept="y")
    assert result.success and not MARKER.findall(shared)


def test_a_days_sum_is_shown_unless_it_is_one_rows_value(site):
    sales = source("sales", "day date, amount int")
    site.declare(facts=[Fact("sales", sales, date="day", rules=[SumJump("amount")])])
    amounts = {1: [1, 2], 2: [987654], 3: [20000000, 3456789]}
    site.deliver("sales", [f"2025-01-0{day},{n}" for day in amounts for n in amounts[day]])
    _, shared = run(site)
    assert not MARKER.findall(shared)
    assert "23456789" in shared and "23,456,789" in shared


@pytest.mark.parametrize("kind", [Problem, QueryFailed, KeyError, pl.exceptions.PanicException])
def test_an_error_fails_the_run_without_its_message(site, monkeypatch, kind):
    def fail(load):
        raise kind("_".join(["zq", "error", "zq"]))

    site.declare(facts=[Fact("sales", source("sales", "id"))])
    monkeypatch.setattr(Load, "begin", fail)
    result, shared = run(site)
    assert not result.success
    assert not MARKER.findall(shared)
    assert f"Run `warehouse load` to read it. ({kind.__name__} at " in shared


def test_the_terminal_gets_the_value_that_the_commands_run_does_not_keep(tmp_path):
    (tmp_path / "assets.py").write_text(
        "import pandera.polars as pa\n"
        "from warehouse import Fact, Source, Warehouse\n"
        "schema = pa.DataFrameSchema({'n': pa.Column(int)})\n"
        "sales = Source('sales', schema, on_error={'n': 'halt'})\n"
        "star = Warehouse(facts=[Fact('sales', sales)])"
    )
    (tmp_path / "landing" / "sales").mkdir(parents=True)
    (tmp_path / "landing" / "sales" / "bad.csv").write_text("n\nzq_value_zq\n")
    assert "zq_value_zq" in Folder(tmp_path, parts=()).warehouse("load", status=1)
    stored = stored_in(tmp_path / "data" / "dagster")
    assert "sales/bad.csv line 2" in stored and not MARKER.findall(stored)
