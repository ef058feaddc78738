"""Each spelling gives its value, or a WrongType whose message says what settles it."""

from datetime import UTC, date, datetime, time
from decimal import Decimal
from math import inf, nan

import pandera.polars as pa
import polars as pl
import pytest
from pandera.api.parsers import Parser

from warehouse.declarations.source import Source
from warehouse.problems import DeclarationError

MONEY = pl.Decimal(12, 2)
DAY, NOON = date(2024, 1, 31), datetime(2024, 1, 31, 12)
END = datetime.max
NEW_YORK = {"timezone": "America/New_York"}


class Wrong(str):
    """Expects a WrongType with these words in its message."""


def same(value, *texts):
    return dict.fromkeys(texts, value)


# fmt: off
SPELLINGS = [
    (str, {}, {
        " 42 ": "42", "0042": "0042", "NA": "NA", "NULL": "NULL", "e\u0301": "é", "é": "é",
        "a b": "a b", "\u00a0x\t": "x", "x\n": "x", "": None, "  ": None,
    }),
    (str, {"nulls": ["NA", "-"]}, {"NA": None, " - ": None, "na": "na"}),
    (pl.Enum(["a", "é"]), {}, {"a": "a", " e\u0301": "é", "b": Wrong("one of a, é")}),
    (pl.Categorical, {}, {" a": "a", "b": "b"}),
    (int, {}, {
        **same(12, "12", " 12 ", "+12", "012", "12.0", "12.", "1.2e1", "120E-1", "12." + "0" * 50),
        **same(None, "", "NA", "N/A", "NULL", "null"),
        **same(Wrong("round="), "2.6", "1e-1", "12.0000000000000000000000000000000000000001"),
        **same(Wrong("decimal="), "1,234", "12,5", "1 234", "1.234.567"),
        **same(Wrong("not a number"), "four", "0x10", "1_0", "NaN", "inf", "-", ".", "1e", "$5"),
        **same(Wrong("does not fit Int64"), "9223372036854775808", "1e30", "1e999", "9" * 60),
        "1.5e3": 1500, "\u22123": -3, "0e-9": 0, "9007199254740993.0": 9007199254740993,
    }),
    (int, {}, {
        **same(Wrong("decimal="), "2.000", "-12.500", "2.000-", "(2.000)"), "2000.000": 2000,
        **same(-5, "5-", "(5)", "( 5 )", "5 -"), "5+": 5, "0.000": 0,
        **same(Wrong("not a number"), "-5-", "(-5)", "(5", "5)", "(5-)", "()", "5--"),
    }),
    (int, {"round": ["x"]}, {"2.500": Wrong("decimal=")}),
    (int, {"decimal": "."}, {"2.000": 2}),
    (int, {"decimal": ","}, {"2.000": 2000}),
    (MONEY, {"decimal": ","}, {"1.234,50-": Decimal("-1234.5"), "(12,50)": Decimal("-12.5")}),
    (float, {}, {"12.50-": -12.5, "(1.500)": -1.5, "(1,500)": Wrong("decimal=")}),
    (date, {}, {
        **same(date.max, "9999-12-31 23:59:59", "9999-12-31 23:59:59.9999999"),
        "45322": Wrong("date_format='excel'"), "1706659200": Wrong("date_format='epoch_s'"),
    }),
    (date, {"date_format": "excel"}, {
        **same(DAY, "45322", " 45322.0", "2024-01-31", "20240131"), "2958465": date.max,
        "45322.5": Wrong("midnight"), "60": Wrong(""), "9999999": Wrong(""),
    }),
    (datetime, {"date_format": "excel", **NEW_YORK}, same(NOON, "45322.29166667", "45322,291667")),
    (datetime, {"date_format": "epoch_s", **NEW_YORK}, {
        "1706702400": NOON, "1706702400.5": NOON.replace(microsecond=500_000),
        "1706702400000": Wrong("epoch_s"), "-1": datetime(1969, 12, 31, 23, 59, 59),
    }),
    (datetime, {"date_format": "epoch_ms"}, {"1706702400000": NOON}),
    (datetime, {"date_format": "epoch_us"}, {"1706702400000000": NOON}),
    (datetime, NEW_YORK, same(END, "9999-12-31 23:59:59", "9999-12-31 23:59:59.9999999")),
    (datetime, {}, {"9999-12-31 23:59:59.9999999": END, "0001-01-01 00:00+09": datetime.min}),
    (datetime, {"round": ["x"]}, {"9999-12-31 23:59:59.9999999": END}),
    (int, {"nulls": ["-999"]}, {"-999": None, "-99": -99}),
    (int, {"round": ["x"]}, {"2.5": 3, "-2.5": -3, "2.4999": 2, "25e-1": 3, "0.4": 0, "7": 7}),
    (pl.Int8, {}, {"127": 127, "128": Wrong("Int8"), "128.0": Wrong("Int8")}),
    (pl.UInt8, {}, {"255": 255, "-1": Wrong("UInt8")}),
    (pl.UInt64, {}, {"18446744073709551615": Decimal(2**64 - 1)}),
    (MONEY, {}, {
        **same(Decimal("1.5"), "1.5", "1.50", "1.5000", "15e-1", "+1.5"), ".5": Decimal("0.5"),
        **same(Wrong("round="), "1.005", "1e-3"), "10000000000": Wrong("does not fit"),
    }),
    (MONEY, {"round": ["x"]}, {
        "1.005": Decimal("1.01"), "-1.005": Decimal("-1.01"), "1.00499": Decimal(1),
        "1e-300": Decimal(0), "9999999999.999": Wrong("does not fit"),
    }),
    (MONEY, {"decimal": ","}, {
        **same(Decimal("1234.5"), "1234,5", "1.234,50", "1 234,5", "1\u202f234,5"),
        "1.234": Decimal(1234), **same(Wrong("decimal=','"), "1.5", "1,234.50", "0.123"),
    }),
    (MONEY, {"decimal": "."}, {
        **same(Decimal("123456.5"), "123,456.5", "1,23,456.50", "123'456.5"),
        "12,5": Wrong("decimal='.'"),
    }),
    (float, {}, {
        "0.1": 0.1, "1.5e3": 1500.0, "0": 0.0, "6.02e23": 6.02e23, "1" + "0" * 23: 1e23,
        **same(Wrong("not a number"), "NaN", "nan", "inf", "-Infinity"), "12,5": Wrong("decimal="),
        **same(Wrong("does not fit"), "1e400", "1e-400", "9007199254740993"),
    }),
    (float, {"decimal": ","}, {"12,5": 12.5, "1.234": 1234.0, "1.5": Wrong("decimal=")}),
    (pl.Float32, {}, {"0.5": 0.5, **same(Wrong("Float32"), "1e39", "16777217")}),
    (bool, {}, {
        **same(True, "true", "TRUE", " t", "Yes", "y", "1"), "NA": None,
        **same(False, "False", "f", "no", "N", "0"), **same(Wrong("true or false"), "2", "maybe"),
    }),
    (date, {}, {
        **same(DAY, "2024-01-31", " 2024-1-31 ", "2024/01/31", "31 Jan 2024", "31 JANUARY 2024"),
        **same(DAY, "31.01.2024", "31-jan-2024", "Jan 31, 2024", "January 31, 2024", "20240131"),
        **same(DAY, "2024-01-31 00:00:00", "2024-01-31T00:00:00.000Z", "2024-01-31T00:00+09:00"),
        **same(Wrong("date_format="), "03/04/2025", "31/01/2024", "01-02-03", "31.01.24"),
        **same(Wrong("calendar"), "2024-02-30", "0000-01-01", "2024-01-31 09:00", "31 Foo 2024"),
        "0001-01-01": date.min, "9999-12-31": date.max, "1 May 2024": date(2024, 5, 1),
    }),
    (date, {"date_format": "%d/%m/%Y"}, {
        **same(date(2025, 4, 3), "03/04/2025", "3/4/2025", "2025-04-03", "03/04/2025 00:00"),
        "03/04/25": Wrong("'%d/%m/%Y'"), "31/01/2024": DAY,
        "04/13/2025": Wrong("calendar, or has a time other than midnight. It was read with date_f"),
    }),
    (date, {"date_format": {"x": "%m.%d.%Y"}}, {"01.31.2024": DAY, "31.01.2024": Wrong("")}),
    (date, {"date_format": "%d/%m/%y"}, {"31/01/24": DAY, "31/01/99": date(1999, 1, 31)}),
    (date, {"date_format": "%d%m%Y"}, {"31012024": DAY, "1112024": Wrong("date_format=")}),
    (date, {"date_format": "%m/%d/%Y %H:%M"}, same(DAY, "01/31/2024", "01/31/2024 00:00")),
    (date, {"date_format": "%b %Y"}, {"Mar 2024": date(2024, 3, 1)}),
    (date, {"date_format": "%Y年%-m月%-d日"}, {"2024年1月31日": DAY}),
    (datetime, {}, {
        **same(NOON, "2024-01-31 12:00:00", "2024-01-31T12:00", "2024-01-31T12:00:00.000Z"),
        **same(NOON, "2024-01-31T13:00:00+01:00", "2024-01-31 06:30:00 -0530", "20240131T120000Z"),
        **same(NOON, "2024-01-31 21:00:00+09", "31.01.2024 12:00 UTC", "31 Jan 2024 12:00 PM"),
        **same(NOON, "20240131120000", "20240131_120000", "2024-01-31 12:00:00.000000000"),
        **same(datetime(2024, 1, 31), "2024-01-31", "20240131"),
        "2024-01-31 12:00:00.5": NOON.replace(microsecond=500_000),
        "2024-01-31 12:00:00.120": NOON.replace(microsecond=120_000),
        "2024-01-31 12:00:00.000001": NOON.replace(microsecond=1),
        "2024-01-31 12:00:00.0000001": Wrong("round="), "9999-12-31 23:00-05:00": END,
        "2024-1-31T120000": NOON, "2024-1-1120000": Wrong("date_format="),
        "2024-01-31 25:00": Wrong("calendar"), "2024-01-31 12:00 EST": Wrong("date_format="),
    }),
    (datetime, {"round": ["x"]}, {"2024-01-31 11:59:59.9999995": NOON}),
    (datetime, {"date_format": "%m/%d/%Y %I:%M %p"}, {"1/31/2024 12:00 pm": NOON}),
    (datetime, {"date_format": "%d/%m/%Y %T.%f%z"}, {"31/01/2024 13:00:00.0+0100": NOON}),
    (datetime, NEW_YORK, {
        **same(NOON, "2024-01-31 07:00:00", "2024-01-31 12:00:00Z"),
        "2025-03-09 02:30:00": Wrong("timezone="), "9999-12-31": datetime(9999, 12, 31, 5),
    }),
    (pl.Datetime("ns", "Asia/Tokyo"), {}, same(NOON, "2024-01-31 12:00", "2024-01-31 21:00+09")),
    (time, {}, {
        **same(time(17, 30), "17:30", "17:30:00", "5:30 PM"), "09:00:00.25": time(9, 0, 0, 250_000),
        **same(Wrong("time of day"), "24:00", "1730", "17:30Z", "23:59:60"),
    }),
    (time, {"date_format": {"x": "%H%M"}}, {"1730": time(17, 30)}),
]

