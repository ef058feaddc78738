"""The guide's commands give what it shows, and each rewrites the report."""

from tests.projects import REPOSITORY, Folder
from tests.test_docs import follow


def test_the_guide_can_be_followed(tmp_path):
    follow((REPOSITORY / "docs/guides/steward.md").read_text(), Folder(tmp_path, parts=[]))
    report = (tmp_path / "data" / "report.html").read_text()
    assert "The star is up to date" in report and "sales/1.csv:5" in report
