"""A steward works through each screen and action, at the width of a desktop and of a phone."""

import pytest

from tests.browser.screens import WIDTHS, read
from tests.steward.pages import declare, sales, served


class Person:
    def __init__(self, page):
        self.page = page

    def follow(self, link):
        self.page.get_by_role("link", name=link).first.click()
        return self._read()

    def press(self, button, **fields):
        for label, text in fields.items():
            self.page.get_by_label(label.replace("_", " ")).first.fill(text)
        self.page.get_by_role("button", name=button).first.click()
        return self._read()

    def _read(self):
        self.page.wait_for_load_state()
        return read(self.page)


@pytest.fixture(params=WIDTHS)
def steward(request, site, page):
    declare(site, error_limit=60)
    page.set_viewport_size({"width": WIDTHS[request.param], "height": 800})
    with served(site) as address:
        page.goto(address)
        yield Person(page)


def test_the_quarantine_is_worked_off(site, steward):
    lines = ["M1;A;2025-01-01;4", "D1,A,soon,2", "D2,A,later,3", *sales(1, 55)]
    site.deliver("customers", "A,Oslo")
    site.deliver("sales", lines)
    site.attempt()
    assert "58 records in quarantine" in steward.follow("Overview")
    assert "55 records units is not a number sales/2.csv" in steward.follow("Quarantine")
    steward.follow("Review")
    assert "line 59" in steward.follow("Next")
    assert "1 record of sales with “s54”" in steward.press("Search", Search="s54")
    with steward.page.expect_download() as download:
        steward.page.get_by_role("link", name="Export CSV").click()
    assert "S54,A,2025-01-01,many" in download.value.path().read_text()

    assert "'many' in units is not a number" in steward.follow("line 59")
    assert "'few' in units is not a number" in steward.press("Preview", units="few")
    assert steward.page.get_by_label("units").input_value() == "few"
    assert "Effect on the star" in steward.press("Preview", units="7")
    assert not site.rows("SELECT * FROM quality.decision")
    assert "Fixed sales/2.csv:59" in steward.press("Fix", Reason="counted")

    steward.follow("Review")
    assert "Dismiss 54 records?" in steward.press("Dismiss all")
    assert "Dismissed 54 records" in steward.press("Dismiss", Reason="tests")
    steward.follow("Review")
    steward.follow("Fix all")
    assert "Fix 2 records?" in steward.press("Preview", day="2025-01-02")
    steward.press("Fix", Reason="asked")
    steward.follow("Review")
    assert "M1;A;2025-01-01;4" in steward.follow("line 2")
    steward.press("Dismiss")
    assert "Nothing is in quarantine" in steward.press("Dismiss", Reason="sent again")
    site.expect(
        "presentation.fact_sales",
        """
        id   day    units
        D1   01-02  2
        D2   01-02  3
        S54  01-01  7
        S55  01-01  1
        """,
    )
    assert "Dismiss 54 records of sales/2.csv" in steward.follow("History")
    steward.follow("Find a key")
    about = steward.press("Search", A_key="S54")
    assert all(part in about for part in ("Rejected", "Fixed", "Failures", "1 row in fact_sales"))


def test_late_members_are_merged_and_expired(site, steward):
    site.deliver("customers", "A,Oslo")
    site.deliver("sales", "S1,AA,2025-01-01,1 / S2,Z,2025-01-01,1")
    site.attempt()
    assert "Placeholders in dim_customer" in steward.follow("Late members")
    assert "no real member 'B'" in steward.press("Merge", Real="B")
    steward.follow("Go back")
    assert "Merge AA into A?" in steward.press("Merge", Real="A")
    assert steward.page.locator("td[data-label='Moved to another member']").inner_text() == "1"
    steward.press("Merge", Reason="a typo")
    assert "Placeholder" in steward.follow("Z")
    steward.follow("Late members")
    assert "Expire Z?" in steward.press("Expire")
    assert "Placeholders" not in steward.press("Expire", Reason="a walk-in")
    steward.follow("Find a key")
    about = steward.press("Search", A_key="A")
    assert "1 version in dim_customer" in about and "1 row in fact_sales with this" in about


def test_from_nothing_through_a_blocked_batch_while_a_load_runs(site, steward):
    empty = {
        "Overview": "Nothing is loaded yet",
        "Quarantine": "Nothing is in quarantine",
        "Late members": "Nothing is waiting",
        "Files": "No file is pending",
        "History": "There has been none",
        "Find a key": "Which key?",
    }
    assert all(text in steward.follow(screen) for screen, text in empty.items())
    assert "Nothing is known" in steward.press("Search", A_key="A")
    site.deliver("sales", sales(1, 70), "bad.csv")
    site.deliver("sales", sales(1, 61, "T"), "worse.csv")
    site.attempt()
    assert "Loading is blocked" in steward.follow("Overview")
    assert "'many' in units is not a number" in steward.follow("Decide")

    with site.project.writing():
        assert "A load is running, so nothing was done" in steward.press("Skip")
        assert "A load is running." in steward.follow("Files")
        assert steward.page.get_by_role("button", name="Accept").is_disabled()
    steward.follow("Files")
    assert "Skip sales/bad.csv?" in steward.press("Skip")
    assert "1 file set aside" in steward.press("Skip", Reason="sent in error")
    assert "61" in steward.press("Accept")
    assert "No file is pending" in steward.press("Accept", Reason="billing knows")
    assert "61 records of batch 2 are missing" in steward.follow("Overview")
    assert "billing knows" in site.project.report.read_text()
