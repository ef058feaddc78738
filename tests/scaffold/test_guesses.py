"""No guess loses a record, whether of the files that init sees or of the next one."""

import datetime as dt
from decimal import Decimal
from itertools import product

from tests.sources.samples import workbook


def counts(site):
    """How many rows each table has, apart from a dimension's unknown members."""
    found = {}
    for name, table in site.tables.items():
        real = f"WHERE {table.name}_key > 0" * name.startswith("dim_")
        found[name] = site.value(f"SELECT count(*) FROM presentation.{name} {real}")
    return found


def land(site, **files):
    for source, text in files.items():
        (site.project.landing / source / "next.csv").write_text(text.replace(" / ", "\n") + "\n")
    site.load()
    assert site.value("SELECT count(*) FROM quality.quarantine") == 0


def test_a_first_line_that_may_be_a_record_is_one(inferred):
    site = inferred(
        {
            "goods.txt": "AA|Misc. Goods|FN / AB|Farm Tools|FN / AC|Paper|GH / BA|Used Cars|KL"
            " / BB|Raw Wool|FN",
            "pairs.csv": "apple,red / pear,green / plum,blue",
            "people.csv": "Ann Lee,ann@example.org,Oslo / Bo Chan,bo@example.org,Rome",
            "single.csv": "S1,2025-01-01,10.50",
            "words.txt": "north / south / east",
            "days.xlsx": workbook(Sheet1=[[dt.date(2025, 1, day) for day in (1, 2, 3)]]),
            "scores.xlsx": workbook(Sheet1=[["Ann", 3], ["Bo", 4]]),
        }
    )
    expected = {"goods": 5, "pairs": 3, "people": 2, "single": 1, "words": 3, "days": 1}
    assert counts(site) == {f"fact_{name}": n for name, n in (expected | {"scores": 2}).items()}
    assert "run init again with --header" in site.said


def test_an_option_says_that_there_is_a_header(inferred):
    site = inferred({"pairs.csv": "fruit,shade / pear,green / plum,blue"}, "--header")
    site.expect("presentation.fact_pairs", "fruit shade \n pear green \n plum blue")


def test_an_option_says_that_there_is_no_header(inferred):
    site = inferred({"labels.csv": "Name,Type / Size,Kind"}, "--no-header")
    assert counts(site) == {"fact_labels": 2}


def test_notes_around_a_table_are_no_records(inferred):
    rows = [[f"O{n}", f"2025-01-{n:02}", n * 10] for n in range(1, 13)]
    above = [["Quarterly figures"], ["Prepared by:", "Finance"], ["Not yet audited"], []]
    below = [[], ["Source: ERP"], ["Amounts are in euros"], ["Printed on 1 February"]]

    def table(key):
        return [[key, "day", "amount"], *rows]

    def text(lines):
        return "\n".join(",".join(map(str, line)) for line in lines)

    site = inferred(
        {
            "orders.xlsx": workbook(Sheet1=table("order_id") + below),
            "sales.xlsx": workbook(Sheet1=above + table("sale_id") + below),
            "trades.csv": text(above + table("trade_id") + below),
            "returns.xlsx": workbook(Sheet1=[*table("return_id"), [], ["All amounts in euros"]]),
            "book.xlsx": workbook(About=below, Refunds=above + table("refund_id")),
        }
    )
    assert all(table.key for table in site.tables.values())
    assert counts(site) == {
        f"fact_{n}": 12 for n in ("orders", "sales", "trades", "refunds", "returns")
    }


BANK = "03.03.25;REWE;-337,49;EUR / 04.03.25;Rent;-12,5;EUR / 05.03.25;Salary;2.100,00;EUR"


def test_a_few_distinct_values_make_no_key(inferred):
    site = inferred(
        {
            "bank.csv": BANK,
            "konto.csv": f"Buchungstag;Empfänger;Betrag;Währung / {BANK}",
            "tips.csv": "name,amount / Ann,5 / Bo,6 / Cy,7",
            "visits.csv": "customer_id,day / 1,2025-01-01 / 2,2025-01-02 / 3,2025-01-03",
            "readings.csv": "id,level / 1,5.5 / 2,6.5 / 3,7.5",
            "weather.csv": "day,city,rain / 2025-01-01,Oslo,1 / 2025-01-02,Oslo,2",
        }
    )
    before = counts(site)
    payments = "06.03.25;REWE;-1,00;EUR / 06.03.25;REWE;-2,00;EUR"
    land(
        site,
        bank=payments,
        konto=f"Buchungstag;Empfänger;Betrag;Währung / {payments}",
        tips="name,amount / Ann,8 / Ann,9",
        visits="customer_id,day / 1,2025-02-01 / 1,2025-02-01",
        readings="id,level / 1,8.5 / 2,9.5",
        weather="day,city,rain / 2025-01-02,Rome,0 / 2025-01-02,Lima,0",
    )
    assert counts(site) == {name: rows + 2 for name, rows in before.items()}
    amounts = site.rows("SELECT column_3 FROM presentation.fact_bank ORDER BY 1 LIMIT 2")
    assert amounts == [(Decimal("-337.49"),), (Decimal("-12.5"),)]
    assert "run init again with --date-format '%d.%m.%y'" in site.said


