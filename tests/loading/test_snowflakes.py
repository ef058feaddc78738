"""References between dimensions, hierarchies, and one dimension in several roles."""

import pytest

from tests.harness import source
from warehouse import Dimension, Fact, Reference
from warehouse.star.references.resolution import Resolution

SHOPS = """presentation.dim_shop AS s JOIN presentation.dim_region AS r USING (region_key)
    WHERE shop_key > 0"""
STAFF = """presentation.dim_staff AS s
    JOIN presentation.dim_staff AS p ON p.staff_key = s.parent_key WHERE s.staff_key > 0"""


def declare_shops(site, **reference):
    regions = source("regions", "code, manager, changed date")
    region = Dimension("region", regions, key="code", changed_at="changed", type2=["manager"])
    shop = Dimension(
        "shop",
        source("shops", "id, region text?, size, changed date"),
        key="id",
        changed_at="changed",
        type2=["size"],
        references=[Reference(region, "region", **reference)],
    )
    sales = Fact("sales", source("sales", "sale, shop"), references=[Reference(shop, "shop")])
    site.declare([shop, region], [sales])


def declare_staff(site, **reference):
    boss = Reference("self", "boss", null="not_applicable", **reference)
    site.declare(
        [Dimension("staff", source("staff", "id, boss text?"), key="id", references=[boss])]
    )


@pytest.mark.parametrize(
    ("not_found", "meanwhile"),
    [("placeholder", "A 1 N"), ("unknown", "A -1 ."), ("suspend", "")],
)
def test_a_late_parent_is_found_when_it_comes(site, not_found, meanwhile):
    declare_shops(site, not_found=not_found)
    site.load(shops="A,N,small,2025-01-01")
    site.expect(SHOPS, f"id region_key code \n {meanwhile}")
    site.load(regions="N,Ann,2025-02-01")
    site.expect(SHOPS, "shop_key id region_key manager \n 1 A 1 Ann")
    assert site.rows("SELECT * FROM quality.suspense") == []


def test_a_member_released_from_suspense_fills_its_placeholder(site):
    declare_shops(site, not_found="suspend")
    site.load(shops="A,N,small,2025-01-01", sales="S1,A")
    site.expect(SHOPS, "shop_key s.is_placeholder region_key \n 1 yes -1")
    site.load(regions="N,Ann,2025-02-01")
    site.expect(SHOPS, "shop_key s.is_placeholder region_key \n 1 no 1")
    site.expect("presentation.fact_sales", "sale shop_key \n S1 1")


def test_a_rejected_child_makes_no_member(site):
    declare_shops(site, not_found="reject", null="reject")
    site.load(
        regions="N,Ann,2025-01-01",
        shops="A,N,small,2025-01-01 / B,X,small,2025-01-01 / C,,small,2025-01-01",
    )
    site.expect(SHOPS, "id \n A")
    assert sorted(site.events()) == [(3, "KeyNotFound"), (4, "NullKeyNotAllowed")]


def test_a_version_points_at_the_parent_in_force_when_it_ends(site):
    declare_shops(site)
    site.load(regions="N,Ann,2025-01-01", shops="A,N,small,2025-01-01 / A,N,large,2025-03-01")
    site.load(regions="N,Bo,2025-02-01 / N,Cy,2025-04-01")
    site.expect(
        SHOPS,
        """
        shop_key  size   s.valid_to  manager
        1         small  03-01       Bo
        2         large  -           Cy
        """,
    )


@pytest.mark.parametrize("not_found", ["placeholder", "unknown", "suspend", "reject", "halt"])
def test_a_hierarchy_loads_from_one_file_in_any_order(site, not_found):
    declare_staff(site, not_found=not_found)
    site.load(staff="C,B / B,A / A,")
    site.expect(STAFF, "s.id p.id s.parent_key \n C B 2 \n B A 3 \n A . -2")
    assert site.events() == []


@pytest.mark.parametrize("not_found", ["placeholder", "unknown", "suspend"])
def test_the_top_of_a_hierarchy_may_come_last(site, not_found):
    declare_staff(site, not_found=not_found)
    site.load(staff="C,B / B,A")
    if not_found == "suspend":
        assert site.value("SELECT count(*) FROM quality.suspense") == 2
    site.load(staff="A,")
    site.expect(STAFF, "s.id p.id s.is_placeholder \n C B no \n B A no \n A . no")
    assert site.rows("SELECT * FROM quality.suspense") == []


def test_a_rejected_member_of_a_hierarchy_takes_its_descendants_along(site):
    declare_staff(site, not_found="reject")
    site.load(staff="A, / B,X / C,B / D,A")
    site.expect(STAFF, "s.id \n A \n D")
    site.expect("quality.quarantine", "source_record_id \n B \n C")


def test_children_follow_a_new_version_of_their_parent_in_a_hierarchy(site):
    staff = Dimension(
        "staff",
        source("staff", "id, boss text?, title, changed date"),
        key="id",
        changed_at="changed",
        type2=["title"],
        references=[Reference("self", "boss")],
    )
    site.declare([staff])
    site.load(staff="A,A,chief,2025-01-01 / B,A,clerk,2025-01-01")
    site.load(staff="A,A,chair,2025-02-01")
    site.expect(STAFF, "s.id s.title p.title \n A chief chief \n A chair chair \n B clerk chair")


