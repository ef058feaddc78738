"""Each option of a Pandera schema is honoured, or refused when it is declared."""

import inspect
import re
from pathlib import Path

import pandera.polars as pa
import polars as pl
import pytest
from pandera.api.dataframe.components import ComponentSchema
from pandera.engines import polars_engine

from warehouse.declarations.source import Source
from warehouse.problems import DeclarationError

AB = {"a": pa.Column(int), "b": pa.Column(int)}


@pytest.mark.parametrize("kind", [pa.DataFrameSchema, pa.Column, ComponentSchema, pa.Check])
def test_the_docs_account_for_every_option_of_the_installed_pandera(kind):
    page = (Path(__file__).parents[2] / "docs/reference/schemas.md").read_text()
    options = inspect.signature(kind.__init__).parameters.values()
    names = {option.name for option in options if option.default is not option.empty}
    assert names - set(re.findall(r"`(\w+)", page)) == set()


class Even(polars_engine.Int64):
    def check(self, pandera_dtype, data_container=None):
        return data_container.lazyframe.select(pl.col(data_container.key) % 2 == 0)


class Misconfigured(pa.DataFrameModel):
    a: int

    class Config:
        report_duplicates = "exclude_last"


def column(**options):
    return pa.DataFrameSchema({"a": pa.Column(options.pop("dtype", int), **options)})


REFUSED = {
    "Did you mean 'amount'": pa.DataFrameSchema({"amount": pa.Column(int)}, unique="amuont"),
    "unique names 'c'": pa.DataFrameSchema(AB, unique=[["a"], ["b", "c"]]),
    "'exclude_last': the first": column(unique=True, report_duplicates="exclude_last"),
    "cannot read the schema.*report_duplicates": Misconfigured,
    "no index": pa.DataFrameSchema(AB, index=pa.Column(int)),
    "groupby=": column(checks=pa.Check(lambda data: True, groupby="a")),
    "custom type Even": column(dtype=Even()),
    "depends on other records": column(default=pl.col("a").forward_fill()),
    "parsers are not run": column(parsers=[object()]),
    "not a pattern": column(regex=True),
}


@pytest.mark.parametrize(("cause", "schema"), REFUSED.items(), ids=REFUSED)
def test_an_option_that_cannot_be_honoured_is_refused(cause, schema):
    with pytest.raises(DeclarationError, match=cause):
        Source("things", schema)


@pytest.mark.parametrize("file", ["a\n1\n", pl.DataFrame({"a": [1]})])
def test_add_missing_columns_gives_null_or_the_default(run, file):
    columns = AB | {"b": pa.Column(int, nullable=True), "c": pa.Column(str, default="x")}
    outcome = run(pa.DataFrameSchema(columns, add_missing_columns=True), file)
    assert (outcome.file_faults(), outcome.faults()) == ([], [])
    assert outcome.records.select("a", "b", "c").rows() == [(1, None, "x")]


def test_add_missing_columns_cannot_make_up_a_required_value(run):
    outcome = run(pa.DataFrameSchema(AB, add_missing_columns=True), "a\n1\n")
    assert outcome.file_faults() == [(1, "halt", "SchemaDrift")]


def test_the_schemas_dtype_overrides_those_of_its_columns(run):
    schema = pa.DataFrameSchema({"a": pa.Column(str), "b": pa.Column()}, dtype=int)
    outcome = run(schema, "a,b\n07,2\nx,2\n")
    assert outcome.records.select("a", "b").row(0) == (7, 2)
    assert outcome.faults() == [(3, "WrongType")]


def test_ordered_blocks_a_file_whose_columns_are_in_another_order(run, tmp_path):
    (unordered := tmp_path / "4.jsonl").write_text('{"b": 1, "a": 2}\n')
    files = ["a,b\n1,2\n", "b,a\n1,2\n", pl.DataFrame({"b": [1], "a": [2]}), unordered]
    outcome = run(pa.DataFrameSchema(AB, ordered=True), *files)
    assert outcome.file_faults() == [(2, "halt", "SchemaDrift"), (3, "halt", "SchemaDrift")]
    assert run(AB, *files).file_faults() == []


def test_a_category_takes_only_its_own_values(run):
    outcome = run(column(dtype=polars_engine.Category(["x", "y"])), "a\nx\nz\n")
    assert outcome.faults() == [(3, "Invalid")]


def test_a_default_sees_the_defaults_before_it(run):
    schema = {"a": pa.Column(int, default=2), "b": pa.Column(int, default=pl.col("a") * 3)}
    assert run(schema | {"c": pa.Column(int)}, "a,b,c\n,,1\n").records["b"].to_list() == [6]


def test_a_check_that_needs_an_absent_optional_column_finds_it_null(run):
    check = pa.Check(lambda data: data.lazyframe.select(pl.col("b").fill_null(0) < pl.col("a")))
    schema = pa.DataFrameSchema(AB | {"b": pa.Column(int, required=False)}, check)
    assert run(schema, "a\n1\n0\n").faults() == [(3, "Invalid")]


def test_an_empty_value_in_an_optional_column_names_the_setting_that_allows_it(run):
    class Optional(pa.DataFrameModel):
        id: int
        city: str | None

    class Nullable(Optional):
        city: str | None = pa.Field(nullable=True)

    [(message,)] = run(Optional, "id,city\n1,\n").faults("message")
    assert "nullable=True" in message
    assert run(Nullable, "id,city\n1,\n").faults() == []
