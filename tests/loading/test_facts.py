"""Facts: late members, corrections, and files that come again."""

import pytest

from tests.harness import source
from warehouse import Dimension, Fact, Reference
from warehouse.problems import WrongCall
from warehouse.star.references.resolution import Resolution

SALES = "presentation.fact_sales JOIN presentation.dim_customer USING (customer_key)"
AUDITED = "presentation.fact_sales JOIN presentation.dim_audit USING (audit_key)"


def declare_star(site, key="text", **reference):
    customer = Dimension("customer", source("customers", f"id {key}, city"), key="id")
    sales = source("sales", f"sale, customer {key}?, amount int")
    references = [Reference(customer, "customer", **reference)]
    site.declare([customer], [Fact("sales", sales, key="sale", references=references)])


def declare_sales(site, key="sale", **settings):
    site.declare(facts=[Fact("sales", source("sales", "sale, amount int", **settings), key=key)])


def total(site):
    return site.value("SELECT sum(amount) FROM presentation.fact_sales")


def waiting(site, table="quarantine"):
    return site.rows(f"SELECT source_file, source_line FROM quality.{table} ORDER BY 1, 2")


def totals_after(site, *files):
    totals = []
    for name, records in files:
        site.deliver("sales", records, name)
        site.load()
        totals.append(total(site))
    return totals


def test_f1_a_placeholder_is_filled_in_place(site):
    declare_star(site)
    site.load(sales="S1,C9,40 / S2,C9,10 / S3,,5")
    site.expect(
        SALES,
        """
        sale  amount  customer_key  city     is_placeholder
        S1    40      1             .        yes
        S2    10      1             .        yes
        S3    5       -1            Unknown  no
    """,
    )
    facts = site.snapshot()["presentation.fact_sales"]
    site.load(customers="C9,Oslo")
    site.expect(
        SALES,
        """
        sale  amount  customer_key  city     is_placeholder
        S1    40      1             Oslo     no
        S2    10      1             Oslo     no
        S3    5       -1            Unknown  no
    """,
    )
    assert site.snapshot()["presentation.fact_sales"] == facts
    assert site.events("error_reason, severity") == [
        ("KeyNotFound", "Informational"),
        ("KeyNotFound", "Informational"),
        ("NullKeyConvertedToUnknown", "Warning"),
    ]


def test_f2_a_renamed_copy_is_skipped_and_a_correction_replaces(site):
    declare_sales(site)
    same = "S1,10 / S2,20 / S3,bad"
    assert totals_after(site, ("1.csv", same), ("2.csv", same), ("3.csv", "S1,10 / S2,25")) == [
        30,
        30,
        35,
    ]
    assert site.events("error_reason") == [("WrongType",), ("DuplicateFile",)]
    site.expect(
        "history.fact_sales",
        """
        sale  amount  retired_reason
        S2    20      corrected
    """,
    )


def test_f3_days_are_the_warehouses(site):
    fact = Fact("sales", source("sales", "sale, sold time"), key="sale", date="sold")
    site.declare(facts=[fact], timezone="America/New_York")
    site.load(sales="S1,2025-03-01T03:30Z / S2,2025-03-01T05:30Z")
    site.expect(
        "presentation.fact_sales JOIN presentation.dim_date USING (date_key)",
        """
        sale  sold         date_key  day_name
        S1    03-01T03:30  20250228  Friday
        S2    03-01T05:30  20250301  Saturday
    """,
    )


def test_f4_text_keys_keep_their_zeros_and_lose_their_spaces(site):
    declare_star(site)
    site.load(customers="0042,Oslo / 42,Rome", sales='S1,42,1 / S2," 42 ",1')
    assert site.rows(f"SELECT city FROM {SALES}") == [("Rome",), ("Rome",)]


def test_f5_a_key_that_differs_only_in_case_is_pointed_out(site):
    declare_star(site)
    site.load(customers="AB1,Oslo", sales="S1,ab1,1")
    assert site.rows(f"SELECT id, is_placeholder FROM {SALES}") == [("ab1", True)]
    assert "member 'AB1' differs only in case" in site.events("message")[0][0]


def test_f6_a_null_key_is_not_zero(site):
    declare_star(site, key="int")
    site.load(customers="0,Oslo", sales="S1,,1")
    assert site.value("SELECT customer_key FROM presentation.fact_sales") == -1


def test_f7_a_mended_file_does_not_undo_a_later_correction(site):
    declare_sales(site)
    files = ("1.csv", "S1,bad / S2,20"), ("2.csv", "S2,25"), ("1.csv", "S1,10 / S2,20")
    assert totals_after(site, *files) == [20, 25, 35]
    assert waiting(site) == []


def test_f8_a_file_that_is_overwritten_back_and_forth(site):
    declare_sales(site)
    assert totals_after(site, *(("sales.csv", f"S1,{n}") for n in (10, 20, 10))) == [10, 20, 10]


def test_f9_the_latest_change_wins_whatever_the_order(site):
    trades = source("trades", "trade, status, step int")
    site.declare(
        facts=[
            Fact("trades", trades, key="trade", changed_at="step", deleted_when={"status": "void"})
        ]
    )
    site.load(trades="T1,pending,1 / T1,done,3 / T1,sent,2 / T2,void,2")
    site.load(trades="T2,pending,1")
    assert site.rows("SELECT trade, status FROM presentation.fact_trades") == [("T1", "done")]
    assert site.events() == []
    assert site.load(trades="T1,void,4").counts["fact_trades"].deleted == 1


def test_a_second_load_changes_nothing(site):
    declare_star(site)
    site.load(sales="S1,C1,1 / S2,C2,bad")
    before = site.project.database.read_bytes() if not site.url else site.snapshot()
    assert site.load().status == "nothing new"
    assert (site.project.database.read_bytes() if not site.url else site.snapshot()) == before


