"""A Query means what its SQL means, and a dimension has the history of what its Query joins."""

import datetime as dt

import pytest

from tests.harness import source
from warehouse import DeclarationError, Dimension, Fact, Query, Reference

ROWS = "presentation.fact_rows"
VERSIONS = "presentation.dim_customer WHERE customer_key > 0"
SALES = "presentation.fact_sales JOIN presentation.dim_customer USING (customer_key)"
JOINED = "SELECT id, name, city FROM customers JOIN addresses USING (id)"
TIMED = {"key": "id", "changed_at": "since"}


def declare_rows(site, sql, *sources, key=()):
    site.declare(facts=[Fact("rows", Query("derived", sql, sources=sources), key=key)])


def declare_customers(site, sql, *sources, type2="city"):
    customer = Dimension("customer", Query("people", sql, sources=sources), "id", type2=type2)
    sales, references = source("sales", "sale, buyer, day date"), [Reference(customer, "buyer")]
    site.declare([customer], [Fact("sales", sales, "sale", date="day", references=references)])


def addresses(**settings):
    return source("addresses", "id, city, since date", **settings)


@pytest.mark.parametrize("order", [1, -1])
def test_a_sale_stays_in_the_city_where_its_customer_lived(site, order):
    sources = [source("customers", "id, name"), addresses(**TIMED)]
    declare_customers(site, JOINED, *sources[::order])
    sales = "S1,C1,2025-02-01 / S2,C1,2025-07-01"
    site.load(customers="C1,Ann", addresses="C1,Sydney,2025-01-01", sales=sales)
    site.load(addresses="C1,Seattle,2025-06-01")
    site.expect(VERSIONS, "city valid_from valid_to \n Sydney - 06-01 \n Seattle 06-01 -")
    site.expect(SALES, "sale city \n S1 Sydney \n S2 Seattle")


def test_a_second_address_blocks_if_its_source_has_no_key(site):
    declare_customers(site, JOINED, source("customers", "id, name", key="id"), addresses())
    site.load(customers="C1,Ann", addresses="C1,Sydney,2025-01-01")
    assert "set key='id' on the source 'addresses'" in site.blocked(addresses="C1,Oslo,2025-06-01")


def test_a_joined_change_without_a_time_dates_from_its_load(site):
    declare_customers(site, JOINED, source("customers", "id, name"), addresses(key="id"))
    for month, city in [(3, "Sydney"), (6, "Seattle")]:
        site.deliver("addresses", f"C1,{city},2025-01-01")
        site.load(
            {"now": dt.datetime(2025, month, 1)}, **{"customers": "C1,Ann"} if month == 3 else {}
        )
    site.expect(VERSIONS, "city valid_from \n Sydney - \n Seattle 06-01")


def test_both_sides_change_and_part_of_the_joined_key_is_a_constant(site):
    sql = """
        SELECT c.id, c.since, tier, city FROM customers c
        LEFT JOIN addresses a ON a.id = c.id AND a.kind = 'home'
    """
    kinds = source(
        "addresses", "id, kind, city, since date", key=["id", "kind"], changed_at="since"
    )
    declare_customers(
        site, sql, source("customers", "id, tier, since date", **TIMED), kinds, type2="all"
    )
    site.load(
        customers="C1,basic,2025-03-01 / C1,gold,2025-05-01",
        addresses="C1,home,Lima,2025-01-01 / C1,home,Oslo,2025-02-01 / C1,work,Rome,2025-04-01"
        " / C1,home,Bern,2025-06-01",
    )
    site.expect(
        VERSIONS,
        """
        tier   city  valid_from
        basic  Oslo  -
        gold   Oslo  05-01
        gold   Bern  06-01
        """,
    )


def test_history_is_followed_through_another_query(site):
    cities = Query("cities", "SELECT id, upper(city) AS city FROM addresses", [addresses(**TIMED)])
    declare_customers(
        site, JOINED.replace("addresses", "cities"), source("customers", "id, name"), cities
    )
    site.load(customers="C1,Ann", addresses="C1,Oslo,2025-01-01 / C1,Rome,2025-06-01")
    site.expect(VERSIONS, "city valid_from \n OSLO - \n ROME 06-01")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT c.id, city FROM customers c JOIN addresses a ON a.city = c.name",
        "SELECT id, city FROM customers FULL JOIN addresses USING (id)",
        "SELECT id, max(city) AS city FROM customers JOIN addresses USING (id) GROUP BY id",
        "SELECT id, (SELECT max(city) FROM addresses) AS city FROM customers",
    ],
)
def test_history_that_cannot_be_followed_is_refused(site, sql):
    sources = source("customers", "id, name"), addresses(**TIMED)
    with pytest.raises(DeclarationError, match="type 2 column 'city' comes from the source 'addr"):
        declare_customers(site, sql, *sources)
    declare_customers(site, sql, *sources, type2=())


