"""A mistake in a declaration raises at once, with the object, the fault and the nearest name."""

import pytest

from tests.harness import source
from warehouse import (
    Audit,
    Bridge,
    CountNearAverage,
    DeclarationError,
    Dimension,
    ErrorConfiguration,
    Fact,
    HasRows,
    Mart,
    Postgres,
    Reference,
    Source,
    SumJump,
    Warehouse,
)

CUSTOMERS = source("customers", "id, city, at time")
SALES = source("sales", "sale, customer, payer, amount int, day date")
CUSTOMER = Dimension("customer", CUSTOMERS, key="id")
TO_CUSTOMER = Reference(CUSTOMER, "customer")
FACT = Fact("sales", SALES, references=[TO_CUSTOMER])
BY_CURSOR = source("t", "item", database=Postgres("SHOP", table="t", cursor="id"))

MISTAKES = {
    "Dimension 'customer': key names 'idd', not a column. Did you mean 'id'?": lambda: Dimension(
        "customer", CUSTOMERS, key="idd"
    ),
    "no setting 'type_2'. Did you mean 'type2'?": lambda: Dimension(
        "c", CUSTOMERS, key="id", type_2=["city"]
    ),
    "snapshot cannot be 'no'": lambda: Dimension("c", CUSTOMERS, key="id", snapshot="no"),
    "not an absolute path": lambda: source("s", "id", files="/exports/*.csv"),
    "needs key=": lambda: Dimension("customer", CUSTOMERS),
    "changed_at names 'city', which is VARCHAR": lambda: Dimension(
        "c", CUSTOMERS, key="id", changed_at="city"
    ),
    "type0 names 'city'": lambda: Dimension(
        "c", CUSTOMERS, key="id", type2=["city"], type0=["city"]
    ),
    "makes dim_date itself": lambda: Dimension("date", CUSTOMERS, key="id"),
    "two columns are named 'customer_key'": lambda: Dimension(
        "customer", source("c", "customer_key"), key="customer_key"
    ),
    "'my sales' cannot be a name": lambda: Fact("my sales", SALES),
    "Did you mean 'suspend'?": lambda: Reference(CUSTOMER, "customer", not_found="suspense"),
    "a role= of its own": lambda: Fact(
        "s", SALES, references=[TO_CUSTOMER, Reference(CUSTOMER, "payer")]
    ),
    "'amount' is BIGINT, but the key 'id'": lambda: Fact(
        "s", SALES, references=[Reference(CUSTOMER, "amount")]
    ),
    "'n' is DOUBLE, but the key 'n'": lambda: Fact(
        "s",
        source("s", "n float"),
        references=[Reference(Dimension("d", source("d", "n int"), key="n"), "n")],
    ),
    "Leave out cursor=": lambda: Dimension("c", BY_CURSOR, key="item", snapshot=True),
    "or declare 'id' in the schema": lambda: Fact(
        "s", source("t", "item", database=BY_CURSOR.database, rewritten="append")
    ),
    "needs a column for each": lambda: Fact(
        "s", SALES, references=[Reference(CUSTOMER, ["sale", "payer"])]
    ),
    'only a Dimension can refer to "self"': lambda: Fact(
        "s", SALES, references=[Reference("self", "sale")]
    ),
    "need key=": lambda: Fact("s", SALES, changed_at="day"),
    "Give a value of the column's type": lambda: Fact(
        "s", SALES, key="sale", deleted_when={"amount": "0"}
    ),
    "sums 'sale', which is not a number": lambda: Fact("s", SALES, rules=[SumJump("sale")]),
    "Did you mean 'trailing'?": lambda: CountNearAverage(baseline="trialing"),
    "Did you mean 'monday'?": lambda: HasRows(days=["mondy"]),
    "weight names 'payer', which is not a number": lambda: Bridge(
        "b", SALES, references=[TO_CUSTOMER], weight="payer"
    ),
    "Did you mean 'amount'?": lambda: source("s", "amount int", on_error={"amuont": "flag"}),
    "pandera.polars model": lambda: Source("s", {"amount": int}),
    "Did you mean 'report'?": lambda: ErrorConfiguration(key_not_found="reprot"),
    "Add it to dimensions=": lambda: Warehouse(facts=[FACT]),
    "two tables are named 'fact_sales'": lambda: Warehouse(
        [CUSTOMER], [FACT, Fact("Sales", SALES)]
    ),
    "Did you mean 'Europe/Oslo'?": lambda: Warehouse(timezone="Europe/Olso"),
    "must be one SELECT": lambda: Mart("m", "DROP TABLE fact_sales"),
    "Audit 'a': its SQL cannot run": lambda: Warehouse(
        [CUSTOMER], [FACT], audits=[Audit("a", "SELECT amont FROM fact_sales")]
    ),
    "trino://user@host:port/catalog": lambda: Warehouse(engine="mysql://db"),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_refused_when_it_is_made(message):
    with pytest.raises(DeclarationError) as refusal:
        MISTAKES[message]()
    assert message in str(refusal.value)
