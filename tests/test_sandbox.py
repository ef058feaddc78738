"""A sandbox loads a star as a project would, and touches nothing real."""

import datetime as dt
from dataclasses import dataclass, fields

import pytest

from tests.harness import source
from warehouse import (
    Database,
    DeclarationError,
    Dimension,
    Fact,
    Postgres,
    Query,
    Reference,
    Warehouse,
)
from warehouse.problems import WrongCall
from warehouse.testing import COPIED, LEFT_BEHIND, Sandbox


def shop(kind=Warehouse, location=None, **settings):
    database = Postgres("SHOP_URL", table="customers", cursor="id")
    customers = source("customers", "id, city", database=database, encoding="cp1252")
    customer = Dimension("customer", customers, key="id", type2=["city"])
    sales = source("sales", "sale, id, amount int", location=location)
    doubled = Query("doubled", "SELECT *, 2 * amount AS twice FROM sales", sources=[sales])
    fact = Fact("sales", doubled, key="sale", references=[Reference(customer, "id")])
    return kind([customer], [fact], **settings)


def test_files_stand_in_for_every_source_and_the_project_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_ENGINE", "an engine that would be refused")
    monkeypatch.delenv("SHOP_URL", raising=False)
    real = tmp_path / "landing/sales/real.csv"
    real.parent.mkdir(parents=True)
    real.write_text("sale,id,amount\nREAL,C1,1\n")
    star, before = shop(root=tmp_path, location=real.parent), set(tmp_path.rglob("*"))
    with Sandbox(star) as box:
        folder = box.land("customers/1.csv", "id,city\nC1,Köln\n").parents[2]
        box.land("sales/1.csv", b"sale,id,amount\nS1,C1,10\nS2,C1,ten\n")
        noon = dt.datetime.fromisoformat("2025-03-01T12:00+01:00")
        assert box.load(now=noon).status == "published"
        joined = "SELECT sale, city, twice FROM fact_sales JOIN dim_customer USING (customer_key)"
        assert box.rows(joined) == [("S1", "Köln", 20)]
        assert box.rows("SELECT source_line FROM quarantine") == [(3,)]
        assert box.rows("SELECT hour(started_at) FROM batch") == [(11,)]
        assert box.load().status == "nothing new"
        box.land("sales/2.csv", "other,columns\n1,2\n")
        assert box.load().status == "blocked"
    assert not folder.exists()
    assert set(tmp_path.rglob("*")) == before
    assert star.sources[0].database


@pytest.mark.parametrize("origin", [{"database": Database("NO_URL", table="t")}, {"asset": "raw"}])
def test_a_file_stands_in_for_an_extract(origin):
    with Sandbox(
        Warehouse(facts=[Fact("sales", source("sales", "id", **origin), key="id")])
    ) as box:
        for text in ("id\nA\nB", "id\nA\nB\nC"):
            box.land("sales/1.csv", text)
            assert box.load().status == "published"
        assert box.rows("SELECT count(*) FROM fact_sales") == [(3,)]


@pytest.mark.parametrize("kind", COPIED)
def test_every_setting_is_either_copied_or_left_behind(kind):
    known = {*COPIED[kind].split(), *LEFT_BEHIND[kind].split()}
    assert {field.name for field in fields(kind) if field.init} <= known


def test_a_setting_that_the_sandbox_does_not_know_is_refused():
    @dataclass(frozen=True, eq=False)
    class Exporting(Warehouse):
        export_to: str | None = None

    with pytest.raises(DeclarationError, match="export_to="):
        Sandbox(shop(Exporting, export_to="reports")).__enter__()


def test_mistakes_are_named(tmp_path):
    with Sandbox(shop()) as box:
        for path in ("1.csv", "sales/../../1.csv", str(tmp_path / "1.csv")):
            with pytest.raises(WrongCall, match="Give a source and a file"):
                box.land(path, "")
        with pytest.raises(WrongCall, match="Did you mean 'sales'"):
            box.land("sale/1.csv", "")
        with pytest.raises(WrongCall, match="Nothing has been loaded"):
            box.rows("SELECT 1")
    with pytest.raises(WrongCall, match="inside `with"):
        box.load()