@pytest.mark.parametrize("order", [1, -1])
def test_a_sum_of_events_does_not_depend_on_the_order_of_declarations(site, order):
    fills = source("fills", "trade, fill, qty int", key=[])
    sql = (
        "SELECT trade, (SELECT sum(qty) FROM fills f WHERE f.trade = t.trade) AS qty FROM trades t"
    )
    facts = [
        Fact("rows", Query("filled", sql, [source("trades", "trade"), fills]), key="trade"),
        Fact("last", Query("last_fill", "SELECT * FROM fills", [fills]), key="trade"),
    ]
    site.declare(facts=facts[::order])
    site.load(trades="1", fills="1,1,100")
    site.load(fills="1,2,5")
    site.expect(ROWS, "trade qty \n 1 105")


def test_a_subquery_sees_only_the_records_that_a_fact_has_as_current(site):
    payments = source("payments", "id, amount int, status")
    sql = """
        SELECT bill, (SELECT sum(amount) FROM payments) AS paid,
               EXISTS (SELECT 1 FROM payments WHERE status = 'failed') AS has_failed
        FROM bills
    """
    bills = Query("paid", sql, [source("bills", "bill"), payments])
    site.declare(facts=[Fact("rows", bills, key="bill"), Fact("payments", payments, key="id")])
    site.load(bills="B1", payments="p1,10,failed")
    site.load(payments="p1,100,ok")
    site.expect(ROWS, "paid has_failed \n 100 no")


def test_a_record_that_where_drops_deletes_its_row_once_the_source_has_a_key(site):
    sql = "SELECT * FROM orders WHERE status <> 'cancelled'"
    declare_rows(site, sql, source("orders", "id, status"), key="id")
    site.load(orders="o1,open / o2,open / o3,open")
    assert "set key= on the source 'orders'" in site.blocked(orders="o1,cancelled")
    declare_rows(site, sql, source("orders", "id, status", key="id"), key="id")
    assert site.load().counts["fact_rows"].deleted == 1
    site.expect(ROWS, "id \n o2 \n o3")


def test_a_row_that_a_joined_change_filters_out_is_counted(site):
    sql = "SELECT line FROM lines JOIN orders USING (id) WHERE status <> 'cancelled'"
    sources = source("lines", "line, id"), source("orders", "id, status", key="id")
    declare_rows(site, sql, *sources, key="line")
    site.load(lines="L1,o1 / L2,o2 / L3,o2", orders="o1,open / o2,open")
    assert site.load(orders="o1,cancelled").counts["fact_rows"].deleted == 1


def test_a_grouped_join_blocks_on_a_later_record_that_may_be_a_correction(site):
    sql = "SELECT city, sum(qty) AS qty FROM lines JOIN orders USING (id) GROUP BY city"
    declare_rows(
        site, sql, source("lines", "id, qty int"), source("orders", "id, city"), key="city"
    )
    site.load(lines="o1,1 / o1,2", orders="o1,Oslo")
    assert "orders/3.csv line 2: Query 'derived': A join finds" in site.blocked(orders="o1,Rome")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id, CAST(v AS INT) AS n FROM feed JOIN status USING (st) WHERE kind = 'CMP'",
        """WITH c AS (SELECT id, st, CAST(v AS INT) AS n FROM feed WHERE kind = 'CMP')
           SELECT id, n FROM c JOIN status USING (st) WHERE n > 0""",
        """WITH c AS (SELECT id, CAST(v AS INT) AS n FROM feed WHERE kind = 'CMP')
           SELECT id, n FROM c JOIN status ON code = n""",
        "SELECT id, code AS n FROM feed JOIN status ON code = CAST(v AS INT) WHERE kind = 'CMP'",
        "SELECT id, 7 AS n FROM feed WHERE CAST(v AS INT) > 0 AND kind = 'CMP'",
        """WITH c AS (SELECT id, CAST(v AS INT) AS n FROM feed WHERE lower(kind) LIKE 'c%p')
           SELECT id, sum(n) AS n FROM c WHERE n = 7 GROUP BY id""",
    ],
)
def test_records_of_another_kind_neither_wait_nor_fail(site, sql):
    sources = source("feed", "id, kind, st, v", key=[]), source("status", "st, code int", key="st")
    declare_rows(site, sql, *sources, key="id")
    site.load(feed="1,CMP,A,7 / 2,SEC,Z,text / 3,SEC,A,text", status="A,7")
    site.expect(ROWS, "id n \n 1 7")
    assert site.rows("SELECT * FROM quality.suspense") == site.events() == []


