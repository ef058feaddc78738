"""The scenarios of Analysis Services' guide to data integrity, each with its remedies."""

import pytest

from tests.harness import source
from warehouse import DeclarationError, Dimension, ErrorConfiguration, Fact, Reference

STRICT = ErrorConfiguration(key_error_limit=0)
SALES = "presentation.fact_sales JOIN presentation.dim_product USING (product_key)"
PRODUCTS = "presentation.dim_product WHERE product_key > 0"


def declare(
    site, *, sale=None, product=None, to_product=None, to_class=None, blanks=(), **settings
):
    classes = source("classes", "product_class_id int, category")
    products = source(
        "products",
        "product_id int, product_name text?, brand_name, product_class_id int?",
        zero_or_blank=[column for column in blanks if column == "product_name"],
    )
    sales = source(
        "sales",
        "product_id int?, store_sales int?",
        zero_or_blank=[column for column in blanks if column == "store_sales"],
    )
    product_class = Dimension("product_class", classes, key="product_class_id")
    dimension = Dimension(
        "product",
        products,
        key="product_id",
        references=[
            Reference(
                product_class, "product_class_id", **{"not_found": "unknown"} | (to_class or {})
            )
        ],
        **{"unknown_name": "Invalid Product"} | (product or {}),
    )
    reference = Reference(dimension, "product_id", **{"not_found": "unknown"} | (to_product or {}))
    fact = Fact("sales", sales, references=[reference], **sale or {})
    site.declare([product_class, dimension], [fact], **settings)
    if not site.delivered:
        site.deliver("classes", "1,Food / 2,Drink")
        site.deliver("products", "0,Zero,Acme,1 / 1,Tea,Best Choice,2")


def reasons(site):
    return [reason for (reason,) in site.events("error_reason")]


def quarantined(site):
    return site.value("SELECT count(*) FROM quality.quarantine")


@pytest.mark.parametrize(
    ("remedy", "logged"),
    [({"key_not_found": "ignore"}, []), ({"key_error_limit": 1000}, ["KeyNotFound"])],
)
def test_a_sale_of_a_product_that_does_not_exist(site, remedy, logged):
    declare(site, errors=STRICT)
    assert "key_error_limit=0" in site.blocked(sales="1,5 / 9,7")
    declare(site, errors=STRICT, sale={"errors": ErrorConfiguration(**remedy)})
    site.load()
    assert site.rows(f"SELECT product_name, store_sales FROM {SALES} ORDER BY 2") == [
        ("Tea", 5),
        ("Invalid Product", 7),
    ]
    assert site.rows("SELECT error_reason FROM quality.error WHERE batch_id = 2") == [
        (r,) for r in logged
    ]


def test_discarding_such_a_sale_keeps_it_in_quarantine(site):
    declare(site, to_product={"not_found": "reject"})
    site.load(sales="1,5 / 9,7")
    assert (site.value(f"SELECT sum(store_sales) FROM {SALES}"), quarantined(site)) == (5, 1)


@pytest.mark.parametrize(
    ("class_id", "reason", "setting"),
    [
        ("9", "KeyNotFound", "key_not_found"),
        ("", "NullKeyConvertedToUnknown", "null_key_converted_to_unknown"),
    ],
)
def test_a_product_whose_class_is_missing_or_null(site, class_id, reason, setting):
    declare(site, errors=STRICT)
    site.blocked(products=f"2,Jam,Acme,{class_id}")
    assert reasons(site) == [reason]
    declare(site, errors=STRICT, product={"errors": ErrorConfiguration(**{setting: "ignore"})})
    site.load()
    assert site.value(f"SELECT product_class_key FROM {PRODUCTS} AND product_id = 2") == -1


def test_discarding_such_products(site):
    declare(site, to_class={"not_found": "reject", "null": "reject"})
    site.load(products="2,Jam,Acme,9 / 3,Oil,Acme,")
    assert (reasons(site), quarantined(site)) == (["KeyNotFound", "NullKeyNotAllowed"], 2)
    assert site.value(f"SELECT count(*) FROM {PRODUCTS}") == 2


