"""`site` loads into DuckDB, or into the Trino cluster that WAREHOUSE_TEST_TRINO names."""

import os
from uuid import uuid4

import pytest

pytest.register_assert_rewrite("tests.harness")

from tests.harness import Site  # noqa: E402
from tests.trino import cluster  # noqa: E402

# Tests edit a project's code between commands. Python would take a cached module for current if
# the edit kept its size and came within the same second.
os.environ["PYTHONDONTWRITEBYTECODE"] = "1"


@pytest.fixture
def site(tmp_path):
    """On Trino each test has schemas of its own, which go when the cluster does."""
    return Site(tmp_path, cluster.URL and f"{cluster.URL}?prefix=t{uuid4().hex[:8]}_")


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    if count := sum(cluster.ABSENT in str(report.longrepr) for report in skipped):
        terminalreporter.write_line(f"{count} tests were skipped. {cluster.ABSENT}")
