"""Queries: joins, unions and derived columns between screening and loading."""

import pytest

from tests.harness import source
from warehouse import DeclarationError, Dimension, Fact, Query, Reference

LINES = "presentation.fact_lines JOIN presentation.dim_customer USING (customer_key)"
ROWS = "presentation.fact_rows"


def invoice_sources(**settings):
    return [
        source("lines", "line, invoice, amount int", **settings),
        source("invoices", "invoice, customer, day date", key="invoice", **settings),
    ]


def declare_invoices(site, join="JOIN", where="", **settings):
    query = Query(
        "invoice_lines",
        f"SELECT l.*, i.customer, i.day FROM lines l {join} invoices i USING (invoice) {where}",
        sources=invoice_sources(**settings),
    )
    customer = Dimension("customer", source("customers", "id, city"), key="id")
    references = [Reference(customer, "customer")]
    site.declare([customer], [Fact("lines", query, key="line", date="day", references=references)])


def declare_rows(site, sql, *sources, key=()):
    site.declare(facts=[Fact("rows", Query("derived", sql, sources=sources), key=key)])


def waiting(site, table):
    return site.rows(f"SELECT source, source_file, source_line FROM quality.{table} ORDER BY 2, 3")


def test_f10_lines_wait_for_the_invoice_of_an_inner_join(site):
    declare_invoices(site)
    outcome = site.load(lines="L1,I1,10 / L2,I2,20", invoices="I1,C1,2025-03-01")
    assert (outcome.counts["fact_lines"].loaded, outcome.counts["fact_lines"].suspended) == (1, 1)
    assert waiting(site, "suspense") == [("lines", "1.csv", 3)]
    site.load(invoices="I2,C2,2025-03-02")
    site.expect(
        LINES,
        """
        line  amount  id  date_key
        L1    10      C1  20250301
        L2    20      C2  20250302
        """,
    )
    assert waiting(site, "suspense") == []


def test_f10_lines_of_a_left_join_get_their_invoice_when_it_comes(site):
    declare_invoices(site, "LEFT JOIN")
    site.load(lines="L1,I1,10 / L2,I1,20")
    site.expect(LINES, "line customer_key date_key \n L1 -1 -1 \n L2 -1 -1")
    site.load(invoices="I1,C1,2025-03-01")
    site.expect(LINES, "line id date_key \n L1 C1 20250301 \n L2 C1 20250301")


def test_a_corrected_header_derives_its_lines_again_and_no_others(site):
    declare_invoices(site)
    site.load(lines="L1,I1,10 / L2,I2,20", invoices="I1,C1,2025-03-01 / I2,C2,2025-03-02")
    site.load(invoices="I1,C3,2025-03-05 / I2,C2,2025-03-02")
    site.expect(LINES, "line id date_key \n L1 C3 20250305 \n L2 C2 20250302")
    site.expect("history.fact_lines", "line customer \n L1 C1")


def test_a_corrected_header_does_not_bring_back_a_corrected_line(site):
    declare_invoices(site)
    site.load(lines="L1,I1,10", invoices="I1,C1,2025-03-01 / I2,C2,2025-03-02")
    site.load(lines="L1,I2,15")
    site.load(invoices="I1,C3,2025-03-01")
    site.expect(LINES, "line amount id \n L1 15 C2")


def test_a_correction_ends_the_wait_of_a_line_without_a_header(site):
    declare_invoices(site)
    site.load(lines="L1,I9,10", invoices="I1,C1,2025-03-01")
    site.load(lines="L1,I1,10")
    assert waiting(site, "suspense") == []
    site.expect(LINES, "line amount id \n L1 10 C1")


def test_a_filter_leaves_records_out_without_suspending_them(site):
    declare_invoices(site, where="WHERE i.customer <> 'test'")
    site.load(lines="L1,I1,10 / L2,I2,20", invoices="I1,C1,2025-03-01")
    site.load(invoices="I2,test,2025-03-01")
    site.expect(LINES, "line \n L1")
    assert waiting(site, "suspense") == []
    site.load(invoices="I1,test,2025-03-01 / I2,C2,2025-03-01")
    site.expect(LINES, "line \n L2")


