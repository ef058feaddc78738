"""What the report says of warehouses in different states, and how it is written."""

import html
import re
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from tests.harness import source
from warehouse import Dimension, Fact, HasRows, Reference
from warehouse.cli import here, warehouse
from warehouse.problems import WrongCall
from warehouse.report import page, write_report

NOW = datetime.now(UTC).replace(tzinfo=None)


def declare(site, rules=(), not_found="placeholder", **settings):
    customer = Dimension("customer", source("customers", "customer"), key="customer")
    sales = source("sales", "id, customer, day date, units int", **settings)
    references = [Reference(customer, "customer", not_found=not_found)]
    site.declare(
        [customer], [Fact("sales", sales, key="id", date="day", references=references, rules=rules)]
    )


def days_ago(days):
    return {"now": NOW - timedelta(days)}


def written(site):
    with site.engine.read() as reader:
        write_report(reader, site.project.report)
    return site.project.report.read_text(encoding="utf-8")


def said(site):
    body = written(site).partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", body.replace("</td>", " "))).split())


def test_an_empty_warehouse(site):
    declare(site)
    site.load()
    text = said(site)
    assert "None has made any." in text and "No batch has been blocked." in text


def test_a_blocked_batch_leads_the_page_until_another_is_published(site):
    declare(site, error_limit=0)
    file = site.deliver("sales", "S1,A,2025-01-01,many")
    site.attempt()
    text = said(site)
    assert "Nothing is published yet" in text
    assert re.search(r"Why is batch 1 blocked\? .*ErrorLimit.* sales/1.csv:2 units WrongType", text)
    file.unlink()
    site.load(sales="S1,A,2025-01-01,1")
    text = said(site)
    assert "Why is" not in text and "The last to be blocked was batch 1" in text


@pytest.mark.parametrize(
    ("loads", "answer"),
    [
        ({13: 1, 7: 1, 6: 2, 0: 1}, "Yes: 3 fatal events .* against 2 in"),
        ({400: 5, 7: 2, 0: 0}, "No: 0 fatal events .* against 2 in .* by month"),
        ({12: 1, 0: 2}, "Too early to say: 2 fatal events"),
    ],
)
def test_fatal_errors_of_a_week_are_set_against_the_week_before(site, loads, answer):
    declare(site)
    for ago, count in loads.items():
        bad = [f"S{ago}-{n},A,2025-01-01,x" for n in range(count)]
        site.load(days_ago(ago), sales=[f"S{ago},A,2025-01-01,1", *bad])
    assert re.search(answer, said(site))


def test_what_waits_and_what_is_flagged(site):
    declare(site, not_found="unknown")
    sales = [f"S{n},{customer},2025-01-01,1" for n, customer in enumerate("AAABB")]
    site.load(days_ago(5), customers="A", sales=sales)
    text = said(site)
    assert "2 rows. The longest wait, for dim_customer, is 5 days." in text
    assert "fact_sales 40.0% 2 5" in text


def test_a_run_of_empty_days_fails_on_each_of_them(site):
    declare(site, rules=[HasRows()])
    site.load(customers="A", sales="S1,A,2025-01-01,1 / S2,A,2025-01-05,1")
    assert "Failed 3 of 5 days, last on 2025-01-04: 0, expected at least 1" in said(site)
    site.load(sales="S3,A,2025-12-01,1")
    assert "Failed 89 of 90 days" in said(site)


def test_users_text_stays_text(site):
    markup = "<script>alert(1)</script>{{7*7}}$x$"
    declare(site, system=markup, error_limit=0)
    site.deliver("sales", f"{markup},A,2025-01-01,{markup}", file="<img src=x>.csv")
    site.attempt()
    assert not re.search("<script|<img src=x", written(site))
    assert said(site).count(markup) >= 2


def test_a_failure_leaves_the_old_page_and_a_success_its_permissions(site, monkeypatch):
    declare(site)
    site.load()
    before = written(site)
    site.project.report.chmod(0o600)
    with monkeypatch.context() as patch, pytest.raises(UnicodeError):
        patch.setattr(page, "render", lambda _: "half \ud800")
        written(site)
    assert site.project.report.read_text(encoding="utf-8") == before
    assert not list(site.project.data.glob(".report*"))
    written(site)
    assert site.project.report.stat().st_mode & 0o777 == 0o600


def test_the_command_writes_where_it_is_told_but_never_over_data(site, monkeypatch):
    def report(*arguments):
        CliRunner().invoke(warehouse, ["report", *map(str, arguments)], catch_exceptions=False)

    declare(site)
    file = site.deliver("customers", "A")
    site.load()
    monkeypatch.setattr(here, "project", lambda: site.project)
    report()
    report("--output", site.root / "new" / "page.html")
    assert site.project.report.exists() and (site.root / "new" / "page.html").exists()
    for kept in (file, site.project.database):
        with pytest.raises(WrongCall):
            report("--output", kept)
