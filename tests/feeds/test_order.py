"""Which of a key's records is the latest, and what becomes of those that tie."""

from tests.feeds.stars import FACT, MEMBERS, dimension, either_route, every_route, fact, variants

T = "2025-03-01 09:00:00"


@every_route
@variants(("kind", "first", "second"), [("int", 9, 10), ("text", "0/A1", "0/B0")])
def test_a_further_column_breaks_a_tie(site, route, kind, first, second):
    columns = f"id, city, at time, lsn {kind}"
    dimension(site, columns, route, changed_at=["at", "lsn"], type2=["city"])
    site.load(feed=f"C1,Rome,{T},{second} / C1,Oslo,{T},{first} / C1,Bern,2025-01-01,{second}")
    site.expect(MEMBERS, "city valid_from \n Bern - \n Rome 03-01T09:00")
    assert site.events() == []


def test_an_empty_tie_breaker_comes_first(site):
    fact(site, "id, amount int, at int, lsn int?", changed_at=["at", "lsn"])
    site.load(feed="S1,11,1,5 / S1,10,1, / S2,20,1,")
    site.expect(FACT, "id amount \n S1 11 \n S2 20")


@either_route
def test_a_tie_with_a_stored_record_is_a_correction(site, route):
    fact(site, "id, amount int, at int", route)
    site.load(feed="S1,10,1 / S2,20,1 / S3,30,1")
    outcome = site.load(feed="S1,11,1 / S2,20,1 / S3,31,2")
    site.expect(FACT, "id amount \n S1 11 \n S2 20 \n S3 31")
    assert outcome.counts["fact_sales"].corrected == 1
    [(*event, message)] = site.events("source_file, source_line, error_reason, action, message")
    assert event == ["2.csv", 2, "Correction", "note"]
    assert "same id, at as feed/1.csv line 2 but another amount" in message
    assert site.load(feed="S1,12,2").counts["fact_sales"].corrected == 0


def test_a_correction_makes_no_version(site):
    dimension(site, "id, city, at date", type2=["city"])
    site.load(feed="C1,Oslo,2025-01-01 / C1,Roem,2025-02-01")
    site.load(feed="C1,Rome,2025-02-01")
    site.expect(MEMBERS, "customer_key city \n 1 Oslo \n 2 Rome")
    assert site.events() == [(2, "Correction")]
    site.rollback()
    site.expect(MEMBERS, "customer_key city \n 1 Oslo \n 2 Roem")


@either_route
def test_the_second_of_two_records_that_tie_in_one_file_is_rejected(site, route):
    fact(site, "id, amount int, at int, lsn int", route, changed_at=["at", "lsn"])
    site.load(feed="S1,9,0,1 / S1,10,1,7 / S1,11,1,7 / S2,20,1,7 / S2,21,1,8")
    site.expect(FACT, "id amount \n S1 10 \n S2 21")
    [(line, reason, message)] = site.events("source_line, error_reason, message")
    assert (line, reason) == (4, "KeyDuplicate")
    assert "'S1|1|7' is also on line 3, so nothing says which is later" in message
