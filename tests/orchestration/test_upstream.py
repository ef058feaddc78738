"""Sources that come from a project's own assets."""

import dagster as dg
import polars as pl
import pytest

from tests.harness import source
from tests.orchestration.dagster_view import View
from warehouse import DeclarationError, Fact

SALES = "SELECT id, n FROM presentation.fact_sales ORDER BY 1"


def materialize(view, **resources):
    job = view.definitions.resolve_implicit_global_asset_job_def()
    return job.execute_in_process(instance=view.instance, raise_on_error=False, resources=resources)


def returning(site, values):
    site.declare(facts=[Fact("sales", source("sales", "id, n int", asset="raw/sales"), key="id")])

    @dg.asset(key=["raw", "sales"])
    def raw():
        return values.pop(0)

    return View(site, dg.Definitions(assets=[raw]))


def test_each_new_frame_is_a_delivery_and_is_screened(site):
    first = {"id": ["A", "B"], "n": ["1", "x"]}
    frames = [pl.DataFrame(first), pl.LazyFrame(first), pl.DataFrame({"id": ["C"], "n": [3]})]
    view = returning(site, frames)
    assert view.run().success  # The asset has no value yet.
    assert materialize(view).success and materialize(view).success
    assert site.rows(SALES) == [("A", 1)]
    assert site.events("source_file, error_reason") == [("asset", "WrongType")]
    assert materialize(view).success
    assert site.rows(SALES) == [("A", 1), ("C", 3)]


@pytest.mark.parametrize("kind", ["to_pandas", "to_arrow"])
def test_pandas_and_arrow_frames_are_taken_too(site, kind):
    pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    view = returning(site, [getattr(pl.DataFrame({"id": ["A"], "n": [1]}), kind)()])
    assert materialize(view).success
    assert site.rows(SALES) == [("A", 1)]


def test_a_value_that_is_no_frame_blocks_the_batch(site):
    view = returning(site, [[{"id": "A", "n": 1}]])
    assert not materialize(view).success
    assert "is a list. Return a Polars" in site.value("SELECT message FROM quality.error")


def test_an_asset_is_named_by_text_by_key_or_by_its_definition():
    given = ["a/b", dg.AssetKey(["a", "b"]), ["a", "b"], dg.AssetSpec(["a", "b"])]
    assert set(source("s", "id", deps=given).upstream) == {("a", "b")}
    assert source("s", "id", deps=given[1]).upstream == (("a", "b"),)
    with pytest.raises(DeclarationError, match="3 is not the key of a Dagster asset"):
        source("s", "id", deps=[3])
