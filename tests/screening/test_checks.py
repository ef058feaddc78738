"""Which records fail the schema, why, and what is done with them."""

from datetime import date, datetime

import pandera.polars as pa
import polars as pl
import pytest

from warehouse.records import CLEAN, FLAG, HALT, NOTE, REJECT
from warehouse.screening import portions

ID = {"id": pa.Column(int)}
SHIPPED = pl.col("shipped") >= pl.col("ordered")


@pytest.fixture(autouse=True, params=["small", "large"])
def file_size(request, monkeypatch):
    """A large file goes through threads, and waits on disk for checks of the whole."""
    if request.param == "large":
        monkeypatch.setattr(portions, "SMALL_BYTES", 1)


def on_frame(expression, name="rule", **options):
    return pa.Check(lambda data: data.lazyframe.select(expression), name=name, **options)


def orders(check):
    columns = {name: pa.Column(int, nullable=True) for name in ("ordered", "shipped", "other")}
    return pa.DataFrameSchema(columns, checks=check)


def test_one_bad_value_is_one_failure(run):
    schema = ID | {"n": pa.Column(int, pa.Check.ge(0, ignore_na=False))}
    outcome = run(schema, "id,n\n1,4\n2, four\n3,\n4,-2\n")
    assert outcome.faults("line", "reason", "message") == [
        (3, "WrongType", "'four' in n is not a number."),
        (4, "Missing", "n has no value, and the schema requires one."),
        (5, "Invalid", "'-2' in n fails the check greater_than_or_equal_to(0)."),
    ]
    assert outcome.records.select("_severity", "n").rows() == [
        (CLEAN, 4),
        (REJECT, None),
        (REJECT, None),
        (REJECT, -2),
    ]


def test_a_late_fraction_is_never_rounded(run):
    outcome = run({"n": pa.Column(int)}, "n\n" + "7\n" * 30_000 + "2.6\n12.0\n")
    assert outcome.faults("line", "reason", "value") == [(30_002, "WrongType", "2.6")]
    assert outcome.records["n"].tail(2).to_list() == [None, 12]


def test_each_failed_column_has_one_row_with_its_worst_action(run):
    email = pa.Column(str, [pa.Check.str_contains("@"), pa.Check.str_length(5, name="long")])
    schema = {"born": pa.Column(date), "email": email}
    outcome = run(schema, "born,email\n,x\n", on_error={"email": "note", "long": "halt"})
    assert sorted(outcome.faults("column_name", "action")) == [
        ("born", "reject"),
        ("email", "halt"),
    ]
    assert outcome.records["_severity"].to_list() == [HALT]


@pytest.mark.parametrize(
    ("on_error", "grade"), [({}, FLAG), ({"n": "halt"}, FLAG), ({"greater_than": "note"}, NOTE)]
)
def test_a_warning_flags_unless_the_check_is_named(run, on_error, grade):
    schema = {"n": pa.Column(int, pa.Check.gt(0, raise_warning=True))}
    assert run(schema, "n\n0\n", on_error=on_error).records["_severity"].to_list() == [grade]


def test_defaults_fill_only_what_is_missing_and_are_checked(run):
    schema = ID | {
        "a": pa.Column(int, default=7),
        "b": pa.Column(int, pa.Check.gt(0)),
        "c": pa.Column(str),
    }
    outcome = run(schema, "id,a,b,c\n1,,,\n2,x,1,c\n", zero_or_blank=["b", "c"])
    assert outcome.records.select("a", "b", "c").rows() == [(7, 0, ""), (None, 1, "c")]
    assert outcome.faults() == [(2, "Invalid"), (3, "WrongType")]


def test_a_default_that_cannot_be_worked_out_halts(run):
    schema = {"a": pa.Column(str), "b": pa.Column(int, default=pl.col("a").str.to_integer())}
    assert run(schema, "a,b\n7,\n").records["b"].to_list() == [7]
    assert run(schema, "a,b\nx,\n").file_faults() == [(1, "halt", "CheckError")]


def test_an_optional_column_is_judged_only_in_files_that_have_it(run):
    outcome = run(ID | {"x": pa.Column(int, required=False)}, "id\n1\n", "id,x\n1,5\n2,\n")
    assert outcome.records["x"].to_list() == [None, 5, None]
    assert outcome.faults() == [(3, "Missing")]


def test_the_future_begins_after_the_warehouses_today(run):
    schema = {"day": pa.Column(date), "at": pa.Column(datetime)}
    text = "day,at\n2025-05-31,2025-05-31 22:00\n2025-06-01,2025-05-31 22:01\n"
    outcome = run(schema, text, zone="America/New_York", not_future=["day", "at"])
    assert outcome.faults() == [(3, "FutureTimestamp")] * 2