def test_the_unknown_member_gives_way_to_the_real_one_and_the_flag_clears(site):
    declare_star(site, not_found="unknown")
    site.load(sales="S1,C1,1")
    assert site.rows(f"SELECT customer_key, is_flagged FROM {AUDITED}") == [(-1, True)]
    site.load(customers="C1,Oslo")
    assert site.rows(f"SELECT customer_key, is_flagged FROM {AUDITED}") == [(1, False)]


def test_a_suspended_record_loads_when_its_member_arrives(site):
    declare_star(site, not_found="suspend")
    site.load(customers="C0,Rome", sales="S1,C1,1 / S2,C0,2 / S3,C3,4")
    assert (total(site), waiting(site, "suspense")) == (2, [("2.csv", 2), ("2.csv", 4)])
    site.load(sales="S2,C1,8 / S3,C0,16")
    assert (total(site), waiting(site, "suspense")) == (18, [("2.csv", 2), ("3.csv", 2)])
    assert site.load(customers="C1,Oslo / C3,Lima").counts["fact_sales"].released == 2
    assert (total(site), waiting(site, "suspense")) == (25, [])


def test_a_rejected_record_makes_no_placeholder_and_is_not_the_first_of_its_key(site):
    declare_star(site)
    site.load(sales="S1,C1,bad / S1,C2,2 / S1,C3,3")
    assert site.rows("SELECT id FROM presentation.dim_customer WHERE is_placeholder") == [("C2",)]
    assert site.value("SELECT record FROM quality.quarantine WHERE source_line = 4") == (
        '{"sale":"S1","customer":"C3","amount":"3"}'
    )


def test_keys_that_do_not_apply_are_no_error(site):
    declare_star(site, null="not_applicable", not_applicable=["none"])
    site.load(sales="S1,,1 / S2,none,1")
    assert site.rows(f"SELECT customer_key, city FROM {SALES}") == [(-2, "Not applicable")] * 2
    assert site.events() == []


@pytest.mark.parametrize(("setting", "key"), [("not_found", "C1"), ("null", "")])
def test_a_halting_reference_blocks_and_cannot_be_accepted(site, setting, key):
    declare_star(site, **{setting: "halt"})
    assert "sales/1.csv line 2" in site.blocked(sales=f"S1,{key},1")
    assert site.attempt(accept="please").status == "blocked"


@pytest.mark.parametrize(("rewritten", "expected"), [(None, 35), ("append", 35), ("replace", 25)])
def test_records_that_vanish_from_a_rewritten_file(site, rewritten, expected):
    declare_sales(site, rewritten=rewritten)
    assert totals_after(site, ("a.csv", "S1,10 / S2,20"), ("a.csv", "S2,25")) == [30, expected]
    assert (("RecordsVanished",) in site.events("error_reason")) == (rewritten is None)


def test_without_a_key_a_rewritten_file_needs_a_setting(site):
    declare_sales(site, key=None)
    totals_after(site, ("a.csv", "S1,10 / S1,10 / S2,20"))
    site.deliver("sales", "S1,10 / S1,10 / S1,10", "a.csv")
    assert "rewritten='replace'" in site.blocked()
    declare_sales(site, key=None, rewritten="append")
    assert totals_after(site, ("a.csv", "S1,10 / S1,10 / S1,10")) == [50]
    declare_sales(site, key=None, rewritten="replace")
    assert "1 removed: sales/a.csv line 4" in site.blocked()
    site.load({"rebuild": True})
    assert totals_after(site, ("a.csv", "S1,10")) == [10]


def test_a_bad_record_that_a_rewritten_file_still_holds_is_logged_once(site):
    declare_sales(site)
    totals_after(site, ("a.csv", "S1,bad"), ("a.csv", "S2,20 / S1,bad"))
    assert (len(site.events()), waiting(site)) == (1, [("a.csv", 3)])
    totals_after(
        site,
        ("b.csv", "S1,10"),
        ("a.csv", "S2,20 / S1,bad / S3,5"),
        ("a.csv", "S1,bad / S2,20 / S3,5"),
    )
    assert (len(site.events()), waiting(site), total(site)) == (1, [], 35)


def test_resolve_merges_a_placeholder_and_later_facts_follow(site):
    declare_star(site)
    site.load(customers="C1,Oslo", sales="S1,Cl,1 / S2,junk,1")
    site.load({"resolve": Resolution("customer", ("Cl",), ("C1",), "a typo")})
    site.load({"resolve": Resolution("customer", ("junk",), None, "test data")})
    site.load(sales="S3,Cl,1 / S4,junk,1")
    site.expect(
        SALES,
        """
        sale  city
        S1    Oslo
        S2    Unknown
        S3    Oslo
        S4    Unknown
    """,
    )
    reasons = site.rows("SELECT retired_reason FROM history.dim_customer ORDER BY 1")
    assert reasons == [("expired: test data",), ("merged into C1: a typo",)]
    site.load(customers="Cl,Rome / junk,Lima")
    assert site.rows(f"SELECT city FROM {SALES} ORDER BY sale") == [("Rome",), ("Lima",)] * 2
    with pytest.raises(WrongCall, match="no placeholder 'C1'"):
        site.attempt(resolve=Resolution("customer", ("C1",), None, "no"))


def test_a_skipped_copy_keeps_its_rows_when_the_original_is_replaced(site):
    site.declare(facts=[Fact("f", source("f", "id, n int", rewritten="replace"), key="id")])
    for records, name in [("S1,10", "today.csv"), ("S1,10", "monday.csv"), ("S2,20", "today.csv")]:
        site.deliver("f", records, name)
        site.load()
    assert site.value("SELECT sum(n) FROM presentation.fact_f") == 30
