"""Records that say nothing about some columns."""

import pandera.polars as pa
import pytest

from tests.feeds.stars import (
    FACT,
    MEMBERS,
    dimension,
    either_route,
    every_route,
    fact,
    land,
    variants,
)
from warehouse import DeclarationError, Source

KEEP = {"unchanged": ["~"]}


@every_route
@variants("partial", [True, False])
def test_a_marker_keeps_a_value_and_null_clears_it(site, route, partial):
    fact(site, "id, amount int, note text?, at int", route, KEEP, partial=partial)
    site.load(feed="S1,10,rush,1 / S2,20,gift,1")
    site.load(feed="S1,~,,2 / S2,21,~,2 / S2, ~ ,~,3")
    site.expect(FACT, "id amount note \n S1 10 . \n S2 21 gift")
    assert site.events() == []


@every_route
def test_a_marker_takes_the_value_of_a_record_that_comes_late(site, route):
    dimension(site, "id, name, city text?, at date", route, KEEP, type2=["city"])
    site.load(feed="C1,Ann,Oslo,2025-01-01 / C1,Anne,~,2025-03-01 / C1,~,,2025-04-01")
    site.load(feed="C1,~,Rome,2025-02-01")
    site.expect(
        MEMBERS,
        """
        name  city  valid_from
        Anne  Oslo  -
        Anne  Rome  02-01
        Anne  .     04-01
    """,
    )


def test_a_marker_meets_no_check_and_no_default(site):
    columns = {"id": pa.Column(str), "tier": pa.Column(str, pa.Check.ne("~"), default="basic")}
    fact(site, pa.DataFrameSchema(columns | {"at": pa.Column(int)}), sources=KEEP)
    site.load(feed="S1,gold,1 / S1,~,2 / S2,gold,1 / S2,,2")
    site.expect(FACT, "id tier \n S1 gold \n S2 basic")


def test_a_key_cannot_be_unchanged(site):
    fact(site, "id, amount int, at int", sources=KEEP)
    site.load(feed="S1,10,1 / ~,11,2 / S1,12,~")
    site.expect(FACT, "id amount \n S1 10")
    assert site.events() == [(3, "Missing"), (4, "Missing")]


def test_a_marker_survives_quarantine_and_replay(site):
    columns = "id, amount int, note, at int"
    fact(site, columns, sources=KEEP)
    site.load(feed="S1,10,rush,1")
    path = site.deliver("feed", "S1,1.5,~,2")
    site.load()
    path.unlink()
    fact(site, columns, sources=KEEP | {"round": ["amount"]})
    site.load({"replay": ()})
    site.expect(FACT, "amount note \n 2 rush")


def test_a_marker_cannot_mean_null_too():
    with pytest.raises(DeclarationError, match="set partial=True"):
        Source("feed", pa.DataFrameSchema({"id": pa.Column(str)}), unchanged=[""])


@pytest.mark.parametrize(
    "files",
    [["C1,gold,,2025-02-01", "C1,,50,2025-02-01"], ["C1,gold,,2025-02-01 / C1,,50,2025-02-01"]],
)
def test_partial_records_that_tie_are_merged_in_order(site, files):
    dimension(site, "id, tier text?, credit int?, at date", type2=["tier"], partial=True)
    site.load(feed="C1,bronze,10,2025-01-01")
    for records in files:
        site.load(feed=records)
    site.expect(MEMBERS, "tier credit valid_from \n bronze 50 - \n gold 50 02-01")
    assert site.events() == []


def test_partial_records_that_tie_and_disagree_get_a_note(site):
    fact(site, "id, amount int?, note text?", changed_at=None, partial=True)
    site.load(feed="S1,10, / S1,,rush / S1,11,")
    site.load(feed="S1,,gift")
    site.expect(FACT, "amount note \n 11 gift")
    assert site.events("source_line, error_reason, column_name") == [(4, "Correction", "amount")]


@either_route
def test_an_optional_column_that_a_header_leaves_out_is_unchanged(site, route):
    optional = pa.Column(str, nullable=True, required=False)
    columns = {"id": pa.Column(str), "name": pa.Column(str), "city": optional}
    dimension(site, pa.DataFrameSchema(columns), route, changed_at=None, type2=["city"])
    site.load(feed="C1,Ann,Oslo / C2,Bob,Rome")
    land(site, "2.csv", "id,name / C1,Anne / C3,Cy")
    site.load()
    land(site, "3.csv", "id,name,city / C2,Bob,")
    site.load()
    site.expect(
        MEMBERS,
        """
        name  city  is_current
        Anne  Oslo  yes
        Bob   Rome  no
        Bob   .     yes
        Cy    .     yes
    """,
    )


def test_a_fact_keeps_an_optional_column_too(site):
    optional = pa.Column(str, nullable=True, required=False)
    columns = {"id": pa.Column(str), "amount": pa.Column(int), "note": optional}
    fact(site, pa.DataFrameSchema(columns), changed_at=None)
    site.load(feed="S1,10,rush")
    land(site, "2.jsonl", '{"id": "S1", "amount": 11}')
    site.load()
    site.expect(FACT, "amount note \n 11 rush")
