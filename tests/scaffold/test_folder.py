"""What `warehouse init` writes, and what it refuses."""

import json
import shutil
import tomllib
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from warehouse.cli.commands.init import init
from warehouse.problems import WrongCall

REPOSITORY = Path(__file__).parents[2]


def run(*arguments):
    return CliRunner().invoke(init, list(map(str, arguments)), catch_exceptions=False)


def test_the_sample_is_the_repository_s_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(".")
    for pattern in ("assets/*.py", "checks/*.py", "landing/*/*", "workspace.yaml"):
        ours, theirs = (
            {path.relative_to(root): path.read_bytes() for path in root.glob(pattern)}
            for root in (REPOSITORY, tmp_path)
        )
        assert ours == theirs
    ours, theirs = (
        tomllib.loads((root / "pyproject.toml").read_text())["tool"]["dg"]
        for root in (REPOSITORY, tmp_path)
    )
    assert ours == theirs


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    assert "Left as they were: README.md" in run(tmp_path).output
    (tmp_path / "assets/facts.py").write_text("mine")
    with pytest.raises(WrongCall, match="overwrites nothing"):
        run(tmp_path)
    with pytest.raises(WrongCall, match="is a file"):
        run(tmp_path / "README.md")
    assert {(tmp_path / name).read_text() for name in ("README.md", "assets/facts.py")} == {"mine"}


def test_a_failed_copy_leaves_no_half_project(tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left")

    monkeypatch.setattr(shutil, "copyfile", full)
    with pytest.raises(OSError):
        run(tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "It is empty"),
        ("a.csv", b"id,city\n1,K\xf6ln\n", "--encoding"),
        ("a.pdf", b"%PDF-1", "cannot be read"),
        ("a.parquet", b"nonsense", "It is text"),
        ("a.csv.part", b"id\n1\n", "unfinished"),
    ],
)
def test_a_named_file_that_cannot_be_read(tmp_path, exports, name, content, message):
    with pytest.raises(WrongCall, match=message):
        run(tmp_path / "new", "--from", exports({name: content}) / name)
    assert not (tmp_path / "new").exists()


def test_files_go_with_from(tmp_path):
    for arguments in (["--from"], [tmp_path]):
        with pytest.raises(WrongCall, match="--from FILE"):
            run(tmp_path / "new", *arguments)


def test_the_workflow_runs_the_project_s_test(tmp_path):
    """`.ci/install-check` runs that test, as the workflow would."""
    run(tmp_path)
    workflow = yaml.safe_load((tmp_path / ".github/workflows/test.yml").read_text())
    assert workflow["jobs"]["test"]["steps"][-1] == {"run": "python -m pytest"}
    assert "Sandbox(star)" in (tmp_path / "tests/test_star.py").read_text()


@pytest.mark.parametrize(
    ("origin", "requirement"),
    [
        ({}, "star-warehouse==1.2"),
        (
            {
                "url": "https://me:secret@example.org/s.git",
                "vcs_info": {"vcs": "git", "commit_id": "c0"},
            },
            "star-warehouse @ git+https://example.org/s.git@c0",
        ),
        (
            {"url": "https://example.org/s.whl?token=secret"},
            "star-warehouse @ https://example.org/s.whl",
        ),
    ],
)
def test_ci_installs_the_package_from_where_it_came(tmp_path, monkeypatch, origin, requirement):
    (tmp_path / "METADATA").write_text("Version: 1.2\n")
    (tmp_path / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.setattr("importlib.metadata.distribution", lambda _: PathDistribution(tmp_path))
    run(tmp_path / "new")
    assert (tmp_path / "new/requirements.txt").read_text() == f"{requirement}\npytest\n"
