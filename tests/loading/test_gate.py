"""Screens decide a record's fate, and the gate a batch's."""

import datetime as dt

import pandera.polars as pa
import pytest

from tests.harness import source
from warehouse import Audit, Bridge, Dimension, Fact, Mart, Reference, Source
from warehouse.pipeline.load import Load
from warehouse.problems import Problem
from warehouse.quality.batch import Options

SCHEMA = pa.DataFrameSchema({"sale": pa.Column(str), "amount": pa.Column(int, pa.Check.ge(0))})


def declare(site, star=None, **settings):
    fact = Fact("sales", Source("sales", SCHEMA, **settings), key="sale")
    site.declare(facts=[fact], **star or {})


def test_s1_each_bad_value_is_one_event_on_its_line(site):
    declare(site, error_limit=None, system="tills")
    site.load(sales="A,4 / B,four / C, / D,-2")
    site.expect(
        "quality.error",
        """
        source_system  target_table  source_record_id  source_line  error_reason  severity
        tills          fact_sales    B                 3            WrongType     Fatal
        tills          fact_sales    C                 4            Missing       Fatal
        tills          fact_sales    D                 5            Invalid       Fatal
    """,
    )


def test_s5_two_bad_columns_are_one_event_with_two_details(site):
    patients = source("patients", "id, born date, visits int", on_error={"born": "flag"})
    site.declare([Dimension("patient", patients, key="id")])
    site.load(patients="P1,,many")
    assert site.rows("SELECT severity, action FROM quality.error_event") == [("Fatal", "reject")]
    assert site.events("column_name, error_reason") == [
        ("born", "Missing"),
        ("visits", "WrongType"),
    ]


@pytest.mark.parametrize(
    ("action", "audit"), [("note", (False, "Informational")), ("flag", (True, "Warning"))]
)
def test_a_noted_or_flagged_record_loads_with_its_audit(site, action, audit):
    declare(site, on_error={"amount": action})
    site.load(sales="A,4 / B,four")
    assert site.rows(
        """
        SELECT amount, is_flagged, severity, screens
        FROM presentation.fact_sales JOIN presentation.dim_audit USING (audit_key) ORDER BY sale
        """
    ) == [(4, False, "None", None), (None, *audit, "sales.schema")]


@pytest.mark.parametrize(
    ("limit", "bad", "good", "is_blocked"),
    [
        ("default", 1, 1, False),
        ("default", 2, 1, True),
        ("default", 10, 20, False),
        ("default", 11, 208, True),
        ("default", 11, 209, False),
        (0, 1, 99, True),
        (2, 2, 0, False),
        (0.1, 1, 9, False),
        (0.1, 2, 9, True),
    ],
)
def test_the_error_limit_judges_each_file(site, limit, bad, good, is_blocked):
    declare(site, error_limit=limit)
    site.deliver("sales", [f"other{n},1" for n in range(500)])
    site.deliver("sales", [f"bad{n},x" for n in range(bad)] + [f"good{n},1" for n in range(good)])
    assert (site.attempt().status == "blocked") == is_blocked


def test_a_blocked_batch_keeps_its_events_once_and_its_files_pending(site):
    declare(site, on_error={"amount": "halt"})
    site.load(sales="A,1")
    assert "sales/2.csv line 3" in site.blocked(sales="B,2 / C,-3")
    site.blocked()
    assert site.rows("SELECT status FROM quality.batch ORDER BY batch_id") == [
        ("published",),
        ("blocked",),
    ]
    site.blocked(sales="D,4")
    assert site.events() == [(3, "Invalid")]
    site.deliver("sales", "B,2 / C,3", "2.csv")
    site.load()
    assert site.value("SELECT sum(amount) FROM presentation.fact_sales") == 10


def test_an_unreadable_file_blocks_for_good_until_it_is_withdrawn(site):
    declare(site)
    site.deliver("sales", "A,1")
    (path := site.deliver("sales", "")).write_text("sale\nB\n")
    assert "amount" in site.blocked()
    assert site.attempt(accept="please").status == "blocked"
    path.unlink()
    assert site.load().counts["fact_sales"].loaded == 1


def test_a_dry_run_keeps_nothing(site):
    declare(site)
    site.deliver("sales", "A,1")
    assert site.attempt(dry_run=True).counts["fact_sales"].loaded == 1
    assert site.snapshot("presentation", "quality") == {}


def test_marts_are_built_before_audits_and_published_with_the_star(site):
    total = Mart("total", "SELECT sum(amount) AS total FROM fact_sales;")
    declare(
        site,
        {
            "marts": [total],
            "audits": [Audit("small", "SELECT total FROM mart_total WHERE total > 9")],
        },
    )
    site.load(sales="A,4")
    assert "audit.small" in site.blocked(sales="B,6")
    site.load({"accept": "a good day"})
    assert site.value("SELECT total FROM presentation.mart_total") == 10
    assert site.events("source_record_id, error_reason") == [("10", "AuditFailed")]


