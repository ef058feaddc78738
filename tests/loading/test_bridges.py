"""Bridges: many to many, with weights that sum to 1 in each group."""

import pytest

from tests.harness import source
from warehouse import Bridge, Dimension, Query, Reference

BRIDGE = "presentation.bridge_diagnoses"


def declare_bridge(site, weight="share", rewritten=None, **reference):
    code = Dimension("code", source("codes", "id, name"), key="id")
    rows = source("diagnoses", "claim, code, share float", rewritten=rewritten)
    references = [Reference(code, "code", **reference)]
    site.declare([code], bridges=[Bridge("diagnoses", rows, references=references, weight=weight)])


def test_a_bridge_holds_a_place_for_a_late_member(site):
    declare_bridge(site)
    site.load(codes="a,flu", diagnoses="K1,a,0.25 / K1,b,0.75 / K2,a,1")
    site.load(codes="b,gout")
    site.expect(
        f"{BRIDGE} JOIN presentation.dim_code USING (code_key)",
        """
        claim  code_key  name  share
        K1     1         flu   0.25
        K1     2         gout  0.75
        K2     1         flu   1.0
        """,
    )


def test_weights_that_do_not_sum_to_one_block_the_batch(site):
    declare_bridge(site)
    site.load(diagnoses="K1,a,1")
    assert "'K1' is a group whose share does not sum to 1" in site.blocked(diagnoses="K1,b,0.5")


def test_a_file_that_gives_a_group_all_its_weight_replaces_the_group(site):
    declare_bridge(site)
    site.load(diagnoses="K1,a,0.5 / K1,b,0.5 / K2,a,1")
    site.load(diagnoses="K1,a,0.5 / K1,c,0.5")
    site.expect(BRIDGE, "claim code \n K1 a \n K1 c \n K2 a")
    site.expect("history.bridge_diagnoses", "claim code retired_reason \n K1 b regrouped")
    site.load(diagnoses="K1,b,1")
    site.expect(BRIDGE, "claim code share \n K1 b 1.0 \n K2 a 1.0")


def test_a_group_is_replaced_several_times_in_one_batch(site):
    declare_bridge(site)
    site.load(diagnoses="K1,a,1")
    site.deliver("diagnoses", "K1,b,1")
    site.deliver("diagnoses", "K1,c,0.5 / K1,d,0.5")
    site.load(diagnoses="K1,a,1 / K2,a,1")
    site.expect(BRIDGE, "claim code share \n K1 a 1.0 \n K2 a 1.0")


def test_a_file_may_correct_part_of_a_group(site):
    declare_bridge(site)
    site.load(diagnoses="K1,a,0.5 / K1,b,0.5")
    site.load(diagnoses="K1,b,0.25 / K1,c,0.25")
    site.expect(BRIDGE, "code share \n a 0.5 \n b 0.25 \n c 0.25")


def test_a_rewritten_file_does_not_bring_back_a_group_that_was_replaced(site):
    declare_bridge(site)
    site.load(diagnoses="K1,a,1")
    site.load(diagnoses="K1,b,1")
    site.deliver("diagnoses", "K1,a,1 / K2,a,1", "1.csv")
    site.load()
    site.expect(BRIDGE, "claim code \n K1 b \n K2 a")


def test_a_rewritten_file_replaces_its_own_group(site):
    declare_bridge(site)
    site.load(diagnoses="K1,a,0.5 / K1,b,0.5")
    site.deliver("diagnoses", "K1,a,0.5 / K1,c,0.5", "1.csv")
    site.load()
    site.expect(BRIDGE, "code share \n a 0.5 \n c 0.5")


def test_a_row_in_suspense_keeps_its_weight(site):
    declare_bridge(site, not_found="suspend")
    site.load(codes="a,flu", diagnoses="K1,a,1")
    site.load(diagnoses="K1,a,0.5 / K1,b,0.5")
    site.expect(BRIDGE, "code share \n a 0.5")
    site.load(codes="b,gout")
    site.expect(BRIDGE, "code share \n a 0.5 \n b 0.5")


