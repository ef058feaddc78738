"""Change records that keep their values in nested JSON objects."""

from tests.feeds.stars import FACT, fact, land
from tests.harness import source
from warehouse import Fact, Query

PATHS = {"p.after.id": "id", "p.before.id": "id", "p.after.amount": "amount", "p.op": "op"}


def test_a_path_gives_every_digit_and_outranks_a_key_of_that_name(site):
    sources = {"rename": PATHS | {"p.source.at": "at"}}
    fact(site, "op, id int, amount money, at int", sources=sources, deleted_when={"op": "d"})
    land(
        site,
        "1.jsonl",
        """{"at": 9, "p": {"op": "c", "after": {"id": 1, "amount": 1}, "source": {"at": 1}}}
        {"p": {"op": "c", "after": {"id": 9007199254740993, "amount": 0.10}, "source": {"at": 1}}}
        {"p": {"op": "c", "after": "text", "source": {"at": 1}}}
        {"p": null}""",
    )
    land(site, "2.jsonl", '{"p": {"op": "d", "before": {"id": 1}, "source": {"at": 2}}}')
    site.load()
    site.expect(FACT, "id amount \n 9007199254740993 0.1")
    assert set(site.events()) == {(3, "Missing"), (4, "Missing")}


def test_a_key_that_has_a_dot_is_no_path(site):
    fact(site, "id, at int", sources={"rename": {"after.id": "id"}})
    land(site, "1.jsonl", '{"after.id": "flat", "after": {"id": "nested"}, "at": 1}')
    site.load()
    site.expect(FACT, "id \n flat")


def test_a_query_can_open_an_envelope_too(site):
    sql = """
        SELECT op, "at", coalesce("after", "before") ->> 'id' AS id,
               CAST("after" ->> 'amount' AS INTEGER) AS amount
        FROM feed
    """
    opened = Query("opened", sql, [source("feed", "op, at int, before text?, after text?")])
    site.declare(facts=[Fact("sales", opened, key="id", changed_at="at", deleted_when={"op": "d"})])
    created = '{{"op": "c", "at": 1, "after": {{"id": "{}", "amount": 10}}}}'.format
    land(site, "1.jsonl", f"{created('S1')} / {created('S2')}")
    site.load()
    land(site, "2.jsonl", '{"op": "d", "at": 2, "before": {"id": "S1"}, "after": null}')
    site.load()
    site.expect(FACT, "id amount \n S2 10")
