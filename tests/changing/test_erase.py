"""After an erasure nothing holds the person's values, and the facts add up as before."""

import pytest

from tests.changing.search import found
from tests.harness import source
from warehouse import Audit, Dimension, Fact, Mart, Query, Reference
from warehouse.pipeline import upkeep
from warehouse.pipeline.erasure.erase import erase
from warehouse.problems import DeclarationError, WrongCall
from warehouse.star.references.resolution import Resolution

SALES = "presentation.fact_sales"
MEMBERS = "presentation.dim_customer WHERE customer_key > 0"
TOTAL = f"SELECT sum(amount) FROM {SALES}"


def declare(site, **settings):
    customers = source("customers", "id, name, city, changed date")
    customer = Dimension("customer", customers, key="id", changed_at="changed", type2=["city"])
    sold = source("sales", "sale, customer, address text?, day date, amount int")
    references = [Reference(customer, "customer", personal=["address"])]
    sales = Fact("sales", sold, key="sale", date="day", references=references)
    site.declare([customer], [sales], **settings)


def forget(site, *key, dimension="customer"):
    done = erase(site.star, site.project, site.engine, dimension, key, "request 7")
    assert site.url or site.verify() == {}
    return done


def test_a_person_is_gone_for_good_and_the_facts_stay(site):
    by_name = "SELECT name, count(*) AS n FROM dim_customer GROUP BY name"
    audit = Audit("moved", "SELECT id, name FROM dim_customer WHERE NOT is_current", action="note")
    declare(site, marts=[Mart("names", by_name)], audits=[audit])
    site.load(
        customers="KEY-77,Xyzzy,Oslo,2025-01-01 / C2,Other,Oslo,2025-01-01",
        sales="S1,KEY-77,Plugh 1,2025-01-05,10 / S2,C2,Elm 2,2025-01-05,20",
    )
    site.load(
        customers="KEY-77,Quuxly,Frobton,2025-02-01 / KEY-77,Waldoo,Oslo,never",
        sales=[
            "S1,KEY-77,Plugh 3,2025-01-05,11",
            "S3,KEY-77,Plugh 3,2025-02-05,30",
            "S4,KEY-77,Plugh 4,2025-02-05,many",
            "S5,KEY-77,Plugh 5,2025-02-05,1,2,3",
            "S6,C2,Elm 2,2025-02-05,few",
        ],
    )
    values = "KEY-77", "Xyzzy", "Quuxly", "Waldoo", "Frobton", "Plugh"
    assert {value for _, value in found(site, *values)} == set(values)
    site.deliver("sales", "S9,KEY-77,Plugh 9,2025-03-01,5", "aside.csv")
    upkeep.skip(site.project, site.engine, "sales", "aside.csv", "KEY-77 has complained")
    site.project.report.write_text("Xyzzy")

    done = forget(site, "KEY-77")
    assert not found(site, *values)
    assert done.landed == [
        "customers/1.csv",
        "customers/3.csv",
        "sales/2.csv",
        "sales/4.csv",
        "sales/aside.csv",
    ]
    assert (done.kept, done.unknown_copies, done.deleted) == ([], [], ["data/report.html"])
    members = """
        customer_key  id  name   city  is_current  is_deleted
        1             .   .      .     no          yes
        2             C2  Other  Oslo  yes         no
        3             .   .      .     yes         yes
    """
    site.expect(MEMBERS, members)
    site.expect(
        f"(SELECT *, address IS NULL AS is_cleared FROM {SALES}) AS s",
        """
        sale  customer  customer_key  amount  is_cleared
        S1    .         1             11      yes
        S2    C2        2             20      no
        S3    .         3             30      yes
        """,
    )
    assert "few" in site.value("SELECT record FROM quality.quarantine WHERE source_line = 6")
    assert site.rows("SELECT subject, reason FROM quality.decision WHERE action = 'erase'") == [
        ("dim_customer customer_key 1, 3", "request 7")
    ]

    site.load(
        customers="KEY-77,Xyzzy,Frobton,2025-03-01",
        sales="S7,KEY-77,Plugh 7,2025-01-07,5 / S8,KEY-77,Plugh 8,x,5 / S9,KEY-77,Plugh,9,9,9",
    )
    site.expect(f"{SALES} WHERE sale = 'S7'", "customer customer_key address \n . 1 .")
    assert not found(site, *values)
    site.rollback()
    assert not site.load({"rebuild": True}).differences
    site.expect(MEMBERS, members)
    assert site.value(TOTAL) == 61
    site.rollback()
    site.rollback()
    site.expect(SALES, "sale customer customer_key amount \n S1 . 1 10 \n S2 C2 2 20")
    assert site.url or site.verify() == {}
    assert not found(site, *values)


