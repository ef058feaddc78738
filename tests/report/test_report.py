"""What the report says of warehouses in different states, and how it is written."""

import lzma
import re
from datetime import datetime

import pytest
from click.testing import CliRunner

from tests.harness import source
from tests.projects import REPOSITORY
from tests.steward.pages import days_ago, declare, sales, words_of
from warehouse import Audit, Dimension, Fact, HasRows, Query, Reference, seven_rules
from warehouse.cli import here, in_dagster, warehouse
from warehouse.pipeline import upkeep
from warehouse.problems import WrongCall
from warehouse.project import Project
from warehouse.quality.quarantine import Correction, Selection
from warehouse.report import search, write_report


def written(site):
    write_report(site.project, {one.name: one.files for one in site.star.sources})
    return site.project.report.read_text(encoding="utf-8")


def said(site):
    return words_of(written(site))


def load(site, ago=0, **deliveries):
    """Like `site.load`, without the time that verifying takes."""
    for name, records in deliveries.items():
        site.deliver(name, records)
    assert site.attempt(**days_ago(ago)).status == "published"


def block(site, ago=0):
    file = site.deliver("sales", sales(20, 80, "B"), "bad.csv")
    assert site.attempt(**days_ago(ago)).status == "blocked"
    return file


def test_a_feed_that_has_stopped_is_overdue(site):
    declare(site)
    for ago in (11, 10, 9):
        load(site, ago, sales=sales(1, name=ago))
    load(site, customers="A,Oslo")
    text = said(site)
    assert re.search("needs attention .* No sales for 9 days .* usually come every day", text)
    assert re.search("fact_sales sales: 9 days ago Overdue .* customers: under an hour", text)


def test_a_star_is_up_to_date_only_while_loads_go_on(site):
    declare(site)
    load(site, 20, customers="A,Oslo", sales=sales(1, 0))
    assert re.search("needs attention .* No load for 20 days", said(site))
    load(site, sales=sales(2))
    assert "The star is up to date" in said(site)


def test_files_are_named_whether_pending_or_loaded(site):
    declare(site)
    load(site, sales=sales(7, 3))
    site.deliver("sales", sales(1), "next.csv")
    text = said(site)
    assert "1 file pending Landed, and not loaded yet: sales/next.csv" in text
    assert "Read Loaded Rejected sales/1.csv 10 7 3" in text


def test_a_blocked_batch_names_only_its_own_cause_and_an_accepted_one_its_cost(site, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_USER", "operator")
    declare(site, error_limit="default")
    site.deliver("sales", ["S,A,never,1", *sales(9)], "fair.csv")
    block(site)
    why = said(site).partition("files pending")[0]
    assert "Loading is blocked" in why and "fair.csv" not in why
    assert re.search("sales/bad.csv has 80 of its 100 records .* units cannot be read: 80", why)
    site.attempt(accept="billing knows")
    load(site, customers="A,Oslo")
    accepted = "80 records of batch 2 are missing operator accepted that at .*: “billing knows”"
    site.attempt(correction=Correction(Selection.at("sales/fair.csv:2"), "a test"))
    assert re.search(f"needs attention .* {accepted}", said(site))


def test_a_failed_audit_is_told_in_words_with_the_files_of_its_batch(site):
    declare(site, audits=[Audit("small", "SELECT id, units FROM fact_sales WHERE units > 9")])
    site.deliver("sales", "S1,A,2025-01-01,12345")
    site.attempt()
    text = said(site)
    assert "A row fails the audit “small”. The batch's files: sales/1.csv" in text
    assert "12345" not in text and "{" not in text


def test_a_blockage_outlasts_a_fix_and_ends_with_a_skip_and_a_rollback_is_told(site):
    declare(site, error_limit="default")
    load(site, 3, customers="A,Oslo")
    load(site, 2, sales=sales(3, 1))
    block(site, 1)
    site.attempt(correction=Correction(Selection.at("sales/2.csv:2"), "asked", {"units": "1"}))
    assert "Batch 3 is blocked" in said(site)
    upkeep.skip(site.project, site.engine, "sales", "bad.csv", "garbled")
    site.rollback()
    site.rollback()
    at = site.value("SELECT max(decided_at) FROM quality.decision")
    text = said(site)
    assert "is blocked" not in text and "Readers see batch 1" in text
    assert re.search(f"Batch 2 was rolled back By .*, at {at:%Y-%m-%d %H:%M} UTC", text)
    assert re.search("2 files set aside .* sales/2.csv sales/bad.csv", text)


def test_the_trend_counts_published_rejections_and_admits_to_pruning(site):
    declare(site, error_limit=40)
    load(site, 400, sales=sales(1, 2, "Y"))
    load(site, 8, sales=sales(1, 1))
    block(site, 8).unlink()
    load(site, 1, sales=sales(1, 30, "T"))
    load(site, sales="T0,A,2025-01-01,1")
    text = said(site)
    assert re.search(r"Yes\. 30 records .* against 1 in .* open: 29\. Mended or dismissed: 1", text)
    blocked = site.value("SELECT count(*) FROM quality.error WHERE batch_status = 'blocked'")
    assert "Figures by month" in text and f"blocked or rolled back had {blocked} failures" in text
    upkeep.prune(site.project, site.engine, datetime(2999, 1, 1))
    text = said(site)
    assert "No history to compare." in text and "against 0" not in text


def test_failures_are_ranked_by_cost_and_counted_as_errors_counts_them(site):
    declare(site)
    late = [f"L{n},Z{n},2025-01-01,1" for n in range(9)]
    load(site, customers="A,Oslo", sales=[*late, *sales(0, 2), "E,A,2025-01-01,"])
    with site.engine.read() as reader:
        total = search.Matches(reader, {}).total
    text = said(site)
    assert f"{total} failures in the published batches" in text
    ranked = re.findall(
        r"(units cannot be read|units is empty|matches no member) sales.*?(\d+)", text
    )
    assert ranked == [
        ("units cannot be read", "2"),
        ("units is empty", "1"),
        ("matches no member", "9"),
    ]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT claims.*, paid FROM claims LEFT JOIN payments USING (id)",
        "SELECT id, doctor, sum(paid) AS n FROM claims LEFT JOIN payments USING (id) GROUP BY 1, 2",
    ],
)
def test_a_row_that_changes_has_still_waited_since_it_came(site, query):
    doctor = Dimension("doctor", source("doctors", "doctor"), key="doctor")
    sources = [
        source("claims", "id, doctor", key="id"),
        source("payments", "id, paid int", key="id"),
    ]
    references = [Reference(doctor, "doctor", not_found="unknown")]
    site.declare(
        [doctor], [Fact("claims", Query("paid", query, sources), key="id", references=references)]
    )
    load(site, 17, claims="C1,D9")
    load(site, payments="C1,5")
    assert "The longest wait, for dim_doctor, is 17 days." in said(site)


