"""The published file itself: its permissions, its size, what is left in it, and its format."""

import os
import random
from datetime import datetime

import duckdb

from tests.durability.commands import run, without_dagster
from tests.harness import Site, source
from warehouse import Fact
from warehouse.cli import warehouse
from warehouse.layout import FORMAT_VERSION
from warehouse.pipeline.upkeep import prune


def sales(root):
    site = Site(root)
    site.declare(facts=[Fact("sales", source("sales", "id, amount int, note text?"), key="id")])
    return site


def test_it_keeps_its_permissions_and_stays_a_link(tmp_path):
    site = sales(tmp_path)
    site.load(sales="A,1,")
    link = site.project.database
    link.symlink_to(target := link.rename(tmp_path / "shared.duckdb"))
    target.chmod(0o640)
    if os.getuid() == 0:
        os.chown(target, 1234, 5678)
    site, before = sales(tmp_path), target.stat()
    site.deliver("sales", "B,2,", "2.csv")
    for change in (
        site.load,
        site.rollback,
        lambda: prune(site.project, site.engine, datetime.max),
        lambda: site.load({"rebuild": True}),
    ):
        replaced = target.stat().st_ino
        change()
        now = target.stat()
        assert link.is_symlink()
        assert now.st_ino != replaced
        assert (now.st_mode, now.st_uid, now.st_gid) == (
            before.st_mode,
            before.st_uid,
            before.st_gid,
        )


def test_prune_gives_space_back_and_erases_the_text(tmp_path):
    site, chance = sales(tmp_path), random.Random(1)
    personal = [b"Jane-Roe", b"John-Doe"]
    site.load(sales="A,1, / B,Jane-Roe,John-Doe / C,Jane-Roe,")
    site.load(sales="C,1,")
    assert all(text in site.project.database.read_bytes() for text in personal)
    site.load(sales=[f"K{n},many,{chance.randbytes(500).hex()}" for n in range(5000)])
    star, size = site.snapshot(), site.project.database.stat().st_size
    prune(site.project, site.engine, datetime.max)
    assert site.snapshot() == star
    assert site.project.database.stat().st_size < size - 2_500_000
    for file in filter(os.path.isfile, site.project.data.rglob("*")):
        assert not any(text in file.read_bytes() for text in personal), file


def test_it_does_not_grow_with_the_number_of_loads(tmp_path):
    site, sizes = sales(tmp_path), []
    for day in range(12):
        site.load(sales=f"A,{day}, / K{day},1, / bad,many,{day}")
        sizes.append(site.project.database.stat().st_size)
    assert max(sizes[8:]) <= 1.25 * max(sizes[:4])


def test_every_command_refuses_a_newer_format(folder):
    with duckdb.connect(folder.database) as star:
        star.execute(f"UPDATE ledger.format SET version = {FORMAT_VERSION + 1}")
    before = folder.database.read_bytes()
    arguments = {
        "dismiss": "claims/1.csv:2 --reason why",
        "erase": "patient P1 --reason why --yes",
        "fix": "claims/1.csv:2 --set units=1 --reason why",
        "prune": "--older-than 0",
        "rebuild": "--yes",
        "resolve": "patient P3 --expire --reason why",
        "skip": "claims/2.csv",
    }
    for name in sorted(warehouse.commands.keys() - {"init", "steward", "ui"}):
        words = arguments.get(name, "").split()
        said = run(folder, name, *words, prepare=[without_dagster], status=1)
        assert "Upgrade star-warehouse" in said, name
    assert folder.database.read_bytes() == before
