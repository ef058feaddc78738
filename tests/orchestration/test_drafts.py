"""A load that is stored after each step, and resumed by the next, gives the same star."""

import zipfile

import fsspec
import pytest

from tests.harness import source
from warehouse import Database, Dimension, Fact, Query, Reference
from warehouse.pipeline.load import Load
from warehouse.problems import Problem
from warehouse.quality.batch import Options


def declare(site, factor=2):
    shop = Dimension("shop", source("shops", "shop"), key="shop")
    sales = source("sales", "id, shop, n int")
    query = Query("doubled", f"SELECT id, shop, n * {factor} AS n FROM sales", [sales])
    site.declare([shop], [Fact("sales", query, key="id", references=[Reference(shop, "shop")])])


def step(site, work, suspend=True):
    """As in a process of its own, which has imported the declarations anew."""
    declare(site)
    with Load(site.star, site.project, site.engine, Options()) as load:
        load.resume("run")
        load.begin()
        result = work(load)
        if suspend:
            load.suspend("run")
    return result


def test_each_step_has_what_the_earlier_ones_stored(site):
    declare(site)
    site.load(sales="A,north,1")
    site.deliver("shops", "north")
    site.deliver("sales", "B,south,2 / C,north,x")
    step(site, lambda load: load.steps.stage(load.star.sources[1]))
    site.deliver("sales", "D,north,4")  # It is too late for this batch.
    step(site, lambda load: load.steps.place(load.star.facts[0]))
    step(site, Load.judge)
    assert site.value("SELECT count(*) FROM presentation.fact_sales") == 1
    assert step(site, Load.publish, suspend=False).status == "published"
    assert site.rows("SELECT id, n FROM presentation.fact_sales ORDER BY 1") == [("A", 2), ("B", 4)]
    assert (3, "WrongType") in site.events()
    assert site.url or site.verify() == {}
    assert not list(site.project.data.glob(".draft-*"))


def test_a_draft_holds_remote_files_archives_and_extracts(site, monkeypatch):
    location = f"memory://{site.root.name}"
    with fsspec.open(f"{location}/1.zip", "wb") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("1.csv", "n\n1\n")
    monkeypatch.setenv("ORIGIN", f"sqlite:///{site.root}/origin.db")
    (site.root / "origin.db").touch()
    origins = {
        "a": {"location": location},
        "b": {"database": Database("ORIGIN", query="SELECT 2 AS n")},
    }
    site.declare(facts=[Fact(name, source(name, "n int", **one)) for name, one in origins.items()])
    for work in (Load.begin, Load.judge, Load.publish):
        with Load(site.star, site.project, site.engine, Options()) as load:
            load.resume("run")
            work(load)
            if work is not Load.publish:
                load.suspend("run")
    assert [site.value(f"SELECT n FROM presentation.fact_{name}") for name in origins] == [1, 2]


def test_another_writer_deletes_the_draft_and_the_next_step_begins_again(site):
    declare(site)
    site.deliver("sales", "A,north,1")
    step(site, Load.judge)
    site.load(sales="B,north,2")
    assert not list(site.project.data.glob(".draft-*"))
    assert step(site, Load.run, suspend=False).status == "nothing new"
    assert site.value("SELECT count(*) FROM presentation.fact_sales") == 2


def test_a_draft_of_other_declarations_is_refused(site):
    declare(site)
    step(site, Load.judge)
    declare(site, factor=3)
    with (
        Load(site.star, site.project, site.engine, Options()) as load,
        pytest.raises(Problem, match="declarations have changed"),
    ):
        load.resume("run")
