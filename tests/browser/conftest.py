"""The system's Chromium, and a loaded copy of the sample project."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture(scope="session")
def chromium():
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    return next(filter(None, found), None) or pytest.skip("Chromium is not on PATH.")


@pytest.fixture(scope="package")
def browser(chromium):
    """It ends with these tests, since Playwright keeps an event loop running until then."""
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1600, "height": 1000})
    page.set_default_timeout(120_000)
    yield page
    page.close()


class Sample:
    def __init__(self, root):
        self.root = root
        for folder in ("assets", "checks", "landing"):
            shutil.copytree(REPOSITORY / folder, root / folder)
        shutil.copy(REPOSITORY / "workspace.yaml", root)
        self.run("load")

    def start(self, *arguments, **options):
        own = {k: v for k, v in os.environ.items() if k not in ("DAGSTER_HOME", "WAREHOUSE_ENGINE")}
        command = [sys.executable, "-m", "warehouse", *arguments]
        return subprocess.Popen(command, cwd=self.root, env=own, **options)

    def run(self, *arguments):
        assert self.start(*arguments).wait() == 0


@pytest.fixture
def sample(chromium, tmp_path):
    return Sample(tmp_path)
