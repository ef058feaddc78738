"""An inferred project reads every value as it was meant."""

import datetime as dt
import gzip
import io
from decimal import Decimal

import polars as pl
import pytest

from tests.sources.samples import workbook


def table(columns, separator=","):
    """A file of these columns, each repeated to twenty records, with `sale_id` first."""
    rows = [["sale_id", *columns]]
    rows += [[str(n), *(v[n % len(v)] for v in columns.values())] for n in range(20)]
    return "\n".join(separator.join(row) for row in rows)


def check(inferred, cases, separator=","):
    """Each case is a column's texts, and its first values as loaded; by default, the texts."""
    site = inferred({"sales.csv": table({n: case[0] for n, case in cases.items()}, separator)})
    for name, (texts, *expected) in cases.items():
        wanted = expected or [text.strip('"') for text in texts]
        rows = site.rows(f'SELECT "{name}" FROM presentation.fact_sales ORDER BY sale_id')
        found = [value for (value,) in rows[: len(wanted)]]
        assert (found, [*map(type, found)]) == (wanted, [*map(type, wanted)]), name
    return site


def test_types(inferred):
    site = check(
        inferred,
        {
            "branch": (["0042", "42"],),
            "zip": (["10001", "94110"],),
            "card_no": (["12345678901234567890123", "1"],),
            "item_code": (["12E3", "1000"],),
            "invoice_no": ([*map(str, range(19)), "C19"],),
            "country": (["NA", "NO"],),
            "sex": (["F"],),
            "dollars": (["$5", "$6.50"],),
            "grouped": (['"1,234"', "12"], 1234, 12),
            "unsure": (["03/04/2025", "05/06/2025"],),
            "short": (["31/01/25"],),
            "fine": (["2025-01-01 10:00:00.123456789"],),
            "big": (["9007199254740993"], 9007199254740993),
            "huge": (["12345678901234567890123"], Decimal("12345678901234567890123")),
            "long": (["0.12345678901234567891"], Decimal("0.12345678901234567891")),
            "amount": (["10.10", "3"], Decimal("10.10"), Decimal(3)),
            "ratio": (["0.125", "1.5e3"], 0.125, 1500.0),
            "units": (["1", "NA", ""], 1, None, None),
            "dirty": (["oops", *"1234567890123456789"], None, 1),
            "paid": (["Y", "n"], True, False),
            "ship_date": (["20250131"], dt.date(2025, 1, 31)),
            "seen": (["2025-01-31T00:00+01:00"], dt.datetime(2025, 1, 30, 23)),
            "opens": (["09:30"], dt.time(9, 30)),
            "nothing": ([""], None),
        },
    )
    assert "--date-format '%d/%m/%Y' or --date-format '%m/%d/%Y'" in site.said
    assert site.events("column_name, value") == [("dirty", "oops")]


def test_one_column_proves_how_the_others_are_written(inferred):
    cases = {
        "price": (["12,5", "1.234,56"], Decimal("12.5"), Decimal("1234.56")),
        "units": (["1.234"], 1234),
        "sold": (["31/01/2025"], dt.date(2025, 1, 31)),
        "sent": (["03/04/2025"], dt.date(2025, 4, 3)),
    }
    check(inferred, cases, ";")


@pytest.mark.parametrize(("text", "separator"), [("1.234", ";"), ('"1,234"', ",")])
def test_a_mark_that_nothing_settles(inferred, text, separator):
    assert "--decimal ','" in check(inferred, {"units": ([text, "12"],)}, separator).said


def test_awkward_headers(inferred):
    headers = [
        *("Order ID", "order_id", "x", "x", "X", "class", "select", "date", "str", "validate"),
        *("date_key", "audit_key", "_line", "2024", "%", "名前", "Größe", "a\\b", "?"),
        '"""); raise SystemExit #',
        "two\nlines",
    ]
    values = ["2025-01-01" if header == "date" else f"v{n}" for n, header in enumerate(headers)]
    head = ",".join('"' + header.replace('"', '""') + '"' for header in headers)
    site = inferred(
        {'1 "import" it\'s.csv': "\n".join([head, *[",".join(values)] * 2])}, is_tested=True
    )
    (fact,) = site.tables.values()
    columns = ", ".join(f'CAST("{name}" AS VARCHAR)' for name in fact.columns)
    assert site.rows(f"SELECT {columns} FROM presentation.{fact.table}") == [tuple(values)] * 2
    assert {"source_date_key", "class_", "名前"} < set(fact.columns)


def test_formats(inferred):
    parquet = io.BytesIO()
    pl.DataFrame({"Sale ID": [4], "amount": [Decimal("4.25")]}).write_parquet(parquet)
    site = inferred(
        {
            "sales_1.csv": "Sales report; / Exported;2025-01-01 /  / Sale ID;Amount / 1;1.50",
            "sales_2.tsv.gz": gzip.compress(b"amount\tsale_id\n2\t2\n"),
            "sales_3.jsonl": '{"sale_id": 3, "amount": 3.1}',
            "sales_4.parquet": parquet.getvalue(),
            "lists.xlsx": workbook(
                Stores=[["Our stores"], ["store_id", "city"], ["01", "Oslo"]],
                Staff=[["staff_id", "age"], [7, 40]],
            ),
            "towns.csv": "town,land\nKöln,DE\n".encode("cp1252"),
            "rivers.csv": "river,sea / Göta,Kattegat",
            "readings.csv": "A,1.5 / A,2.5",
            "manual.pdf": b"%PDF-1",
        },
        "--encoding=cp1252",
        is_tested=True,
    )
    assert site.value("SELECT sum(amount) FROM presentation.fact_sales") == Decimal("10.85")
    assert site.value("SELECT sum(column_2) FROM presentation.fact_readings") == 4
    wanted = {"store": "01", "staff": 7, "town": "Köln", "river": "Göta"}
    for name, key in wanted.items():
        column = site.tables[f"dim_{name}"].key[0]
        assert (
            site.value(f"SELECT {column} FROM presentation.dim_{name} WHERE {name}_key > 0") == key
        )
    assert "manual.pdf" in site.said


def test_what_only_the_end_of_a_large_file_shows(inferred, monkeypatch):
    monkeypatch.setattr("warehouse.sources.chunks.CHUNK_BYTES", 20_000)
    monkeypatch.setattr("warehouse.scaffold.profiling.store._BATCH", 2_500)
    lines = [f"{n},{n},{n},1" for n in range(5_000)]
    site = inferred({"sales.csv": "\n".join(["sale_id,a,b,c", *lines, "5000,007,0.5,"])})
    last = "SELECT a, b, c FROM presentation.fact_sales WHERE sale_id = 5000"
    assert site.rows(last) == [("007", 0.5, None)]
