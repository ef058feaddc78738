"""References that find their member through another one, or by other columns than its key."""

import pytest

from tests.harness import source
from warehouse import DeclarationError, Dimension, Fact, Reference

TRADES = "presentation.fact_trade JOIN presentation.dim_customer USING (customer_key)"
QUOTES = "presentation.fact_quote JOIN presentation.dim_company USING (company_key)"
TIMED = {"key": "id", "changed_at": "since", "type2": "all"}


def declare_trades(site, via=None, date="day", **settings):
    customer = Dimension("customer", source("customers", "id, tier, since date"), **TIMED)
    owners = [Reference(customer, "owner", not_applicable=["bank"])]
    accounts = source("accounts", "id, owner, since date")
    account = Dimension("account", accounts, references=owners, **TIMED)
    references = [Reference(customer, via=via or account, **settings), Reference(account, "acct")]
    trades = source("trades", "trade, acct, day date")
    site.declare(
        [account, customer], [Fact("trade", trades, "trade", date=date, references=references)]
    )


def declare_quotes(site, by="name", **settings):
    company = Dimension("company", source("companies", "id, name, since date"), **TIMED)
    quotes, references = (
        source("quotes", "quote, firm, day date"),
        [Reference(company, "firm", by=by, **settings)],
    )
    site.declare([company], [Fact("quote", quotes, "quote", date="day", references=references)])


def test_a_trade_finds_the_customer_of_its_account_as_both_were_that_day(site):
    declare_trades(site)
    site.load(
        customers="C1,basic,2025-01-01 / C1,gold,2025-03-01 / C2,basic,2025-01-01",
        accounts="A1,C1,2025-01-01 / A3,bank,2025-01-01",
        trades="T1,A1,2025-02-01 / T2,A1,2025-04-01 / T3,A1,2025-06-01 / T4,A2,2025-02-01"
        " / T5,A3,2025-02-01",
    )
    site.expect(
        TRADES + " WHERE trade < 'T5'",
        """
        trade  id  tier
        T1     C1  basic
        T2     C1  gold
        T3     C1  gold
        T4     .   Unknown
        """,
    )
    assert site.value(f"SELECT customer_key FROM {TRADES} WHERE trade = 'T5'") == -2
    assert site.events("source_line, column_name") == [(5, "acct")]
    site.load(accounts="A1,C2,2025-05-01 / A2,C3,2025-01-01")
    site.load(customers="C1,silver,2025-01-15 / C3,gold,2025-01-01")
    site.expect(
        TRADES + " WHERE trade < 'T5'",
        """
        trade  id  tier
        T1     C1  silver
        T2     C1  gold
        T3     C2  basic
        T4     C3  gold
        """,
    )


def test_a_trade_without_a_date_keeps_the_customer_that_it_first_found(site):
    declare_trades(site, via="account", date=None)
    site.load(
        customers="C1,basic,2025-01-01", accounts="A1,C1,2025-01-01", trades="T1,A1,2025-01-01"
    )
    site.load(
        customers="C2,gold,2025-01-01", accounts="A1,C2,2025-02-01", trades="T2,A1,2025-01-01"
    )
    site.expect(TRADES, "trade id \n T1 C1 \n T2 C2")


def test_a_name_means_the_member_that_had_it_on_the_day(site):
    declare_quotes(site, by=["id", "name"])
    site.load(
        companies="1,Acme,2025-01-01 / 1,Apex,2025-03-01 / 2,Bolt,2025-01-01 / 2,Acme,2025-03-01",
        quotes="Q1,Acme,2025-02-01 / Q2,Acme,2025-04-01 / Q3,Bolt,2025-04-01 / Q4,1,2025-04-01"
        " / Q5,Core,2025-04-01",
    )
    assert site.events() == [(6, "KeyNotFound")]
    site.load(companies="3,Core,2025-01-01")
    site.expect(
        QUOTES,
        """
        quote  id  name
        Q1     1   Acme
        Q2     2   Acme
        Q3     2   Acme
        Q4     1   Apex
        Q5     3   Core
        """,
    )


@pytest.mark.parametrize(("not_found", "unplaced"), [("unknown", "Q1 . \n Q2 ."), ("suspend", "")])
def test_two_members_of_one_name_are_a_duplicate_whenever_the_second_comes(
    site, not_found, unplaced
):
    declare_quotes(site, not_found=not_found)
    quotes = "Q1,Acme,2025-02-01 / Q8,Bolt,2025-02-01 / Q9,Bolt,2025-02-01"
    site.load(companies="1,Acme,2025-01-01 / 3,Bolt,2025-01-01", quotes=quotes)
    site.load(companies="2,Acme,2025-01-01", quotes="Q2,Acme,2025-02-01")
    site.expect(f"{QUOTES} WHERE firm = 'Acme'", f"quote id \n {unplaced}")
    assert sorted(site.events("source_record_id, error_reason")) == [
        ("Q1", "KeyDuplicate"),
        ("Q2", "KeyDuplicate"),
    ]
    site.load(companies="2,Apex,2025-01-01")
    site.expect(f"{QUOTES} WHERE firm = 'Acme'", "quote id \n Q1 1 \n Q2 1")


def test_a_hierarchy_can_name_a_parent_by_another_column(site):
    staff = source("staff", "id, email, boss text?")
    references = [Reference("self", "boss", by="email", null="not_applicable")]
    site.declare([Dimension("person", staff, key="id", references=references)])
    site.load(staff="1,ann, / 2,bo,ann / 3,cy,di")
    site.load(staff="4,di,bo")
    site.expect(
        "presentation.dim_person WHERE person_key > 0",
        "person_key parent_key \n 1 -2 \n 2 1 \n 3 4 \n 4 2",
    )
    assert site.events() == [(4, "KeyNotFound")]


@pytest.mark.parametrize(
    ("declare", "settings", "complaint"),
    [
        (declare_trades, {"via": "acount"}, "Did you mean 'account'"),
        (declare_trades, {"column": "acct"}, "Leave out column"),
        (declare_quotes, {"by": "nme"}, "Did you mean 'name'"),
        (declare_quotes, {"by": "since"}, "Declare both with one type"),
    ],
)
def test_a_reference_that_cannot_work_is_refused(site, declare, settings, complaint):
    with pytest.raises(DeclarationError, match=complaint):
        declare(site, **settings)