def test_one_dimension_plays_several_roles_each_as_of_its_own_date(site):
    ports = source("ports", "code, owner, changed date")
    port = Dimension("port", ports, key="code", changed_at="changed", type2=["owner"])
    voyages = Fact(
        "voyages",
        source("voyages", "id, origin, goal, sailed date, arrived date?"),
        key="id",
        date="sailed",
        dates={"arrival": "arrived"},
        references=[
            Reference(port, "origin", role="origin"),
            Reference(port, "goal", role="goal", as_of="arrived"),
        ],
    )
    site.declare([port], [voyages])
    joined = """presentation.fact_voyages
        JOIN presentation.dim_port AS o ON o.port_key = origin_key
        JOIN presentation.dim_port AS g ON g.port_key = goal_key"""
    site.load(voyages="V1,P,P,2025-03-01, / V2,P,P,2025-03-01,2025-03-20")
    assert site.value("SELECT count(*) FROM presentation.dim_port WHERE is_placeholder") == 1
    site.load(ports="P,old,2025-01-01 / P,new,2025-03-10")
    site.expect(
        joined, "id arrival_date_key o.owner g.owner \n V1 -1 old new \n V2 20250320 old new"
    )
    site.load(voyages="V1,P,P,2025-03-01,2025-03-05")
    site.expect(f"{joined} WHERE id = 'V1'", "arrival_date_key g.owner \n 20250305 old")


def test_facts_share_a_placeholder_of_a_conformed_dimension(site):
    item = Dimension("item", source("items", "id, name"), key="id")
    facts = [
        Fact(name, source(name, "item"), references=[Reference(item, "item", not_found=answer)])
        for name, answer in [
            ("orders", "placeholder"),
            ("stock", "placeholder"),
            ("tips", "unknown"),
        ]
    ]
    site.declare([item], facts)
    keys = " UNION ALL ".join(f"SELECT item_key FROM presentation.{fact.table}" for fact in facts)
    site.load(orders="A", stock="A", tips="A")
    assert sorted(site.rows(keys)) == [(-1,), (1,), (1,)]
    site.load(items="A,anvil")
    assert site.rows(keys) == [(1,), (1,), (1,)]


def test_a_parent_whose_only_record_deletes_it_is_a_member_in_the_same_batch(site):
    boss = Reference("self", "boss", null="not_applicable", not_found="suspend")
    staff = source("staff", "id, boss text?, op")
    site.declare([Dimension("staff", staff, key="id", deleted_when={"op": "D"}, references=[boss])])
    site.load(staff="A,,D / C,A,I")
    site.expect(f"{STAFF} AND s.id = 'C'", "p.id p.is_deleted \n A yes")


def test_a_partial_record_is_reported_only_if_its_member_has_never_had_a_parent(site):
    staff, boss = source("staff", "id, boss text?, desk"), Reference("self", "boss")
    site.declare([Dimension("staff", staff, key="id", partial=True, references=[boss])])
    site.load(staff="A,,1 / B,A,2")
    site.load(staff="B,,3")
    assert site.events("source_record_id, error_reason") == [("A", "NullKeyConvertedToUnknown")]


def deliver_waiting_shop(site, kind):
    region = Dimension("region", source("regions", "code"), key="code")
    rewritten = None if kind == "snapshot" else "replace"
    shop = Dimension(
        "shop",
        source("shops", "id, region, changed date", rewritten=rewritten),
        key="id",
        snapshot=kind == "snapshot",
        changed_at="changed" if kind == "timed" else None,
        references=[Reference(region, "region", not_found="suspend")],
    )
    sales = Fact("sales", source("sales", "sale, shop"), references=[Reference(shop, "shop")])
    site.declare([shop, region], [sales])
    site.deliver("shops", "A,N,2025-01-01 / B,S,2025-01-01", "all.csv")
    site.load(regions="N")


@pytest.mark.parametrize("kind", ["snapshot", "plain", "timed"])
def test_a_waiting_record_that_leaves_its_file_makes_no_member(site, kind):
    deliver_waiting_shop(site, kind)
    site.deliver("shops", "A,N,2025-01-01", "all.csv")
    site.load()
    site.expect("presentation.dim_shop WHERE shop_key > 0", "id is_deleted \n A no")


@pytest.mark.parametrize("kind", ["snapshot", "plain", "timed"])
def test_a_waiting_record_that_leaves_its_file_undoes_no_merge(site, kind):
    deliver_waiting_shop(site, kind)
    site.load(sales="S1,B")
    site.load({"resolve": Resolution("shop", ("B",), ("A",), "a typo")})
    site.deliver("shops", "A,N,2025-01-01", "all.csv")
    site.load(sales="S2,B")
    site.expect("presentation.fact_sales", "sale shop_key \n S1 1 \n S2 1")
