"""The docs' examples run, and give what they show.

A block with a file name after its language is written to that file. In a `console` block, `$`
lines are run and the others are their output, with `...` for any lines. A `sql` block is compared
with the table after it. `.ci/run` runs the README's two `sh` commands.
"""

import re
import runpy
import shlex
import shutil

import dagster as dg
import pytest

from tests.harness import source
from tests.projects import REPOSITORY, Folder
from warehouse import Fact

BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```\n(?:\n((?:\|.*?\n)+))?", re.MULTILINE | re.DOTALL)
GUIDE = (REPOSITORY / "docs" / "modelling.md").read_text().split("\n## ")[1:]


def follow(text, folder):
    blocks = BLOCK.findall(text)
    assert blocks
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


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_a_page_can_be_followed(page, tmp_path):
    parts = ["landing"] if page == "README.md" else []
    follow((REPOSITORY / page).read_text(), Folder(tmp_path, parts=parts))


@pytest.mark.parametrize("section", GUIDE, ids=lambda section: section.partition("\n")[0])
def test_the_modelling_guide(section, tmp_path):
    follow(section, Folder(tmp_path, parts=[]))


def test_the_alert_sensor_is_told_of_a_blocked_batch(tmp_path, site, capsys):
    site.declare(facts=[Fact("sales", source("sales", "n int", on_error={"n": "halt"}))])
    site.deliver("sales", "many")
    [(_, _, code, _)] = BLOCK.findall((REPOSITORY / "docs" / "operations.md").read_text())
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


def test_links_between_pages_lead_somewhere():
    for page in [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
