"""The examples of the guides to Queries give what they show."""

import pytest

from tests.feeds.test_guides import InProcess
from tests.projects import REPOSITORY
from tests.test_docs import follow

GUIDES = REPOSITORY / "docs" / "guides"
SECTIONS = [one for one in (GUIDES / "queries.md").read_text().split("\n## ") if "```" in one]


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.partition("\n")[0])
def test_an_example_can_be_followed(section, tmp_path):
    follow(section, InProcess(tmp_path, parts=[]))


def test_the_brokerage_loads_without_an_error(tmp_path):
    follow((GUIDES / "brokerage.md").read_text(), folder := InProcess(tmp_path, parts=[]))
    assert folder.rows("SELECT * FROM quality.error") == []
