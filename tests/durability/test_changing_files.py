"""A file that changes during a load is never published in part."""

import os

import pytest

from tests.harness import source
from warehouse import Fact
from warehouse.pipeline import staging
from warehouse.problems import Problem
from warehouse.sources.formats.csv import delimited

RECORDS = "B,2 / C,many / D,4"
SPOILERS = {
    "grows": lambda path: path.write_text(path.read_text() + "E,5\n"),
    "is rewritten": lambda path: path.write_text(path.read_text().replace("many", "3333")),
    "is cut short": lambda path: os.truncate(path, 14),
    "is emptied": lambda path: os.truncate(path, 0),
    "turns to noise": lambda path: path.write_bytes(b"\xff\x00\x9c" * 9),
    "vanishes": lambda path: path.unlink(),
}
MOMENTS = {
    "before screening": (staging, "screen"),
    "while it is parsed": (delimited, "to_chunk"),
}


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_file_that_changes(site, monkeypatch, moment):
    site.declare(facts=[Fact("sales", source("sales", "id, amount int"), key="id")])
    site.load(sales="A,1")
    before, (module, name) = site.snapshot(), MOMENTS[moment]
    original = getattr(module, name)
    for how, spoil in SPOILERS.items():
        path, pending = site.deliver("sales", RECORDS, "2.csv"), [spoil]

        def spoiling(*args, path=path, pending=pending):
            if pending:
                pending.pop()(path)
            return original(*args)

        monkeypatch.setattr(module, name, spoiling)
        try:
            said = "\n".join(site.attempt().reasons)
        except Problem as problem:
            said = str(problem)
        assert "changed while it was" in said, how
        assert site.snapshot() == before, how
    site.deliver("sales", RECORDS, "2.csv")
    site.load()
    assert site.rows("SELECT id FROM presentation.fact_sales ORDER BY 1") == [*zip("ABD")]
    assert site.value("SELECT record FROM quality.quarantine") == '{"id":"C","amount":"many"}'