@pytest.mark.parametrize(
    ("sql", "place"),
    [
        ("SELECT id, CAST(v AS INT) AS n FROM lines JOIN heads USING (inv)", "heads/2.csv line 3"),
        ("SELECT inv AS id, sum(CAST(v AS INT)) AS n FROM heads GROUP BY 1", "heads/2.csv line 3"),
        ("SELECT id, qty * qty AS n FROM lines JOIN heads USING (inv)", "lines/1.csv line 4"),
    ],
)
def test_a_value_that_makes_the_sql_fail_is_named_by_file_and_line(site, sql, place):
    sources = source("lines", "id, inv, qty int"), source("heads", "inv, v", key="inv")
    declare_rows(site, sql, *sources, key="id")
    site.deliver("lines", "L1,I1,1 / L2,I2,2 / L3,I3,9000000000")
    site.deliver("heads", "I1,1 / I2,two / I3,3")
    assert site.attempt().reasons[0].startswith(f"{place}: Query 'derived': ")


def test_a_cross_join_may_make_any_number_of_rows_of_a_record(site):
    days = source("days", "day int", key="day")
    declare_rows(site, "SELECT * FROM shops, days", source("shops", "shop"), days)
    site.load(shops="A", days=[str(day) for day in range(1100)])
    assert site.value(f"SELECT count(*) FROM {ROWS}") == 1100


def test_a_mixed_file_may_have_the_kind_in_its_key(site):
    feed = source("feed", "kind, id, city, since date", key=["kind", "id"], changed_at="since")
    declare_customers(site, "SELECT id, city, since FROM feed WHERE kind = 'customer'", feed)
    site.load(feed="customer,1,Oslo,2025-01-01 / shop,1,Lima,2025-02-01")
    site.load(feed="customer,1,Rome,2025-03-01")
    site.expect(VERSIONS, "city valid_from is_deleted \n Oslo - no \n Rome 03-01 no")


def test_a_rewritten_record_that_joins_another_history_is_no_repeat(site):
    customers = source("customers", "id, home", rewritten="replace")
    sql = "SELECT c.id, city FROM customers c JOIN addresses a ON a.id = home"
    declare_customers(site, sql, customers, addresses(**TIMED))
    homes = "H1,Oslo,2025-01-01 / H2,Oslo,2025-01-01 / H2,Rome,2025-02-01"
    site.load({"now": dt.datetime(2025, 3, 1)}, customers="C1,H1", addresses=homes)
    site.deliver("customers", "C1,H2", "1.csv")
    site.load({"now": dt.datetime(2025, 4, 1)})
    site.expect(VERSIONS, "city valid_from \n Oslo - \n Rome 04-01")


def test_a_unique_column_may_repeat_in_the_rows_that_its_record_makes(site):
    sources = source("orders", "id text!"), source("lines", "line, id", key="line")
    declare_rows(site, "SELECT * FROM orders LEFT JOIN lines USING (id)", *sources)
    site.load(orders="o1", lines="L1,o1 / L2,o1")
    site.expect(ROWS, "id line \n o1 L1 \n o1 L2")


def test_a_member_is_deleted_while_its_latest_record_waits_for_a_join(site):
    customers = source("customers", "id, home, since date", **TIMED)
    sql = "SELECT c.id, c.since, city FROM customers c JOIN addresses a ON a.id = home"
    declare_customers(site, sql, customers, addresses(**TIMED))
    site.load(customers="C1,H1,2025-01-01 / C1,H2,2025-03-01", addresses="H1,Oslo,2025-01-01")
    site.expect(VERSIONS, "city valid_from is_deleted \n Oslo - no \n Oslo 03-01 yes")
    site.expect("quality.suspense", "source_line \n 3")
    site.load(addresses="H2,Rome,2025-04-01")
    site.expect(VERSIONS, "city valid_from is_deleted \n Oslo - no \n Rome 03-01 no")
    site.expect("quality.suspense", "source_line")


def test_a_member_that_begins_deleted_and_is_then_left_out_keeps_one_version(site):
    customers = source("customers", "id, city, since date, op", deleted_when={"op": "D"}, **TIMED)
    sql = "SELECT id, upper(city) AS city, since FROM customers WHERE city <> 'X'"
    declare_customers(site, sql, customers)
    site.load(customers="C1,Oslo,2025-01-01,D / C1,X,2025-02-01,U")
    site.expect(VERSIONS, "valid_from valid_to is_deleted \n - - yes")
