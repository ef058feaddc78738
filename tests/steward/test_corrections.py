"""Fixing and dismissing quarantined records. Every batch here is also verified."""

from dataclasses import replace

import pytest

from tests.changing.search import found
from tests.harness import source
from warehouse import Audit, Dimension, Fact, Query, Reference
from warehouse.pipeline.erasure.erase import erase
from warehouse.problems import Problem, WrongCall
from warehouse.quality.quarantine import Correction, Selection

AUDITED = "presentation.fact_sales JOIN presentation.dim_audit USING (audit_key)"


def declare(site, columns="id, amount int", key="id", audits=(), **settings):
    site.declare([], [Fact("sales", source("sales", columns, **settings), key=key)], audits=audits)


def fix(site, place, **values):
    return site.load({"correction": Correction(Selection.at(place), "asked", values)})


def dismiss(site, place):
    return site.load({"correction": Correction(Selection.at(place), "a test record")})


def sales(site):
    return site.rows("SELECT id, amount FROM presentation.fact_sales ORDER BY 1, 2")


def waiting(site):
    listed = "SELECT source_file || ':' || CAST(source_line AS VARCHAR) FROM quality.quarantine"
    return sorted(place for (place,) in site.rows(listed))


def test_a_fix_is_published_and_audited_and_can_be_rolled_back(site):
    declare(site)
    site.load(sales="S1,5 / S2,1OO / S3,x")
    assert fix(site, "sales/1.csv:3", amount="100").counts["fact_sales"].loaded == 1
    site.load({"rebuild": True})
    site.expect(
        AUDITED,
        """
        id  amount  screens  is_flagged
        S1  5       .        no
        S2  100     fixed    no
        """,
    )
    assert waiting(site) == ["1.csv:4"] and len(site.events()) == 2
    decided = "SELECT subject, reason, batch_id FROM quality.decision WHERE action = 'fix'"
    assert site.rows(decided) == [("sales/1.csv:3", "asked", 2)]
    site.rollback()
    site.rollback()
    assert (sales(site), waiting(site)) == ([("S1", 5)], ["1.csv:3", "1.csv:4"])
    assert site.verify() == {}


def test_a_fix_keeps_its_place_so_a_later_record_of_its_key_wins(site):
    declare(site)
    site.load(sales="S1,1 / S2,1")
    site.load(sales=",2 / S2,2,malformed")
    site.load(sales="S1,3")
    fix(site, "sales/2.csv:2", id="S1")
    fix(site, "sales/2.csv:3", id="S2", amount="2")
    assert (sales(site), waiting(site)) == ([("S1", 3), ("S2", 2)], [])
    site.load(sales="S2,4")
    assert sales(site) == [("S1", 3), ("S2", 4)]


@pytest.mark.parametrize(
    ("place", "values", "error", "said"),
    [
        ("1.csv:2", {"amount": "y"}, Problem, "line 2: 'y' in amount is not a number"),
        ("1.csv:2", {"id": "S2", "amount": "1"}, Problem, "line 3: .*'S2' is also on line 2"),
        ("1.csv:4", {"amount": "1"}, Problem, "line 4: .*'S2' is also on line 3"),
        ("1.csv:2", {"amout": "1"}, WrongCall, "no column 'amout'.*amount"),
        ("1.csv:3", {"amount": "1"}, WrongCall, "No record of sales/1.csv:3 is in quarantine"),
    ],
)
def test_a_fix_that_cannot_work_says_why_and_changes_nothing(site, place, values, error, said):
    declare(site)
    site.load(sales="S1,x / S2,2 / S2,3")
    before = site.snapshot("presentation", "quality")
    with pytest.raises(error, match=said):
        fix(site, f"sales/{place}", **values)
    assert site.snapshot("presentation", "quality") == before


def test_a_fix_passes_the_gate(site):
    declare(site, audits=[Audit("small", "SELECT id FROM fact_sales WHERE amount > 9")])
    site.load(sales="S1,x")
    wanted = Correction(Selection.at("sales/1.csv:2"), "asked", {"amount": "10"})
    assert site.attempt(correction=wanted).status == "blocked"
    assert waiting(site) == ["1.csv:2"] and not site.rows("SELECT * FROM quality.decision")


def test_the_other_values_of_a_record_that_a_table_rejected_are_not_read_twice(site):
    customer = Dimension("customer", source("customers", "customer"), key="customer")
    sold = source("sales", "id, customer, at time, price money", timezone="Asia/Tokyo", decimal=",")
    priced = Query("priced", "SELECT *, price * 2 AS twice FROM sales", sources=[sold])
    references = [Reference(customer, "customer", not_found="reject")]
    site.declare([customer], [Fact("sales", priced, key="id", references=references)])
    site.load(customers="A", sales='S1,Z,2025-01-01 12:00,"1,5" / S2,B,2025-01-01 12:00,1')
    fix(site, "sales/2.csv:2", customer="A")
    dismiss(site, "sales/2.csv:3")
    site.load(customers="B")
    site.load({"replay": ()})
    site.load({"rebuild": True})
    site.expect(
        AUDITED,
        """
        id  "at"         twice  screens
        S1  01-01T03:00  3      fixed
        """,
    )
    assert waiting(site) == []