NATIVE = [
    (int, {}, pl.Float64, {12.0: 12, 2.6: Wrong("round="), 1e30: Wrong(""), nan: Wrong("")}),
    (int, {"nulls": ["-999"]}, pl.Int32, {-999: None, 1: 1}),
    (pl.Int8, {}, pl.Int64, {1: 1, 300: Wrong("Int8")}),
    (int, {}, pl.Decimal(9, 3), {Decimal(2): 2}),
    (int, {"round": ["x"]}, pl.Float64, {2.125: 2}),
    (date, {"date_format": "excel"}, pl.Int64, {45322: DAY}),
    (int, {}, pl.Boolean, {True: Wrong("not a number")}),
    (int, {}, pl.Null, {None: None}),
    (int, {}, pl.List(pl.Int64), {(1, 2): Wrong("'[1,2]'"), None: None}),
    (float, {}, pl.Int64, {1: 1.0, 2**53 + 1: Wrong("does not fit")}),
    (float, {}, pl.Float64, {0.1: 0.1, 1e300: 1e300, inf: Wrong("not a number")}),
    (pl.Float32, {}, pl.Float64, {0.5: 0.5, 1e300: Wrong("Float32")}),
    (MONEY, {"decimal": ","}, pl.Float64, {1.1: Decimal("1.1"), 1.005: Wrong("round=")}),
    (MONEY, {}, pl.Decimal(9, 3), {Decimal("1.1"): Decimal("1.1"), Decimal("1.005"): Wrong("")}),
    (MONEY, {}, pl.Int64, {5: Decimal(5), 10**10: Wrong("does not fit")}),
    (bool, {}, pl.Int64, {1: True, 0: False, 2: Wrong("true or false")}),
    (str, {}, pl.Float64, {42.0: "42", 1.5: "1.5"}),
    (str, {}, pl.Categorical, {" a ": "a"}),
    (str, {}, pl.Binary, {b"\xff": r"\xff"}),
    (date, {}, pl.Int32, {20240131: DAY}),
    (date, {}, pl.Date, {DAY: DAY, 2**31 - 1: Wrong(""), 3_000_000: Wrong("")}),
    (date, {}, pl.Datetime("ms"), {datetime(2024, 1, 31): DAY, NOON: Wrong("midnight")}),
    (datetime, NEW_YORK, pl.Date, {DAY: datetime(2024, 1, 31, 5), 2**31 - 1: Wrong("")}),
    (datetime, NEW_YORK, pl.Datetime("us"), {NOON.replace(hour=7): NOON, 2**63 - 1: Wrong("")}),
    (datetime, NEW_YORK, pl.Datetime("ms", "Asia/Tokyo"), {NOON.replace(tzinfo=UTC): NOON}),
    (datetime, {}, pl.Datetime("ms"), {2**62: Wrong("")}),
    (datetime, {}, pl.Datetime("ns"), {1000: datetime(1970, 1, 1, 0, 0, 0, 1), 1: Wrong("round=")}),
    (time, {}, pl.Time, {time(9, 30): time(9, 30)}),
]
# fmt: on