def test_a_frame_check_fails_despite_an_unrelated_null(run):
    outcome = run(orders(on_frame(SHIPPED)), "ordered,shipped,other\n2,1,\n1,2,\n")
    assert outcome.faults("line", "column_name", "value") == [(2, "ordered, shipped", "2, 1")]


def outside_polars(data):
    frame = data.lazyframe.collect()
    return (frame["shipped"] >= frame["ordered"]).to_frame().lazy()


@pytest.mark.parametrize(
    ("check", "label"),
    [
        (on_frame(SHIPPED, ignore_na=False), "ordered, shipped"),
        (pa.Check(outside_polars, ignore_na=False), "outside_polars"),
    ],
)
def test_an_unreadable_value_excuses_only_the_checks_that_read_it(run, check, label):
    outcome = run(orders(check), "ordered,shipped,other\n1,x,1\n2,1,x\n")
    assert outcome.faults("line", "column_name") == [(2, "shipped"), (3, "other"), (3, label)]


def test_a_custom_check_sees_one_whole_file_at_a_time(run):
    schema = {"n": pa.Column(int, on_frame(pl.col("n") < pl.col("n").max()))}
    assert run(schema, "n\n1\n2\n", "n\n", "n\n9\n3\n", "n\n4\n").faults("value") == [
        ("2",),
        ("9",),
        ("4",),
    ]


@pytest.mark.parametrize("text", ["n\n1\n", "n\n1\n2\n"])
@pytest.mark.parametrize(
    ("on_error", "action", "grade"), [({}, "halt", CLEAN), ({"rule": "flag"}, "flag", FLAG)]
)
def test_an_aggregate_judges_the_file(run, text, on_error, action, grade):
    schema = {"n": pa.Column(int, on_frame(pl.col("n").sum() > 5))}
    outcome = run(schema, "n\n9\n", text, on_error=on_error)
    assert outcome.file_faults() == [(2, action, "Invalid")]
    assert outcome.records["_severity"].to_list() == [CLEAN, *[grade] * (text.count("\n") - 1)]
    assert outcome.faults() == []


def test_an_aggregate_is_not_failed_by_an_unreadable_value(run):
    outcome = run({"n": pa.Column(int, on_frame(pl.col("n").null_count() == 0))}, "n\n1\nx\n")
    assert (outcome.faults(), outcome.file_faults()) == ([(3, "WrongType")], [])


@pytest.mark.parametrize(
    "check",
    [
        pa.Check(lambda data: 1 / 0),
        pa.Check(lambda value: 1 / 0, element_wise=True),
        pa.Check(lambda data: None),
        pa.Check.str_contains("built in, and meant for text"),
        on_frame(pl.col("absent") > 0),
        on_frame(pl.col("n")),
        on_frame(pl.col("n").head(2) > 0),
    ],
)
def test_a_check_that_cannot_run_halts(run, check):
    outcome = run({"n": pa.Column(int, check)}, "n\n1\n2\n3\n")
    assert outcome.file_faults() == [(1, "halt", "CheckError")]
    assert check.name in outcome.screened.file_faults[0].message
    assert outcome.records.height == 3


def test_the_first_acceptable_copy_in_each_file_stays(run):
    schema = {"id": pa.Column(int, unique=True), "n": pa.Column(int)}
    outcome = run(schema, "id,n\n1,x\n1,1\n1,2\ny,1\nz,1\n", "id,n\n1,1\n")
    wrong = "WrongType"
    assert outcome.faults() == [(2, wrong), (4, "KeyDuplicate"), (5, wrong), (6, wrong)]


def test_columns_can_be_unique_together(run):
    schema = pa.DataFrameSchema({"a": pa.Column(int), "b": pa.Column(str)}, unique=["a", "b"])
    outcome = run(schema, "a,b\n1,x\n1,y\n1.0,x\n", on_error={"unique": "flag"})
    assert outcome.faults("line", "column_name", "action") == [(4, "a, b", "flag")]


def test_columns_may_have_the_names_that_screening_uses(run):
    names = ["text", "value", "row", "index", "message", "record", "check_output", "a b"]
    schema = {name: pa.Column(int, pa.Check.gt(0), unique=True) for name in names}
    lines = [",".join(names), *(",".join([value] * len(names)) for value in "110x")]
    outcome = run(schema, "\n".join(lines))
    assert outcome.file_faults() == []
    assert len(outcome.faults()) == 3 * len(names)