def test_a_fixed_record_takes_its_place_in_a_members_history(site):
    customers = source("customers", "id, city, since date")
    site.declare([Dimension("customer", customers, key="id", changed_at="since", type2=["city"])])
    site.load(customers="A,Oslo,2025-01-01 / A,Rome,soon / A,Bern,2025-03-01")
    fix(site, "customers/1.csv:3", since="2025-02-01")
    site.expect(
        "presentation.dim_customer JOIN presentation.dim_audit USING (audit_key) WHERE id = 'A'",
        """
        city  valid_from  valid_to  screens
        Oslo  -           02-01     .
        Rome  02-01       03-01     fixed
        Bern  03-01       -         .
        """,
    )


@pytest.mark.parametrize("key", ["id", None])
def test_a_line_that_a_rewritten_file_repeats_stays_fixed_or_dismissed(site, key):
    declare(site, key=key, rewritten="replace")
    lines = ["S1,x", "S2,y", "S3", "S4,z"]
    site.deliver("sales", lines, "all.csv")
    site.load()
    fix(site, "sales/all.csv:2", amount="1")
    dismiss(site, "sales/all.csv:3")
    fix(site, "sales/all.csv:4", id="S3", amount="3")
    for version in ([*lines, "S5,5"], ["S5,5", *lines]):
        site.deliver("sales", version, "all.csv")
        site.load()
        assert sales(site) == [("S1", 1), ("S3", 3), ("S5", 5)]
        assert len(waiting(site)) == 1 and len(site.events()) == 4
    site.deliver("sales", "S1,10 / S2,20", "all.csv")
    site.load()
    assert (sales(site), waiting(site)) == ([("S1", 10), ("S2", 20)], [])


def test_dismissing_a_duplicate_never_costs_the_record_that_it_repeats(site):
    declare(site, rewritten="replace")
    site.deliver("sales", "S1,1 / S1,1", "all.csv")
    site.load()
    dismiss(site, "sales/all.csv:3")
    for version in ("S1,1 / S1,1 / S2,2", "S1,1 / S2,2"):
        site.deliver("sales", version, "all.csv")
        site.load()
        assert (sales(site), waiting(site)) == ([("S1", 1), ("S2", 2)], [])


def test_a_rebuild_that_reads_the_file_again_keeps_the_decisions(site):
    declare(site, "id, amount int, day date", date_format="%d/%m/%Y")
    file = site.deliver("sales", "")
    file.write_text("id,amount,day,note\nS1,x,01/02/2025,new\nS2,1.5,01/02/2025,new\n")
    site.load()
    fix(site, "sales/1.csv:2", amount="1")
    dismiss(site, "sales/1.csv:3")
    declare(site, "id, amount float, day date, note", date_format="%m/%d/%Y")
    site.load({"rebuild": True})
    site.expect("presentation.fact_sales", "id amount day note \n S1 1.0 01-02 new")
    assert waiting(site) == []


def test_a_group_is_dismissed_in_one_batch_unless_it_has_changed(site):
    declare(site)
    site.load(sales="S1,x / S2,y / S3, / S4,z")
    group = Selection("sales/1.csv", cause="WrongType: amount is not a number.")
    with site.engine.read() as reader:
        seen = replace(group, stamp=group.measure(reader)[1])
    site.load(sales="S4,4")
    with pytest.raises(Problem, match="changed since"):
        site.attempt(correction=Correction(seen, "junk"))
    assert site.load({"correction": Correction(group, "junk")}).corrected == 2
    assert waiting(site) == ["1.csv:4"] and len(site.events()) == 4
    assert site.value("SELECT subject FROM quality.decision") == "2 records of sales/1.csv"
    site.rollback()
    assert len(waiting(site)) == 3 and site.verify() == {}


@pytest.mark.parametrize("delivered", ["", "MISSPELT"])
def test_an_erasure_reaches_a_record_that_a_fix_gave_to_the_person(site, delivered):
    def declare_with(columns):
        customer = Dimension("customer", source("customers", "customer"), key="customer")
        sold = source("sales", f"id, customer, address text?, amount int{columns}")
        reference = Reference(customer, "customer", not_found="reject", personal=["address"])
        site.declare([customer], [Fact("sales", sold, key="id", references=[reference])])

    declare_with("")
    file = site.deliver("sales", "")
    file.write_text(f"id,customer,address,amount,note\nS1,{delivered},Plugh Street,5,new\n")
    site.load(customers="KEY-77")
    fix(site, "sales/1.csv:2", customer="KEY-77")
    erase(site.star, site.project, site.engine, "customer", ["KEY-77"], "asked")
    assert not found(site, "KEY-77", "Plugh")
    declare_with(", note text?")
    site.load({"rebuild": True})
    assert not found(site, "KEY-77", "Plugh") and sales(site) == [("S1", 5)]