def test_a_member_who_was_rolled_back_is_still_erased_when_delivered_again(site):
    customer = Dimension("customer", source("customers", "id int, name"), key="id")
    waits = [Reference(customer, "customer", not_found="suspend")]
    sold = source("sales", "sale, customer int, amount int")
    site.declare([customer], [Fact("sales", sold, key="sale", references=waits)])
    site.load(customers="5,Other", sales="S1,7654321,10 / S2,5,5")
    site.load(customers="7654321,Xyzzy")
    forget(site, "7654321")
    site.rollback()
    site.load(customers="7654321,Quuxly")
    site.expect(SALES, "sale customer customer_key \n S1 . 2 \n S2 5 1")
    assert not found(site, "7654321", "Xyzzy", "Quuxly")


def test_queries_lose_their_copies_and_keep_only_what_a_measure_needs(site):
    people = source("people", "id, name, email, tier, phone", key="id")
    orders = source("orders", "id, buyer", key="id")
    lines = source("lines", "line, order_id, note, price int", key="line")
    listed = "SELECT 'C' || upper(id) AS code, name, tier FROM people"
    customer = Dimension("customer", Query("listed", listed, sources=[people]), key="code")
    priced = """
        SELECT line, 'C' || upper(p.id) AS code, coalesce(p.name, 'none') AS buyer, note,
               price * CASE WHEN tier = 'gold' THEN 1 ELSE 2 END AS amount
        FROM lines JOIN orders AS o ON o.id = order_id JOIN people AS p ON p.id = o.buyer
        WHERE email NOT LIKE '%test%'
    """
    references = [Reference(customer, "code", personal=["note"])]
    query = Query("priced", priced, sources=[lines, orders, people])
    site.declare([customer], [Fact("sales", query, key="line", references=references)])
    site.load(
        people="key77,Xyzzy,x@frob.example,gold,555-0177 / b,Other,o@example,lead,1",
        orders="O1,key77 / O2,b",
        lines="L1,O1,Plugh,10 / L2,O2,hello,10",
    )
    site.load(people="key77,Quuxly,x@frob.example,gold,555-0177")
    assert forget(site, "CKEY77").kept == ["people.tier"]
    values = "key77", "KEY77", "Xyzzy", "Quuxly", "frob.example", "555-0177", "Plugh"
    assert not found(site, *values)
    site.load(
        people="key77,Xyzzy,x@frob.example,gold,555-0177", orders="O3,key77", lines="L3,O3,Plugh,1"
    )
    site.expect(
        SALES,
        """
        line  code  buyer  note   amount  customer_key
        L1    .     none   .      10      2
        L2    CB    Other  hello  20      1
        L3    .     none   .      1       2
        """,
    )
    assert not found(site, *values)


def test_a_part_of_a_key_that_is_also_another_members_stays_in_the_facts(site):
    store = Dimension("store", source("stores", "id"), key="id")
    customer = Dimension("customer", source("customers", "store, id, name"), key=["store", "id"])
    references = [Reference(store, "store"), Reference(customer, ["store", "customer"])]
    sales = Fact("sales", source("sales", "store, customer, amount int"), references=references)
    site.declare([store, customer], [sales])
    site.load(stores="N / S", customers="N,KEY-77,Xyzzy / N,K2,Other", sales="N,KEY-77,1 / N,K2,2")
    forget(site, "N", "KEY-77")
    site.load(sales="N,KEY-77,4")
    site.expect(SALES, "store customer customer_key amount \n N . 1 1 \n N K2 2 2 \n N . 1 4")
    assert not found(site, "KEY-77", "Xyzzy")


