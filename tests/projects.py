"""Whole projects in scratch folders, driven through the commands that a user types."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from warehouse.engines import choose_engine

REPOSITORY = Path(__file__).parent.parent


class Folder:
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
        done = subprocess.run(
            [sys.executable, "-m", *words],
            cwd=self.root,
            env=variables,
            capture_output=True,
            text=True,
        )
        output = done.stdout + done.stderr
        assert done.returncode == status, output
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
