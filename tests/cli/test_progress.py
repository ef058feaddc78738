"""Long work shows its progress on a terminal, and nowhere else."""

import logging
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import polars as pl

from tests.harness import source
from tests.projects import Folder
from warehouse import Fact
from warehouse.progress import Finished, Read, Started


def test_each_step_is_reported_once_and_a_file_as_it_is_read(site, caplog, monkeypatch):
    monkeypatch.setattr("warehouse.sources.chunks.CHUNK_BYTES", 2_000)
    caplog.set_level(logging.DEBUG, "warehouse.progress")
    site.declare(facts=[Fact("sales", source("sales", "n int"))])
    text = site.deliver("sales", [str(n) for n in range(2_000)])
    typed = text.with_name("2.parquet")
    pl.DataFrame({"n": range(2_000, 4_000)}).write_parquet(typed)
    site.attempt()
    events = [record.progress for record in caplog.records if hasattr(record, "progress")]
    started = [event for event in events if isinstance(event, Started)]
    assert [step.name for step in started] == [
        *("Looking for new records of sales", "Reading sales", "Loading fact_sales"),
        *("Checking fact_sales", "Publishing"),
    ]
    assert {event.step for event in events if isinstance(event, Finished)} == set(started)
    for file in (text, typed):
        shares = [e.share for e in events if isinstance(e, Read) and e.file == file]
        assert 0 < shares[0] < shares[1] < shares[-1] == 1


def test_a_terminal_shows_the_step_the_bytes_and_the_time(tmp_path):
    Folder(tmp_path)
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "warehouse", "load", "--json"]
    variables = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(
        command, cwd=tmp_path, env=variables, stdout=subprocess.PIPE, stderr=theirs
    ) as load:
        os.close(theirs)
        drawn = b""
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while piece := terminal.read(1 << 16):
                drawn += piece
        assert load.stdout.read().startswith(b"{")
    text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", drawn.decode())
    assert re.search(r"Reading claims .* of \d+\.\d kB +0:00:\d\d", text)
    assert re.search(r"Loading fact_claims .* 4 of 6 tables +0:00:\d\d", text)
    assert drawn.rfind(b"\x1b[?25h") > drawn.rfind(b"\x1b[?25l")  # The cursor is visible.


def test_a_pipe_shows_nothing_and_imports_nothing_to_draw_with(tmp_path):
    (tmp_path / "sales.csv").write_text("sale_id,amount\nS1,10\n")
    command = [sys.executable, "-Ximporttime", "-m", "warehouse", "init", "new", "--from", "."]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert all(line.startswith("import time:") for line in said.splitlines())
    assert "rich.progress" not in said