@pytest.mark.parametrize(
    ("null", "products", "logged"),
    [
        ("unknown", ["Invalid Product"], ["NullKeyConvertedToUnknown"]),
        ("reject", [], ["NullKeyNotAllowed"]),
        ("zero_or_blank", ["Zero"], []),
        ("not_applicable", ["Not applicable"], []),
    ],
)
def test_a_sale_with_a_null_product(site, null, products, logged):
    declare(site, to_product={"null": null})
    site.load(sales=",5")
    assert [name for (name,) in site.rows(f"SELECT product_name FROM {SALES}")] == products
    assert reasons(site) == logged


def test_null_processing_comes_before_the_error_rules(site):
    declare(site, to_class={"null": "zero_or_blank"})
    site.load(products="2,Jam,Acme,")
    assert site.events("error_reason, value") == [("KeyNotFound", "0")]


@pytest.mark.parametrize(
    ("blanks", "expected"), [((), (None, None)), (("product_name", "store_sales"), ("", 0))]
)
def test_null_attributes_and_measures_are_preserved_unless_asked(site, blanks, expected):
    declare(site, blanks=blanks)
    site.load(products="2,,Acme,1", sales="2,")
    assert site.rows(f"SELECT product_name, store_sales FROM {SALES}") == [expected]


@pytest.mark.parametrize(("response", "logged"), [("ignore", 0), ("report", 1), ("stop", 1)])
def test_one_brand_under_two_classes(site, response, logged):
    errors = ErrorConfiguration(key_duplicate=response)
    declare(site, product={"determines": {"brand_name": "product_class_id"}, "errors": errors})
    site.load()
    site.deliver("products", "2,Jam,Best Choice,1")
    assert site.attempt().status == ("blocked" if response == "stop" else "published")
    assert reasons(site) == ["KeyDuplicate"] * logged
    assert site.value(f"SELECT count(*) FROM {PRODUCTS}") == 2


@pytest.mark.parametrize(("unknown", "listed"), [("visible", 3), ("hidden", 2)])
def test_a_hidden_unknown_member_leaves_the_list_but_no_total(site, unknown, listed):
    declare(site, product={"unknown": unknown, "unknown_captions": {"de": "Ungültiges Produkt"}})
    site.load(sales="1,5 / 9,7")
    assert site.value("SELECT count(*) FROM presentation.members_product") == listed
    assert site.value(f"SELECT sum(store_sales) FROM {SALES}") == 12
    assert site.rows("SELECT * FROM presentation.member_captions") == [
        ("dim_product", -1, "de", "Ungültiges Produkt")
    ]


def test_with_no_unknown_member_nothing_may_be_sent_to_it(site):
    with pytest.raises(DeclarationError, match='unknown="none"'):
        declare(site, product={"unknown": "none"})
    declare(site, product={"unknown": "none"}, to_product={"not_found": "reject", "null": "reject"})
    site.load(sales="9,7")
    assert site.value("SELECT min(product_key) FROM presentation.dim_product") == 1


def test_s4_a_cap_on_logging_changes_neither_routing_nor_counts(site):
    capped = ErrorConfiguration(key_error_limit=10, limit_action="stop_logging")
    declare(site, to_product={"not_found": "reject"}, errors=capped)
    outcome = site.load(sales=[*(f"{n},1" for n in range(100, 350)), "1,1"])
    assert (len(reasons(site)), quarantined(site)) == (10, 250)
    assert (outcome.counts["fact_sales"].rejected, outcome.counts["fact_sales"].loaded) == (250, 1)


def test_the_nearest_configuration_wins_and_a_run_is_nearest_of_all(site):
    stop, ignore = (ErrorConfiguration(key_not_found=response) for response in ("stop", "ignore"))
    declare(site, errors=ignore, sale={"errors": ignore}, to_product={"errors": stop})
    assert "product_id '9' is not in dim_product" in site.blocked(sales="9,7")
    assert site.attempt(accept="a stop is not a limit").status == "blocked"
    assert site.attempt(errors=ignore).status == "published"


def test_the_key_error_limit_can_be_accepted(site):
    declare(site, errors=ErrorConfiguration(key_error_limit=1))
    site.load(sales="8,1")
    site.blocked(sales="8,2 / 9,2")
    assert site.load({"accept": "new range"}).accepted
