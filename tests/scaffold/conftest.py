"""Run `warehouse init --from` on some exports, and load what it writes, without Dagster."""

import runpy
import sys
from importlib import import_module

import pytest
from click.testing import CliRunner

from tests.harness import Site
from warehouse import Warehouse
from warehouse.cli.commands.init import init


def _project_modules():
    return [name for name in sys.modules if name.partition(".")[0] in ("assets", "checks")]


def run_own_test(root):
    names = runpy.run_path(str(root / "tests" / "test_star.py"))
    [test] = (value for name, value in names.items() if name.startswith("test_"))
    test()


@pytest.fixture
def exports(tmp_path):
    """Write files into a folder. A text's records are separated by ` / `."""

    def write(files):
        for name, content in files.items():
            path = tmp_path / "exports" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = content.replace(" / ", "\n").encode() + b"\n"
            path.write_bytes(content)
        return tmp_path / "exports"

    return write


@pytest.fixture
def inferred(tmp_path, exports, monkeypatch):
    """The loaded project, with what init `said`. Only `rejected` records may be left out.

    With `is_tested`, the test that init wrote is run too.
    """
    for name in _project_modules():
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setattr(Warehouse, "definitions", lambda self: None)

    def run(files, *options, rejected=0, is_tested=False):
        site = Site(tmp_path / "project")
        call = [str(site.root), "--from", str(exports(files)), *options]
        result = CliRunner().invoke(init, call, catch_exceptions=False)
        site.said = " ".join(result.stdout.split())
        monkeypatch.syspath_prepend(site.root)
        star = import_module("assets").star
        site.declare(star.dimensions, star.facts)
        site.tables = {table.table: table for table in star.tables}
        site.load()
        assert site.value("SELECT count(*) FROM quality.quarantine") == rejected
        if is_tested:
            run_own_test(site.root)
        return site

    yield run
    for name in _project_modules():
        del sys.modules[name]