def test_a_column_that_happens_to_be_unique_makes_no_dimension(inferred):
    site = inferred(
        {
            "orders.csv": "order_id,customer_id,day / 1,1,2025-01-01 / 2,2,2025-01-02",
            "reviews.csv": "customer_id,opinion / 1,good / 2,bad",
            "stock.csv": "sku,qty / A,1 / B,2",
            "scans.csv": " / ".join(["badge,door", *(f"B{n},d{n % 3}" for n in range(25))]),
            "logins.csv": " / ".join(["user_id,host", *(f"{n + 9},h{n}" for n in range(25))]),
        }
    )
    keys = {name: table.key for name, table in site.tables.items() if table.key}
    assert keys == {"fact_orders": ("order_id",)}


def test_the_advice_to_give_a_date_format_works(inferred):
    site = inferred({"bank.csv": BANK}, "--date-format", "%d.%m.%y", is_tested=True)
    assert site.value("SELECT min(date_key) FROM presentation.fact_bank") == 20250303


def test_a_value_of_another_type_in_the_next_file_is_flagged_and_its_record_kept(inferred):
    header = "sale_id,day,units,note"
    site = inferred({"sales.csv": f"{header} / S1,2025-01-01,1,a / S2,2025-01-02,2,b"})
    land(site, sales=f"{header} / S3,soon,1,c / S4,2025-01-03,many,d / S5,2025-01-03,1,")
    assert counts(site) == {"fact_sales": 5}
    assert site.events("column_name") == [("day",), ("units",), ("note",)]


def test_people_with_a_hire_date_are_a_dimension(inferred):
    site = inferred(
        {
            "employees.csv": "employee_id,name,hire_date,salary,reports_to"
            " / 1,Ann,2020-01-01,90, / 2,Bo,2021-02-01,70,1 / 3,Cy,2022-03-01,60,2",
            "customers.csv": "customer_id,name,support_rep_id / 1,Acme,3 / 2,Brio,3 / 3,Coda,2",
            "agents.csv": "id,name,start_date,manager_id / 7,Di,2020-01-01,0 / 8,Ed,2021-01-01,7"
            " / 9,Fay,2021-01-02,7",
        },
        is_tested=True,
    )
    assert counts(site) == {"dim_employee": 3, "dim_customer": 3, "dim_agent": 3}
    assert [r.dimension.name for r in site.tables["dim_customer"].references] == ["employee"]
    assert site.events() == []


def test_a_list_is_keyed_by_its_code_wherever_that_stands(inferred):
    codes = ["".join(letters) for letters in product("ABCDEF", repeat=3)][:200]
    countries = [
        f"{n // 2 + 1},{code},{n + 4},{n % 5},Region {n % 5},Land {code.title()}"
        for n, code in enumerate(codes)
    ]
    airports = [f"Field {code.title()},{n % 7},{code}" for n, code in enumerate(codes[:30])]
    site = inferred(
        {
            "countries.csv": " / ".join(["Dial,ISO3,M49,Region Code,Region Name,Name", *countries]),
            "airports.csv": " / ".join(["name,runways,iata", *airports]),
        }
    )
    keys = {name: table.key for name, table in site.tables.items()}
    assert keys == {"dim_country": ("iso3",), "dim_airport": ("iata",)}


def test_day_first_dates_in_the_names_of_files_give_their_order(inferred):
    site = inferred(
        {
            "stores_31-01-2025.csv": "store_id,city / 1,Oslo",
            "stores_01-02-2025.csv": "store_id,city / 1,Rome",
            "users_03-04-2025.csv": "user_id,name / 1,Ann",
            "users_04-03-2025.csv": "user_id,name / 1,Ann",
        },
        is_tested=True,
    )
    assert site.rows("SELECT city FROM presentation.members_store WHERE store_id = 1") == [
        ("Rome",)
    ]
    assert "until the source has order='%d-%m-%Y' or order='%m-%d-%Y'" in site.said