def test_a_record_that_the_filter_leaves_out_corrects_nothing(site):
    events = source("events", "sale, kind", key=[])
    declare_rows(site, "SELECT * FROM events WHERE kind = 'placed'", events, key="sale")
    site.load(events="S1,placed / S1,paid")
    site.load(events="S1,shipped")
    site.expect(ROWS, "sale kind \n S1 placed")


def test_a_line_that_waited_does_not_overwrite_one_that_was_sent_again_since(site):
    declare_invoices(site)
    site.load(lines="L1,I1,10", invoices="I1,C1,2025-03-01")
    site.load(lines="L1,I2,20")
    site.load(lines="L1,I1,10 / L2,I1,5")
    site.load(invoices="I2,C2,2025-03-02")
    site.expect(LINES, "line amount id \n L1 10 C1 \n L2 5 C1")


def test_a_repeated_line_takes_over_when_its_file_drops_the_first(site):
    declare_invoices(site, rewritten="replace")
    site.load(lines="L1,I1,10 / L1,I1,20 / L1,I1,30", invoices="I1,C1,2025-03-01")
    site.deliver("lines", "L1,I1,20", "1.csv")
    site.load()
    site.expect(LINES, "line amount \n L1 20")
    assert waiting(site, "quarantine") == []


def test_a_distinct_row_stays_while_any_record_makes_it(site):
    sales = source("sales", "sale, shop", rewritten="replace")
    shops = Query("shops", "SELECT DISTINCT shop FROM sales", sources=[sales])
    site.declare([Dimension("shop", shops, key="shop")])
    members = "presentation.dim_shop WHERE shop_key > 0 AND is_current"
    for records, drawing in [
        ("S1,A / S2,A / S3,B", "A no \n B no"),
        ("S2,A", "A no \n B yes"),
        ("S4,B", "A yes \n B no"),
    ]:
        site.deliver("sales", records, "sales.csv")
        site.load()
        site.expect(members, f"shop is_deleted \n {drawing}")


def test_failures_point_at_the_file_and_line_of_their_record(site):
    declare_invoices(site)
    site.load(lines="L1,I1,ten / L2,I1,20 / L2,I1,30", invoices="I1,C1,2025-03-01 / I2,C1,never")
    assert waiting(site, "quarantine") == [
        ("lines", "1.csv", 2),
        ("lines", "1.csv", 4),
        ("invoices", "2.csv", 3),
    ]
    site.load(lines="L1,I1,10", invoices="I2,C1,2025-03-02")
    assert waiting(site, "quarantine") == [("lines", "1.csv", 4)]


@pytest.mark.parametrize("files", [["K1,50 / K1,50"], ["K1,60", "K1,40"]])
def test_a_second_record_for_a_joined_row_blocks_until_the_source_says_what_it_is(site, files):
    def declare(paid, **settings):
        sources = source("claims", "claim"), source("payments", "claim, paid int", **settings)
        sql = f"SELECT claim, paid FROM claims LEFT JOIN {paid} USING (claim)"
        declare_rows(site, sql, *sources, key="claim")

    declare("payments")
    site.load(claims="K1")
    for records in files:
        site.deliver("payments", records)
    reason = site.blocked()
    assert "several rows for claim 'K1': this one, and payments/2.csv line 2" in reason
    assert "set key='claim' on the source 'payments'" in reason
    declare("payments", key=[])
    assert "claims/1.csv line 2: Query 'derived': A join finds several rows" in site.blocked()
    declare("(SELECT claim, sum(paid) AS paid FROM payments GROUP BY claim)", key=[])
    site.load()
    site.expect(ROWS, "claim paid \n K1 100")


def test_a_join_on_part_of_a_key_blocks_when_a_later_file_multiplies_it(site):
    sql = "SELECT s.*, p.price FROM sales s JOIN prices p ON p.item = s.item AND p.since <= s.day"
    sources = source("sales", "sale, item, day int"), source("prices", "item, since int, price int")
    declare_rows(site, sql, *sources, key="sale")
    site.load(sales="S1,A,5", prices="A,1,100")
    assert "A join finds several rows" in site.blocked(prices="A,3,120")


