"""The report as a browser shows it."""

import shutil

from assets import star
from tests.browser.screens import WIDTHS, read
from tests.harness import Site
from tests.projects import REPOSITORY
from warehouse.report import write_report


def test_the_samples_report_has_the_tables_figures_and_fetches_nothing(tmp_path, page):
    shutil.copytree(REPOSITORY / "landing", tmp_path / "landing")
    sample = Site(tmp_path)
    sample.declare(star.dimensions, star.facts)
    sample.attempt()
    write_report(sample.project)
    report = (tmp_path / "data" / "report.html").as_uri()
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(report)
    assert [url for url in requests if not url.startswith("data:")] == [report]
    assert not complaints and not page.locator("a, form").count()

    held, failures, rules, rows = (
        sample.value(f"SELECT count(*) FROM {rows}")
        for rows in (
            "quality.quarantine",
            "quality.error",
            "(SELECT DISTINCT rule FROM quality.rule_verdict)",
            "presentation.fact_claims",
        )
    )
    for width in WIDTHS.values():
        page.set_viewport_size({"width": width, "height": 800})
        text = read(page)
        assert f"{held} records in quarantine" in text and f"{failures} failures in the" in text
        assert f"{rows:,}" in page.locator("#freshness tr", has_text="fact_claims").inner_text()
        assert page.locator("#rules svg").count() == rules
