"""Sales, as a fact with or without a key or as a dimension, from files with chosen names."""

import gzip
import os

from tests.harness import source
from warehouse import Dimension, Fact

FACT = "presentation.fact_sales"
MEMBERS = "presentation.dim_sales WHERE sales_key > 0"


def fact(site, key="id", columns="id, amount int", name="sales", date=None, **settings):
    site.declare(facts=[Fact("sales", source(name, columns, **settings), key=key, date=date)])


def dimension(site, *, snapshot=False, **settings):
    sales = source("sales", "id, amount int", **settings)
    site.declare([Dimension("sales", sales, key="id", type2=["amount"], snapshot=snapshot)])


def load(site, file, records, **options):
    site.deliver("sales", records, file)
    return site.load(options)


def numbered(count, amount=1):
    return [f"s{n},{amount}" for n in range(count)]


def compress(path):
    path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


def move(path, name):
    os.renames(path, path.parent / name)