def test_a_sum_over_another_source_follows_its_late_rows(site):
    sql = """
        WITH paid AS (SELECT invoice, sum(amount) AS paid FROM payments GROUP BY invoice)
        SELECT i.invoice, p.paid FROM invoices i LEFT JOIN paid p USING (invoice)
    """
    sources = (
        source("invoices", "invoice"),
        source("payments", "payment text!, invoice, amount int"),
    )
    declare_rows(site, sql, *sources, key="invoice")
    site.load(invoices="I1 / I2", payments="P1,I1,10")
    site.load(payments="P2,I1,5 / P3,I2,7")
    site.load(payments="P1,I1,20")
    site.expect(ROWS, "invoice paid \n I1 25 \n I2 7")


def test_a_chain_of_joins_follows_a_change_at_its_far_end(site):
    sql = """
        SELECT l.line, c.city FROM lines l
        JOIN invoices i ON i.invoice = l.invoice JOIN customers c ON c.id = i.customer
    """
    declare_rows(
        site, sql, *invoice_sources(), source("customers", "id, city", key="id"), key="line"
    )
    site.load(lines="L1,I1,10", invoices="I1,C1,2025-03-01")
    site.load(customers="C1,Oslo")
    site.load(customers="C1,Rome")
    site.expect(ROWS, "line city \n L1 Rome")


def test_a_union_takes_records_from_each_source(site):
    sql = "SELECT id, amount FROM sales UNION ALL SELECT id, -amount FROM refunds"
    declare_rows(site, sql, source("sales", "id, amount int"), source("refunds", "id, amount int"))
    site.load(refunds="R1,4")
    site.load(sales="S1,10", refunds="R2,x")
    site.expect(ROWS, "id amount \n R1 -4 \n S1 10")
    assert waiting(site, "quarantine") == [("refunds", "3.csv", 2)]


def test_a_union_may_make_two_rows_of_one_record(site):
    sql = """
        SELECT id, payer AS account, -amount AS amount FROM transfers
        UNION ALL SELECT id, payee, amount FROM transfers
    """
    transfers = source("transfers", "id, payer, payee, amount int")
    declare_rows(site, sql, transfers, key=["id", "account"])
    site.load(transfers="T1,A,B,10")
    site.expect(ROWS, "id account amount \n T1 A -10 \n T1 B 10")


def test_unnest_makes_a_row_of_each_item(site):
    sql = "SELECT claim, unnest(string_split(codes, ';')) AS code FROM claims"
    claims = source("claims", "claim, codes", rewritten="replace", separator=",")
    declare_rows(site, sql, claims, key=["claim", "code"])
    site.load(claims="K1,a;b / K2,c")
    site.expect(ROWS, "claim code \n K1 a \n K1 b \n K2 c")
    site.deliver("claims", "K1,b;d / K2,c", "1.csv")
    site.load()
    site.expect(ROWS, "claim code \n K1 b \n K1 d \n K2 c")


def test_a_dimension_is_drawn_from_the_fact_file(site):
    sales = source("sales", "sale, shop, city, amount int")
    shops = Query("shops", "SELECT DISTINCT shop, city FROM sales", sources=[sales])
    shop = Dimension("shop", shops, key="shop")
    site.declare([shop], [Fact("sales", sales, key="sale", references=[Reference(shop, "shop")])])
    site.load(sales="S1,A,Oslo,1 / S2,A,Oslo,2 / S3,B,Rome,3 / S4,C,Lima,x")
    assert waiting(site, "quarantine") == [("sales", "1.csv", 5)]
    assert site.events() == [(5, "WrongType")]
    site.load(sales="S5,A,Bergen,5 / S6,C,Lima,6")
    assert waiting(site, "quarantine") == [("sales", "1.csv", 5)]
    site.expect(
        "presentation.dim_shop WHERE shop_key > 0",
        """
        shop_key  shop  city    is_placeholder
        1         A     Bergen  no
        2         B     Rome    no
        3         C     Lima    no
        """,
    )