def test_a_mart_that_fails_on_the_data_blocks_the_batch(site):
    declare(site, {"marts": [Mart("numbers", "SELECT CAST(sale AS INTEGER) AS n FROM fact_sales")]})
    assert "Mart 'numbers'" in site.blocked(sales="A,4")


def test_nothing_is_published_without_the_gate(site):
    declare(site, {"audits": [Audit("none", "SELECT sale FROM fact_sales")]})
    site.deliver("sales", "A,1")
    with Load(site.star, site.project, site.engine, Options()) as load:
        load.begin()
        load.steps.place(site.star.facts[0])
        with pytest.raises(Problem, match="blocked"):
            load.publish()
    assert site.snapshot() == {}


def copy_of(table, condition, **changes):
    def corrupt(batch):
        columns = {column: f'"{column}"' for column in batch.state.layouts[f"presentation.{table}"]}
        batch.add(
            f"presentation.{table}", columns | changes, f"presentation.{table} WHERE {condition}"
        )

    return corrupt


def loss_of(table, condition):
    return lambda batch: batch.retire(f"presentation.{table}", condition, "corrupted")


def miscount(batch):
    batch.counts["fact_sales"].loaded -= 1


CORRUPTIONS = {
    "is the key of several rows": copy_of("fact_sales", "sale = 'S1'", _batch="2"),
    "is the customer_key of several rows": copy_of(
        "dim_customer", "city = 'Lima'", id="'C7'", email="'z'"
    ),
    "has several current versions": copy_of("dim_customer", "city = 'Lima'", customer_key="99"),
    "has versions that do not adjoin": loss_of("dim_customer", "city = 'Rome'"),
    "or none that is current": loss_of("dim_customer", "city = 'Lima'"),
    "in email stands for different rows": copy_of(
        "dim_customer", "id = 'C2'", id="'C7'", customer_key="99", _batch="2"
    ),
    "fact_sales: '2' in customer_key": loss_of("dim_customer", "id = 'C2'"),
    "fact_sales: '99' in audit_key": copy_of(
        "fact_sales", "sale = 'S2'", sale="'S9'", audit_key="99"
    ),
    "dim_customer: '1' in region_key": loss_of("dim_region", "region_key = 1"),
    "bridge_shares: '2' in customer_key": loss_of("dim_customer", "id = 'C2'"),
    "does not sum to 1": loss_of("bridge_shares", "customer = 'C2'"),
    "1 records were read, but 0 are accounted for": miscount,
    "its changes add up to": lambda batch: batch.session.remove(
        "presentation.fact_sales", "sale = 'S1'"
    ),
}


@pytest.mark.parametrize("complaint", CORRUPTIONS)
def test_a_corrupted_star_is_blocked_even_when_accepted(site, complaint):
    region = Dimension("region", source("regions", "region"), key="region")
    customers = source("customers", "id, city, email text!, region, at date")
    customer = Dimension(
        "customer",
        customers,
        key="id",
        changed_at="at",
        type2=["city"],
        references=[Reference(region, "region")],
    )
    references = [Reference(customer, "customer")]
    sales = Fact(
        "sales",
        source("sales", "sale, customer, day date"),
        key="sale",
        date="day",
        references=references,
    )
    shares = Bridge(
        "shares",
        source("shares", "sale, customer, share float"),
        references=references,
        weight="share",
    )
    site.declare([region, customer], [sales], bridges=[shares])
    site.load(
        regions="R",
        customers="C1,Oslo,a,R,2025-01-01 / C2,Bern,b,R,2025-01-01",
        sales="S1,C2,2025-01-05",
        shares="S1,C1,0.5 / S1,C2,0.5",
    )
    before = site.snapshot()
    site.deliver("customers", "C1,Rome,c,R,2025-02-01 / C1,Lima,a,R,2025-03-01")
    site.deliver("sales", "S2,C1,2025-01-06")
    with Load(site.star, site.project, site.engine, Options(accept="whatever")) as load:
        batch = load.begin()
        for table in site.star.tables:
            load.steps.place(table)
        CORRUPTIONS[complaint](batch)
        assert complaint in "\n".join(load.run().reasons)
    assert site.snapshot() == before


def test_a_record_made_while_a_load_waits_its_turn_is_not_in_the_future(site):
    site.declare(facts=[Fact("sales", source("sales", "sold time", not_future=["sold"]))])
    with Load(site.star, site.project, site.engine, Options()) as load:
        site.deliver("sales", dt.datetime.now(dt.UTC).isoformat())
        assert load.run().counts["fact_sales"].loaded == 1