def test_without_weights_a_later_file_adds_to_a_group(site):
    declare_bridge(site, weight=None)
    site.load(diagnoses="K1,a,1 / K1,a,1")
    site.load(diagnoses="K1,b,1")
    site.expect(BRIDGE, "claim code \n K1 a \n K1 b")
    site.expect("quality.quarantine", "source_record_id source_line \n K1|a 3")


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("is_one_file", [True, False])
def test_with_changed_at_the_latest_group_holds_in_any_order(site, step, is_one_file):
    declare_changes(site, changed_at="at")
    groups = ["K1,a,0.5,1, / K1,c,0.5,1,", "K1,a,0.5,2, / K1,b,0.5,2,"][::step]
    for records in [" / ".join(groups)] if is_one_file else groups:
        site.load(diagnoses=records)
    site.expect(BRIDGE, "code share \n a 0.5 \n b 0.5")


def test_a_replayed_group_does_not_displace_a_newer_one(site):
    declare_bridge(site, not_found="reject")
    site.load(codes="a,flu", diagnoses="K1,a,1")
    site.load(diagnoses="K1,x,1")
    site.load(diagnoses="K1,a,1 / K2,a,1")
    site.load(codes="x,gout")
    site.load({"replay": ()})
    site.expect(BRIDGE, "claim code share \n K1 a 1.0 \n K2 a 1.0")


def test_a_late_or_corrected_join_brings_back_no_replaced_group(site):
    code = Dimension("code", source("codes", "id"), key="id")
    sources = [
        source("lines", "claim, code, share float"),
        source("claims", "claim, ward", key="claim"),
    ]
    rows = Query("rows", "SELECT lines.*, ward FROM lines JOIN claims USING (claim)", sources)
    references = [Reference(code, "code")]
    site.declare([code], bridges=[Bridge("diagnoses", rows, references=references, weight="share")])
    site.load(lines="K1,a,1")
    site.load(lines="K1,b,1")
    for ward in ("east", "west"):
        site.load(claims=f"K1,{ward}")
        site.expect(BRIDGE, f"code ward \n b {ward}")


def declare_changes(site, **settings):
    code = Dimension("code", source("codes", "id"), key="id")
    rows = source("diagnoses", "claim, code, share float, at int, op text?")
    settings |= {"references": [Reference(code, "code")], "weight": "share"}
    site.declare([code], bridges=[Bridge("diagnoses", rows, deleted_when={"op": "D"}, **settings)])


@pytest.mark.parametrize("changed_at", [None, "at"])
def test_a_deletion_gives_its_group_no_weight(site, changed_at):
    declare_changes(site, changed_at=changed_at)
    site.load(diagnoses="K1,a,0.5,1, / K1,b,0.5,1,")
    site.load(diagnoses="K1,b,0.5,2,D / K1,c,0.5,2,")
    site.expect(BRIDGE, "code share \n a 0.5 \n c 0.5")


def test_a_row_that_changes_twice_in_a_file_weighs_once(site):
    declare_changes(site, changed_at="at")
    site.load(diagnoses="K1,a,0.5,1, / K1,b,0.25,1, / K1,c,0.25,1,")
    site.load(diagnoses="K1,b,0.1,2, / K1,c,0.4,2, / K1,b,0.3,3, / K1,c,0.2,3,")
    site.expect(BRIDGE, "code share \n a 0.5 \n b 0.3 \n c 0.2")


@pytest.mark.parametrize("withdrawn", ["K1,c,1", "K1,a,1"])
def test_a_group_whose_statement_is_withdrawn_goes_back_to_the_one_before(site, withdrawn):
    declare_bridge(site, rewritten="replace")
    site.load(diagnoses="K1,d,1")
    site.load(diagnoses="K1,a,0.5 / K1,b,0.5")
    site.load(diagnoses=f"{withdrawn} / K2,a,1")
    before = site.snapshot()
    site.deliver("diagnoses", "K2,a,1", "3.csv")
    site.load()
    site.expect(BRIDGE, "claim code share \n K1 a 0.5 \n K1 b 0.5 \n K2 a 1.0")
    site.rollback()
    assert site.snapshot() == before
