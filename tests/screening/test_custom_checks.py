"""Each verdict of a custom check reaches its own record, or the check is a CheckError."""

import numpy as np
import pandera.polars as pa
import polars as pl
import pytest

N, CODE = pl.col("n"), pl.col("code")
CODES = pl.LazyFrame({"code": ["c", "b", "a"], "known": True})
FIVE = "code,n\nb,30\nx,-1\na,50\nc,10\ny,-20\n"
"""Lines 3 and 6 have an unknown code and a negative number."""


def schema(query):
    check = pa.Check(lambda data: query(data.lazyframe), name="rule")
    return pa.DataFrameSchema({"code": pa.Column(str), "n": pa.Column(int)}, check)


def lines(outcome):
    assert outcome.file_faults() == []
    return outcome.records.filter(pl.col("_severity") > 0)["line"].to_list()


def is_known(rows):
    return rows.join(CODES, on="code", how="left").select(pl.col("known").is_not_null())


def test_a_join_with_a_code_list_fails_the_unknown_codes_of_a_large_file(run):
    code = pl.when(N % 997 == 0).then(pl.lit("x")).otherwise(pl.lit("a"))
    frame = pl.select(n=pl.int_range(300_000)).with_columns(code=code)
    records = run(schema(is_known), frame.write_csv()).records
    assert records.filter(pl.col("_severity") > 0)["n"].to_list() == [*range(0, 300_000, 997)]


TIED = {
    "a join": is_known,
    "a sort": lambda rows: rows.sort("n").select(N > 0),
    "a sort in a pipe": lambda rows: rows.pipe(lambda same: same.sort("n")).select(ok=N > 0),
    "a sort, then a join": lambda rows: is_known(rows.sort("code", descending=True)),
    "a sort, then neighbours": lambda rows: rows.sort("n").select(N.shift(-1).fill_null(99) > 10),
    "a reversal": lambda rows: rows.reverse().with_columns(ok=N > 0).drop("code", "n"),
    "several verdicts": lambda rows: rows.sort("n").select(test for test in [N > -5, CODE != "x"]),
    "every number": lambda rows: rows.sort("n").select(
        pl.sum_horizontal(pl.col(pl.Int64, pl.UInt32)) > 0
    ),
    "a join with its own sums": lambda rows: rows.join(
        rows.group_by("code").agg(total=N.sum()), on="code", maintain_order="right"
    ).select(pl.col("total") > 0),
    "a limit worked out first": lambda rows: rows.sort("n").select(
        N.gt(rows.select(N.median()).collect().item() - 5)
    ),
    "a function of each value": lambda rows: rows.sort("n").select(
        N.map_elements(lambda n: str(n).isdigit(), pl.Boolean)
    ),
    "a join from the other side": lambda rows: CODES.join(
        rows, on="code", how="right", maintain_order="right"
    ).select(pl.col("known").is_not_null()),
    "NumPy": lambda rows: pl.LazyFrame({"ok": rows.collect()["n"].to_numpy() > 0}),
    "a running total in NumPy": lambda rows: pl.LazyFrame(
        {"ok": np.diff(rows.collect()["n"].to_numpy().cumsum(), prepend=0) > 0}
    ),
    "the remedy, in a DataFrame": lambda rows: (
        rows.collect().with_row_index().sort("n").sort("index").select(N > 0).lazy()
    ),
}


@pytest.mark.parametrize("query", TIED.values(), ids=TIED)
def test_each_verdict_reaches_its_own_record(run, query):
    assert lines(run(schema(query), FIVE)) == [3, 6]


@pytest.mark.parametrize(
    "query",
    [
        lambda rows: rows.select(N.diff() > 0),
        lambda rows: (rows.collect()["n"].diff() > 0).to_frame().lazy(),
        lambda rows: rows.select(N.map_batches(lambda n: n.diff() > 0, pl.Boolean)),
    ],
)
def test_a_check_may_depend_on_the_order_of_the_file(run, query):
    assert lines(run(schema(query), FIVE)) == [3, 5, 6]


UNTIED = {
    "a sorted column": lambda rows: rows.select(N.sort() > 0),
    "a column sorted by another": lambda rows: rows.select(N.sort_by("code") > 0),
    "a reversed column": lambda rows: rows.with_columns(N.reverse()).select(N > 0),
    "a column sorted in Python": lambda rows: rows.select(
        N.map_batches(pl.Series.sort, pl.Int64) > 0
    ),
    "a sorted Series": lambda rows: rows.select(pl.lit(rows.collect()["n"].sort()) > 0),
    "a sorted DataFrame": lambda rows: rows.collect().sort("n").select(N > 0).lazy(),
    "sorted groups": lambda rows: rows.group_by("code").agg(N.sum()).sort("n").select(N > 0),
    "a sort in SQL": lambda rows: rows.sql("SELECT n FROM self ORDER BY n").select(N > 0),
    "a filter": lambda rows: rows.filter(CODE != "a").select(N > 0),
    "a join that drops as many as it repeats": lambda rows: rows.join(
        pl.LazyFrame({"code": ["a", "a", "c", "x", "y"]}), on="code", maintain_order="right"
    ).select(N > 0),
}


@pytest.mark.parametrize("query", UNTIED.values(), ids=UNTIED)
def test_verdicts_that_cannot_be_matched_to_records_halt_and_fail_none(run, query):
    outcome = run(schema(query), FIVE)
    assert (outcome.file_faults(), outcome.faults()) == ([(1, "halt", "CheckError")], [])
    assert "over()" in outcome.screened.file_faults[0].message


def test_no_order_of_a_small_file_lets_a_hidden_sort_fail_a_good_record(run):
    orders = [
        pl.Series("n", [-2, -1, 1, 2][start:]).shuffle(seed)
        for seed in range(12)
        for start in (0, 1)
    ]
    frames = [numbers.to_frame().with_columns(code=pl.lit("a")) for numbers in orders]
    outcome = run(schema(UNTIED["a sorted DataFrame"]), *frames)
    assert outcome.file_faults() == [(n + 1, "halt", "CheckError") for n in range(len(frames))]


def test_a_filter_becomes_a_condition_as_the_message_says(run):
    assert lines(run(schema(lambda rows: rows.select(pl.when(CODE != "x").then(N > 0))), FIVE)) == [
        6
    ]


def test_an_unreadable_value_is_excused_in_its_own_record_after_a_sort(run):
    query = schema(lambda rows: rows.sort("n").select(N.fill_null(0) > 0))
    assert run(query, "code,n\na,5\na,-1\na,x\n").faults() == [(3, "Invalid"), (4, "WrongType")]