def test_merged_keys_subordinates_and_partial_updates_are_reached(site):
    staff = source("customers", "id, name, boss text?")
    bosses = [Reference("self", "boss", role="boss")]
    customer = Dimension("customer", staff, key="id", references=bosses, snapshot=True)
    sold = source("sales", "sale, customer text?, address text?, amount int?")
    references = [Reference(customer, "customer", personal=["address"])]
    site.declare([customer], [Fact("sales", sold, key="sale", partial=True, references=references)])
    site.load(customers="KEY-77,Xyzzy,C3 / C2,Other,KEY-77 / C3,Top,", sales="S1,TYPO-7,,1")
    site.load({"resolve": Resolution("customer", ("TYPO-7",), ("KEY-77",), "TYPO-7 is Xyzzy")})
    site.load(sales="S1,,Plugh,")
    forget(site, "KEY-77")
    site.load(customers="C2,Other,KEY-77 / C3,Top,", sales="S1,,Frobton,2 / S2,TYPO-7,Plugh,3")
    site.expect(MEMBERS, "customer_key id boss boss_key \n 1 . . 3 \n 2 C2 . 1 \n 3 C3 . -1")
    site.expect(SALES, "sale customer_key address amount \n S1 1 . 2 \n S2 1 . 3")
    assert not found(site, "KEY-77", "TYPO-7", "Xyzzy", "Plugh", "Frobton")


def test_references_by_another_column_or_via_another_member_keep_their_keys(site):
    customer = Dimension("customer", source("customers", "id, email"), key="id")
    owned = source("accounts", "account, owner")
    account = Dimension("account", owned, key="account", references=[Reference(customer, "owner")])
    references = [
        Reference(account, "account"),
        Reference(customer, via=account, personal=["note"]),
        Reference(customer, "signer", by="email", role="signer"),
    ]
    sold = source("sales", "sale, account, signer, note")
    site.declare([customer, account], [Fact("sales", sold, key="sale", references=references)])
    site.load(
        customers="KEY-77,Xyzzy / C2,other",
        accounts="A1,KEY-77 / A2,C2",
        sales="S1,A1,other,Plugh / S2,A2,Xyzzy,stays",
    )
    forget(site, "KEY-77")
    site.load(sales="S3,A1,Xyzzy,Plugh")
    site.expect(
        SALES,
        """
        sale  signer  note   customer_key  signer_key
        S1    other   .      1             2
        S2    .       stays  2             1
        S3    .       .      1             1
        """,
    )
    assert not found(site, "KEY-77", "Xyzzy", "Plugh")


def test_a_person_who_is_only_in_a_batch_that_was_rolled_back_can_be_erased(site):
    declare(site)
    site.load(customers="C2,Other,Oslo,2025-01-01")
    site.load(customers="KEY-77,Xyzzy,Oslo,2025-01-01", sales="S1,KEY-77,Plugh,never,1")
    site.rollback()
    assert forget(site, "KEY-77").landed == ["customers/2.csv", "sales/3.csv"]
    assert not found(site, "KEY-77", "Xyzzy", "Plugh")


def test_a_short_key_is_erased_where_it_is_the_key_and_nowhere_else(site):
    customer = Dimension("customer", source("customers", "id int, born date"), key="id")
    site.declare(
        [customer], audits=[Audit("all", "SELECT id, born FROM dim_customer", action="note")]
    )
    site.load(customers="5,1987-06-05 / 6,1990-01-01 / 7,5")
    forget(site, "5")
    assert not found(site, "1987")
    assert site.value("SELECT record FROM quality.quarantine") == '{"id":"7","born":"5"}'
    assert site.value("SELECT count(*) FROM quality.error WHERE contains(value, '1990')") == 1


def test_what_cannot_be_erased_is_refused_and_leaves_nothing_behind(site):
    declare(site)
    site.load(customers="KEY-77,Xyzzy,Oslo,2025-01-01")
    with pytest.raises(WrongCall, match=r"no dimension named 'customers'. Did you mean 'customer'"):
        forget(site, "KEY-77", dimension="customers")
    with pytest.raises(WrongCall, match=r"no member 'key-78'. The nearest are 'KEY-77'"):
        forget(site, "key-78")
    assert not site.project.unfinished_erasure.exists()
    [customer], [sales] = site.star.dimensions, site.star.facts
    with pytest.raises(DeclarationError, match="names 'sale', which a row needs"):
        references = [Reference(customer, "customer", personal="sale")]
        Fact("sales", sales.source, key="sale", references=references)
