"""A mirror that cannot follow says why, shows no secret, and is left as it was."""

import shutil

import pytest

from tests.harness import Site, source
from tests.mirrors.bi import VARIABLE
from tests.mirrors.stars import declare, first_day, second_day
from tests.sources.servers import PASSWORD
from warehouse import DeclarationError, Fact, Mirror, Warehouse
from warehouse.mirrors import MirrorBehind, catch_up
from warehouse.testing import Sandbox

TABLES = "SELECT count(*) FROM pg_tables WHERE schemaname IN ('presentation', 'quality')"


def refusal(site):
    with pytest.raises(MirrorBehind) as caught:
        catch_up(site.star, site.project, site.engine)
    assert PASSWORD not in str(caught.value)
    return str(caught.value)


def test_a_wrong_url_is_not_shown(site, bi, monkeypatch):
    first_day(site)
    for url, cause in {
        "": "BI_URL is not set",
        bi.url.replace(PASSWORD, PASSWORD * 2): "password authentication failed",
        bi.url + "x": "does not exist",
        bi.url.replace("postgresql:", "postgrse:"): "cannot be reached",
    }.items():
        monkeypatch.setenv(VARIABLE, url)
        assert cause in refusal(site)
    for declaration in (lambda: Mirror(bi.url), lambda: Warehouse(mirrors=[bi.url])):
        with pytest.raises(DeclarationError) as caught:
            declaration()
        assert PASSWORD not in str(caught.value)


def test_one_that_fails_does_not_hold_up_another(site, bi):
    first_day(site)
    site.declare(site.star.dimensions, site.star.facts, mirrors=[Mirror("UNSET"), Mirror(VARIABLE)])
    assert "UNSET is not set" in refusal(site)
    bi.assert_equals(site.engine)


def test_a_table_that_it_did_not_make_is_left_alone(site, bi):
    first_day(site)
    own = "CREATE TABLE presentation.mart_totals AS SELECT 'mine' AS whose"
    bi.run("CREATE SCHEMA presentation", own)
    assert "presentation.mart_totals, which the warehouse did not make" in refusal(site)
    assert bi.value(TABLES) == 1
    bi.run("ALTER TABLE presentation.mart_totals RENAME TO mine")
    bi.follow(site)
    bi.run("DROP TABLE presentation.mart_totals", own)
    assert "did not make" in refusal(site)
    both = "SELECT * FROM presentation.mine, presentation.mart_totals"
    assert bi.run(both) == [("mine", "mine")]


def test_another_warehouse_must_ask_before_it_takes_over(site, bi, tmp_path_factory):
    first_day(site)
    bi.follow(site)
    other = Site(tmp_path_factory.mktemp("other"))
    first_day(other)
    second_day(other)
    assert "the mirror of another warehouse" in refusal(other)
    bi.run("UPDATE quality._mirror SET note = NULL")
    bi.follow(other)
    shutil.rmtree(other.project.data)  # The same project may begin again.
    other.load()
    bi.follow(other)


def test_a_view_on_what_is_gone_is_named_and_kept(site, bi):
    first_day(site)
    bi.follow(site)
    bi.run("CREATE VIEW names AS SELECT name FROM presentation.dim_customer")
    declare(site, "id, city")
    site.load({"rebuild": True})
    assert "view public.names depends on column name" in refusal(site)
    assert bi.value("SELECT max(batch_id) FROM quality.batch") == 1
    bi.run("DROP VIEW names")
    bi.follow(site)


def test_a_name_that_postgresql_would_cut_short_is_refused(site, bi):
    site.declare([], [Fact("wide", source("wide", "é" * 32))], mirrors=[Mirror(VARIABLE)])
    site.load(wide="x")
    assert "longer than the 63 bytes" in refusal(site)


def test_neither_a_plan_nor_a_sandbox_touches_it(site, bi):
    first_day(site)
    site.plan()
    with Sandbox(site.star) as box:
        box.land("customers/1.csv", "id,name,city\nC1,Ann,Oslo\n")
        assert box.load().status == "published"
    assert bi.value(TABLES) == 0
