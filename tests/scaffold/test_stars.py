"""The keys, references, dimensions and facts that are inferred."""

import subprocess
import sys
from pathlib import Path

import pytest

RETAIL = {
    "customers.csv": "Customer ID,City,Tier,Updated At / 007,Oslo,gold,2025-01-01 09:00"
    " / 007,Rome,gold,2025-02-01 09:00 / 12,Lima,basic,2025-01-01 09:00",
    "products.csv": "sku,name,price,category_id,launched / A1,Pen,1.50,1,2020-01-01"
    " / B2,Ink,7.00,2,2021-01-01",
    "categories.csv": "id,name / 1,Tools / 2,Supplies",
    "stores.csv": "id,name / 1,North / 2,South",
    "orders_2025-01.csv": "order_id,customer_id,store_id,order_date,ship_date"
    " / 1,007,1,2025-01-05,",
    "orders_2025-02.csv": "order_id,customer_id,store_id,order_date,ship_date"
    " / 2,007,2,2025-02-05,2025-02-06 / 3,12,2,2025-02-06,2025-02-08",
    "order_lines.csv": "order_id,line_no,sku,qty,amount / 1,1,A1,2,3.00 / 1,2,B2,1,7.00"
    " / 2,1,A1,1,1.50 / 3,1,B2,3,21.00",
}


def references(table):
    return {r.role: (r.dimension.name, *r.column) for r in table.references}


def test_headers_and_lines(inferred):
    site = inferred(RETAIL, is_tested=True)
    assert set(site.tables) == {
        *("dim_customer", "dim_product", "dim_category", "dim_store"),
        *("fact_orders", "fact_order_lines"),
    }
    customer, lines = site.tables["dim_customer"], site.tables["fact_order_lines"]
    assert (customer.changed_at, customer.type2) == ("updated_at", ("city",))
    assert (lines.key, lines.date) == (("order_id", "line_no"), "order_date")
    assert site.tables["fact_orders"].dates == {"ship": "ship_date"}
    assert references(site.tables["dim_product"]) == {"category": ("category", "category_id")}
    site.expect(
        "(SELECT city, sum(amount) AS total FROM presentation.fact_order_lines"
        " JOIN presentation.dim_customer USING (customer_key) GROUP BY 1)",
        "city total \n Oslo 10 \n Rome 1.5 \n Lima 21",
    )
    for check in (["format", "--diff"], ["check", "--select=E,F,I"]):
        options = ["--isolated", "--no-cache", "--line-length=100", "--exclude=*.md"]
        options += ["--config=lint.isort.known-first-party=['assets', 'checks', 'warehouse']"]
        subprocess.run([sys.executable, "-m", "ruff", *check, *options], cwd=site.root, check=True)


def test_the_sample_s_own_files(inferred):
    landing = Path(__file__).parents[2] / "landing"
    files = {f"{p.parent.name}/{p.name}": p.read_bytes() for p in landing.glob("*/*")}
    site = inferred(files, rejected=1)
    assert "Lines that a load will reject: 1." in site.said
    assert site.tables["dim_patient"].changed_at == "updated_at"
    claims = site.tables["fact_claims"]
    assert claims.date == "service_date"
    assert "claim_id is missing or repeated in 1 " in site.said
    assert set(references(claims)) == {"patient", "provider"}
    assert claims.rules


@pytest.mark.parametrize(("month", "key", "rows"), [("01", ("id",), 2), ("02", (), 4)])
def test_numbers_that_start_again_in_each_file_are_no_key(inferred, month, key, rows):
    site = inferred(
        {
            "sales_1.csv": "id,day,amount / 1,2025-01-01,5 / 2,2025-01-02,6",
            "sales_2.csv": f"id,day,amount / 1,2025-{month}-01,7 / 2,2025-{month}-02,8",
        }
    )
    assert site.tables["fact_sales"].key == key
    assert site.value("SELECT count(*) FROM presentation.fact_sales") == rows


def test_it_says_when_files_of_different_names_become_one_source(inferred):
    site = inferred({"buyers.csv": "id,email / 1,a@b.c", "sellers.csv": "id,email / 2,d@e.f"})
    assert "buyers.csv and sellers.csv have the same columns" in site.said


def test_a_private_file_lands_private(inferred, exports):
    (exports({"staff.csv": "id,email / 1,a@b.c"}) / "staff.csv").chmod(0o600)
    landed = inferred({}).project.landing / "staff" / "staff.csv"
    assert landed.stat().st_mode & 0o777 == 0o600


def test_a_flat_export_gives_up_its_dimensions(inferred):
    site = inferred(
        {
            "sales.csv": "day,customer_id,customer_name,customer_key,amount / 2025-01-01,1,Ann,a,5"
            " / 2025-01-01,1,Ann,b,5 / 2025-01-02,2,Bo,c,6 / 2025-01-02,,,d,7"
        }
    )
    site.expect(
        "presentation.fact_sales JOIN presentation.dim_customer AS c USING (customer_key)",
        "amount c.customer_id \n 5 1 \n 5 1 \n 6 2 \n 7 .",
    )


def test_names_that_the_warehouse_needs(inferred):
    site = inferred(
        {
            "date.csv": "date,holiday / 2025-01-01,yes / 2025-01-02,no",
            "staff.csv": "staff_key,manager_id,valid_from,is_current / 1,,2025-01-01,x"
            " / 2,1,2025-01-01,x / A3,1,2025-01-01,x",
            "facts.csv": "date,staff_key,hours / 2025-01-01,1,8 / 2025-01-01,1,8 / 2025-01-02,2,4",
        }
    )
    assert references(site.tables["dim_staff"]) == {"manager": ("staff", "manager_id")}
    assert references(site.tables["fact_facts_2"]) == {
        "calendar": ("calendar", "date"),
        "staff": ("staff", "source_staff_key"),
    }
    assert not site.value("SELECT count(*) FROM presentation.dim_staff WHERE is_placeholder")


def test_a_key_of_two_columns(inferred):
    site = inferred(
        {
            "shelves.csv": "shop_id,rack_id,place / 1,1,a / 1,2,b / 2,1,c",
            "counts.csv": "shop_id,rack_id,units / 1,1,5 / 1,1,5 / 2,1,6",
        }
    )
    assert [r.column for r in site.tables["fact_counts"].references] == [("shop_id", "rack_id")]


def test_a_repeated_key_costs_no_record(inferred):
    rows = [*(f"{n},x" for n in range(12)), "0,y"]
    site = inferred(
        {
            "users.csv": " / ".join(["user_id,name", *rows]),
            "sales.csv": " / ".join(["sale_id,note", *rows]),
            "empty.csv": "a,b",
        }
    )
    assert site.rows("SELECT name FROM presentation.dim_user WHERE user_id = 0") == [("y",)]
    assert site.value("SELECT count(*) FROM presentation.fact_users") == 13
    assert site.value("SELECT count(*) FROM presentation.fact_sales") == 13