def assert_read(run, dtype, settings, given, cases):
    values = pl.concat([pl.Series([value], dtype=given) for value in cases])
    delivered = pl.DataFrame({"id": range(len(cases)), "x": values})
    schema = {"id": pa.Column(int), "x": pa.Column(dtype, nullable=True)}
    outcome = run(schema, delivered, **settings)
    wrong = {text: words for text, words in cases.items() if isinstance(words, Wrong)}
    assert dict(zip(cases, outcome.records["x"], strict=True)) == cases | dict.fromkeys(wrong)
    faults = outcome.faults("reason", "message")
    for words, (reason, message) in zip(wrong.values(), faults, strict=True):
        assert reason == "WrongType" and words in message and " in x " in message


@pytest.mark.parametrize(("dtype", "settings", "cases"), SPELLINGS)
def test_spellings_mixed_in_one_file(run, dtype, settings, cases):
    assert_read(run, dtype, settings, pl.String, cases)


@pytest.mark.parametrize(("dtype", "settings", "cases"), SPELLINGS)
def test_each_spelling_alone_in_its_file(run, dtype, settings, cases):
    for text, value in cases.items():
        assert_read(run, dtype, settings, pl.String, {text: value})


@pytest.mark.parametrize(("dtype", "settings", "given", "cases"), NATIVE)
def test_typed_formats_lose_nothing(run, dtype, settings, given, cases):
    assert_read(run, dtype, settings, given, cases)


