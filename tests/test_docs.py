"""The docs' examples run, and give what they show.

A block with a file name after its language is written to that file. In a `console` block, `$`
lines are run and the others are their output, with `...` for any lines. A `sql` block is compared
with the table after it. `.ci/run` runs the README's two `sh` commands.
"""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from dataclasses import fields, is_dataclass

import dagster as dg
import pytest

from tests.durability import commands
from tests.harness import source
from tests.projects import REPOSITORY, Folder
from warehouse import Fact, api

BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```\n(?:\n((?:\|.*?\n)+))?", re.MULTILINE | re.DOTALL)
GUIDES = REPOSITORY / "docs" / "guides"
GUIDE = [one for one in (GUIDES / "modelling.md").read_text().split("\n## ") if "```" in one]
PAGES = ["blocked-batches", "daily-rules", "finding-errors", "from-dbt", "missing-members"]
PAGES = ["README.md", "docs/tutorial.md", *(f"docs/guides/{name}.md" for name in PAGES)]


def follow(text, folder):
    blocks = BLOCK.findall(text)
    assert blocks
    folder.root.mkdir(exist_ok=True)
    for language, file, body, table in blocks:
        if file:
            (folder.root / file).parent.mkdir(parents=True, exist_ok=True)
            (folder.root / file).write_text(body)
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", body, re.MULTILINE):
                run(shlex.split(command), shown, folder)
        elif language == "sql":
            as_text = f"SELECT coalesce(CAST(COLUMNS(*) AS VARCHAR), 'NULL') FROM ({body})"
            assert folder.rows(as_text) == [
                tuple(row[2:-2].split(" | ")) for row in table.splitlines()[2:]
            ]
        else:
            assert language == "sh", f"A {language} block is not run"


def run(words, shown, folder):
    if words[0] == "cd":
        folder.root = (folder.root / words[1]).resolve()
        return
    if words[0] == "cp":
        shutil.copyfile(folder.root / words[1], folder.root / words[2])
        return
    output = folder.run(*words, status=1 if "is blocked" in shown else 0)
    assert re.fullmatch("(?:.*\n)*".join(map(re.escape, shown.split("...\n"))), output), output


class Forked(Folder):
    """Runs each command in a process that has its imports already, and leaves Dagster out."""

    def run(self, *words, status=0):
        return commands.run(self, *words[1:], status=status, prepare=[commands.without_dagster])


@pytest.mark.parametrize("page", PAGES)
def test_a_page_can_be_followed(page, tmp_path):
    parts = ["assets", "checks", "landing"] if "finding-errors" in page else []
    follow((REPOSITORY / page).read_text(), Forked(tmp_path / "project", parts=parts))


@pytest.mark.parametrize("section", GUIDE, ids=lambda section: section.partition("\n")[0])
def test_the_modelling_guide(section, tmp_path):
    follow(section, Forked(tmp_path / "project", parts=[]))


def test_a_backup_can_be_restored(tmp_path):
    follow((REPOSITORY / "README.md").read_text(), folder := Forked(tmp_path / "project", parts=[]))
    script = "".join(block[2] for block in BLOCK.findall((GUIDES / "backup.md").read_text()))
    script = f'warehouse() {{ "{sys.executable}" -m warehouse "$@"; }}\n{script}'
    command = ["bash", "-ec", script.replace("/backups", str(tmp_path))]
    said = subprocess.run(command, cwd=folder.root, capture_output=True, text=True).stdout
    assert said == "The published star is what the record log gives.\nNothing new.\n"


def test_the_alert_sensor_is_told_of_a_blocked_batch(tmp_path, site, capsys):
    site.declare(facts=[Fact("sales", source("sales", "n int", on_error={"n": "halt"}))])
    site.deliver("sales", "many")
    [_, (_, _, code, _)] = BLOCK.findall((GUIDES / "deploying.md").read_text())
    (tmp_path / "alert.py").write_text(code)
    defs = runpy.run_path(str(tmp_path / "alert.py"), {"star": site.star})["defs"]
    instance = dg.DagsterInstance.ephemeral()
    result = defs.resolve_job_def("load").execute_in_process(
        instance=instance, raise_on_error=False
    )
    context = dg.build_run_status_sensor_context(
        "tell_us", result.get_run_failure_event(), instance, result.dagster_run
    )
    capsys.readouterr()
    defs.resolve_sensor_def("tell_us")(context.for_run_failure())
    assert "gate" in capsys.readouterr().out


def test_the_reference_says_what_the_docstrings_say():
    for path, text in runpy.run_path(REPOSITORY / "docs/write_reference.py")["pages"]().items():
        assert path.read_text() == text, "Run python docs/write_reference.py"


@pytest.mark.parametrize("name", [n for n in api.__all__ if is_dataclass(getattr(api, n))])
def test_every_setting_is_documented(name):
    declared = getattr(api, name)
    text = "".join(one.__doc__ or "" for one in declared.__mro__)
    assert [f.name for f in fields(declared) if f.init and f" {f.name}: " not in text] == []


def test_links_from_outside_the_manual_lead_somewhere():
    """Building the site checks those within it."""
    for page in REPOSITORY.glob("*.md"):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
