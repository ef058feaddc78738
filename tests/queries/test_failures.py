"""A Query's own screens, the table to which a failure is booked, and the rows of audits."""

import pandera.polars as pa
import pytest

from tests.harness import source
from warehouse import Audit, DeclarationError, Dimension, Fact, Query

SCHEMA = pa.DataFrameSchema({"margin": pa.Column(int, pa.Check.ge(0))})
AUDITED = "presentation.fact_rows JOIN presentation.dim_audit USING (audit_key)"
JOINED = "SELECT id, price - cost AS margin FROM sales JOIN items USING (item)"
GROUPED = "SELECT id, sum(price - cost) AS margin FROM sales JOIN items USING (item) GROUP BY id"


def declare_margins(site, sql=JOINED, **settings):
    sources = source("sales", "id, item, price int"), source("items", "item, cost int", key="item")
    query = Query("margins", sql, sources, **{"schema": SCHEMA} | settings)
    site.declare(facts=[Fact("rows", query, key="id")])


def quarantine(site, columns="source_record_id"):
    return site.rows(f"SELECT {columns} FROM quality.quarantine ORDER BY 1")


@pytest.mark.parametrize("sql", [JOINED, GROUPED], ids=["joined", "grouped"])
def test_a_derived_row_waits_in_quarantine_while_it_fails_the_schema(site, sql):
    declare_margins(site, sql)
    counts = site.load(sales="S1,A,10 / S2,B,10", items="A,4 / B,40").counts["fact_rows"]
    assert (counts.read, counts.loaded, counts.rejected) == (2, 1, 1)
    site.load(sales="S3,A,5")
    assert quarantine(site) == [("S2",)]
    assert site.events("screen, source_line, column_name, value") == [
        ("margins.schema", 3 if sql == JOINED else None, "margin", "-30")
    ]
    site.load(items="B,7")
    site.expect("presentation.fact_rows", "id margin \n S1 6 \n S2 3 \n S3 1")
    assert quarantine(site) == []


def test_on_error_flags_a_derived_row_or_halts(site):
    declare_margins(site, on_error={"margin": "flag"})
    site.load(sales="S1,A,10 / S2,B,10", items="A,4 / B,40")
    site.expect(AUDITED, "id margin is_flagged \n S1 6 no \n S2 -30 yes")
    assert "margins.schema" in site.value(f"SELECT screens FROM {AUDITED} WHERE is_flagged")
    site.rollback()
    declare_margins(site, on_error={"margin": "halt"})
    site.deliver("items", "B,50")
    site.deliver("sales", "S3,B,10")
    assert "margins.schema halts at sales/4.csv line 2" in site.attempt().reasons[0]


def test_a_schema_types_the_text_that_a_query_cuts_out(site):
    schema = pa.DataFrameSchema({"n": pa.Column(int, unique=True)})
    query = Query(
        "cut", "SELECT id, substr(v, 2) AS n FROM f", [source("f", "id, v")], schema=schema
    )
    site.declare(facts=[Fact("rows", query, key="id")])
    site.load(f="A,#12 / B,#x / C,#12")
    assert site.rows("SELECT id, n FROM presentation.fact_rows") == [("A", 12)]
    assert site.events() == [(3, "WrongType"), (4, "KeyDuplicate")]


def test_a_joined_state_that_the_schema_rejects_makes_no_version(site):
    costs = source("costs", "id, cost int, since date", key="id", changed_at="since")
    sql = "SELECT id, price - cost AS margin FROM items JOIN costs USING (id)"
    query = Query("margins", sql, [source("items", "id, price int"), costs], schema=SCHEMA)
    site.declare([Dimension("item", query, key="id", type2="all")])
    site.load(items="A,10", costs="A,4,2025-01-01 / A,40,2025-02-01 / A,5,2025-03-01")
    site.expect("presentation.dim_item WHERE item_key > 0", "margin valid_from \n 6 - \n 5 03-01")
    assert site.events("value") == [("-30",)]


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"schema": pa.DataFrameSchema({"margn": pa.Column(int)})}, "Did you mean 'margin'"),
        ({"on_error": {"id": "flag"}}, "Query 'margins': on_error names 'id'"),
        ({"schema": None, "on_error": {"margin": "flag"}}, "on_error needs schema="),
    ],
)
def test_a_schema_that_does_not_fit_is_refused(site, settings, complaint):
    with pytest.raises(DeclarationError, match=complaint):
        declare_margins(site, **settings)


def test_a_source_that_a_fact_only_looks_up_books_to_the_table_that_it_feeds(site):
    brokers = source("brokers", "broker, rate int", key="broker")
    sql = "SELECT id, rate FROM trades JOIN brokers USING (broker)"
    trade = Fact("trade", Query("rated", sql, [source("trades", "id, broker"), brokers]), key="id")
    broker = Dimension("broker", Query("all_brokers", "SELECT * FROM brokers", [brokers]), "broker")
    site.declare([broker], [trade])
    site.load(trades="T1,B1", brokers="B1,5 / B2,x")
    assert site.events("target_table, source_line") == [("dim_broker", 3)]


def test_a_record_of_a_mixed_file_books_to_the_table_of_its_kind(site):
    feed = source("feed", "id, kind, n int, m int", key=[], on_error={"m": "flag"})
    kinds = {k: f"SELECT id FROM feed WHERE kind = '{k}'" for k in ("firm", "share")}
    site.declare([Dimension(k, Query(f"{k}s", sql, [feed]), "id") for k, sql in kinds.items()])
    site.load(feed="F1,firm,1,1 / S1,share,x,1 / F2,firm,x,1 / S2,share,1,x / S3,share,1,1")
    booked = [(3, "dim_share"), (4, "dim_firm"), (5, "dim_share")]
    assert sorted(site.events("source_line, target_table")) == booked
    assert quarantine(site, "source_line, target_table") == booked[:2]
    shares = "presentation.dim_share JOIN presentation.dim_audit USING (audit_key)"
    site.expect(f"{shares} WHERE share_key > 0", "id is_flagged \n S2 yes \n S3 no")


def declare_audit(site, action):
    audit = Audit("negative", "SELECT id, n FROM fact_rows WHERE n < 0", action=action)
    site.declare(facts=[Fact("rows", source("rows", "id, n int"), key="id")], audits=[audit])


def test_a_flagging_audit_books_each_row_once(site):
    declare_audit(site, "flag")
    site.load(rows="A,-1 / B,-2")
    outcome = site.load(rows="C,-3 / D,4")
    assert sorted(site.events("source_record_id")) == [("A",), ("B",), ("C",)]
    assert outcome.failed == {("audit.negative", "AuditFailed", "flag"): 3}


def test_an_accepted_row_blocks_again_only_when_it_changes(site):
    declare_audit(site, "halt")
    site.load({"accept": "It is a refund."}, rows="A,-1")
    site.load(rows="B,2")
    assert "audit.negative halts at A" in site.blocked(rows="A,-5")
    site.load({"accept": "So is this."})
    site.rollback()
    site.load(rows="C,3")
    assert "audit.negative halts at A" in site.blocked(rows="A,-5 / D,1")