def test_one_source_feeds_a_dimension_and_a_fact_directly(site):
    sales = source("sales", "sale, shop, amount int")
    shop = Dimension("shop", sales, key="shop", duplicates="last")
    site.declare([shop], [Fact("sales", sales, key="sale", references=[Reference(shop, "shop")])])
    site.load(sales="S1,A,1 / S2,A,2 / S3,B,x")
    site.expect("presentation.fact_sales", "sale shop_key \n S1 1 \n S2 1")
    assert waiting(site, "quarantine") == [("sales", "1.csv", 4)]
    assert site.events() == [(4, "WrongType")]


def test_a_snapshot_dimension_through_a_query_deletes_absent_members(site):
    people = source("people", "id, name")
    query = Query("shouted", "SELECT id, upper(name) AS name FROM people", sources=[people])
    site.declare([Dimension("person", query, key="id", snapshot=True)])
    site.load(people="1,ann / 2,bo / 3,cy")
    site.deliver("people", "1,ann / 2,bob", "1.csv")
    site.load()
    site.expect(
        "presentation.dim_person WHERE is_current AND person_key > 0",
        "id name is_deleted \n 1 ANN no \n 2 BOB no \n 3 CY yes",
    )


@pytest.mark.parametrize(
    ("sql", "complaint"),
    [
        ("SELEC * FROM lines", "Query 'broken'"),
        ("SELECT amont FROM lines", "amount"),
        ("SELECT * FROM line", "lines"),
        ("SELECT line, [amount] AS amounts FROM lines", "CAST it"),
        ("SELECT line, line FROM lines", "two columns"),
        ("DELETE FROM lines", "SELECT"),
    ],
)
def test_a_mistake_in_the_sql_is_refused_at_declaration(sql, complaint):
    with pytest.raises(DeclarationError, match=complaint):
        Query("broken", sql, sources=invoice_sources())


def test_a_query_that_fails_on_a_value_blocks_with_an_event(site):
    rows = Query("q", "SELECT id, CAST(n AS INT) AS n FROM f", sources=[source("f", "id, n")])
    site.declare(facts=[Fact("f", rows, key="id")])
    site.deliver("f", "S1,2 / S2,3 / S3,x / S4,5 / S5,y")
    site.attempt()
    [(line, reason, message)] = site.events("source_line, error_reason, message")
    assert (line, reason) == (4, "QueryFailed") and "'x'" in message


def test_a_corrected_header_reaches_lines_that_look_it_up_in_a_subquery(site):
    sources = [source("lines", "id, invoice"), source("headers", "invoice, city", key="invoice")]
    sources.append(source("payments", "invoice, paid int"))
    sql = """
        SELECT id, (SELECT city FROM headers AS h WHERE h.invoice = l.invoice) AS city,
               (SELECT sum(paid) FROM payments AS p WHERE p.invoice = l.invoice) AS paid
        FROM lines AS l
    """
    site.declare(facts=[Fact("f", Query("q", sql, sources=sources), key="id")])
    site.load(lines="A,I1", headers="I1,Oslo", payments="I1,5")
    site.load(headers="I1,Rome", payments="I1,7")
    assert site.rows("SELECT id, city, paid FROM presentation.fact_f") == [("A", "Rome", 12)]


def test_a_corrected_header_reaches_lines_that_are_joined_in_where(site):
    sources = [source("lines", "id, invoice"), source("headers", "invoice, city", key="invoice")]
    sql = "SELECT id, city FROM lines AS l, headers AS h WHERE l.invoice = h.invoice AND id > 'A'"
    site.declare(facts=[Fact("f", Query("q", sql, sources=sources), key="id")])
    site.load(lines="A,I1 / B,I1", headers="I1,Oslo")
    site.load(headers="I1,Rome")
    assert site.rows("SELECT id, city FROM presentation.fact_f") == [("B", "Rome")]
