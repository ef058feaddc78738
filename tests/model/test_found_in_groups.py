"""What random histories have found wrong in bridges and groups, each cut down to its cause."""

import pytest

from tests.harness import source
from warehouse import Bridge, Dimension, Fact, Reference


def declare(site, kind, columns, **settings):
    product = Dimension("product", source("products", "product"), key="product")
    references = [Reference(product, "product", not_found="suspend")]
    table = kind("lines", source("lines", columns), references=references, group="id", **settings)
    site.declare([product], [table] * (kind is Fact), bridges=[table] * (kind is Bridge))


def declare_lines(site):
    declare(site, Fact, "id, line int, product, units int", key=["id", "line"])


def test_a_waiting_row_goes_when_its_group_is_restated_without_it(site):
    declare(site, Bridge, "id, product, share float", weight="share")
    site.load(products="A", lines="O1,A,0.5 / O1,Z,0.5")
    site.load(lines="O1,A,1")
    site.expect("presentation.bridge_lines", "id product share \n O1 A 1.0")
    assert site.rows("SELECT * FROM quality.suspense") == []


@pytest.mark.parametrize("line", ["O1,2,A,many", "O1,2,Z,5"], ids=["rejected", "waiting"])
def test_a_deleted_line_stays_deleted_while_its_return_cannot_load(site, line):
    declare_lines(site)
    site.load(products="A", lines="O1,1,A,10 / O1,2,A,20")
    site.load(lines="O1,1,A,10")
    site.load(lines=f"O1,1,A,10 / {line}")
    site.expect("presentation.fact_lines", "line units \n 1 10")


def test_a_rewritten_file_deletes_a_line_that_it_had_added(site):
    declare_lines(site)
    site.load(products="A")
    for version in ("O1,1,A,10", "O1,2,A,20 / O1,1,A,10", "O1,1,A,10"):
        site.deliver("lines", version, "all.csv")
        site.load()
    site.expect("presentation.fact_lines", "line units \n 1 10")
