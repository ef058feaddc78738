"""The examples of the guides to change feeds and deliveries give what they show."""

import io
import runpy
from contextlib import redirect_stdout

import pytest

from tests.feeds.stars import IS_THOROUGH
from tests.harness import Site
from tests.projects import REPOSITORY, Folder
from tests.test_docs import follow
from warehouse.cli.summary import summarize

SECTIONS = [
    section
    for page in ("change-feeds", "deliveries")
    for section in (REPOSITORY / "docs" / "guides" / f"{page}.md").read_text().split("\n## ")
    if "```" in section
]


class InProcess(Folder):
    """Loads without starting a process for each command, which would take most of the time."""

    def run(self, *words, status=0):
        assert words == ("warehouse", "load")
        star, site = runpy.run_path(str(self.root / "assets.py"))["star"], Site(self.root)
        site.declare(star.dimensions, star.facts, timezone=star.timezone)
        outcome = site.attempt() if status else site.load()
        with redirect_stdout(io.StringIO()) as output:
            summarize(outcome, as_json=False, dry_run=False)
        return output.getvalue()


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.partition("\n")[0])
def test_an_example_can_be_followed(section, tmp_path):
    folder = (Folder if IS_THOROUGH else InProcess)(tmp_path, parts=[])
    follow(section, folder)
    if "landing/sales/1.csv" not in section:
        assert folder.rows("SELECT * FROM quality.quarantine") == []