def test_it_speaks_plain_words(site):
    declare(site, rules=seven_rules("units"))
    load(site, sales=[*sales(2, 1), "T,A,2025-01-02,90", "U,A,2025-01-03,1,1"])
    text = said(site)
    assert "Total units a day, against the day before" in text
    assert not re.findall("Fatal|`|sum_jump|[a-z][A-Z][a-z]", text)


def test_a_run_of_empty_days_fails_on_each_of_them(site):
    declare(site, rules=[HasRows()])
    load(site, customers="A,Oslo", sales="S1,A,2025-01-01,1 / S2,A,2025-01-05,1")
    assert "Failed 3 of 5 days, last on 2025-01-04: 0, expected at least 1" in said(site)
    load(site, sales="S3,A,2025-12-01,1")
    assert "Failed 89 of 90 days" in said(site)


def test_users_text_stays_text_and_a_decision_on_one_record_gives_nothing_away(site):
    markup = "<script>alert(1)</script>{{7*7}}"
    declare(site, system=markup)
    site.deliver("sales", "S1,secret,2025-01-01,x", file="<img src=x>.csv")
    load(site)
    place = Selection.at("sales/<img src=x>.csv:2")
    site.attempt(correction=Correction(place, "secret said so", {"units": "98765"}))
    assert not re.search("<script|<img src=x|secret|98,?765", written(site))
    assert markup in said(site)


@pytest.fixture
def command(site, monkeypatch):
    declare(site)
    monkeypatch.setattr(here, "project", lambda: site.project)
    monkeypatch.setattr(here, "file_patterns", lambda: {"sales": None})
    monkeypatch.setattr(in_dagster, "record", lambda _: None)
    return lambda *words: CliRunner().invoke(warehouse, [*map(str, words)], catch_exceptions=False)


def test_a_command_that_changes_the_state_rewrites_it_and_keeps_its_permissions(site, command):
    site.deliver("sales", sales(1))
    command("skip", "sales/1.csv")
    assert re.search(
        "Nothing is loaded yet.*1 file set aside", site.project.report.read_text(), re.S
    )
    site.project.report.chmod(0o600)
    load(site, customers="A,Oslo")
    command("rollback")
    assert "Batch 1 was rolled back" in site.project.report.read_text()
    assert site.project.report.stat().st_mode & 0o777 == 0o600
    site.project.report.unlink()
    site.project.report.mkdir()
    done = command("skip", "--undo", "sales/1.csv")
    assert done.exit_code == 0 and "the report was not rewritten" in done.output
    assert not list(site.project.data.glob(".report*"))


def test_the_command_writes_where_it_is_told_but_never_over_data(site, command):
    file = site.deliver("customers", "A,Oslo")
    load(site)
    command("report")
    command("report", "--output", site.root / "new" / "page.html")
    assert site.project.report.exists() and (site.root / "new" / "page.html").exists()
    for kept in (file, site.project.database):
        with pytest.raises(WrongCall):
            command("report", "--output", kept)


def test_a_warehouse_of_format_1_has_a_report_before_it_is_migrated(tmp_path):
    project = Project(tmp_path)
    project.data.mkdir()
    stored = (REPOSITORY / "tests" / "formats" / "1.duckdb.xz").read_bytes()
    project.database.write_bytes(lzma.decompress(stored))
    write_report(project)
    assert "Readers see batch 2" in project.report.read_text()