def test_a_time_that_came_twice_is_the_first_and_is_noted(run):
    outcome = run({"at": pa.Column(datetime)}, "at\n2024-11-03 01:30:00\n", **NEW_YORK)
    assert outcome.records["at"].to_list() == [datetime(2024, 11, 3, 5, 30)]
    assert outcome.faults("reason", "action") == [("AmbiguousTime", "note")]


def test_the_warehouses_zone_is_the_default(run):
    outcome = run({"at": pa.Column(datetime)}, "at\n2024-01-31 21:00\n", zone="Asia/Tokyo")
    assert outcome.records["at"].to_list() == [NOON]


@pytest.mark.parametrize(
    ("column", "settings", "words"),
    [
        (pa.Column(date), {"date_format": "DD/MM/YYYY"}, "needs a year and a month"),
        (pa.Column(date), {"date_format": "%d/%M/%Y"}, "the month is %m"),
        (pa.Column(date), {"date_format": "%Y-%m-%Q"}, "has %Q"),
        (pa.Column(date), {"date_format": "%F %I:%M"}, "%I and %p"),
        (pa.Column(date), {"date_format": ["%F"]}, "takes a str"),
        (pa.Column(int), {"date_format": {"x": "%F"}}, "not a date"),
        (pa.Column(int, default="many"), {}, "the default of column 'x'"),
        (pa.Column(int, parsers=Parser(abs)), {}, "parsers are not run"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(column, settings, words):
    with pytest.raises(DeclarationError, match=words):
        Source("things", pa.DataFrameSchema({"x": column}), **settings)
