"""Whole projects in scratch folders, driven through the commands that a user types."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.durability.commands import PROCESSES
from warehouse.engines import choose_engine

REPOSITORY = Path(__file__).parent.parent


def _forked(root, words, variables):
    with TemporaryDirectory() as folder:
        logs = [Path(folder, name) for name in ("out", "err")]
        process = PROCESSES.Process(target=_main, args=(root, words, variables, logs))
        process.start()
        process.join()
        return process.exitcode, "".join(log.read_text() for log in logs)


def _main(root, words, variables, logs):
    from warehouse.cli import main

    for descriptor, log in enumerate(logs, 1):
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(root)
    os.environ.clear()
    os.environ.update(variables)
    sys.argv = list(words)
    main()


class Folder:
    is_forked = True
    """Whether `warehouse` starts from a process that has its imports already."""

    def __init__(
        self, root, original=REPOSITORY, parts=("assets", "checks", "landing"), engine=None
    ):
        self.root, self.engine = root, engine
        for part in parts:
            shutil.copytree(original / part, root / part)

    def run(self, *words, status=0):
        """Run `python -m <words>`, check its exit status, and return what it printed."""
        variables = {k: v for k, v in os.environ.items() if not k.startswith("WAREHOUSE_")}
        if self.engine:
            variables = os.environ | {"WAREHOUSE_ENGINE": self.engine}
        if words[0] == "warehouse" and self.is_forked:
            code, output = _forked(self.root, words, variables)
        else:
            command = [sys.executable, "-m", *words]
            done = subprocess.run(
                command, cwd=self.root, env=variables, capture_output=True, text=True
            )
            code, output = done.returncode, done.stdout + done.stderr
        assert code == status, output
        return output

    def warehouse(self, *words, status=0):
        output = self.run("warehouse", *words, status=status)
        assert "Traceback" not in output
        return output

    def edit(self, file, old, new):
        text = (self.root / file).read_text()
        assert old in text
        (self.root / file).write_text(text.replace(old, new))

    def rows(self, query):
        with choose_engine(self.engine, self.root / "data" / "warehouse.duckdb").read() as reader:
            return reader.rows(query)

    def value(self, query):
        return self.rows(query)[0][0]
